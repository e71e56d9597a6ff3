"""From sums to outputs, in the form that the DSP kernels take."""

from typing import NamedTuple

import numpy as np

from packager.graph.model import Array
from packager.plan.lowering.addition import Addition
from packager.plan.lowering.filter import Filter
from packager.target.instruction_sets.armv7em import DspPrices


class DspRescales(NamedTuple):
    doubled_multipliers: Array  # int32
    right_shifts: Array  # int8


def dsp_rescales(multipliers: Array, shifts: Array) -> DspRescales:
    """The instruction smmlar gives a + round(a * b / 2^32). With b = 2m - 2^32, that is round(a * m / 2^31).

    A multiplier of 0 has no such b in 32 bits. But a shift of 32 leaves nothing either.
    """
    vanishes = multipliers == 0
    return DspRescales(
        doubled_multipliers=np.where(vanishes, 0, 2 * multipliers - 2**32).astype("<i4"),
        right_shifts=np.where(vanishes, 32, -shifts).astype("i1"),
    )


def all_shift_right(multipliers: Array, shifts: Array) -> bool:
    return bool(((shifts < 0) | (multipliers == 0)).all())


def clamp_cost(layer: Filter | Addition, prices: DspPrices) -> float:
    """For each output. The assembly only saturates to int8, so a narrower range takes a second pass."""
    return 0 if (layer.low, layer.high) == (-128, 127) else prices.clamped_byte
