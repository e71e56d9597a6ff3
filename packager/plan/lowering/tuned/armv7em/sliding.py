"""The layout armv7em_sliding: a 3x3 depthwise convolution, one channel of a row at a time."""

from packager.plan.layer import Variant
from packager.plan.layouts.armv7em import DspSlidingLayout
from packager.plan.lowering.blocks import join_blocks
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.armv7em.rescaling import all_shift_right, clamp_cost, dsp_rescales
from packager.target.instruction_sets.armv7em import DspPrices

_SIDE = 3
_BLOCK_BYTES = 20
_MOST_CHANNELS = 0xFFFF
_LEAST_WIDTH = 3  # of the output; a shorter row does not repay loading each channel's weights
# The taps that are stored as bytes, counted row by row. Widening parts each four into its even and its odd ones.
_BYTE_TAPS = [0, 1, 3, 4, 2, 6, 5, 7]
_LAST_TAP = 8
# By the stride: the instructions of the loop in sliding_row.S.
_LOOP = {1: 21, 2: 25}


def can_slide(layer: Filter) -> bool:
    """For a depthwise layer."""
    window = layer.window
    if (window.height, window.width) != (_SIDE, _SIDE) or window.dilation_x > 1 or window.stride_x not in _LOOP:
        return False
    if window.stride_x == 2 and layer.output.tensor.zero_point != -128:
        return False
    if max(window.pad_left, layer.across.pad_after) > 1 or layer.output.width < _LEAST_WIDTH:
        return False
    return layer.output.channels <= _MOST_CHANNELS and all_shift_right(layer.multipliers, layer.shifts)


def sliding_variant(layer: Filter, prices: DspPrices) -> Variant:
    per_row = _row_cost(layer, prices)
    return Variant(
        DspSlidingLayout(filter=layer.params, weight_zero=layer.weight_zero_point),
        cost=lambda rows: prices.sliding_step + rows * per_row,
        block_bytes=_BLOCK_BYTES,
        block_count=layer.output.channels,
        pack=lambda: _pack(layer),
        tile=layer.output.width,
    )


def _pack(layer: Filter) -> bytes:
    rescales = dsp_rescales(layer.multipliers, layer.shifts)
    last_weights = layer.centred_weights().reshape(layer.output.channels, -1)[:, _LAST_TAP]
    return join_blocks(
        rescales.doubled_multipliers,
        rescales.right_shifts.astype("<i2"),
        last_weights.astype("<i2"),
        layer.folded_bias().astype("<i4"),
        layer.flat_weights[:, _BYTE_TAPS],
    )


def _row_cost(layer: Filter, prices: DspPrices) -> float:
    window = layer.window
    channels = layer.output.channels
    per_output = _LOOP[window.stride_x] + clamp_cost(layer, prices)
    if window.stride_x == 1 and layer.is_rectified:
        per_output -= 1
    per_channel = prices.sliding_channel + prices.padded_channel * layer.down.edge_share
    calls = layer.source.channels if layer.depth_multiplier > 1 else 1
    return prices.sliding_row + calls * prices.sliding_call + channels * (per_channel + layer.output.width * per_output)
