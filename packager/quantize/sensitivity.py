"""Runs a graph once, and at any point lets a changed copy of the run go on to the end.

That shows what one change does to the results, without computing again all that comes before it.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from packager.graph.model import Array, Graph, Operator, Tensor
from packager.quantize.batched import Stacks, releases, run_operator, stack_inputs

Change = Callable[[Tensor, Array], Array]

_PROBED_VALUES = 2**23  # in one run
_FEWEST_PROBES = 8


def probing_samples(graph: Graph, held: list[Array]) -> list[Array]:
    """As many as can be run once for every layer."""
    values = sum(tensor.size for tensor in graph.tensors() if not tensor.is_constant)
    affordable = max(_PROBED_VALUES // values, _FEWEST_PROBES)
    stride = math.ceil(len(held[0]) / affordable)
    return [array[::stride] for array in held]


def unchanged(tensor: Tensor, stack: Array) -> Array:
    return stack


class BranchingRun:
    def __init__(self, graph: Graph, arrays: Sequence[Array], wanted: Sequence[Tensor]) -> None:
        """`wanted` are the tensors that each branch gives."""
        self.stacks = stack_inputs(graph, arrays)  # all that is needed from here on
        self._wanted = wanted
        self._remaining = list(releases(graph).items())

    def operators(self) -> Iterator[Operator]:
        """Each in turn, just before it runs."""
        while self._remaining:
            yield self._remaining[0][0]
            op, released = self._remaining.pop(0)
            self.stacks.update(run_operator(op, self.stacks))
            self._release(self.stacks, released)

    def replace_next(self, op: Operator) -> None:
        """With one that has the same activations."""
        _, released = self._remaining[0]
        self._remaining[0] = op, released

    def branch(self, change: Change = unchanged, first: Operator | None = None) -> Stacks:
        """Runs to the end, with `change` applied to every stack, and with `first` in place of the next operator."""
        stacks = {
            tensor: stack.copy() if tensor.is_state else change(tensor, stack) for tensor, stack in self.stacks.items()
        }
        for op, released in self._remaining:
            results = run_operator(first or op, stacks)
            first = None
            stacks.update({tensor: change(tensor, stack) for tensor, stack in results.items()})
            self._release(stacks, released)
        return {tensor: stacks[tensor] for tensor in self._wanted}

    def _release(self, stacks: Stacks, released: list[Tensor]) -> None:
        for tensor in released:
            if tensor not in self._wanted:
                del stacks[tensor]
