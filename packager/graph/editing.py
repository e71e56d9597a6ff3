"""What passes share to change a graph: an editor that knows who writes and reads each tensor, and small helpers.

with GraphEditor(graph) as editor:
    for op in editor.operators():
        if op.kind == "NEG":
            emitter = Emitter(op.name)
            product = emitter.emit("MUL", op.input(0), -1.0)
            editor.replace(op, emitter.writing(op.output, product))
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators.trait_types import never


class GraphEditor:
    """Edits a graph in place, in time that grows with the edit and not with the graph.

    `graph.operators` is brought up to date when the `with` block ends. Constants are not tracked, so a pass may swap
    one for another directly in `op.inputs`; every other change of inputs or outputs goes through the editor.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._producers: dict[Tensor, Operator] = {}
        self._consumers: dict[Tensor, dict[Operator, None]] = defaultdict(dict)  # each an ordered set
        # Each of the graph's operators has a slot, which also takes whatever is put before it or in its place.
        self._slots = [[op] for op in graph.operators]
        self._slot_of: dict[Operator, list[Operator]] = {}
        for slot in self._slots:
            self._link(slot[0], slot)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.graph.operators = list(self.operators())

    def operators(self) -> Iterator[Operator]:
        """Those that the graph has at this call, in order, skipping any that is removed before its turn."""
        present = [op for slot in self._slots for op in slot]
        return (op for op in present if op in self._slot_of)

    def producer(self, tensor: Tensor) -> Operator | None:
        """None for an input, a constant or a state."""
        return self._producers.get(tensor)

    def consumers(self, tensor: Tensor) -> list[Operator]:
        """Empty for a constant."""
        return list(self._consumers[tensor])

    def is_private(self, tensor: Tensor) -> bool:
        """Whether one operator alone sees its values, so that the two ends may agree to change them."""
        return len(self._consumers[tensor]) == 1 and not tensor.is_state and tensor not in self.graph.outputs

    def set_inputs(self, op: Operator, inputs: Sequence[Tensor | None]) -> None:
        slot = self._unlink(op)
        op.inputs = list(inputs)
        self._link(op, slot)

    def replace_use(self, op: Operator, old: Tensor, new: Tensor) -> None:
        """Makes one operator read `new` wherever it reads `old`."""
        self.set_inputs(op, [new if tensor is old else tensor for tensor in op.inputs])

    def replace_all_uses(self, old: Tensor, new: Tensor) -> None:
        """Makes every operator read `new` in place of `old`. The graph's outputs stay: users know them by name."""
        for op in self.consumers(old):
            self.replace_use(op, old, new)

    def insert_before(self, op: Operator, operators: Sequence[Operator]) -> None:
        slot = self._slot_of[op]
        position = slot.index(op)
        slot[position:position] = operators
        for new in operators:
            self._link(new, slot)

    def replace(self, op: Operator, operators: Sequence[Operator]) -> None:
        """The new operators must write whichever of its outputs are still read."""
        slot = self._unlink(op)
        position = slot.index(op)
        slot[position : position + 1] = operators
        for new in operators:
            self._link(new, slot)

    def remove(self, op: Operator) -> None:
        self.replace(op, [])

    def merge_into_producer(self, op: Operator, operand: Tensor) -> None:
        """Removes `op`, whose work has been done by the time `operand` is written. Its producer writes op's output."""
        assert self.is_private(operand)
        producer = self._producers[operand]
        self.remove(op)
        slot = self._unlink(producer)
        producer.outputs = [op.output if tensor is operand else tensor for tensor in producer.outputs]
        self._link(producer, slot)

    def _link(self, op: Operator, slot: list[Operator]) -> None:
        self._slot_of[op] = slot
        for tensor in op.variable_operands:
            self._consumers[tensor][op] = None
        for tensor in op.outputs:
            self._producers[tensor] = op

    def _unlink(self, op: Operator) -> list[Operator]:
        for tensor in op.variable_operands:
            self._consumers[tensor].pop(op, None)
        for tensor in op.outputs:
            self._producers.pop(tensor, None)
        return self._slot_of.pop(op)


def copy_graph(graph: Graph) -> Graph:
    """A graph with tensors and operators of its own, to edit in place. Constants' arrays and subgraphs stay shared."""
    twins = {tensor: replace(tensor) for tensor in graph.tensors()}
    operators = [
        replace(
            op,
            inputs=[None if tensor is None else twins[tensor] for tensor in op.inputs],
            outputs=[twins[tensor] for tensor in op.outputs],
            options=dict(op.options),
        )
        for op in graph.operators
    ]
    return Graph(
        inputs=[twins[tensor] for tensor in graph.inputs],
        outputs=[twins[tensor] for tensor in graph.outputs],
        operators=operators,
        notes=list(graph.notes),
        departures={sentence: list(names) for sentence, names in graph.departures.items()},
        meaning=graph.meaning,
    )


def live_operators(graph: Graph, keep: Callable[[Operator], bool] = never) -> list[Operator]:
    """Those that change a state or that `keep` asks for, and all that these or the graph's outputs depend on."""
    needed = set(graph.outputs)
    live = []
    for op in reversed(graph.operators):
        if not needed.isdisjoint(op.outputs) or _has_side_effects(op) or keep(op):
            needed.update(op.operands)
            live.append(op)
    return live[::-1]


def _has_side_effects(op: Operator) -> bool:
    if op.kind == "READ_VARIABLE" and op.outputs:
        return False
    return not op.outputs or any(tensor.is_state for tensor in op.tensors)


def activation_like(tensor: Tensor, role: str, shape: Sequence[int]) -> Tensor:
    """A new tensor with the type and quantization of this one, and named after it."""
    return Tensor(f"{tensor.name}/{role}", tuple(shape), tensor.dtype, tensor.quantization)


def integer_constant(name: str, numbers: Sequence[int] | Sequence[Sequence[int]] | Array) -> Tensor:
    return Tensor.constant(name, np.array(numbers, np.int32))


def reshape(name: str, source: Tensor, result: Tensor) -> Operator:
    """The RESHAPE between two tensors that exist. For a result that does not exist yet, use an Emitter."""
    shape = integer_constant(f"{result.name}/shape", result.shape)
    return Operator("RESHAPE", name, [source, shape], [result], {"new_shape": result.shape})
