"""The layout helium_depthwise: sixteen channels at a time, by two taps."""

import numpy as np

from packager.graph.model import Array
from packager.plan.layer import Variant
from packager.plan.layouts.armv81m import HeliumDepthwiseLayout, HeliumMode
from packager.plan.lowering.blocks import in_blocks, join_blocks
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.armv81m.common import RESCALE_BYTES, VECTOR_BYTES, filter_params
from packager.sizes import divide_up, round_up
from packager.target.instruction_sets.armv81m import HeliumPrices

_MOST_MULTIPLES = 16
_MOST_TAPS = 0xFFFF
_MOST_TOTALLED_TAPS = 256  # whose inputs add up within a halfword
_BIAS_BYTES = 4 * VECTOR_BYTES


def suits_depthwise(layer: Filter) -> bool:
    taps = layer.depth
    if layer.group_inputs > 1 or layer.depth_multiplier > _MOST_MULTIPLES or taps > _MOST_TAPS:
        return False
    if layer.weight_zero_point and taps > _MOST_TOTALLED_TAPS:
        return False
    weights = layer.flat_weights.astype(np.int64)
    # Two taps' products are added in 16 bits, which only -128 * -128 twice over does not fit.
    lowest = weights[:, taps % 2 :] == -128
    pair_overflows = (lowest[:, ::2] & lowest[:, 1::2]).any()
    largest_sums = np.abs(layer.folded_bias()) + 128 * np.abs(weights).sum(axis=1)
    return not pair_overflows and int(largest_sums.max()) < 2**31


def depthwise_variant(layer: Filter, prices: HeliumPrices) -> Variant:
    params = filter_params(layer)
    taps = layer.depth
    blocks = divide_up(layer.source.channels, VECTOR_BYTES)
    per_row = _row_cost(layer, params.mode, prices)
    return Variant(
        HeliumDepthwiseLayout(helium=params),
        cost=lambda rows: prices.depthwise_step + 2 * blocks + rows * per_row,
        scratch_bytes=round_up(4 * taps + layer.source.channels, 4),
        block_bytes=layer.depth_multiplier * (_BIAS_BYTES + VECTOR_BYTES * taps + 4 * RESCALE_BYTES),
        block_count=blocks,
        pack=lambda: _pack(layer),
    )


def _pack(layer: Filter) -> bytes:
    channels = layer.source.channels
    # A few channels are repeated, so that neighbouring pixels can share a vector.
    lanes = np.arange(VECTOR_BYTES) % channels if channels <= VECTOR_BYTES // 2 else np.arange(channels)

    def in_parts(values: Array) -> Array:
        """From output channels, to parts by 16 input channels by the rest."""
        by_input = values.reshape(channels, layer.depth_multiplier, -1)
        return in_blocks(by_input[lanes], VECTOR_BYTES).swapaxes(1, 2).reshape(-1, VECTOR_BYTES, values[0].size)

    def in_fours(values: Array) -> Array:
        """Widening bytes to words deals the 16 channels out to four vectors in turn."""
        return in_parts(values).reshape(-1, 4, 4).swapaxes(1, 2)

    multipliers = in_fours(layer.multipliers.astype("<i4"))
    shifts = in_fours(layer.shifts.astype("i1"))
    parts = [in_fours(layer.folded_bias().astype("<i4")), in_parts(layer.weights).swapaxes(1, 2)]
    for vector in range(4):
        parts += [multipliers[:, vector], shifts[:, vector]]
    return join_blocks(*parts)


def _part_cost(layer: Filter, mode: HeliumMode) -> int:
    """The instructions for 16 outputs, counted in weigh_taps.S."""
    tap_pairs, odd_taps = divmod(layer.depth, 2)
    cost = 42 + 13 * odd_taps + 22 * tap_pairs
    if mode != HeliumMode.RECTIFIED:
        cost += 29
    if mode == HeliumMode.WEIGHT_ZERO:
        cost += 14 + 9 * layer.depth
    if layer.depth_multiplier > 1:
        cost += 13
    elif layer.high - layer.low < 255:
        cost += 7
    return cost


def _row_cost(layer: Filter, mode: HeliumMode, prices: HeliumPrices) -> float:
    channels = layer.source.channels
    multiplier = layer.depth_multiplier
    per_pixel = multiplier * (10 + divide_up(channels, VECTOR_BYTES) * _part_cost(layer, mode))
    per_list = prices.tap_list + prices.listed_row * layer.window.height + prices.listed_tap * layer.depth
    per_list += prices.listed_multiple * multiplier
    one_by_one = layer.output.width * (per_list + per_pixel)
    if multiplier > 1:
        return prices.depthwise_row + one_by_one

    # Away from the padding, pixels share one list of taps, and narrow ones a vector too.
    sharing = max(VECTOR_BYTES // channels, 1) if layer.window.stride_x == 1 else 1
    edges = layer.across.edge_windows
    vectors, rest = divmod(layer.output.width - edges, sharing)
    in_runs = edges * (per_list + per_pixel)
    if rest:
        in_runs += per_list + per_pixel
    if vectors:
        in_runs += per_list + vectors * per_pixel
    edge_share = layer.down.edge_share
    return prices.depthwise_row + edge_share * one_by_one + (1 - edge_share) * in_runs
