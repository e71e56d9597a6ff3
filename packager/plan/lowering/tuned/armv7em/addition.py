"""The layout armv7em_add."""

import numpy as np

from packager.graph.fixed_point import Rescale
from packager.plan.layer import Variant
from packager.plan.layouts.armv7em import DspAddLayout, DspRescale
from packager.plan.lowering.addition import HALF, USUAL_LEFT_SHIFT, Addition
from packager.plan.lowering.tuned.armv7em.rescaling import all_shift_right, clamp_cost, dsp_rescales
from packager.target.instruction_sets.armv7em import DspPrices

_HALF_BY_A_SHIFT = Rescale(2**31, -1)  # the same factor as HALF, for a kernel that must shift right


def addition_variants(layer: Addition, prices: DspPrices) -> list[Variant]:
    # From here on, the first input is the layout's a, and the second its b.
    layer = layer.with_half_first()
    left_shift, a_rescale, b_rescale, sum_rescale = layer.parameters
    if b_rescale == HALF:
        b_rescale = _HALF_BY_A_SHIFT
    multipliers = np.array([b_rescale.multiplier, sum_rescale.multiplier])
    shifts = np.array([b_rescale.shift, sum_rescale.shift])
    if left_shift != USUAL_LEFT_SHIFT or a_rescale != HALF or not all_shift_right(multipliers, shifts):
        return []
    doubled, right_shifts = dsp_rescales(multipliers, shifts)
    params = DspAddLayout(
        b_operand=1 if layer.is_swapped else 2,
        output_zero=layer.output.tensor.zero_point,
        low=layer.low,
        high=layer.high,
        b_offset=-layer.second.tensor.zero_point * 2**left_shift,
        b_rescale=DspRescale(doubled_multiplier=doubled[0], right_shift=right_shifts[0]),
        a_offset=-layer.first.tensor.zero_point * 2 ** (left_shift - 1),
        sum_rescale=DspRescale(doubled_multiplier=doubled[1], right_shift=right_shifts[1]),
    )
    per_row = prices.added_row + layer.output.row_bytes * (prices.added_element + clamp_cost(layer, prices))
    return [Variant(params, cost=lambda rows: prices.added_step + rows * per_row, elementwise=True)]
