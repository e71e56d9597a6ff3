"""Convolutions, pools and matrix products.

Activations are (batch, height, width, depth). Weights are:

    CONV_2D, TRANSPOSE_CONV   (channels, height, width, depth of one group)
    DEPTHWISE_CONV_2D         (1, height, width, channels)
    FULLY_CONNECTED           (units, depth)
"""

import math
from dataclasses import replace

import numpy as np

from packager.graph.fixed_point import channel_axis, channel_rescales, has_wide_accumulator, mul_rescale
from packager.graph.model import Operator, Shape
from packager.graph.operators.constraints import (
    FUSED_ACTIVATION,
    KEEPS_QUANTIZATION,
    QUANTIZED,
    SYMMETRIC_INT16,
    rescale_below,
    scaled,
)
from packager.graph.operators.rule import (
    Rule,
    ShapeRule,
    broadcast,
    constraint,
    has_channel_scales,
    integers,
    is_float,
    require,
    shape_of,
)
from packager.graph.operators.signatures import alike
from packager.graph.operators.trait_types import OWN_SCALE, SHARED_SCALE, Int8Form, Scaling, Traits, always
from packager.graph.window import requested_shape, window

MAX_WINDOW = 32767


def _require_bias(op: Operator, channels: int) -> None:
    bias = op.optional_input(2)
    require(bias is None or bias.size == channels, f"The bias must have one value for each of {channels} channels.")


def _conv_shapes(op: Operator) -> list[Shape]:
    batch, _, _, depth = shape_of(op, 0, rank=4)
    channels, _, _, group_depth = shape_of(op, 1, rank=4)
    require(
        depth % group_depth == 0 and channels % (depth // group_depth) == 0,
        f"{channels} filters of depth {group_depth} do not divide an input of depth {depth} into groups.",
    )
    _require_bias(op, channels)
    return [(batch, *window(op).output_size, channels)]


def _depthwise_shapes(op: Operator) -> list[Shape]:
    batch, _, _, depth = shape_of(op, 0, rank=4)
    count, _, _, channels = shape_of(op, 1, rank=4)
    require(count == 1 and channels % depth == 0, f"Weights of shape {op.input(1).shape} do not suit depth {depth}.")
    _require_bias(op, channels)
    return [(batch, *window(op).output_size, channels)]


def _transposed_shapes(op: Operator) -> list[Shape]:
    batch, height, width, depth = shape_of(op, 0, rank=4)
    channels, _, _, filter_depth = shape_of(op, 1, rank=4)
    if op.input(3).is_constant:
        integers(op, 3, count=4)
    requested = requested_shape(op)
    unfit = f"An input of shape {op.input(0).shape} cannot give the output shape {requested}."
    require(len(requested) == 4 and requested[3] == channels and filter_depth == depth, unfit)
    # The convolution that this one transposes must lead from the output back to the input.
    require(window(op).output_size == (height, width), unfit)
    _require_bias(op, channels)
    return [(batch, *requested[1:])]


def _pool_shapes(op: Operator) -> list[Shape]:
    batch, _, _, depth = shape_of(op, 0, rank=4)
    return [(batch, *window(op).output_size, depth)]


def _dense_shapes(op: Operator) -> list[Shape]:
    source = op.input(0)
    units, depth = shape_of(op, 1, rank=2)
    unfit = f"An input of shape {source.shape} does not divide into rows of {depth} values."
    _require_bias(op, units)
    if op.options.get("keep_num_dims", False):
        require(source.shape[-1:] == (depth,), unfit)
        return [(*source.shape[:-1], units)]
    require(source.size % depth == 0, unfit)
    return [(source.size // depth, units)]


def _matrix_size(op: Operator, index: int, *, transposed_by: str) -> tuple[int, int]:
    tensor = op.input(index)
    require(len(tensor.shape) >= 2, f"The operand {tensor.name!r} must have at least 2 dimensions.")
    rows, columns = tensor.shape[-2:]
    return (columns, rows) if op.options.get(transposed_by, False) else (rows, columns)


def _matmul_shapes(op: Operator) -> list[Shape]:
    rows, depth = _matrix_size(op, 0, transposed_by="adj_x")
    other_depth, columns = _matrix_size(op, 1, transposed_by="adj_y")
    require(depth == other_depth, f"Rows of {depth} values cannot multiply columns of {other_depth}.")
    return [(*broadcast(op.input(0).shape[:-2], op.input(1).shape[:-2]), rows, columns)]


def _macs_by_output(op: Operator) -> int:
    """Every weight is used once for each output position."""
    return math.prod(op.output.shape[:-1]) * op.input(1).size


def _macs_by_input(op: Operator) -> int:
    return math.prod(op.input(0).shape[:-1]) * op.input(1).size


def _matmul_macs(op: Operator) -> int:
    _, depth = _matrix_size(op, 0, transposed_by="adj_x")
    return op.output.size * depth


def _dense_axes(op: Operator) -> range:
    """It cuts its input into rows of the weights' depth, whatever the shape. A row may reach into a second entry."""
    shape = op.input(0).shape
    entries_hold_whole_rows = len(shape) > 1 and math.prod(shape[1:]) % op.input(1).shape[1] == 0
    return range(1 if entries_hold_whole_rows else 0, len(shape))


@constraint("Quantized weights must have one finite, positive scale, or one for each output channel.")
def _weight_scales(op: Operator) -> bool:
    if is_float(op):
        return True
    weights = op.input(1)
    if weights.quantization is None:
        return False
    if not weights.quantization.per_channel:
        return 0 < weights.scale < math.inf
    # Some converters give a channel of all zeros the scale 0.
    scales = weights.quantization.scales
    usable = bool(np.isfinite(scales).all() and scales.min() >= 0 and scales.max() > 0)
    return usable and has_channel_scales(weights) and weights.quantization.axis == channel_axis(op)


@constraint("All channels of the weights must share an int8 zero point: 0 for int16 or a transposed convolution.")
def _weight_zero_points(op: Operator) -> bool:
    weights = op.input(1)
    if is_float(op) or weights.quantization is None:
        return True
    may_be_offset = op.output.dtype == "int8" and op.kind != "TRANSPOSE_CONV"
    allowed = range(-128, 128) if may_be_offset else [0]
    return weights.zero_point in allowed and bool(np.all(weights.quantization.zero_points == weights.zero_point))


@constraint("The scales must give a rescaling factor below 2^30, or 2^7 with 64-bit accumulators.")
def _channel_rescales_fit(op: Operator) -> bool:
    if is_float(op):
        return True
    largest_shift = 7 if has_wide_accumulator(op) else 30
    return bool(channel_rescales(op).shift.max() <= largest_shift)


@constraint(f"The window, strides and padding must each be at most {MAX_WINDOW}.")
def _window_size(op: Operator) -> bool:
    geometry = window(op)
    return max(*geometry.span, *geometry.strides, *geometry.dilation, *geometry.pads) <= MAX_WINDOW


@constraint("Every window must cover some of the input.")
def _pool_covers_input(op: Operator) -> bool:
    geometry = window(op)
    top, bottom, left, right = geometry.pads
    height, width = geometry.kernel
    return max(top, bottom) < height and max(left, right) < width


@constraint("The weights must not be shuffled.")
def _plain_weights(op: Operator) -> bool:
    return op.options.get("weights_format", "DEFAULT") == "DEFAULT"


_WEIGHTED_TYPES = ("int8 int8 int32 -> int8", "int16 int8 int32/int64 -> int16", *alike(3, "float32"))
_WEIGHTED_CONSTRAINTS = (
    FUSED_ACTIVATION,
    scaled(lambda op: (op.input(0), op.output)),
    SYMMETRIC_INT16,
    _weight_scales,
    _weight_zero_points,
    _channel_rescales_fit,
)
_WEIGHTED_TRAITS = Traits(weighted=True, fuses_activation=True, mixed_axes=lambda op: (1, 2, 3))


def _convolution(kind: str, shapes: ShapeRule) -> Rule:
    return Rule(
        kind,
        operands="input weights! bias!?",
        types=_WEIGHTED_TYPES,
        shapes=shapes,
        constraints=(_window_size, *_WEIGHTED_CONSTRAINTS),
        int8=OWN_SCALE,
        traits=replace(_WEIGHTED_TRAITS, slides=True),
        macs=_macs_by_output,
    )


def _pool(kind: str, int8: Int8Form) -> Rule:
    return Rule(
        kind,
        operands="input",
        types=alike(1, "int8", "int16", "float32"),
        shapes=_pool_shapes,
        constraints=(_window_size, _pool_covers_input, FUSED_ACTIVATION, *QUANTIZED, KEEPS_QUANTIZATION),
        int8=int8,
        traits=Traits(
            slides=True, fuses_activation=True, mixed_axes=lambda op: (1, 2), keeps_range=True, passes_gains=always
        ),
    )


RULES = (
    _convolution("CONV_2D", _conv_shapes),
    _convolution("DEPTHWISE_CONV_2D", _depthwise_shapes),
    Rule(
        "TRANSPOSE_CONV",
        operands="input weights! bias!? shape",
        types=(
            "int8 int8 int32 int32 -> int8",
            "int16 int8 int16/int32/int64 int32 -> int16",
            "float32 float32 float32 int32 -> float32",
        ),
        shapes=_transposed_shapes,
        constraints=(_window_size, *_WEIGHTED_CONSTRAINTS),
        int8=OWN_SCALE,
        traits=_WEIGHTED_TRAITS,
        macs=_macs_by_input,
    ),
    Rule(
        "FULLY_CONNECTED",
        operands="input weights! bias!?",
        types=_WEIGHTED_TYPES,
        shapes=_dense_shapes,
        constraints=(_plain_weights, *_WEIGHTED_CONSTRAINTS),
        int8=OWN_SCALE,
        traits=replace(_WEIGHTED_TRAITS, mixed_axes=_dense_axes),
        macs=_macs_by_output,
    ),
    Rule(
        "BATCH_MATMUL",
        operands="first second",
        types=alike(2, "int8", "int16", "float32"),
        shapes=_matmul_shapes,
        constraints=(*QUANTIZED, rescale_below(7, mul_rescale)),
        int8=OWN_SCALE,
        macs=_matmul_macs,
    ),
    _pool("AVERAGE_POOL_2D", SHARED_SCALE),
    _pool("MAX_POOL_2D", Int8Form(Scaling.SELECTED, discards=True)),
)
