"""A sum as one linear estimate, with the exact arithmetic kept for the few inputs that the estimate gets wrong.

There are only 65,536 pairs of inputs, so all are tried here. The estimate can err only where it lies close to a whole
number. It is raised until all such places lie just above one, and then one comparison of its fraction finds them.
"""

import numpy as np

from packager.graph.fixed_point import Rescale
from packager.graph.model import Array
from packager.plan.layer import Variant, View
from packager.plan.layouts.scalar import ScalarAddLayout
from packager.plan.lowering.addition import Addition
from packager.reference.integer import rescale, wrap
from packager.target.instruction_sets.scalar_prices import ScalarPrices

_FRACTION_BITS = 16
_ONE = 1 << _FRACTION_BITS
_INPUTS = np.arange(-128, 128)


def addition_variants(layer: Addition, prices: ScalarPrices) -> list[Variant]:
    add = layer.params
    first_weight = _ONE * 2**add.left_shift * add.first_factor.real * add.sum_factor.real
    second_weight = _ONE * 2**add.left_shift * add.second_factor.real * add.sum_factor.real
    offset = _ONE * (add.output_zero + 0.5)  # the half makes the shift round
    offset -= first_weight * add.first_zero + second_weight * add.second_zero
    if 128 * (abs(first_weight) + abs(second_weight)) + abs(offset) > 2**30:
        return []

    estimates = np.add.outer(_INPUTS * round(first_weight), _INPUTS * round(second_weight)) + round(offset)
    wrong = np.clip(estimates >> _FRACTION_BITS, layer.low, layer.high) != _exact_outputs(layer)
    distances = wrap(estimates[wrong], "int16")  # from the nearest whole number
    lift = -int(distances.min(initial=0))
    doubt = lift + int(distances.max(initial=-1)) + 1
    params = ScalarAddLayout(
        add=add,
        first_weight=round(first_weight),
        second_weight=round(second_weight),
        offset=round(offset) + lift,
        doubt=doubt,
    )
    doubted_share = float(((estimates + lift) % _ONE < doubt).mean())
    per_element = prices.added_element + prices.doubted_element * doubted_share
    per_row = prices.added_row + layer.output.row_bytes * per_element
    return [Variant(params, cost=lambda rows: rows * per_row, elementwise=True)]


def _exact_outputs(layer: Addition) -> Array:
    """For each value of the first input and each of the second."""
    left_shift, first, second, total = layer.parameters

    def terms(view: View, factor: Rescale) -> Array:
        return rescale((_INPUTS - view.tensor.zero_point) << left_shift, factor)

    steps = rescale(np.add.outer(terms(layer.first, first), terms(layer.second, second)), total)
    return np.clip(steps + layer.output.tensor.zero_point, layer.low, layer.high)
