"""Paired weights: two output channels in one halfword, so that one load and one widening serve both.

The instruction smlad adds two products of halfwords to a sum, so int8 weights must first be widened, which usually
takes two sxtb16 for every word. Instead, each halfword is stored as the number 256 * w2 + w1, where w1 and w2 are the
weights of two channels for the same input. Then:

1. Multiplying by the halfwords as they are gives the mixed sum, 256 * S2 + S1, with no widening at all.
2. The low byte of a halfword, read as signed, is w1. So one sxtb16 gives the weights for S1.
3. At the end, (mixed - S1) >> 8 is S2.

That is right as long as each 256 * w2 + w1 fits a halfword, and 256 * S2 fits 32 bits.
"""

import numpy as np

from packager.graph.model import Array
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.armv7em.rescaling import all_shift_right

GROUP_BYTES = 4
_WIDENING_ORDER = [0, 2, 1, 3]  # sxtb16 takes a word's even bytes, and after a rotation its odd ones


def can_pair(layer: Filter) -> bool:
    """Whether both conditions hold for any input. The paired kernels also shift only to the right."""
    if not all_shift_right(layer.multipliers, layer.shifts):
        return False
    second = layer.flat_weights[1::2]
    first = layer.flat_weights[::2][: len(second)]
    leaves_halfword = (second == -128) & (first < 0)
    second_sizes = np.abs(layer.centred_weights()[1::2]).sum(axis=(1, 2, 3))
    largest_second_sum = 128 * int(second_sizes.max(initial=0))
    return not leaves_halfword.any() and largest_second_sum < 2**23


def paired(weights: Array) -> Array:
    """From an even number of channels by whole groups, to pairs by groups by halfwords."""
    mixed = weights[::2] + 256 * weights[1::2].astype("<i2")
    return mixed.reshape(len(mixed), -1, GROUP_BYTES)[:, :, _WIDENING_ORDER].astype("<i2")


def group_loop_cost(groups: int, *, one_group: int, two_groups: int) -> int:
    """The instructions of for_groups in dsp.inc, and of the first group before it, from those of its two bodies."""
    later = groups - 1
    twos, odd = divmod(later, 2)
    rounds = later // 4
    return one_group + 5 + odd * one_group + twos * two_groups + 2 * rounds
