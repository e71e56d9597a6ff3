"""Pools."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.elementwise import apply, norm_root, on_real_values, power
from packager.formats.onnx.node import OnnxNode, require
from packager.formats.onnx.operators.convolution import convolve
from packager.formats.onnx.operators.registry import converts
from packager.formats.onnx.operators.windows import (
    ONE_OR_TWO_AXES,
    WINDOW_ATTRIBUTES,
    WindowAxis,
    auto_pad,
    on_image,
    padded,
    per_axis,
    spatial_rank,
    window_axes,
)
from packager.graph.model import Array, Quantization, Tensor

_ATTRIBUTES = f"{WINDOW_ATTRIBUTES} ceil_mode"


def _stated_axes(node: OnnxNode, x: Tensor) -> list[WindowAxis]:
    require("kernel_shape" in node.attributes, "it lacks the attribute kernel_shape")
    return window_axes(node, x, per_axis(node, "kernel_shape", spatial_rank(x), default=1))


def _with_last_windows(node: OnnxNode, axes: Sequence[WindowAxis]) -> list[WindowAxis]:
    """`ceil_mode` adds a window that reaches past the padding, unless it would start beyond the input."""
    if not node.flag("ceil_mode") or auto_pad(node).startswith("SAME"):
        return list(axes)
    extended = []
    for axis in axes:
        count = math.ceil((axis.before + axis.size + axis.after - axis.span) / axis.stride) + 1
        if (count - 1) * axis.stride >= axis.before + axis.size:
            count -= 1
        require(count > 0, "its window is larger than its padded input")
        extended.append(axis.with_count(count))
    return extended


def _pool(build: OnnxBuilder, kind: str, image: Tensor, axes: Sequence[WindowAxis], fill: float) -> Tensor:
    rows, columns = axes
    image, options = padded(build, image, axes, fill)
    return build.emit(kind, image, filter_height=rows.taps, filter_width=columns.taps, **options)


def _is_dilated(axes: Sequence[WindowAxis]) -> bool:
    return any(axis.span > axis.taps for axis in axes)


@converts("MaxPool", f"{_ATTRIBUTES} storage_order", limits=f"{ONE_OR_TWO_AXES} Its indices must not be used.")
def _max_pool(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.input()
    axes = _with_last_windows(node, _stated_axes(node, x))

    def compute(image: Tensor) -> Tensor:
        if _is_dilated(axes):
            return _dilated_maximum(build, image, axes)
        return _pool(build, "MAX_POOL_2D", image, axes, fill=-math.inf)

    return on_real_values(build, x, lambda real: on_image(build, real, compute))


def _dilated_maximum(build: OnnxBuilder, image: Tensor, axes: Sequence[WindowAxis]) -> Tensor:
    """Along each axis in turn, the maximum of one slice for each tap."""
    require(all(axis.count > 0 for axis in axes), "its window is larger than its padded input")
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
    build.stored_as[filters] = Quantization.per_tensor(weight, 0)
    return convolve(build, image, filters, build.filled((channels,), 0), axes)


@converts("AveragePool", f"{_ATTRIBUTES} count_include_pad", limits=ONE_OR_TWO_AXES)
def _average_pool(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.float_input()
    stated = _stated_axes(node, x)
    axes = _with_last_windows(node, stated)
    require(all(axis.count > 0 for axis in axes), "its window is larger than its padded input")
    build.check_shape([axis.count for axis in axes])
    area = math.prod(axis.taps for axis in axes)

    # What each sum is divided by. The cells that only `ceil_mode` adds never count.
    counted = stated if node.flag("count_include_pad") else [replace(axis, before=0, after=0) for axis in stated]
    pairs = zip(axes, counted, strict=True)
    divisors = np.outer(*(_taps_between(axis, -own.before, own.size + own.after) for axis, own in pairs))
    inside = np.outer(*(_taps_between(axis, 0, axis.size) for axis in axes))
    require(divisors.all(), "one of its windows covers only padding")

    def compute(image: Tensor) -> Tensor:
        # TFLite's pool divides by the cells inside its input, and has no padding but SAME.
        has_its_padding = (inside == area).all() or all(axis.is_same for axis in axes)
        if has_its_padding and (divisors == inside).all() and not _is_dilated(axes):
            return _pool(build, "AVERAGE_POOL_2D", image, axes, fill=0)
        means = _window_sums(build, image, axes, 1 / area)
        if (divisors == area).all():
            return means
        return apply(build, "MUL", means, build.constant((area / divisors)[None, :, :, None], "float32"))

    return on_image(build, x, compute)


@converts("LpPool", f"{_ATTRIBUTES} p", limits=ONE_OR_TWO_AXES)
def _lp_pool(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.float_input()
    axes = _with_last_windows(node, _stated_axes(node, x))
    order = node.integer("p", 2)
    powers = power(build, apply(build, "ABS", x), order)
    return norm_root(build, on_image(build, powers, lambda image: _window_sums(build, image, axes, 1.0)), order)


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
