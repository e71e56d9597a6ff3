"""The int16 and float32 convolutions and fully connected layers, and transposed convolutions of any type."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from packager.graph.fixed_point import (
    activation_range,
    channel_rescales,
    float_activation_range,
    has_wide_accumulator,
)
from packager.graph.model import Array, Operator
from packager.graph.operators import macs
from packager.plan.layer import Layer, Variant
from packager.plan.layouts.definition import Layout, float_bits
from packager.plan.layouts.wide import (
    FloatFilterLayout,
    IntegerFilterLayout,
    WideBounds,
    WideFilterParams,
)
from packager.plan.lowering import tuned
from packager.plan.lowering.blocks import join_blocks, overlapping_blocks
from packager.plan.lowering.copying import entry_by_entry
from packager.plan.lowering.filter import Filter, filter_bias, filter_weights
from packager.plan.lowering.geometry import geometry
from packager.plan.lowering.int16 import int16_variants
from packager.plan.lowering.phases import phased_variants
from packager.target.instruction_sets import InstructionSet

LANES = 4  # the output channels in a block
_DEPTHWISE = 0  # as a depth
_BLOCK_CHANNELS = np.dtype([("input", "<u4"), ("output", "<u4"), ("lanes", "<u4")])  # what starts a block


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind == "TRANSPOSE_CONV":
        if op.output.shape[0] > 1:
            return entry_by_entry(op, lambda single: [_transposed(single, isa)])
        return [_transposed(op, isa)]
    if op.kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED") and op.output.dtype != "int8":
        return [_filter(op, isa, filter_weights(op))]
    return None


def wide_bounds(op: Operator) -> WideBounds:
    if op.output.dtype == "float32":
        lowest, highest = float_activation_range(op)
        return WideBounds(low=float_bits(lowest), high=float_bits(highest))
    low, high = activation_range(op)
    return WideBounds(low=low - op.output.zero_point, high=high - op.output.zero_point)


def _transposed(op: Operator, isa: InstructionSet) -> Layer:
    """A convolution with the weights turned round, over an input that is spread out with zeros.

    Its window is not one that the planner knows, so the input stays whole. The output can stream.
    """
    turned = filter_weights(op)[:, ::-1, ::-1]
    return replace(_filter(op, isa, turned), whole_inputs=frozenset({0}))


def _block_channels(inputs: int, outputs: int, depth: int) -> Array:
    """For each block: its first input channel, its first output channel, and how many it has."""
    if depth == _DEPTHWISE:
        starts = overlapping_blocks(outputs, LANES)[:, 0]
        return np.array([(start, start, LANES) for start in starts], _BLOCK_CHANNELS)
    groups = inputs // depth
    group_outputs = outputs // groups
    blocks = [
        (group * depth, group * group_outputs + start, min(group_outputs - start, LANES))
        for group in range(groups)
        for start in range(0, group_outputs, LANES)
    ]
    return np.array(blocks, _BLOCK_CHANNELS)


def _filter(op: Operator, isa: InstructionSet, weights: Array) -> Layer:
    views = geometry(op)
    output = views.output
    source = views.source
    is_float = op.output.dtype == "float32"
    is_depthwise = weights.shape[3] == 1 and source.channels == output.channels >= LANES
    shared = WideFilterParams(
        bounds=wide_bounds(op),
        depth=_DEPTHWISE if is_depthwise else weights.shape[3],
        transposed=op.kind == "TRANSPOSE_CONV",
    )
    channels = _block_channels(source.channels, output.channels, shared.depth)
    bias = filter_bias(op, output.channels)
    params: Layout
    if is_float:
        params = FloatFilterLayout(filter=shared)
        header = [bias.astype("<f4")]
    else:
        params = IntegerFilterLayout(
            filter=shared,
            input_zero=source.tensor.zero_point,
            output_zero=output.tensor.zero_point,
            wide_sums=has_wide_accumulator(op),
        )
        rescales = channel_rescales(op).narrowed() if params.wide_sums else channel_rescales(op)
        header = [bias.astype("<i8"), rescales.multiplier.astype("<i4"), rescales.shift.astype("i1")]

    def pack() -> bytes:
        # The output channel of each lane of each block. Spare lanes repeat the block's last one.
        lanes = channels["output"][:, np.newaxis] + np.minimum(np.arange(LANES), channels["lanes"][:, np.newaxis] - 1)
        interleaved = weights.reshape(output.channels, -1)[lanes].swapaxes(1, 2)
        return join_blocks(channels, *(values[lanes] for values in header), interleaved)

    lane_bytes = sum(values.itemsize for values in header) + weights[0].nbytes
    variant = Variant(
        params,
        cost=_filter_cost(op, isa, shared, blocks=len(channels), lane_weights=weights[0].size),
        block_bytes=_BLOCK_CHANNELS.itemsize + LANES * lane_bytes,
        block_count=len(channels),
        pack=pack,
    )
    quicker = _quicker_variants(op, isa)
    spreads_groups = weights.shape[3] < source.channels and not is_depthwise  # which takes more flash
    has_no_use = not spreads_groups and any(each.scratch_bytes == 0 for each in quicker)
    return Layer(
        op.name,
        op.kind,
        outputs=(output,),
        inputs=(source,),
        variants=(*quicker, replace(variant, superseded=has_no_use)),
        window=views.window,
        exact=not is_float,
        macs=macs(op),
    )


def _quicker_variants(op: Operator, isa: InstructionSet) -> list[Variant]:
    if op.output.dtype == "float32":
        return []

    def convolver(layer: Filter) -> list[Variant]:
        if op.output.dtype == "int16":
            return int16_variants(layer, isa, wide_sums=has_wide_accumulator(op))
        return tuned.filter_variants(layer, isa)

    layer = Filter.of(op)
    return phased_variants(layer, convolver) if op.kind == "TRANSPOSE_CONV" else convolver(layer)


def _filter_cost(
    op: Operator, isa: InstructionSet, params: WideFilterParams, *, blocks: int, lane_weights: int
) -> Callable[[int], float]:
    views = geometry(op)
    output = views.output
    sliding = views.window
    taps = sliding.height * sliding.width
    joins_columns = params.depth == views.source.channels and sliding.dilation_x == 1 and not params.transposed
    runs = sliding.height if joins_columns else taps
    # A transposed window meets the input at only some of its taps.
    share = 1 / (sliding.stride_y * sliding.stride_x) if params.transposed else views.share_inside
    if op.output.dtype != "float32":
        integers = isa.plain_prices.int16
        per_run = 10 if params.depth == _DEPTHWISE else integers.general_run
        summing = runs * per_run + LANES * lane_weights * isa.product_cost(op.output.dtype)
        per_block = integers.general_block + share * summing
        return lambda rows: 130 + rows * (120 + output.width * (80 + blocks * per_block))

    prices = isa.float_prices
    if params.depth == _DEPTHWISE:
        summing = taps * prices.depthwise_tap
    else:
        lone_inputs = lane_weights // runs % 4
        summing = runs * (prices.run + lone_inputs * prices.lone_input) + LANES * lane_weights * prices.product
    per_pixel = prices.pixel + blocks * (prices.block + share * summing)
    return lambda rows: prices.step + rows * (prices.row + output.width * per_pixel)
