"""Pools."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.elementwise import apply, norm_root, on_real_values, power
from packager.formats.onnx.node import OnnxNode, require
from packager.formats.onnx.operators.convolution import convolve
from packager.formats.onnx.operators.registry import converts
from packager.formats.onnx.operators.windows import (
    WINDOW_ATTRIBUTES,
    WindowAxis,
    auto_pad,
    on_image,
    padded,
    per_axis,
    window_axes,
)
from packager.graph.integer_weights import averaging_scale
from packager.graph.model import Array, Tensor

_ATTRIBUTES = f"{WINDOW_ATTRIBUTES} ceil_mode"
_LIMITS = "Up to three spatial axes."


@dataclass(frozen=True)
class _PoolAxis:
    stated: WindowAxis
    windows: WindowAxis  # with the further padding that `ceil_mode` needs


def _axes(build: OnnxBuilder, node: OnnxNode) -> list[_PoolAxis]:
    x = node.input()
    rank = len(x.shape) - 2
    require(rank in (1, 2, 3) and x.size > 0, "its input must have one to three spatial axes")
    require("kernel_shape" in node.attributes, "it lacks the attribute kernel_shape")
    stated = window_axes(node, x, per_axis(node, "kernel_shape", rank, default=1))
    adds_windows = node.flag("ceil_mode") and not auto_pad(node).startswith("SAME")
    axes = [_PoolAxis(axis, _with_last_window(axis) if adds_windows else axis) for axis in stated]
    require(all(axis.windows.count > 0 for axis in axes), "its window is larger than its padded input")
    build.check_shape([axis.windows.count for axis in axes])
    return axes


def _with_last_window(axis: WindowAxis) -> WindowAxis:
    """`ceil_mode` adds a window that reaches past the padding, unless it would start beyond the input."""
    count = math.ceil((axis.before + axis.size + axis.after - axis.span) / axis.stride) + 1
    if (count - 1) * axis.stride >= axis.before + axis.size:
        count -= 1
    return axis.with_count(count)


def _in_planes(
    build: OnnxBuilder, x: Tensor, axes: Sequence[_PoolAxis], pool: Callable[[Tensor, Sequence[_PoolAxis]], Tensor]
) -> Tensor:
    """`pool` takes an image with its two axes. A volume is pooled within each plane, and then across the planes."""
    if all(axis.windows == WindowAxis(axis.windows.size) for axis in axes):
        return x
    if len(axes) == 2:
        return on_image(build, x, lambda image: pool(image, axes))
    batch, channels, depth, height, width = x.shape
    planes = _in_planes(build, build.reshape(x, (batch, channels * depth, height, width)), axes[1:], pool)
    cells = WindowAxis(size=math.prod(planes.shape[2:]))
    rows = build.reshape(planes, (batch, channels, depth, cells.size))
    pooled = _in_planes(build, rows, [axes[0], _PoolAxis(cells, cells)], pool)
    return build.reshape(pooled, (*pooled.shape[:3], *planes.shape[2:]))


def _pool(build: OnnxBuilder, kind: str, image: Tensor, axes: Sequence[WindowAxis], fill: float) -> Tensor:
    rows, columns = axes
    image, options = padded(build, image, axes, fill)
    return build.emit(kind, image, filter_height=rows.taps, filter_width=columns.taps, **options)


def _is_dilated(axes: Sequence[WindowAxis]) -> bool:
    return any(axis.span > axis.taps for axis in axes)


@converts("MaxPool", f"{_ATTRIBUTES} storage_order", limits=f"{_LIMITS} Its indices must not be used.")
def _max_pool(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    def maximum(image: Tensor, axes: Sequence[_PoolAxis]) -> Tensor:
        windows = [axis.windows for axis in axes]
        if _is_dilated(windows):
            return _dilated_maximum(build, image, windows)
        return _pool(build, "MAX_POOL_2D", image, windows, fill=-math.inf)

    return on_real_values(build, node.input(), lambda real: _in_planes(build, real, _axes(build, node), maximum))


def _dilated_maximum(build: OnnxBuilder, image: Tensor, axes: Sequence[WindowAxis]) -> Tensor:
    """Along each axis in turn, the maximum of one slice for each tap."""
    image = build.pad(image, [(0, 0), *((axis.before, axis.after) for axis in axes), (0, 0)], -math.inf)
    for index, axis in enumerate(axes, start=1):
        reach = (axis.count - 1) * axis.stride + 1
        starts = range(0, axis.span, axis.dilation)
        image, *others = (build.slice_axis(image, index, slice(at, at + reach, axis.stride)) for at in starts)
        for other in others:
            image = apply(build, "MAXIMUM", image, other)
    return image


def _taps_between(axis: WindowAxis, low: int, high: int) -> Array:
    """For each window, how many of its taps read a position from `low` up to, but without, `high`."""
    starts = np.arange(axis.count) * axis.stride - axis.before

    def taps_below(position: int) -> Array:
        return np.clip(np.ceil((position - starts) / axis.dilation), 0, axis.taps)

    return taps_below(high) - taps_below(low)


def _window_sums(build: OnnxBuilder, image: Tensor, axes: Sequence[WindowAxis], weight: float) -> Tensor:
    """Each window's sum times `weight`, as a depthwise convolution. Unlike a pool, that counts padding as zeros."""
    channels = image.shape[3]
    filters = build.filled((channels, 1, *(axis.taps for axis in axes)), weight)
    build.stored_as[filters] = averaging_scale(weight, taps=filters.size // channels)
    return convolve(build, image, filters, build.filled((channels,), 0), axes)


@converts(
    "AveragePool",
    f"{_ATTRIBUTES} count_include_pad",
    limits=f"{_LIMITS} Not `ceil_mode`, `count_include_pad` and `dilations` together.",
)
def _average_pool(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    average = partial(_average, build, counts_padding=node.flag("count_include_pad"))
    return _in_planes(build, node.float_input(), _axes(build, node), average)


def _average(build: OnnxBuilder, image: Tensor, axes: Sequence[_PoolAxis], *, counts_padding: bool) -> Tensor:
    windows = [axis.windows for axis in axes]
    area = math.prod(axis.taps for axis in windows)
    inside = np.outer(*(_taps_between(axis, 0, axis.size) for axis in windows))
    divisors = inside
    if counts_padding:
        # As in PyTorch and onnxruntime, the cells that only `ceil_mode` adds never count. ONNX's own test with
        # dilation counts them, so there is no telling what such a file means.
        overhangs = any(axis.windows.after > axis.stated.after for axis in axes)
        require(not (overhangs and _is_dilated(windows)), "ceil_mode with count_include_pad and dilations is ambiguous")
        divisors = np.outer(*(_taps_between(a.windows, -a.stated.before, a.stated.size + a.stated.after) for a in axes))
    require(divisors.all(), "one of its windows covers only padding")

    # TFLite's pool divides by the cells inside its input, and has no padding but SAME.
    has_its_padding = (inside == area).all() or all(axis.is_same for axis in windows)
    if has_its_padding and (divisors == inside).all() and not _is_dilated(windows):
        return _pool(build, "AVERAGE_POOL_2D", image, windows, fill=0)
    means = _window_sums(build, image, windows, 1 / area)
    if (divisors == area).all():
        return means
    return apply(build, "MUL", means, build.constant((area / divisors)[None, :, :, None], "float32"))


@converts("LpPool", f"{_ATTRIBUTES} p", limits=_LIMITS)
def _lp_pool(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    def total(image: Tensor, axes: Sequence[_PoolAxis]) -> Tensor:
        return _window_sums(build, image, [axis.windows for axis in axes], 1.0)

    order = node.integer("p", 2)
    powers = power(build, apply(build, "ABS", node.float_input()), order)
    return norm_root(build, _in_planes(build, powers, _axes(build, node), total), order)


def _over_all_positions(build: OnnxBuilder, kind: str, x: Tensor) -> Tensor:
    rank = len(x.shape)
    require(rank >= 3, "its input has no spatial axis")
    reduced = build.emit(kind, build.move_axis(x, 1, -1), list(range(1, rank - 1)), keep_dims=False)
    return build.reshape(reduced, (*x.shape[:2], *[1] * (rank - 2)))


@converts("GlobalAveragePool")
def _global_average_pool(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    return _over_all_positions(build, "MEAN", node.float_input())


@converts("GlobalMaxPool")
def _global_max_pool(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    return _over_all_positions(build, "REDUCE_MAX", node.float_input())


@converts("GlobalLpPool", "p")
def _global_lp_pool(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    order = node.integer("p", 2)
    powers = power(build, apply(build, "ABS", node.float_input()), order)
    return norm_root(build, _over_all_positions(build, "SUM", powers), order)
