"""Tensors that need no memory of their own: reshaped ones, and values read from state or assigned to it."""

from collections import defaultdict

from packager.graph.model import Graph, Operator, Tensor
from packager.plan.layer import Layer
from packager.plan.lowering.copying import copy_layer

COPIES = ("RESHAPE", "READ_VARIABLE", "ASSIGN_VARIABLE")


def copy_unless_shared(op: Operator, aliases: dict[Tensor, Tensor]) -> list[Layer]:
    """Lowers one of the COPIES. It needs no layer where its two ends use the same memory."""
    destination, source = op.operands if op.kind == "ASSIGN_VARIABLE" else (op.output, op.input(0))
    if aliases.get(destination, destination) is aliases.get(source, source):
        return []
    return [copy_layer(op, destination, source)]


def shared_buffers(graph: Graph) -> dict[Tensor, Tensor]:
    """Maps each such tensor to the one whose memory it uses. Each operator must run where it stands in the graph."""
    reshaped: dict[Tensor, Tensor] = {}
    for op in graph.operators:
        if op.kind == "RESHAPE" and not op.input(0).is_constant and not op.input(0).is_state:
            reshaped[op.output] = reshaped.get(op.input(0), op.input(0))
    in_state = _values_in_state(graph, reshaped)
    return in_state | {tensor: in_state.get(source, source) for tensor, source in reshaped.items()}


def _values_in_state(graph: Graph, reshaped: dict[Tensor, Tensor]) -> dict[Tensor, Tensor]:
    """A value may live in a state tensor if nothing else needs or changes that state for as long.

    This is copy coalescing, as a compiler does it for registers. Times are the positions of operators.
    """

    def original(tensor: Tensor) -> Tensor:
        return reshaped.get(tensor, tensor)

    born = {tensor: time for time, op in enumerate(graph.operators) for tensor in op.outputs}
    dies = dict(born)
    changes: dict[Tensor, list[int]] = defaultdict(list)
    for time, op in enumerate(graph.operators):
        for tensor in op.operands:
            dies[original(tensor)] = time
            if tensor.is_state and op.kind != "READ_VARIABLE":
                changes[tensor].append(time)

    outputs = {original(tensor) for tensor in graph.outputs}
    shared: dict[Tensor, Tensor] = {}
    needed_until: dict[Tensor, int] = defaultdict(lambda: -1)  # for what each state tensor holds so far
    for time, op in enumerate(graph.operators):
        if op.kind in ("READ_VARIABLE", "ASSIGN_VARIABLE"):
            state = op.input(0)
            reads = op.kind == "READ_VARIABLE"
            value = op.output if reads else original(op.input(1))
            # A value that is to be assigned is written straight into the state, so the old one must be done with.
            is_free = reads or born.get(value, -1) > needed_until[state]
            is_kept = not any(time < change <= dies[value] for change in changes[state])
            has_a_home = value in outputs or value in shared or value.is_state
            if is_free and is_kept and not has_a_home:
                shared[value] = state
                needed_until[state] = max(needed_until[state], dies[value])
        for tensor in op.operands:
            if tensor.is_state:
                needed_until[tensor] = max(needed_until[tensor], time)
    return shared
