"""Convolutions, pools and matrix products."""

import math

import numpy as np

from packager.graph.fixed_point import channel_axis, channel_rescales, has_wide_accumulator, layer_operands, mul_rescale
from packager.graph.model import Operator, Shape
from packager.graph.operators.rule import (
    FUSED_ACTIVATION,
    KEEPS_QUANTIZATION,
    QUANTIZED,
    SYMMETRIC_INT16,
    Constraint,
    Rule,
    alike,
    constraint,
    is_float,
    require,
    rescale_below,
    scaled,
)
from packager.graph.window import requested_shape, window

MAX_WINDOW = 32767


def _require_bias(op: Operator, channels: int) -> None:
    bias = layer_operands(op)[2]
    require(bias is None or bias.size == channels, f"The bias must have one value for each of {channels} channels.")


def _conv_shapes(op: Operator) -> list[Shape]:
    batch, _, _, depth = op.input(0).shape
    channels, _, _, group_depth = op.input(1).shape
    require(
        depth % group_depth == 0 and channels % (depth // group_depth) == 0,
        f"{channels} filters of depth {group_depth} do not divide an input of depth {depth} into groups.",
    )
    _require_bias(op, channels)
    return [(batch, *window(op).output_size, channels)]


def _depthwise_shapes(op: Operator) -> list[Shape]:
    batch, _, _, depth = op.input(0).shape
    count, _, _, channels = op.input(1).shape
    require(count == 1 and channels % depth == 0, f"Weights of shape {op.input(1).shape} do not suit depth {depth}.")
    _require_bias(op, channels)
    return [(batch, *window(op).output_size, channels)]


def _transposed_shapes(op: Operator) -> list[Shape]:
    _, height, width, channels = requested_shape(op)
    batch, *size, depth = op.input(0).shape
    filters, _, _, filter_depth = op.input(1).shape
    require(
        (filters, filter_depth, window(op).output_size) == (channels, depth, tuple(size)),
        f"An input of shape {op.input(0).shape} cannot give the output shape {requested_shape(op)}.",
    )
    _require_bias(op, channels)
    return [(batch, height, width, channels)]


def _pool_shapes(op: Operator) -> list[Shape]:
    batch, _, _, depth = op.input(0).shape
    return [(batch, *window(op).output_size, depth)]


def _dense_shapes(op: Operator) -> list[Shape]:
    source = op.input(0)
    units, depth = op.input(1).shape
    keep = op.options.get("keep_num_dims", False)
    require(
        source.shape[-1] == depth if keep else source.size % depth == 0,
        f"An input of shape {source.shape} does not divide into rows of {depth} values.",
    )
    _require_bias(op, units)
    return [(*source.shape[:-1], units) if keep else (source.size // depth, units)]


def _matrix_sizes(op: Operator, index: int) -> tuple[int, int]:
    rows, columns = op.input(index).shape[-2:]
    return (columns, rows) if op.options.get(("adj_x", "adj_y")[index], False) else (rows, columns)


def _matmul_shapes(op: Operator) -> list[Shape]:
    (rows, depth), (other_depth, columns) = _matrix_sizes(op, 0), _matrix_sizes(op, 1)
    require(depth == other_depth, f"Rows of {depth} values cannot multiply columns of {other_depth}.")
    return [(*np.broadcast_shapes(op.input(0).shape[:-2], op.input(1).shape[:-2]), rows, columns)]


def _layer_macs(op: Operator) -> int:
    source, weights, _ = layer_operands(op)
    positions = source.shape if op.kind == "TRANSPOSE_CONV" else op.output.shape
    return math.prod(positions[:-1]) * weights.size


@constraint("Quantized weights must have one finite, positive scale, or one for each output channel.")
def _weight_scales(op: Operator) -> bool:
    weights = op.input(1)
    if is_float(op) or weights.quantization is None:
        return is_float(op)
    scales, axis = weights.quantization.scales, channel_axis(op)
    if not weights.quantization.per_channel:
        return 0 < weights.scale < math.inf
    # Some converters give a channel of all zeros the scale 0.
    usable = np.isfinite(scales).all() and scales.min() >= 0 and scales.max() > 0
    return bool(usable) and weights.quantization.axis == axis and len(scales) == weights.shape[axis]


@constraint("All channels of the weights must share an int8 zero point: 0 for int16 or a transposed convolution.")
def _weight_zero_points(op: Operator) -> bool:
    weights = op.input(1)
    if is_float(op) or weights.quantization is None:
        return True
    may_be_offset = op.output.dtype == "int8" and op.kind != "TRANSPOSE_CONV"
    allowed = range(-128, 128) if may_be_offset else [0]
    return weights.zero_point in allowed and bool(np.all(weights.quantization.zero_points == weights.zero_point))


@constraint("The scales must give a rescaling factor below 2^30, or 2^7 with 64-bit accumulators.")
def _layer_rescales(op: Operator) -> bool:
    return is_float(op) or channel_rescales(op).shift.max() <= (7 if has_wide_accumulator(op) else 30)


@constraint(f"The window, strides and padding must each be at most {MAX_WINDOW}.")
def _window_size(op: Operator) -> bool:
    geometry = window(op)
    return max(*geometry.span, *geometry.strides, *geometry.dilation, *geometry.pads) <= MAX_WINDOW


@constraint("Every window must cover some of the input.")
def _pool_covers_input(op: Operator) -> bool:
    geometry = window(op)
    return max(geometry.pads[:2]) < geometry.kernel[0] and max(geometry.pads[2:]) < geometry.kernel[1]


_PLAIN_WEIGHTS = Constraint(
    "The weights must not be shuffled.", lambda op: op.options.get("weights_format", "DEFAULT") == "DEFAULT"
)
_LAYER = (
    FUSED_ACTIVATION,
    scaled(lambda op: (layer_operands(op)[0], op.output)),
    SYMMETRIC_INT16,
    _weight_scales,
    _weight_zero_points,
    _layer_rescales,
)
_CONV = (_window_size, *_LAYER)
_POOL = (_window_size, _pool_covers_input, FUSED_ACTIVATION, *QUANTIZED, KEEPS_QUANTIZATION)
_OPERANDS = "input weights! bias!?"
_TYPES = ("int8 int8 int32 -> int8", "int16 int8 int32/int64 -> int16", *alike(3, "float32"))
_TRANSPOSED_TYPES = (
    "int8 int8 int32 int32 -> int8",
    "int16 int8 int16/int32/int64 int32 -> int16",
    "float32 float32 float32 int32 -> float32",
)

RULES = (
    Rule("CONV_2D", _OPERANDS, _conv_shapes, _TYPES, _CONV, _layer_macs),
    Rule("DEPTHWISE_CONV_2D", _OPERANDS, _depthwise_shapes, _TYPES, _CONV, _layer_macs),
    Rule("TRANSPOSE_CONV", "input weights! bias!? shape", _transposed_shapes, _TRANSPOSED_TYPES, _CONV, _layer_macs),
    Rule("FULLY_CONNECTED", _OPERANDS, _dense_shapes, _TYPES, (_PLAIN_WEIGHTS, *_LAYER), _layer_macs),
    Rule(
        "BATCH_MATMUL",
        "first second",
        _matmul_shapes,
        alike(2, "int8", "int16", "float32"),
        (*QUANTIZED, rescale_below(7, lambda op: [mul_rescale(op)])),
        lambda op: op.output.size * _matrix_sizes(op, 0)[1],
    ),
    Rule("AVERAGE_POOL_2D", "input", _pool_shapes, alike(1, "int8", "int16", "float32"), _POOL),
    Rule("MAX_POOL_2D", "input", _pool_shapes, alike(1, "int8", "int16", "float32"), _POOL),
)
