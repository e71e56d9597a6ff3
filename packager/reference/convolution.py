"""Convolutions, pools and matrix products. Integers are summed in float64, which is exact and lets BLAS do it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from packager.graph.fixed_point import channel_rescales, has_wide_accumulator, mul_rescale
from packager.graph.model import Array, Operator, Tensor
from packager.graph.window import WindowGeometry, window
from packager.reference.integer import activate, centered, divide, rescale, rescale_wide, store


@dataclass(frozen=True)
class _Tap:
    """One position in the kernel. All outputs are worked on together, tap by tap."""

    row: int
    column: int
    outputs: tuple[slice, ...]  # those for which this tap falls inside the input
    inputs: tuple[slice, ...]  # the values that it meets there


def _axis_taps(geometry: WindowGeometry, axis: int) -> Iterator[tuple[int, slice, slice]]:
    """Each tap that reaches the input along one axis, with the outputs it adds to and the inputs it reads."""
    stride = geometry.strides[axis]
    for tap in range(geometry.kernel[axis]):
        offset = tap * geometry.dilation[axis] - geometry.pads[2 * axis]
        first = max(0, -(offset // stride))
        last = min(geometry.output_size[axis] - 1, (geometry.input_size[axis] - 1 - offset) // stride)
        if first <= last:
            yield tap, slice(first, last + 1), slice(first * stride + offset, last * stride + offset + 1, stride)


def _taps(geometry: WindowGeometry) -> Iterator[_Tap]:
    batch = slice(None)
    for row, output_rows, input_rows in _axis_taps(geometry, 0):
        for column, output_columns, input_columns in _axis_taps(geometry, 1):
            yield _Tap(row, column, (batch, output_rows, output_columns), (batch, input_rows, input_columns))


def _summable(values: Array, tensor: Tensor) -> Array:
    return values if tensor.dtype == "float32" else values.astype(np.float64) - tensor.zero_point


def _factors(op: Operator, x: Array, weights: Array) -> tuple[Array, Array]:
    return _summable(x, op.input(0)), _summable(weights, op.input(1))


def _finish(op: Operator, sums: Array, bias: Array | None) -> Array:
    quantized = op.output.dtype != "float32"
    if quantized:
        sums = sums.astype(np.int64)
    if bias is not None:
        sums += bias.ravel()
    if quantized:
        scale_down = rescale_wide if has_wide_accumulator(op) else rescale
        sums = scale_down(sums, channel_rescales(op))
    return activate(op, sums)


def _correlate(x: Array, weights: Array, geometry: WindowGeometry) -> Array:
    """Gathers as many taps for one product as keep the patches within twice the output's size."""
    channels = len(weights)
    depth = x.shape[-1]
    positions = (len(x), *geometry.output_size)
    sums = np.zeros((*positions, channels), x.dtype)
    taps = _taps(geometry)
    taps_at_once = max(1, 2 * channels // depth)
    while group := list(itertools.islice(taps, taps_at_once)):
        patches = np.zeros((*positions, len(group), depth), x.dtype)
        for index, tap in enumerate(group):
            patches[tap.outputs][..., index, :] = x[tap.inputs]
        matrix = np.concatenate([weights[:, tap.row, tap.column] for tap in group], axis=1)
        sums += (patches.reshape(-1, matrix.shape[1]) @ matrix.T).reshape(sums.shape)
    return sums


def conv_2d(op: Operator, x: Array, weights: Array, bias: Array | None = None) -> Array:
    x, weights = _factors(op, x, weights)
    geometry = window(op)
    groups = x.shape[-1] // weights.shape[-1]
    pairs = zip(np.split(x, groups, axis=-1), np.split(weights, groups), strict=True)
    return _finish(op, np.concatenate([_correlate(part, filters, geometry) for part, filters in pairs], -1), bias)


def depthwise_conv_2d(op: Operator, x: Array, weights: Array, bias: Array | None = None) -> Array:
    x, weights = _factors(op, x, weights)
    geometry = window(op)
    channels = weights.shape[-1]
    if channels != x.shape[-1]:
        x = x.repeat(channels // x.shape[-1], axis=-1)
    sums = np.zeros((len(x), *geometry.output_size, channels), x.dtype)
    for tap in _taps(geometry):
        sums[tap.outputs] += x[tap.inputs] * weights[0, tap.row, tap.column]
    return _finish(op, sums, bias)


def transpose_conv(op: Operator, x: Array, weights: Array, bias: Array | None, shape: Array) -> Array:
    x, weights = _factors(op, x, weights)
    geometry = window(op)
    sums = np.zeros((len(x), *geometry.input_size, len(weights)), x.dtype)
    # The geometry is that of the convolution being transposed, so inputs and outputs change places.
    for tap in _taps(geometry):
        sums[tap.inputs] += x[tap.outputs] @ weights[:, tap.row, tap.column].T
    return _finish(op, sums, bias)


def fully_connected(op: Operator, x: Array, weights: Array, bias: Array | None = None) -> Array:
    x, weights = _factors(op, x, weights)
    result = _finish(op, x.reshape(-1, weights.shape[1]) @ weights.T, bias)
    return result.reshape(*x.shape[:-1], -1) if op.options.get("keep_num_dims", False) else result


def batch_matmul(op: Operator, first: Array, second: Array) -> Array:
    first, second = _factors(op, first, second)
    if op.options.get("adj_x"):
        first = first.mT
    if op.options.get("adj_y"):
        second = second.mT
    sums = first @ second
    if op.output.dtype == "float32":
        return sums
    scale_down = rescale_wide if op.output.dtype == "int16" else rescale
    return store(scale_down(sums.astype(np.int64), mul_rescale(op)), op.output)


def _pool(x: Array, geometry: WindowGeometry, combine: np.ufunc, start: float) -> Array:
    """Pools down the rows, then along the columns."""
    for axis in (0, 1):
        x = x.swapaxes(0, axis + 1)
        pooled = np.full((geometry.output_size[axis], *x.shape[1:]), start, x.dtype)
        for _, written, read in _axis_taps(geometry, axis):
            combine(pooled[written], x[read], out=pooled[written])
        x = pooled.swapaxes(0, axis + 1)
    return x


def average_pool_2d(op: Operator, x: Array) -> Array:
    geometry = window(op)
    x = x if x.dtype == np.float32 else x.astype(np.int64)
    sums = _pool(x, geometry, np.add, 0)
    # Padding does not count, so a window at the border averages fewer values.
    counts = _pool(np.ones_like(x[:1, :, :, :1]), geometry, np.add, 0)
    if x.dtype == np.float32:
        return activate(op, sums / counts)
    return activate(op, divide(sums, counts) - op.output.zero_point)


def max_pool_2d(op: Operator, x: Array) -> Array:
    if x.dtype == np.float32:
        return activate(op, _pool(x, window(op), np.maximum, -np.inf))
    largest = _pool(x, window(op), np.maximum, np.iinfo(x.dtype).min)
    return activate(op, centered(largest, op.output))


KERNELS = {
    "CONV_2D": conv_2d,
    "DEPTHWISE_CONV_2D": depthwise_conv_2d,
    "TRANSPOSE_CONV": transpose_conv,
    "FULLY_CONNECTED": fully_connected,
    "BATCH_MATMUL": batch_matmul,
    "AVERAGE_POOL_2D": average_pool_2d,
    "MAX_POOL_2D": max_pool_2d,
}
