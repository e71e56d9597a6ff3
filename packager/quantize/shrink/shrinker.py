"""Makes a quantized model's graph for any choice of bits, and says what that loses."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from packager.errors import InputError
from packager.graph.fixed_point import dequantize
from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators import traits
from packager.progress import Progress, silent
from packager.quantize.batched import one_thread, trace
from packager.quantize.calibration import as_stored, spread_subset
from packager.quantize.fidelity import Yardstick, decibels, judged_tensors
from packager.quantize.findings import ALL_BITS, LayerBits, Shrunk
from packager.quantize.quantizer import Quantized
from packager.quantize.sensitivity import BranchingRun
from packager.quantize.shrink.ladder import Bits, ShrinkingRung, ladder
from packager.quantize.shrink.losses import Candidate, measure_candidates
from packager.samples.loading import Samples

_SET_ASIDE_SHARE = 1 / 4
_FEWEST_SAMPLES = 8


class Shrinker:
    """It does nothing until it is asked, and remembers what takes time."""

    def __init__(self, start: Quantized, samples: Samples) -> None:
        if samples.count < _FEWEST_SAMPLES:
            raise InputError(
                f"--shrink fits weights on some calibration samples and measures them on others, and {samples.count} "
                "are too few for that. Give 100 or more."
            )
        self.start = start  # with all 8 bits
        self._samples = samples
        self._candidates: dict[Operator, Candidate] | None = None
        self._fitted: dict[frozenset[tuple[Operator, int]], tuple[Quantized, Shrunk]] = {}

    @one_thread()
    def rungs(self, progress: Progress = silent) -> list[ShrinkingRung]:
        return ladder({op: candidate.noises for op, candidate in self._measured(progress).items()})

    def forecast_noise(self, bits: Bits) -> float:
        return sum(self._measured()[op].noises[width] for op, width in bits.items())

    def drafted(self, bits: Bits) -> Quantized:
        """Only to see its size: it loses more than it need."""
        return self._with({op: self._measured()[op].filters.drafted(width) for op, width in bits.items()})

    @one_thread()
    def fitted(self, bits: Bits, progress: Progress = silent) -> tuple[Quantized, Shrunk]:
        key = frozenset(bits.items())
        if key not in self._fitted:
            quantized = self._with(self._fit(bits, progress))
            self._fitted[key] = quantized, self._findings(bits, quantized.graph)
        return self._fitted[key]

    def _measured(self, progress: Progress = silent) -> dict[Operator, Candidate]:
        if self._candidates is None:
            self._candidates = measure_candidates(self.start.graph, self._held_samples(set_aside=False), progress)
        return self._candidates

    @cached_property
    def _held(self) -> list[Array]:
        return as_stored(self.start.graph, spread_subset(self.start.float_graph, self._samples))

    def _held_samples(self, set_aside: bool) -> list[Array]:
        """Those set aside are drawn by lot, with a fixed seed. Every fourth would miss classes that come in turns."""
        count = len(self._held[0])
        is_set_aside = np.random.default_rng(0).permutation(count) < count * _SET_ASIDE_SHARE
        return [array[is_set_aside == set_aside] for array in self._held]

    def _fit(self, bits: Bits, progress: Progress) -> dict[Operator, Operator]:
        """From the first operator to the last, so that each makes up for the errors before it."""
        graph = self.start.graph
        held = self._held_samples(set_aside=False)
        exact = BranchingRun(graph, held, wanted=[])
        noisy = BranchingRun(graph, held, wanted=[])
        fitted: dict[Operator, Operator] = {}
        for op, _ in zip(exact.operators(), noisy.operators(), strict=True):
            if op in bits:
                source = op.input(0)
                fitted[op] = self._measured()[op].filters.fitted(bits[op], exact.stacks[source], noisy.stacks[source])
                noisy.replace_next(fitted[op])
                progress("Shrinking weights", len(fitted), len(bits))
            if len(fitted) == len(bits):
                break
        return fitted

    def _with(self, replacements: Mapping[Operator, Operator]) -> Quantized:
        """The activations stay the very same tensors, so the twins still hold."""
        graph = self.start.graph
        operators = [replacements.get(op, op) for op in graph.operators]
        return replace(self.start, graph=replace(graph, operators=operators, notes=list(graph.notes)))

    def _results(self, graph: Graph) -> dict[Tensor, Array]:
        judged = judged_tensors(graph)
        traced = trace(graph, self._held_samples(set_aside=True))
        return {tensor: dequantize(stack, tensor) for tensor, stack in traced if tensor in judged}

    @cached_property
    def _results_before(self) -> dict[Tensor, Array]:
        return self._results(self.start.graph)

    def _findings(self, bits: Bits, graph: Graph) -> Shrunk:
        before = self._results_before
        after = self._results(graph)
        weighted = [op for op in self.start.graph.operators if traits(op).weighted and op.input(1).dtype == "int8"]
        return Shrunk(
            layers=[LayerBits(op.name, op.kind, op.input(1).size, bits.get(op, ALL_BITS)) for op in weighted],
            samples=len(self._held_samples(set_aside=True)[0]),
            output_sqnr_db=decibels(Yardstick(self.start.graph, before).noise(after)),
            top1_agreement=_agreement(before, after),
        )


def _agreement(before: Mapping[Tensor, Array], after: Mapping[Tensor, Array]) -> float | None:
    """How often the largest value stays the largest, for a model whose one result is a row of values."""
    if len(before) != 1:
        return None
    (tensor,) = before
    if tensor.size == 1 or tensor.size != tensor.shape[-1]:
        return None
    return float(np.mean(before[tensor].argmax(axis=-1) == after[tensor].argmax(axis=-1)))
