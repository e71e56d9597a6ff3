"""Changes of type, scale or resolution."""

import numpy as np

from packager.graph.fixed_point import dequantize, plain_rescale, quantize, type_range
from packager.graph.model import Array, Operator
from packager.reference.integer import centered, rescale, shift_right, store
from packager.reference.movement import stretched_lengths

# An integer resize counts positions in fixed point.
_FRACTION_BITS = 10
_PIXEL = 1 << _FRACTION_BITS


def requantize(op: Operator, x: Array) -> Array:
    if x.dtype == np.float32:
        return quantize(x, op.output)
    return store(rescale(centered(x, op.input(0)), plain_rescale(op)), op.output)


def cast(op: Operator, x: Array) -> Array:
    """A float is cut towards zero and saturates at 32 bits, or 64 for int64; an integer wraps into a narrower type."""
    if x.dtype.kind == "f" and op.output.dtype == "int64":
        lowest, highest = type_range("int64")
        numbers = np.nan_to_num(x.astype(np.float64))
        # No float holds the highest int64, so a clip cannot give it.
        return np.where(numbers >= -lowest, highest, np.maximum(numbers, lowest).astype(np.int64))
    if x.dtype.kind == "f" and op.output.dtype in ("int8", "uint8", "int16", "int32"):
        x = np.clip(np.nan_to_num(x.astype(np.float64)), *type_range("int32")).astype(np.int32)
    return x.astype(op.output.dtype)


def bilinear_positions(op: Operator, size: int, resized: int) -> Array:
    """Where each output index of one axis lies in the input: as float32, or in 1024ths for integer tensors."""
    source_length, resized_length = stretched_lengths(op, size, resized)
    from_centers = op.options.get("half_pixel_centers", False)
    if op.output.dtype == "float32":
        ratio = np.float32(source_length) / np.float32(resized_length)
        offset = np.float32(0.5 if from_centers else 0)
        return np.clip((np.arange(resized, dtype=np.float32) + offset) * ratio - offset, 0, size - 1)
    step = (_PIXEL * source_length + resized_length // 2) // resized_length
    start = step // 2 - _PIXEL // 2 if from_centers else 0
    return np.clip(start + np.arange(resized) * step, 0, _PIXEL * (size - 1))


def resize_bilinear(op: Operator, x: Array, size: Array) -> Array:
    """Interpolates down the rows, and then along the columns. Integers are rounded once, at the end."""
    is_float = x.dtype == np.float32
    unit = 1 if is_float else _PIXEL
    for axis, resized in enumerate(size.ravel().tolist(), start=1):
        index, fraction = np.divmod(bilinear_positions(op, x.shape[axis], resized), unit)
        lower, upper = (x.take(index.astype(np.int64) + offset, axis, mode="clip") for offset in (0, 1))
        fraction = fraction.reshape(-1, *[1] * (3 - axis))
        x = lower * (unit - fraction) + upper * fraction
    return x if is_float else shift_right(x, 2 * _FRACTION_BITS)


KERNELS = {
    "QUANTIZE": requantize,
    "DEQUANTIZE": lambda op, x: dequantize(x, op.input(0)),
    "CAST": cast,
    "RESIZE_BILINEAR": resize_bilinear,
}
