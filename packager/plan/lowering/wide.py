"""The int16 and float32 convolutions, fully connected layers and pools, and transposed convolutions of any type."""

from dataclasses import replace

import numpy as np

from packager.graph.fixed_point import (
    ACTIVATION_BOUNDS,
    activation_range,
    channel_rescales,
    float_activation_range,
    has_wide_accumulator,
)
from packager.graph.model import Array, Operator, Tensor
from packager.graph.operators import macs
from packager.graph.window import window
from packager.plan.layer import Layer, Variant, Window
from packager.plan.lowering.copying import entry_by_entry
from packager.plan.lowering.elementwise import reduction
from packager.plan.lowering.elementwise.common import float_bits, float_cost
from packager.plan.lowering.filter import filter_weights, join_blocks
from packager.plan.lowering.geometry import Geometry, geometry, image_view

LANES = 4
_CHANNELS_BYTES = 12  # the three words that start a block


def lower(op: Operator, isa: str) -> list[Layer] | None:
    if op.kind == "TRANSPOSE_CONV":
        if op.output.shape[0] > 1:
            return entry_by_entry(op, 0, lambda single: [_transposed(single, isa)])
        return [_transposed(op, isa)]
    if op.kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED") and op.output.dtype != "int8":
        return [_filter(op, isa, geometry(op), filter_weights(op))]
    if op.kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D") and op.output.dtype != "int8":
        return _whole_pool(op, isa) or [_pool(op, isa)]
    return None


def float_words(*values: float) -> list[int]:
    return [float_bits(value) for value in values]


def product_cost(dtype: str, isa: str) -> float:
    """Instructions for one multiply-accumulate."""
    if dtype == "float32":
        return float_cost(isa, 1.75)
    return 6 if isa == "armv6m" else 3.25


def _bounds(op: Operator) -> list[int]:
    if op.output.dtype == "float32":
        return float_words(*float_activation_range(op))
    return [bound - op.output.zero_point for bound in activation_range(op)]


def _transposed(op: Operator, isa: str) -> Layer:
    """Its window is not one that the planner knows, so the input stays whole. The output can stream."""
    shape = window(op)
    sliding = Window(*shape.kernel, *shape.strides, 1, 1, shape.pads[0], shape.pads[2])
    views = Geometry(image_view(op, op.output), image_view(op, op.input(0)), sliding)
    return replace(_filter(op, isa, views, filter_weights(op)[:, ::-1, ::-1]), whole_inputs=frozenset({0}))


def _block_channels(inputs: int, outputs: int, depth: int) -> Array:
    """For each block: its first input channel, its first output channel, and how many it has."""
    if not depth:
        # The last block repeats some of the one before it, so as to read only channels that exist.
        starts = np.minimum(np.arange(0, outputs, LANES), outputs - LANES)
        return np.stack([starts, starts, np.full_like(starts, LANES)], 1)
    width = outputs // (inputs // depth)
    groups, starts = np.meshgrid(np.arange(inputs // depth), np.arange(0, width, LANES), indexing="ij")
    return np.stack([groups * depth, groups * width + starts, np.minimum(width - starts, LANES)], -1).reshape(-1, 3)


def _filter(op: Operator, isa: str, views: Geometry, weights: Array) -> Layer:
    output, source, sliding = views
    is_float, transposed = op.output.dtype == "float32", op.kind == "TRANSPOSE_CONV"
    depthwise = weights.shape[3] == 1 and source.channels == output.channels >= LANES
    depth = 0 if depthwise else weights.shape[3]
    channels = _block_channels(source.channels, output.channels, depth)
    stored = op.optional_input(2)
    bias = np.zeros(output.channels) if stored is None or stored.data is None else stored.data.ravel()
    params = [*_bounds(op), depth, int(transposed)]
    header = [bias.astype("<f4" if is_float else "<i8")]
    if not is_float:
        wide = has_wide_accumulator(op)
        multipliers, shifts = channel_rescales(op).narrowed() if wide else channel_rescales(op)
        params += [source.tensor.zero_point, output.tensor.zero_point, int(wide)]
        header += [multipliers.astype("<i4"), shifts.astype("i1")]

    def pack() -> bytes:
        lanes = channels[:, 1:2] + np.minimum(np.arange(LANES), channels[:, 2:] - 1)
        interleaved = weights.reshape(output.channels, -1)[lanes].swapaxes(1, 2)
        return join_blocks(channels.astype("<u4"), *(values[lanes] for values in header), interleaved)

    share = 1 / (sliding.stride_y * sliding.stride_x) if transposed else 1
    runs = sliding.height * (1 if depth == source.channels and not transposed else sliding.width)
    per_block = (130 if is_float else 330) + share * (
        runs * (10 if depthwise else 45) + LANES * weights[0].size * product_cost(op.output.dtype, isa)
    )
    per_row = 120 + output.width * (80 + len(channels) * per_block)
    variant = Variant(
        layout="float_filter" if is_float else "integer_filter",
        cost=lambda rows: 130 + rows * per_row,
        params=tuple(params),
        block_bytes=_CHANNELS_BYTES + LANES * (sum(values.itemsize for values in header) + weights[0].nbytes),
        block_count=len(channels),
        pack=pack,
    )
    return Layer(op.name, op.kind, (output,), (source,), (variant,), sliding, exact=not is_float, macs=macs(op))


def _whole_pool(op: Operator, isa: str) -> list[Layer] | None:
    """A pool over all pixels as a reduction, which takes rows as they arrive. An int16 MEAN would round differently."""
    shape, maximum = window(op), op.kind == "MAX_POOL_2D"
    if shape.kernel != shape.input_size or any(shape.pads) or float_activation_range(op) != ACTIVATION_BOUNDS["NONE"]:
        return None
    if op.output.dtype == "int16" and not maximum:
        return None
    axes = Tensor("axes", (2,), "int32", data=np.array([1, 2], np.int32))
    layers = reduction.lower(
        Operator("REDUCE_MAX" if maximum else "MEAN", op.name, [op.input(0), axes], op.outputs), isa
    )
    return layers and [replace(layer, kind=op.kind) for layer in layers]


def _pool(op: Operator, isa: str) -> Layer:
    output, source, sliding = geometry(op)
    is_float, maximum = op.output.dtype == "float32", op.kind == "MAX_POOL_2D"
    per_tap = 13 if maximum else 4 + product_cost(op.output.dtype, isa) / 2
    per_row = 120 + output.width * (80 + output.channels * (45 + sliding.height * (15 + sliding.width * per_tap)))
    layout = "float_pool" if is_float else "int16_pool"
    variant = Variant(layout, lambda rows: 130 + rows * per_row, (*_bounds(op), int(maximum)))
    return Layer(op.name, op.kind, (output,), (source,), (variant,), sliding, exact=not is_float)
