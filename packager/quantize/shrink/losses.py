"""Measures how much noise each operator adds to the results at each number of bits.

One operator at a time is fitted to a few bits, and the model runs on from there. Noise passes through a network nearly
linearly, so for other numbers of bits that measurement is scaled by the operator's own rounding error.
"""

from dataclasses import dataclass

import numpy as np

from packager.graph.fixed_point import dequantize
from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators import traits
from packager.graph.operators.conversion import CONVERSIONS
from packager.progress import Progress
from packager.quantize.batched import Stacks
from packager.quantize.fidelity import judged_tensors
from packager.quantize.findings import ALL_BITS, FEWEST_BITS
from packager.quantize.sensitivity import BranchingRun, probing_samples
from packager.quantize.shrink.filters import Filters, shrinkable

_PROBED_BITS = 3  # few enough for their noise to stand out from that of rounding the activations


@dataclass(frozen=True)
class Candidate:
    """An operator whose weights can be shrunk."""

    filters: Filters
    noises: dict[int, float]  # by bits, as a share of the results' energy


def measure_candidates(graph: Graph, held: list[Array], progress: Progress) -> dict[Operator, Candidate]:
    operators = shrinkable(graph)
    scores = _Scores(graph)
    # Weights do best on the samples that they are fitted on, so the two runs share none.
    fitting = BranchingRun(graph, [array[0::2] for array in held], wanted=[])
    probing = BranchingRun(graph, probing_samples(graph, [array[1::2] for array in held]), scores.tensors)
    exact = scores.of(probing.branch())
    energy = max(float(np.square(exact).sum()), np.finfo(float).tiny)

    candidates: dict[Operator, Candidate] = {}
    for op, _ in zip(fitting.operators(), probing.operators(), strict=True):
        if op not in operators:
            continue
        stack = fitting.stacks[op.input(0)]
        filters = Filters(op, stack)
        changed = scores.of(probing.branch(first=filters.fitted(_PROBED_BITS, stack, stack)))
        noise = float(np.square(changed - exact).sum()) / energy
        errors = {bits: filters.rounding_error(bits) for bits in range(FEWEST_BITS, ALL_BITS)}
        per_error = noise / errors[_PROBED_BITS] if errors[_PROBED_BITS] else 0.0
        noises = {bits: per_error * error for bits, error in errors.items()}
        candidates[op] = Candidate(filters, noises | {ALL_BITS: 0.0})
        progress("Weighing each layer's bits", len(candidates), len(operators))
    return candidates


class _Scores:
    """The results, but before a last softmax or sigmoid. After it, only the few close calls would show any noise."""

    def __init__(self, graph: Graph) -> None:
        producers = graph.producers()
        self._softmax_inputs: set[Tensor] = set()
        self.tensors: list[Tensor] = []
        for tensor in judged_tensors(graph):
            op = producers[tensor]
            while _only_converts(op) and op.input(0) in producers:
                op = producers[op.input(0)]
            self.tensors.append(op.input(0) if traits(op).squashes else tensor)
            if op.kind == "SOFTMAX":
                self._softmax_inputs.add(op.input(0))

    def of(self, stacks: Stacks) -> Array:
        parts = []
        for tensor in self.tensors:
            values = dequantize(stacks[tensor], tensor).astype(np.float64)
            if tensor in self._softmax_inputs:  # what all classes share makes no difference
                values -= values.mean(axis=-1, keepdims=True)
            parts.append(values.ravel())
        return np.concatenate(parts)


def _only_converts(op: Operator) -> bool:
    return traits(op).only_reshapes or op.kind in CONVERSIONS
