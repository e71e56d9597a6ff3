"""What convolutions and pools share: the channels-last image that they work on, and where their windows lie.

ONNX has the channels second. Each such operator is wrapped in two transpositions, which a later pass removes between
layers. A sequence becomes an image of one row.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.node import OnnxNode, require
from packager.graph.model import Tensor
from packager.graph.operators.convolution import MAX_WINDOW
from packager.graph.window import same_pads

WINDOW_ATTRIBUTES = "auto_pad dilations kernel_shape pads strides"


@dataclass(frozen=True)
class WindowAxis:
    """Along one axis, tap k of window p reads the input at p * stride + k * dilation - before."""

    size: int  # of the input
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def count(self) -> int:
        """Of the windows that fit."""
        return (self.before + self.size + self.after - self.span) // self.stride + 1

    def with_count(self, count: int) -> "WindowAxis":
        """With just the padding at its end that so many windows reach."""
        reach = (count - 1) * self.stride + self.span - self.before
        return replace(self, after=max(reach - self.size, 0))

    @property
    def is_same(self) -> bool:
        """Whether TFLite's SAME padding gives these windows."""
        before, _ = same_pads(self.size, self.span, self.stride)
        return self.before == before and self.count == math.ceil(self.size / self.stride)


def spatial_rank(x: Tensor) -> int:
    rank = len(x.shape) - 2
    require(rank in (1, 2), f"its input has {max(rank, 0)} spatial axes, and must have one or two")
    require(x.size > 0, "its input is empty")
    return rank


def on_image(build: OnnxBuilder, x: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    """Runs `compute` on `x` as (batch, height, width, channels), and gives the result ONNX's axes again."""
    channels_last = build.move_axis(x, 1, -1)
    if spatial_rank(x) == 2:
        return build.move_axis(compute(channels_last), -1, 1)
    batch, steps, channels = channels_last.shape
    row = compute(build.reshape(channels_last, (batch, 1, steps, channels)))
    return build.move_axis(build.reshape(row, (batch, *row.shape[2:])), -1, 1)


def per_axis(node: OnnxNode, name: str, count: int, *, default: int) -> list[int]:
    """An attribute with `count` sizes, of which `default` is also the least."""
    sizes = node.integers(name, [default] * count)
    require(len(sizes) == count, f"its attribute {name} must have {count} numbers")
    require(all(default <= size <= MAX_WINDOW for size in sizes), f"its attribute {name}={sizes} is out of range")
    return sizes


def stated_axes(node: OnnxNode, sizes: Sequence[int], kernel: Sequence[int]) -> list[WindowAxis]:
    """One for each spatial axis, with the attribute `pads` but without `auto_pad`."""
    rank = len(sizes)
    strides = per_axis(node, "strides", rank, default=1)
    dilations = per_axis(node, "dilations", rank, default=1)
    pads = per_axis(node, "pads", 2 * rank, default=0)
    return [
        WindowAxis(
            sizes[axis], kernel[axis], strides[axis], dilations[axis], before=pads[axis], after=pads[rank + axis]
        )
        for axis in range(rank)
    ]


def auto_pad(node: OnnxNode) -> str:
    return node.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "") or "NOTSET"


def window_axes(node: OnnxNode, x: Tensor, kernel: Sequence[int]) -> list[WindowAxis]:
    """One for each spatial axis, and before them a height of 1 for a sequence."""
    axes = [_auto_padded(axis, auto_pad(node)) for axis in stated_axes(node, x.shape[2:], kernel)]
    return axes if len(axes) > 1 else [WindowAxis(size=1), *axes]


def _auto_padded(axis: WindowAxis, mode: str) -> WindowAxis:
    smaller, larger = same_pads(axis.size, axis.span, axis.stride)
    match mode:
        case "VALID":
            return replace(axis, before=0, after=0)
        case "SAME_UPPER":
            return replace(axis, before=smaller, after=larger)
        case "SAME_LOWER":
            return replace(axis, before=larger, after=smaller)
    return axis


def padded(
    build: OnnxBuilder, image: Tensor, axes: Sequence[WindowAxis], fill: float = 0
) -> tuple[Tensor, dict[str, Any]]:
    """The image and the options with which an operator has these windows. TFLite pads only as SAME or not at all."""
    require(all(axis.count > 0 for axis in axes), "its window is larger than its padded input")
    rows, columns = (axis.with_count(axis.count) for axis in axes)
    margins = [(0, 0), (rows.before, rows.after), (columns.before, columns.after), (0, 0)]
    options: dict[str, Any] = {"stride_h": rows.stride, "stride_w": columns.stride}
    if any(map(any, margins)) and rows.is_same and columns.is_same:
        return image, options | {"padding": "SAME"}
    return build.pad(image, margins, fill), options | {"padding": "VALID"}
