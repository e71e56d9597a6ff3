"""Convolutions and fully connected layers, with a variant for each size of tile: a larger one is quicker."""

from collections.abc import Callable

import numpy as np

from packager.graph.model import Array
from packager.plan.layer import Variant
from packager.plan.layouts.mac16 import Mac16ConvolutionLayout, Mac16DenseLayout, Mac16DepthwiseLayout
from packager.plan.layouts.scalar import ScalarSlidingLayout
from packager.plan.lowering.blocks import in_blocks, join_blocks
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.scalar import filters as scalar
from packager.sizes import divide_up, round_up
from packager.target.instruction_sets.xtensa import Mac16Prices

_LANES = 4
_CONSTANT_BYTES = 9  # of a lane: a bias, a multiplier and a shift
_DENSE_CONSTANT_BYTES = 12  # the same, with a word for the shift
_CHUNK_DEPTH = 64
_BATCH_CHANNELS = 32
_CONVOLUTION_TILES = (16, 8, 4, 1)
_DEPTHWISE_TILES = (16, 8, 4)
_MOST_DIRECT_PIXELS = 2  # a larger tile masks a channel's weights once, into the scratch
_PASS_TAPS = 9
_LONGEST_QUICK_SHIFT = 11


def filter_variants(layer: Filter, prices: Mac16Prices) -> list[Variant]:
    others = scalar.filter_variants(layer, prices)
    if layer.weight_zero_point:  # the assembly that slides would leave it to C, which has no price here
        return [variant for variant in others if not isinstance(variant.params, ScalarSlidingLayout)]
    if layer.groups == 1:
        tiled = [_convolution(layer, prices, tile) for tile in _tile_sizes(layer, _CONVOLUTION_TILES)]
        dense = _dense(layer, prices)
        smaller = [variant for variant in others if round_up(variant.scratch_bytes, 4) < dense.scratch_bytes]
        return [*tiled, dense, *smaller]
    if layer.group_inputs == 1:
        return [*(_depthwise(layer, prices, tile) for tile in _tile_sizes(layer, _DEPTHWISE_TILES)), *others]
    return others


def _tile_sizes(layer: Filter, sizes: tuple[int, ...]) -> list[int]:
    return sorted({min(size, layer.pixels) for size in sizes}, reverse=True)


def _marked_multipliers(layer: Filter) -> Array:
    marked = scalar.marked_multipliers(layer)
    return np.where(layer.multipliers < 1 << 30, marked | scalar.NOT_QUICK, marked).astype("<u4")


def _pack(layer: Filter, weights: Array, excess: Array) -> bytes:
    """`excess` is what the kernel's sums hold besides the products."""
    return join_blocks(
        in_blocks(weights, _LANES),
        in_blocks((layer.folded_bias() - excess).astype("<i4"), _LANES),
        in_blocks(_marked_multipliers(layer), _LANES),
        in_blocks(layer.shifts.astype("i1"), _LANES),
    )


def _finishing_cost(layer: Filter, prices: Mac16Prices) -> float:
    """For all of one pixel's outputs."""
    marked = _marked_multipliers(layer) >= scalar.NOT_QUICK
    quick = ~marked & (layer.shifts >= -_LONGEST_QUICK_SHIFT) & layer.is_rectified
    return float(np.select([marked, quick], [prices.marked_output, prices.quick_output], prices.exact_output).sum())


def _tiled_cost(
    layer: Filter, prices: Mac16Prices, tile: int, tile_cost: Callable[[int], float]
) -> Callable[[int], float]:
    per_pixel = _finishing_cost(layer, prices)

    def cost(rows: int) -> float:
        pixels = rows * layer.output.width
        wholes, rest = divmod(pixels, tile)
        return prices.tiled_step + pixels * per_pixel + wholes * tile_cost(tile) + (tile_cost(rest) if rest else 0)

    return cost


def _raised_weights(layer: Filter) -> Array:
    """Whole words for each channel, with 128 added at the even places."""
    weights = np.pad(layer.flat_weights, ((0, 0), (0, -layer.depth % 4))).astype(np.int64)
    weights[:, ::2] += 128
    return weights


def _constant_excess(weights: Array) -> Array:
    """What one run of the accumulator over these raised weights adds to each channel's sum, whatever the inputs."""
    even_total = weights[:, ::2].sum(axis=1)
    odd_total = weights[:, 1::2].sum(axis=1)
    return 128 * odd_total - 16384 * (weights.shape[1] // 2) + 255 * even_total // 256


def _dense(layer: Filter, prices: Mac16Prices) -> Variant:
    channels = layer.output.channels
    depth = round_up(layer.depth, 4)
    chunk_starts = range(0, depth, _CHUNK_DEPTH)
    copies = scalar.needs_gathering(layer) or depth != layer.depth

    def pack() -> bytes:
        weights = _raised_weights(layer)
        excess = sum(_constant_excess(weights[:, start : start + _CHUNK_DEPTH]) for start in chunk_starts)
        bias = (layer.folded_bias() - excess).astype("<i4")
        return join_blocks(bias, _marked_multipliers(layer), layer.shifts.astype("<i4"), weights.astype(np.uint8))

    batches = divide_up(channels, _BATCH_CHANNELS)
    widenings = batches if len(chunk_starts) > 1 else 1
    marked = int((_marked_multipliers(layer) >= scalar.NOT_QUICK).sum())
    per_channel = prices.dense_output + len(chunk_starts) * prices.chunk_sum + depth * prices.direct_product
    per_pixel = prices.chunked_pixel + channels * per_channel + marked * prices.marked_output
    per_pixel += batches * len(chunk_starts) * prices.chunk + widenings * depth * prices.widened_element
    per_row = layer.output.width * per_pixel + (scalar.gathering_cost(layer, prices) if copies else 0)
    return Variant(
        Mac16DenseLayout(filter=layer.params),
        cost=lambda rows: prices.step + rows * per_row,
        scratch_bytes=depth if copies else 0,
        block_bytes=_DENSE_CONSTANT_BYTES + depth,
        block_count=channels,
        pack=pack,
        gathers=copies,
    )


def _convolution(layer: Filter, prices: Mac16Prices, tile: int) -> Variant:
    channels = layer.output.channels
    depth = round_up(layer.depth, 4)

    def pack() -> bytes:
        weights = _raised_weights(layer)
        return _pack(layer, weights.astype(np.uint8), _constant_excess(weights))

    per_pixel = prices.gathered_pixel + layer.window.height * prices.gathered_row + depth * prices.widened_element
    scattered = scalar.scattered_share(layer)
    per_pixel += scattered * (layer.window.height * layer.runs_in_a_row * prices.padded_row)
    copied = 1 if layer.source.channels % 4 else scattered
    per_pixel += copied * layer.depth * prices.gathered_byte
    per_pixel += channels * prices.product_sum

    def tile_cost(pixels: int) -> float:
        masked = prices.masked_weight + pixels  # each product is one instruction
        per_weight = pixels * prices.direct_product if pixels <= _MOST_DIRECT_PIXELS else masked
        return pixels * per_pixel + channels * (prices.convolution_lane + depth * per_weight)

    return Variant(
        Mac16ConvolutionLayout(filter=layer.params, tile_pixels=tile),
        cost=_tiled_cost(layer, prices, tile, tile_cost),
        scratch_bytes=2 * depth * tile + 8 + (depth if tile > _MOST_DIRECT_PIXELS else 0),
        block_bytes=_LANES * (_CONSTANT_BYTES + depth),
        block_count=divide_up(channels, _LANES),
        pack=pack,
        tile=tile,
        gathers=True,
    )


def _slots(layer: Filter, pixels: int, rows: float) -> float:
    """The input pixels that a tile notes. Within each of its rows, windows that touch share their columns."""
    window = layer.window
    if window.dilation_x > 1 or window.stride_x > window.width:
        return pixels * layer.depth
    return window.height * (pixels * window.stride_x + rows * (window.width - window.stride_x))


def _depthwise(layer: Filter, prices: Mac16Prices, tile: int) -> Variant:
    channels = layer.output.channels
    width = layer.output.width
    passes = divide_up(layer.depth, _PASS_TAPS)
    blocks = divide_up(channels, _LANES)
    # A step starts at a row's first pixel, so its tiles start only in these columns.
    first_columns = {tile * index % width for index in range(width)}
    most_rows = min(divide_up(max(first_columns) + tile, width), layer.output.height)
    params = Mac16DepthwiseLayout(
        filter=layer.params,
        tile_pixels=tile,
        slots=int(_slots(layer, tile, most_rows)),
        depth_multiplier=layer.depth_multiplier,
    )

    def pack() -> bytes:
        by_columns = layer.weights.swapaxes(1, 2).reshape(channels, layer.depth)
        weights = np.pad(by_columns, ((0, 0), (0, passes * _PASS_TAPS - layer.depth)))
        return _pack(layer, weights, excess=128 * weights.sum(axis=1, dtype=np.int64))

    by_words = params.depth_multiplier == 1 and channels % 4 == 0
    per_slot = prices.noted_slot + blocks * (prices.spread_word if by_words else prices.spread_bytes)
    per_pixel = prices.noted_pixel + channels * passes * prices.tap_pass
    per_tile = channels * (prices.depthwise_lane + passes * prices.lane_pass)

    def tile_cost(pixels: int) -> float:
        mean_rows = min(1 + (pixels - 1) / width, most_rows)
        return (
            per_tile + pixels * per_pixel + mean_rows * prices.noted_run + _slots(layer, pixels, mean_rows) * per_slot
        )

    return Variant(
        params,
        cost=_tiled_cost(layer, prices, tile, tile_cost),
        scratch_bytes=12 * params.slots + 32 + round_up(layer.source.channels, 4),
        block_bytes=_LANES * (_CONSTANT_BYTES + passes * _PASS_TAPS),
        block_count=blocks,
        pack=pack,
        tile=tile,
    )
