"""Convolutions, pools and matrix products. Integers are summed in float64, which is exact and lets BLAS do it."""

import itertools
from collections.abc import Iterator

import numpy as np

from packager.graph.fixed_point import channel_rescales, has_wide_accumulator, layer_operands, mul_rescale
from packager.graph.model import Array, Operator, Tensor
from packager.graph.window import Window, window
from packager.reference.integer import activate, divide, rescale, rescale_wide, store

Region = tuple[slice, ...]


def _axis_taps(geometry: Window, axis: int) -> Iterator[tuple[int, slice, slice]]:
    """Each tap that reaches the input along one axis, with the outputs it adds to and the inputs it reads."""
    stride = geometry.strides[axis]
    for tap in range(geometry.kernel[axis]):
        offset = tap * geometry.dilation[axis] - geometry.pads[2 * axis]
        first = max(0, -(offset // stride))
        last = min(geometry.output_size[axis] - 1, (geometry.input_size[axis] - 1 - offset) // stride)
        if first <= last:
            yield tap, slice(first, last + 1), slice(first * stride + offset, last * stride + offset + 1, stride)


def _taps(geometry: Window) -> Iterator[tuple[int, int, Region, Region]]:
    for (row, *rows), (column, *columns) in itertools.product(_axis_taps(geometry, 0), _axis_taps(geometry, 1)):
        yield row, column, (slice(None), rows[0], columns[0]), (slice(None), rows[1], columns[1])


def _summable(values: Array, tensor: Tensor) -> Array:
    return values if tensor.dtype == "float32" else values.astype(np.float64) - tensor.zero_point


def _factors(op: Operator, x: Array, weights: Array) -> tuple[Array, Array]:
    source, weight_tensor, _ = layer_operands(op)
    return _summable(x, source), _summable(weights, weight_tensor)


def _finish(op: Operator, sums: Array, bias: Array | None) -> Array:
    quantized = op.output.dtype != "float32"
    if quantized:
        sums = sums.astype(np.int64)
    if bias is not None:
        sums += bias.ravel()
    if quantized:
        sums = (rescale_wide if has_wide_accumulator(op) else rescale)(sums, channel_rescales(op))
    return activate(op, sums)


def _correlate(x: Array, weights: Array, geometry: Window) -> Array:
    """Gathers as many taps for one product as keep the patches within twice the output's size."""
    channels, depth = len(weights), x.shape[-1]
    positions = (len(x), *geometry.output_size)
    sums = np.zeros((*positions, channels), x.dtype)
    taps = _taps(geometry)
    while group := list(itertools.islice(taps, max(1, 2 * channels // depth))):
        patches = np.zeros((*positions, len(group), depth), x.dtype)
        for index, (_, _, written, read) in enumerate(group):
            patches[written][..., index, :] = x[read]
        matrix = np.concatenate([weights[:, row, column] for row, column, _, _ in group], axis=1)
        sums += (patches.reshape(-1, matrix.shape[1]) @ matrix.T).reshape(sums.shape)
    return sums


def conv_2d(op: Operator, x: Array, weights: Array, bias: Array | None = None) -> Array:
    x, weights = _factors(op, x, weights)
    groups, geometry = x.shape[-1] // weights.shape[-1], window(op)
    pairs = zip(np.split(x, groups, axis=-1), np.split(weights, groups), strict=True)
    return _finish(op, np.concatenate([_correlate(part, filters, geometry) for part, filters in pairs], -1), bias)


def depthwise_conv_2d(op: Operator, x: Array, weights: Array, bias: Array | None = None) -> Array:
    x, weights = _factors(op, x, weights)
    geometry, channels = window(op), weights.shape[-1]
    if channels != x.shape[-1]:
        x = x.repeat(channels // x.shape[-1], axis=-1)
    sums = np.zeros((len(x), *geometry.output_size, channels), x.dtype)
    for row, column, written, read in _taps(geometry):
        sums[written] += x[read] * weights[0, row, column]
    return _finish(op, sums, bias)


def transpose_conv(op: Operator, x: Array, weights: Array, bias: Array | None, shape: Array) -> Array:
    x, weights = _factors(op, x, weights)
    geometry = window(op)
    sums = np.zeros((len(x), *geometry.input_size, len(weights)), x.dtype)
    for row, column, read, written in _taps(geometry):
        sums[written] += x[read] @ weights[:, row, column].T
    return _finish(op, sums, bias)


def fully_connected(op: Operator, x: Array, weights: Array, bias: Array | None = None) -> Array:
    x, weights = _factors(op, x, weights)
    result = _finish(op, x.reshape(-1, weights.shape[1]) @ weights.T, bias)
    return result.reshape(*x.shape[:-1], -1) if op.options.get("keep_num_dims", False) else result


def batch_matmul(op: Operator, first: Array, second: Array) -> Array:
    first, second = _summable(first, op.input(0)), _summable(second, op.input(1))
    sums = (first.mT if op.options.get("adj_x") else first) @ (second.mT if op.options.get("adj_y") else second)
    if op.output.dtype == "float32":
        return sums
    return store(
        (rescale_wide if op.output.dtype == "int16" else rescale)(sums.astype(np.int64), mul_rescale(op)), op.output
    )


def _pool(x: Array, geometry: Window, combine: np.ufunc, start: float) -> Array:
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
    counts = _pool(np.ones_like(x[:1, :, :, :1]), geometry, np.add, 0)
    return activate(op, sums / counts if x.dtype == np.float32 else divide(sums, counts) - op.output.zero_point)


def max_pool_2d(op: Operator, x: Array) -> Array:
    if x.dtype == np.float32:
        return activate(op, _pool(x, window(op), np.maximum, -np.inf))
    return activate(op, _pool(x, window(op), np.maximum, np.iinfo(x.dtype).min).astype(np.int64) - op.output.zero_point)


KERNELS = {
    "CONV_2D": conv_2d,
    "DEPTHWISE_CONV_2D": depthwise_conv_2d,
    "TRANSPOSE_CONV": transpose_conv,
    "FULLY_CONNECTED": fully_connected,
    "BATCH_MATMUL": batch_matmul,
    "AVERAGE_POOL_2D": average_pool_2d,
    "MAX_POOL_2D": max_pool_2d,
}
