"""Convolutions and fully connected layers: on tiles of 4 pixels by 8 channels, by rows, or a pixel at a time."""

from collections.abc import Callable

import numpy as np

from packager.graph.model import Array
from packager.plan.layer import Variant
from packager.plan.layouts.scalar import (
    ScalarConvolutionLayout,
    ScalarDenseLayout,
    ScalarDepthwiseLayout,
    ScalarSlidingLayout,
)
from packager.plan.lowering.blocks import in_blocks, join_blocks
from packager.plan.lowering.filter import Filter
from packager.sizes import divide_up, round_up
from packager.target.instruction_sets.scalar_prices import ScalarPrices

_TILE_PIXELS = 4
_TILE_LANES = 8
_DENSE_LANES = 4
_SLIDING_BLOCK_BYTES = 20
_SUM_BYTES = 4 * _TILE_PIXELS * _TILE_LANES
_BIAS_BYTES = 4
_RESCALE_BYTES = 5  # a multiplier and a shift
NOT_QUICK = 1 << 31  # the mark on a multiplier


def filter_variants(layer: Filter, prices: ScalarPrices) -> list[Variant]:
    if layer.groups == 1:
        tiled = [_convolution(layer, prices)] if layer.pixels > 1 and _products_fit_halves(layer) else []
        return [*tiled, _dense(layer, prices)]
    if layer.group_inputs == 1:
        sliding = [_sliding(layer, prices)] if prices.slides and _can_slide(layer) else []
        return [*sliding, _depthwise(layer, prices)]
    return []


def _even_weights(layer: Filter) -> Array:
    """By output channel and depth, with a weight of zero after an odd depth."""
    return np.pad(layer.flat_weights, ((0, 0), (0, layer.depth % 2)))


def _products_fit_halves(layer: Filter) -> bool:
    """Of all sums of two products, only 2 * -128 * -128 is too large for an int16."""
    both_lowest = (_even_weights(layer).reshape(-1, 2) == -128).all(axis=1)
    return layer.weight_zero_point == 0 and not both_lowest.any()


def marked_multipliers(layer: Filter) -> Array:
    """With their top bit set for the channels that mpk_finish_quickly cannot take."""
    largest_sums = np.abs(layer.bias) + 255 * (128 + abs(layer.weight_zero_point)) * layer.depth
    quick = (layer.shifts >= -21) & (layer.shifts <= -1) & (largest_sums < 2**29)
    quick &= layer.low <= layer.output.tensor.zero_point <= layer.high
    return np.where(quick, layer.multipliers, layer.multipliers | NOT_QUICK).astype("<u4")


def _marked_cost(layer: Filter, prices: ScalarPrices) -> float:
    """What one pixel's outputs cost more, for those of them that are rescaled the slow way."""
    return int((marked_multipliers(layer) >= NOT_QUICK).sum()) * prices.marked_output


def _pack_tiled(layer: Filter, weights: Array) -> bytes:
    return join_blocks(
        in_blocks(layer.folded_bias().astype("<i4"), _TILE_LANES),
        in_blocks(marked_multipliers(layer), _TILE_LANES),
        in_blocks(layer.shifts.astype("i1"), _TILE_LANES),
        in_blocks(weights, _TILE_LANES).swapaxes(1, 2),
    )


def _tiled_cost(
    layer: Filter, prices: ScalarPrices, *, lanes: int, per_weight: float, per_half_weight: float, per_pair: float
) -> Callable[[int], float]:
    """A tile is two pairs of pixels. At a step's end, half a tile has one pair, and its weights cost less.

    `lanes` counts the output channels, with any spare ones that the kernel sums too.
    """
    channels = layer.output.channels
    per_tile = divide_up(channels, _TILE_LANES) * prices.block + channels * prices.lane
    whole = per_tile + 2 * per_pair + lanes * layer.depth * per_weight
    half = per_tile + per_pair + lanes * layer.depth * per_half_weight
    per_pixel = prices.pixel + channels * prices.output + _marked_cost(layer, prices)

    def cost(rows: int) -> float:
        pixels = rows * layer.output.width
        wholes, halves = divmod(divide_up(pixels, 2), 2)
        return prices.step + pixels * per_pixel + wholes * whole + halves * half

    return cost


def _unbroken_share(layer: Filter) -> float:
    """Of the windows in a row, those whose taps lie one after another in each row of the input."""
    return 1 - layer.across.edge_share if layer.window.dilation_x == 1 else 0


def scattered_share(layer: Filter) -> float:
    """Of all windows' rows, those whose taps do not lie one after another in the input."""
    return 1 - _unbroken_share(layer) * layer.down.share_inside


def _inner_pair_share(layer: Filter) -> float:
    """Of the pairs of pixels, about those that lie in one row and have no tap in the padding."""
    return (1 - layer.down.edge_share) * max(_unbroken_share(layer) - 1 / layer.output.width, 0)


def _copy_cost(layer: Filter, prices: ScalarPrices) -> float:
    """For one whole window."""
    return layer.window.height * layer.runs_in_a_row * prices.copied_row + layer.depth * prices.copied_byte


def _convolution(layer: Filter, prices: ScalarPrices) -> Variant:
    window = layer.window
    # The windows that a pair of pixels reads. Where they touch, one wider read serves both.
    windows_read: float = 2
    if window.dilation_x == 1 and layer.output.width > 1:
        windows_read = min(1 + window.stride_x / window.width, 2)
    inner = _inner_pair_share(layer)
    per_row = inner * prices.inner_packed_row + (1 - inner) * prices.packed_row
    per_pair = window.height * per_row + layer.depth * prices.packed_element
    per_pair += windows_read * scattered_share(layer) * _copy_cost(layer, prices)
    depth = round_up(layer.depth, 2)
    strip_bytes = window.width * layer.source.channels
    return Variant(
        ScalarConvolutionLayout(filter=layer.params),
        cost=_tiled_cost(
            layer,
            prices,
            lanes=round_up(layer.output.channels, prices.summed_lanes),
            per_weight=prices.pair_weight,
            per_half_weight=prices.half_pair_weight,
            per_pair=per_pair,
        ),
        scratch_bytes=8 * depth + max(_SUM_BYTES, 2 * strip_bytes),
        block_bytes=_TILE_LANES * (_BIAS_BYTES + _RESCALE_BYTES + depth),
        block_count=divide_up(layer.output.channels, _TILE_LANES),
        pack=lambda: _pack_tiled(layer, _even_weights(layer)),
        tile=_TILE_PIXELS,
        gathers=True,
    )


def _depthwise(layer: Filter, prices: ScalarPrices) -> Variant:
    params = ScalarDepthwiseLayout(
        filter=layer.params,
        depth_multiplier=layer.depth_multiplier,
        weight_zero=layer.weight_zero_point,
    )
    in_assembly = params.depth_multiplier == 1 and params.weight_zero == 0
    # Past a row's first two tiles and before its last, each takes over the notes of the one before.
    noted_share = min(3 * _TILE_PIXELS / layer.output.width, 1)
    cost = _tiled_cost(
        layer,
        prices,
        lanes=layer.output.channels,
        per_weight=prices.tap_weight if in_assembly else prices.shared_tap_weight,
        per_half_weight=prices.half_tap_weight if in_assembly else prices.shared_tap_weight,
        per_pair=2 * noted_share * (layer.window.height * prices.noted_row + layer.depth * prices.noted_tap),
    )
    return Variant(
        params,
        cost=cost,
        scratch_bytes=16 * layer.depth + _SUM_BYTES + round_up(layer.source.channels, 4),
        block_bytes=_TILE_LANES * (_BIAS_BYTES + _RESCALE_BYTES + layer.depth),
        block_count=divide_up(layer.output.channels, _TILE_LANES),
        pack=lambda: _pack_tiled(layer, layer.flat_weights),
        tile=_TILE_PIXELS,
    )


def _can_slide(layer: Filter) -> bool:
    window = layer.window
    last_middle_column = (layer.output.width - 1) * window.stride_x + 1 - window.pad_left
    middles_are_inside = window.pad_left <= 1 and last_middle_column < layer.source.width
    is_plain = window.dilation_x == 1 and window.stride_x <= 2
    return window.height == window.width == 3 and is_plain and middles_are_inside


def _sliding(layer: Filter, prices: ScalarPrices) -> Variant:
    channels = layer.output.channels

    def pack() -> bytes:
        rows = np.zeros((channels, 3, 4), np.int8)
        rows[:, :, :3] = layer.weights[..., 0]
        rows[:, 0, 3] = layer.shifts
        rows[:, 1, 3] = layer.weight_zero_point
        return join_blocks(layer.folded_bias().astype("<i4"), marked_multipliers(layer), rows)

    per_output = prices.slid_output + layer.window.stride_x * prices.slid_column
    per_channel = prices.slid_channel + layer.output.width * per_output
    per_channel += 3 * (1 - layer.down.share_inside) * prices.slid_padding
    if layer.weight_zero_point:
        per_channel += prices.slid_padding  # centring the weights takes about as long
    per_row = prices.slid_row + layer.depth_multiplier * prices.slid_run + channels * per_channel
    per_row += layer.output.width * _marked_cost(layer, prices)
    return Variant(
        ScalarSlidingLayout(filter=layer.params, depth_multiplier=layer.depth_multiplier),
        cost=lambda rows: rows * per_row,
        block_bytes=_SLIDING_BLOCK_BYTES,
        block_count=channels,
        pack=pack,
        tile=layer.output.width,
    )


def needs_gathering(layer: Filter) -> bool:
    """Unless each window is one pixel of the input."""
    return layer.depth != layer.source.channels or scattered_share(layer) > 0


def gathering_cost(layer: Filter, prices: ScalarPrices) -> float:
    """Of copying each window of a row of outputs to the scratch."""
    rows = layer.window.height * layer.down.share_inside
    row_bytes = layer.window.width * layer.source.channels * layer.across.share_inside
    per_pixel = layer.runs_in_a_row * (prices.patch_run + rows * prices.patch_row)
    per_pixel += rows * row_bytes * prices.patch_byte + scattered_share(layer) * layer.depth * prices.filled_byte
    return layer.window.height * prices.clipped_row + layer.output.width * per_pixel


def _dense(layer: Filter, prices: ScalarPrices) -> Variant:
    multipliers = marked_multipliers(layer)
    shifts = layer.shifts.astype("i1")
    per_channel = bool(np.ptp(multipliers) or np.ptp(shifts))
    copies = needs_gathering(layer)
    params = ScalarDenseLayout(
        filter=layer.params,
        weight_offset=128 + layer.weight_zero_point,
        per_channel=per_channel,
        shared_multiplier=0 if per_channel else int(multipliers[0]),
        shared_shift=0 if per_channel else int(shifts[0]),
    )

    def pack() -> bytes:
        # Unsigned, so that the kernel can multiply a word of four weights without taking their signs apart.
        unsigned = (layer.flat_weights.astype(np.int16) + 128).astype(np.uint8)
        parts = [
            in_blocks(layer.folded_bias().astype("<i4"), _DENSE_LANES),
            in_blocks(unsigned, _DENSE_LANES).swapaxes(1, 2),
        ]
        if per_channel:
            parts += [in_blocks(multipliers, _DENSE_LANES), in_blocks(shifts, _DENSE_LANES)]
        return join_blocks(*parts)

    blocks = divide_up(layer.output.channels, _DENSE_LANES)
    lane_bytes = _BIAS_BYTES + layer.depth + (_RESCALE_BYTES if per_channel else 0)
    per_block = prices.dense_block + _DENSE_LANES * layer.depth * prices.dense_weight
    per_row = layer.output.width * (prices.dense_pixel + blocks * per_block + _marked_cost(layer, prices))
    per_row += gathering_cost(layer, prices) if copies else layer.output.width * layer.depth * prices.dense_input
    return Variant(
        params,
        cost=lambda rows: prices.step + rows * per_row,
        scratch_bytes=layer.depth if copies else 0,
        block_bytes=_DENSE_LANES * lane_bytes,
        block_count=blocks,
        pack=pack,
        gathers=copies,
    )
