"""Finds the rewrite, if any, that makes an operator run."""

from packager.errors import InputError
from packager.formats.tflite.options import UNKNOWN_OPTIONS
from packager.graph.model import Graph, Operator
from packager.graph.operators import problems
from packager.simplify.rewrites import functions, indices, logic, scales
from packager.simplify.rewrites.draft import Draft, Rewrite
from packager.simplify.rewrites.magnitudes import Magnitudes

REWRITES = (*scales.REWRITES, *functions.REWRITES, *indices.REWRITES, *logic.REWRITES)


def rewrites_of(kind: str) -> list[Rewrite]:
    return [rewrite for rewrite in REWRITES if kind in rewrite.kinds.split()]


class Rewriter:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._magnitudes = Magnitudes(graph)

    def steps_for(self, op: Operator) -> list[Operator]:
        """Supported operators to stand for this one, or else itself. Takes operators in order, with static inputs."""
        if op.optional_input(0) is None:
            return [op]
        self._magnitudes.follow(op)
        candidates = rewrites_of(op.kind)
        if not candidates or len(op.outputs) != 1 or UNKNOWN_OPTIONS in op.options or not problems(op):
            return [op]
        for rewrite in candidates:
            try:
                return self._apply(rewrite, op)
            except InputError:
                continue  # it declined
        return [op]

    def _apply(self, rewrite: Rewrite, op: Operator) -> list[Operator]:
        draft = Draft(op, self._magnitudes)
        steps = draft.writing(op.output, rewrite.apply(draft))
        steps[-1].name = op.name
        for step in steps:
            step.needs_float = not rewrite.quantizable
        for note in draft.notes:
            self._graph.add_note(note)
        for difference in draft.differences:
            difference.record(self._graph, op)
        return steps
