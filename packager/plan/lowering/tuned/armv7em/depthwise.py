"""The layout armv7em_depthwise: four channels at a time, by two taps."""

import numpy as np

from packager.plan.layer import Variant
from packager.plan.layouts.armv7em import DspDepthwiseLayout
from packager.plan.lowering.blocks import join_blocks, overlapping_blocks
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.armv7em.rescaling import all_shift_right, clamp_cost, dsp_rescales
from packager.sizes import divide_up, round_up
from packager.target.instruction_sets.armv7em import DspPrices

_LANES = 4
_EXTRA_BYTES = 9 * _LANES  # in a block, beside the weights: a bias, a multiplier and a shift for each lane


def depthwise_variant(layer: Filter, prices: DspPrices) -> Variant:
    channels = layer.output.channels
    taps = layer.depth
    params = DspDepthwiseLayout(
        filter=layer.params,
        any_shift=layer.weight_zero_point != 0 or not all_shift_right(layer.multipliers, layer.shifts),
        weight_zero=layer.weight_zero_point or None,
    )
    padding_bytes = channels if _leaves_input(layer) else 0
    repeated_bytes = channels * taps if layer.depth_multiplier > 1 else 0
    per_row = _row_cost(layer, params, prices)
    return Variant(
        params,
        cost=lambda rows: prices.depthwise_step + padding_bytes + rows * per_row,
        scratch_bytes=round_up(4 * taps + padding_bytes + repeated_bytes, 4),
        block_bytes=_EXTRA_BYTES + _LANES * taps,
        block_count=divide_up(channels, _LANES),
        pack=lambda: _pack(layer),
    )


def _leaves_input(layer: Filter) -> bool:
    return layer.down.edge_windows > 0 or layer.across.edge_windows > 0


def _pack(layer: Filter) -> bytes:
    lanes = overlapping_blocks(layer.output.channels, _LANES)
    blocks = len(lanes)
    tap_pairs, odd_taps = divmod(layer.depth, 2)
    single, rest = np.split(layer.flat_weights[lanes], [odd_taps], axis=2)
    # From block, pair of channels, channel in it, pair of taps, tap in it; to the order in which the kernel
    # interleaves the inputs: block, pair of taps, pair of channels, tap, channel.
    twos = rest.reshape(blocks, 2, 2, tap_pairs, 2).transpose(0, 3, 1, 4, 2)
    weights = np.concatenate([single.reshape(blocks, -1), twos.reshape(blocks, -1)], axis=1)
    rescales = dsp_rescales(layer.multipliers, layer.shifts)
    bias = layer.folded_bias().astype("<i4")
    return join_blocks(bias[lanes], weights, rescales.doubled_multipliers[lanes], rescales.right_shifts[lanes])


def _row_cost(layer: Filter, params: DspDepthwiseLayout, prices: DspPrices) -> float:
    channels = layer.output.channels
    width = layer.output.width
    taps = layer.depth
    tap_pairs, odd_taps = divmod(taps, 2)
    per_block = prices.tap_block + prices.single_tap * odd_taps + prices.tap_pair * tap_pairs
    if params.any_shift:
        per_block += prices.any_shift_block + tap_pairs
    elif taps == 9:
        per_block = prices.nine_tap_block
    per_pixel = prices.depthwise_pixel + divide_up(channels, _LANES) * per_block + channels * clamp_cost(layer, prices)
    # Neighbours share a list of taps, unless they meet the padding or have their channels repeated.
    lists = 1.0
    if layer.depth_multiplier > 1:
        inputs = layer.source.channels
        passes = divide_up(layer.depth_multiplier, _LANES)
        per_pixel += taps * (prices.repeated_tap + passes * (prices.repeated_pass + inputs * prices.repeated_word))
        lists = width
    elif _leaves_input(layer):
        lists = min(width, 1 + (layer.window.width - 1) // layer.window.stride_x)
        lists += layer.down.edge_share * (width - lists)
    per_list = prices.tap_list + prices.listed_row * layer.window.height + prices.listed_tap * taps
    return prices.depthwise_row + lists * per_list + width * per_pixel
