"""Convolutions."""

from collections.abc import Sequence
from dataclasses import replace

from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.node import OnnxNode, require
from packager.formats.onnx.operators.registry import converts
from packager.formats.onnx.operators.windows import (
    WINDOW_ATTRIBUTES,
    WindowAxis,
    auto_pad,
    on_image,
    padded,
    per_axis,
    spatial_rank,
    stated_axes,
    window_axes,
)
from packager.graph.model import Tensor

_LIMITS = "One or two spatial axes. The weights and the bias must be constant."


def convolve(build: OnnxBuilder, image: Tensor, filters: Tensor, bias: Tensor, axes: Sequence[WindowAxis]) -> Tensor:
    """`filters` are (output channels, input channels of one group, height, width)."""
    rows, columns = axes
    image, options = padded(build, image, axes)
    options |= {"dilation_h_factor": rows.dilation, "dilation_w_factor": columns.dilation}
    channels = image.shape[3]
    if filters.shape[1] == 1 and channels > 1:
        options["depth_multiplier"] = filters.shape[0] // channels
        return build.emit("DEPTHWISE_CONV_2D", image, build.move_axis(filters, 0, -1), bias, **options)
    return build.emit("CONV_2D", image, build.move_axis(filters, 1, -1), bias, **options)


def _weights(node: OnnxNode, x: Tensor) -> Tensor:
    node.constant(1, "weights")
    weights = node.float_input(1)
    require(len(weights.shape) == spatial_rank(x) + 2 and weights.size > 0, "its weights do not suit its input")
    kernel = list(weights.shape[2:])
    require(node.integers("kernel_shape", kernel) == kernel, "its kernel_shape is not that of its weights")
    return weights


def _as_2d(build: OnnxBuilder, weights: Tensor) -> Tensor:
    return weights if len(weights.shape) == 4 else build.reshape(weights, (*weights.shape[:2], 1, weights.shape[2]))


def _bias(build: OnnxBuilder, node: OnnxNode, channels: int) -> Tensor:
    if node.optional(2) is None:
        return build.filled((channels,), 0)
    require(node.constant(2, "bias").shape == (channels,), "its bias must have one value for each output channel")
    return node.float_input(2)


@converts("Conv", f"{WINDOW_ATTRIBUTES} group", limits=_LIMITS)
def _convolution(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.float_input()
    weights = _weights(node, x)
    channels, group_depth, *kernel = weights.shape
    groups = node.integer("group", 1)
    require(groups * group_depth == x.shape[1] and channels % groups == 0, "its groups do not suit its channels")
    axes = window_axes(node, x, kernel)
    bias = _bias(build, node, channels)
    return on_image(build, x, lambda image: convolve(build, image, _as_2d(build, weights), bias, axes))


@converts(
    "ConvTranspose",
    f"{WINDOW_ATTRIBUTES} group output_padding output_shape",
    limits=f"{_LIMITS} With groups or dilation it runs as a convolution over an input spread out with zeros.",
)
def _transposed_convolution(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.float_input()
    weights = _weights(node, x)
    depth, group_channels, *kernel = weights.shape
    groups = node.integer("group", 1)
    require(depth == x.shape[1] and groups > 0 and depth % groups == 0, "its groups do not suit its channels")
    axes = _transposed_axes(node, x, kernel)
    build.check_shape([axis.size for axis in axes])
    bias = _bias(build, node, groups * group_channels)
    weights = _as_2d(build, weights)

    def compute(image: Tensor) -> Tensor:
        # The kernel cannot give cells that lie a whole stride beyond its last window, or before its first.
        within_reach = all(axis.before >= 0 and axis.after > -axis.stride for axis in axes)
        if groups == 1 and within_reach and all(axis.dilation == 1 for axis in axes):
            return _transpose_conv(build, image, build.transpose(weights, (1, 2, 3, 0)), bias, axes)
        return _convolve_spread_out(build, image, _mirrored(build, weights, groups), bias, axes)

    return on_image(build, x, compute)


def _transposed_axes(node: OnnxNode, x: Tensor, kernel: Sequence[int]) -> list[WindowAxis]:
    """Those of the convolution that leads from the output back to the input. Its padding is negative where the
    output has cells that no window covers."""
    rank = len(kernel)
    mode = auto_pad(node)
    stated = stated_axes(node, x.shape[2:], kernel)
    extras = per_axis(node, "output_padding", rank, default=0)
    requested = node.integers("output_shape", [])[-rank:]
    if not requested and mode.startswith("SAME"):
        requested = [axis.size * axis.stride for axis in stated]
    require(len(requested) in (0, rank), "its output_shape does not suit its input")

    axes = [WindowAxis(size=1)] if rank == 1 else []
    for index, axis in enumerate(stated):
        covered = (axis.size - 1) * axis.stride + axis.span
        if requested:
            size = requested[index]
            cut = max(covered + extras[index] - size, 0)
            before = cut // 2 if mode == "SAME_UPPER" else cut - cut // 2
        else:
            before, after = (0, 0) if mode == "VALID" else (axis.before, axis.after)
            size = covered + extras[index] - before - after
        require(size > 0, "its output is empty")
        axes.append(replace(axis, size=size, before=before, after=covered - before - size))
    return axes


def _transpose_conv(
    build: OnnxBuilder, image: Tensor, filters: Tensor, bias: Tensor, axes: Sequence[WindowAxis]
) -> Tensor:
    """With a padding other than SAME, it computes all that its windows cover, and cuts the edges off."""
    rows, columns = axes
    batch = image.shape[0]
    channels = filters.shape[0]

    def transposed(height: int, width: int, padding: str) -> Tensor:
        shape = (batch, height, width, channels)
        build.check_shape(shape)
        return build.emit(
            "TRANSPOSE_CONV",
            image,
            filters,
            bias,
            shape,
            padding=padding,
            stride_h=rows.stride,
            stride_w=columns.stride,
        )

    if rows.is_same and columns.is_same:
        return transposed(rows.size, columns.size, "SAME")
    height, width = (axis.before + axis.size + max(axis.after, 0) for axis in axes)
    kept = [slice(axis.before, axis.before + axis.size) for axis in axes]
    return build.strided_slice(transposed(height, width, "VALID"), [slice(None), *kept, slice(None)])


def _mirrored(build: OnnxBuilder, weights: Tensor, groups: int) -> Tensor:
    """The filters of the plain convolution that does a transposed one's work."""
    depth, group_channels, height, width = weights.shape
    backwards = slice(None, None, -1)
    flipped = build.strided_slice(weights, [slice(None), slice(None), backwards, backwards])
    if groups == 1:
        return build.transpose(flipped, (1, 0, 2, 3))
    by_group = build.reshape(flipped, (groups, depth // groups, group_channels, height, width))
    swapped = build.transpose(by_group, (0, 2, 1, 3, 4))
    return build.reshape(swapped, (groups * group_channels, depth // groups, height, width))


def _convolve_spread_out(
    build: OnnxBuilder, image: Tensor, filters: Tensor, bias: Tensor, axes: Sequence[WindowAxis]
) -> Tensor:
    """A transposed convolution is a plain one with stride 1, once stride - 1 zeros follow each row and column."""
    batch, height, width, depth = image.shape
    rows, columns = axes
    cells = build.reshape(image, (batch * height, 1, width, 1, depth))
    spaced = build.pad(cells, [(0, 0), (0, rows.stride - 1), (0, 0), (0, columns.stride - 1), (0, 0)])
    spread = build.reshape(spaced, (batch, height * rows.stride, width * columns.stride, depth))

    plain_axes = []
    skipped = []  # where the file cuts off more than the kernel's span, the first results are not wanted
    for axis, size in zip(axes, spread.shape[1:3], strict=True):
        lead = axis.span - 1 - axis.before
        skipped.append(max(-lead, 0))
        plain = replace(axis, size=size, stride=1, before=max(lead, 0))
        plain_axes.append(plain.with_count(skipped[-1] + axis.size))
    kept = [slice(start, start + axis.size) for start, axis in zip(skipped, axes, strict=True)]
    result = convolve(build, spread, filters, bias, plain_axes)
    return build.strided_slice(result, [slice(None), *kept, slice(None)])
