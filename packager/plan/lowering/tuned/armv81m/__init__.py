"""Lowers to the layouts for Helium, which packager/plan/layouts/armv81m.py specifies."""

from packager.plan.layer import Variant, Window
from packager.plan.layouts.armv81m import HeliumAddLayout
from packager.plan.lowering.addition import HALF, USUAL_LEFT_SHIFT, Addition
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.armv81m.depthwise import depthwise_variant, suits_depthwise
from packager.plan.lowering.tuned.armv81m.products import convolution_variant, pointwise_variant
from packager.target.instruction_sets.armv81m import HeliumPrices

_MOST_SPREAD_CHANNELS = 32  # past this, the zeros that stand for other groups take too much flash
_TILES = (32, 16, 8, 4, 2, 1)
_MOST_SCRATCH = 4096  # for tiles of more than two pixels


def filter_variants(layer: Filter, prices: HeliumPrices) -> list[Variant]:
    if layer.shifts.max() > 31:
        return []
    if layer.groups > 1:
        if suits_depthwise(layer):
            return [depthwise_variant(layer, prices)]
        if layer.source.channels > _MOST_SPREAD_CHANNELS:
            return []
        layer = layer.without_groups()
    if layer.window == Window() and layer.source.width == layer.output.width:
        return [pointwise_variant(layer, prices)]
    tiles = {min(tile, layer.pixels) for tile in _TILES if tile <= 2 or tile * layer.depth <= _MOST_SCRATCH}
    return [convolution_variant(layer, tile, prices) for tile in sorted(tiles, reverse=True)]


def addition_variants(layer: Addition, prices: HeliumPrices) -> list[Variant]:
    layer = layer.with_half_first()
    found = layer.parameters
    if found.left_shift != USUAL_LEFT_SHIFT or found.first != HALF or found.output.shift >= 0:
        return []
    params = HeliumAddLayout(add=layer.params, first_operand=2 if layer.is_swapped else 1)
    per_row = prices.added_element * layer.output.row_bytes
    return [Variant(params, cost=lambda rows: prices.added_step + rows * per_row, elementwise=True)]
