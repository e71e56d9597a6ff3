"""The integer parameters that an operator's scales imply, for the reference and the device alike.

Every factor is formed in float64 from the float32 scales, as in the tflite-micro wheel. Its last bits decide ties.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from packager.graph.model import Array, Operator, Tensor

ACTIVATION_BOUNDS = {
    "NONE": (-math.inf, math.inf),
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}


class Rescale(NamedTuple):
    """The factor multiplier * 2 ** (shift - 31): two ints, or two arrays with one entry for each channel."""

    multiplier: Any
    shift: Any

    def narrowed(self) -> "Rescale":
        """With the multiplier rounded to its top 16 bits."""
        return Rescale(np.minimum((self.multiplier + 2**15) >> 16, 2**15 - 1), self.shift)


def round_half_away(values: Any) -> Array:
    """C's round(), in the values' own precision."""
    whole = np.trunc(values)
    return whole + np.trunc((values - whole) * 2)


def quantize_multipliers(factors: Array) -> Rescale:
    """Each factor as a fraction from 1/2 up to 1, held in 31 bits, times a power of two."""
    fractions, exponents = np.frexp(np.asarray(factors, np.float64))
    multipliers = round_half_away(fractions * 2**31).astype(np.int64)
    shifts = exponents.astype(np.int64)

    # A fraction that was rounded up to 1 no longer fits, and becomes 1/2 of the next power.
    carried = multipliers == 2**31
    multipliers = np.where(carried, 2**30, multipliers)
    shifts = np.where(carried, shifts + 1, shifts)

    # A factor this small takes every 32-bit number to zero.
    vanishes = shifts < -31
    return Rescale(np.where(vanishes, 0, multipliers), np.where(vanishes, 0, shifts))


def quantize_multiplier(factor: Any) -> Rescale:
    multiplier, shift = quantize_multipliers(np.asarray(factor))
    return Rescale(int(multiplier), int(shift))


def type_range(dtype: str) -> tuple[int, int]:
    limits = np.iinfo(dtype)
    return int(limits.min), int(limits.max)


def quantize(values: Any, tensor: Tensor) -> Array:
    """Real values as `tensor` stores them. Infinities saturate, and NaN becomes the zero point."""
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.asarray(values, np.float32) / np.float32(tensor.scale))
    stored = round_half_away(steps).astype(np.float64) + tensor.zero_point
    return np.clip(stored, *type_range(tensor.dtype)).astype(tensor.dtype)


def dequantize(values: Array, tensor: Tensor) -> Array:
    """The real values that a tensor's stored values stand for, as float32."""
    if tensor.quantization is None:
        return values.astype(np.float32)
    shape = [1] * values.ndim
    if tensor.quantization.per_channel:
        shape[tensor.quantization.axis if values.ndim > 1 else 0] = -1
    scales = tensor.quantization.scales.astype(np.float64).reshape(shape)
    zero_points = tensor.quantization.zero_points.reshape(shape)
    return ((values - zero_points) * scales).astype(np.float32)


def float_activation_range(op: Operator) -> tuple[float, float]:
    return ACTIVATION_BOUNDS[op.activation]


def activation_range(op: Operator) -> tuple[int, int]:
    """The stored values between which the fused activation holds a quantized output."""
    low, high = quantize(float_activation_range(op), op.output)
    return int(low), int(high)


def channel_axis(op: Operator) -> int:
    """The axis of the weights that counts output channels."""
    return 3 if op.kind == "DEPTHWISE_CONV_2D" else 0


def channel_rescales(op: Operator) -> Rescale:
    """From accumulator to output, for each output channel of a weighted operator."""
    weights = op.input(1)
    assert weights.quantization is not None
    factors = op.input(0).scale * weights.quantization.scales.astype(np.float64) / op.output.scale
    return quantize_multipliers(np.broadcast_to(factors, weights.shape[channel_axis(op)]))


def has_wide_accumulator(op: Operator) -> bool:
    """Whether a weighted operator sums in 64 bits, and so rounds once with a 16-bit multiplier."""
    if op.input(0).dtype != "int16":
        return False
    if op.kind in ("DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"):
        return True
    bias = op.optional_input(2)
    if bias is None:
        return op.options.get("quantized_bias_type") != "INT32"
    return bias.dtype == "int64"


class AddParameters(NamedTuple):
    """Each input, less its zero point, is shifted left and rescaled; the combined result is rescaled again."""

    left_shift: int
    first: Rescale
    second: Rescale
    output: Rescale


def add_parameters(op: Operator) -> AddParameters:
    """For ADD, SUB and SQUARED_DIFFERENCE."""
    first, second, output = (tensor.scale for tensor in op.tensors)
    # On this scale both factors are at most 1/2, so the shifted inputs can be added without overflow.
    common = 2 * max(first, second)
    if op.kind == "SQUARED_DIFFERENCE":
        left_shift = 0 if op.output.dtype == "int16" else 7
        factor = common * common / (4**left_shift * output)
    else:
        left_shift = 15 if op.output.dtype == "int16" else 20
        factor = common / (2**left_shift * output)
    return AddParameters(
        left_shift=left_shift,
        first=quantize_multiplier(first / common),
        second=quantize_multiplier(second / common),
        output=quantize_multiplier(factor),
    )


def mul_rescale(op: Operator) -> Rescale:
    """For MUL, BATCH_MATMUL and the negative side of PRELU."""
    return quantize_multiplier(op.input(0).scale * op.input(1).scale / op.output.scale)


def plain_rescale(op: Operator) -> Rescale:
    """From the input's scale to the output's, for QUANTIZE, SUM, ABS, and the positive side of every kind of RELU."""
    return quantize_multiplier(op.input(0).scale / op.output.scale)


def mean_rescale(op: Operator, count: int) -> Rescale:
    """From the sum of `count` inputs, each less its zero point, to their mean."""
    multiplier, shift = plain_rescale(op)
    # The multiplier is raised before it is divided by the count, as far as the quotient and the shift stay in range.
    headroom = min(count.bit_length() - 1, 32, 31 + shift)
    return Rescale((multiplier << headroom) // count, shift - headroom)


class SoftmaxParameters(NamedTuple):
    rescale: Rescale  # takes a difference from the row's maximum to Q5.26; for int16, to steps of 10/65535
    diff_min: int  # an int8 input further than this below the maximum counts as nothing


def softmax_parameters(op: Operator) -> SoftmaxParameters:
    """For SOFTMAX and LOG_SOFTMAX."""
    step = op.input(0).scale * softmax_beta(op)
    if op.input(0).dtype == "int16":
        return SoftmaxParameters(quantize_multiplier(step / (10 / 65535)), -65535)
    rescale = fixed_input(step, 5)
    return SoftmaxParameters(rescale, -input_radius(5, rescale.shift))


def log_softmax_inverse(op: Operator) -> Rescale:
    """From Q5.26 back to steps of the input."""
    multiplier, shift = softmax_parameters(op).rescale
    return quantize_multiplier(2 ** (31 - shift) / multiplier)


def softmax_beta(op: Operator) -> float:
    """LOG_SOFTMAX has no such option."""
    if op.kind != "SOFTMAX":
        return 1.0
    return float(np.float32(op.options.get("beta", 0.0)))


def fixed_input(scale: float, integer_bits: int) -> Rescale:
    """From steps of `scale` to a 32-bit number with `integer_bits`."""
    return quantize_multiplier(min(scale * 2 ** (31 - integer_bits), 2**31 - 1))


def input_radius(integer_bits: int, shift: int) -> int:
    """The largest input that still fits a 32-bit number with `integer_bits` after a left shift."""
    return math.floor((2**integer_bits - 1) * 2.0 ** (31 - integer_bits - shift))
