"""How near a quantized model's results stay to those of the model that it came from."""

import math
from collections.abc import Mapping

import numpy as np

from packager.graph.model import Array, Graph, Tensor
from packager.graph.operators import traits

MAX_SQNR_DB = 150.0  # stands for no error at all, as JSON has no infinity
# A result such as 1,000 give or take 1 can be lost whole at a high SQNR. So no more signal counts than this many times
# the energy of its variation from sample to sample.
_SIGNAL_PER_VARIATION = 25
_FLOAT_NOISE = 1e-10  # of the energy; what varies by less is constant


def judged_tensors(graph: Graph) -> list[Tensor]:
    """The outputs. A class number or a sorted list leaps at the least error, so what it is made from stands for it."""
    producers = graph.producers()
    judged = []
    pending = list(graph.outputs)
    visited = set(pending)
    while pending:
        tensor = pending.pop(0)
        op = producers.get(tensor)
        is_real = tensor.dtype == "float32" or tensor.is_quantized
        if op is None:
            continue
        if is_real and not op.kind.startswith("CUSTOM:"):
            judged.append(tensor)
            continue
        sources = [source for source in op.variable_operands if source not in visited]
        visited.update(sources)
        pending += sources
    return judged


class Yardstick:
    """The right results for some samples, which others are held against."""

    def __init__(self, graph: Graph, exact: Mapping[Tensor, Array]) -> None:
        producers = graph.producers()
        self._exact = exact
        self._signals = {
            tensor: _signal(stack, is_probability=traits(producers[tensor]).squashes) for tensor, stack in exact.items()
        }

    def noise(self, approximate: Mapping[Tensor, Array]) -> float:
        """The energy of the error over that of the signal, for the result where that is worst."""
        shares = [
            _energy(exact - approximate[tensor]) / self._signals[tensor]
            for tensor, exact in self._exact.items()
            if self._signals[tensor] > 0
        ]
        return max(shares, default=0.0)


def decibels(noise: float) -> float:
    """The signal to quantization noise ratio (SQNR)."""
    return min(-10 * math.log10(noise), MAX_SQNR_DB) if noise > 0 else MAX_SQNR_DB


def noise_at(sqnr_db: float) -> float:
    return 10 ** (-sqnr_db / 10)


def _signal(stack: Array, is_probability: bool) -> float:
    energy = _energy(stack)
    variation = _energy(stack - stack.mean(axis=0, dtype=np.float64))
    # Probabilities are read against 0 and 1, however little they vary.
    if is_probability or variation <= _FLOAT_NOISE * energy:
        return energy
    return min(energy, _SIGNAL_PER_VARIATION * variation)


def _energy(values: Array) -> float:
    return float(np.square(values, dtype=np.float64).sum())
