"""Runs a graph once, and at any point lets a changed copy of the run go on to the end.

That shows what one change does to the results, without computing again all that comes before it.
"""

from collections.abc import Callable, Iterator, Sequence

from packager.graph.model import Array, Graph, Operator, Tensor
from packager.quantize.batched import Stacks, releases, run_operator, stack_inputs

Change = Callable[[Tensor, Array], Array]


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
            op, released = self._remaining[0]
            yield op
            self.stacks.update(run_operator(op, self.stacks))
            self._release(self.stacks, released)
            del self._remaining[0]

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
