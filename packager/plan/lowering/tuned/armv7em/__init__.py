"""Lowers to the layouts for Arm's DSP extension, which packager/plan/layouts/armv7em.py specifies."""

from dataclasses import replace

from packager.plan.layer import Variant, Window
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.armv7em.addition import addition_variants
from packager.plan.lowering.tuned.armv7em.dense import dense_variant, shares_rescale
from packager.plan.lowering.tuned.armv7em.depthwise import depthwise_variant
from packager.plan.lowering.tuned.armv7em.short_rows import loses_by_sliding
from packager.plan.lowering.tuned.armv7em.sliding import can_slide, sliding_variant
from packager.plan.lowering.tuned.armv7em.strands import strands_variants
from packager.plan.lowering.tuned.armv7em.tiles import tiled_variants
from packager.target.instruction_sets.armv7em import DspPrices

__all__ = ["addition_variants", "filter_variants"]

_MOST_SPREAD_CHANNELS = 4  # past this, the zeros that stand for other groups cost more than the plain layout


def filter_variants(layer: Filter, prices: DspPrices) -> list[Variant]:
    if layer.groups == 1:
        return _ungrouped_variants(layer, prices)
    if layer.group_inputs > 1 or not can_slide(layer):
        return _grouped_variants(layer, prices)
    sliding = sliding_variant(layer, prices)
    if loses_by_sliding(layer):
        return [replace(depthwise_variant(layer, prices), stand_in=sliding.layout), replace(sliding, superseded=True)]
    return [sliding, *(replace(variant, superseded=True) for variant in _grouped_variants(layer, prices))]


def _grouped_variants(layer: Filter, prices: DspPrices) -> list[Variant]:
    can_spread = layer.source.channels <= _MOST_SPREAD_CHANNELS
    if layer.group_inputs > 1 or layer.output.channels < 4:
        return _ungrouped_variants(layer.without_groups(), prices) if can_spread else []
    variants = [depthwise_variant(layer, prices), *strands_variants(layer, prices)]
    # Multiplying by the zeros of a few channels takes less than repeating each input for a depth multiplier.
    if can_spread and layer.depth_multiplier > 1:
        variants += tiled_variants(layer.without_groups(), prices)
    return variants


def _ungrouped_variants(layer: Filter, prices: DspPrices) -> list[Variant]:
    variants = tiled_variants(layer, prices)
    # The dense kernel reads a 1x1 window in place. It must copy any other, so there it is only a last resort.
    if layer.depth >= 4 and (layer.window == Window() or not variants):
        dense = dense_variant(layer, prices)
        # Tiles store a rescale for each channel, which only a layer of several pixels repays.
        if shares_rescale(layer) and layer.pixels == 1:
            return [dense]
        variants.append(dense)
    return variants
