"""The views and the window of a convolution, a pool or a fully connected layer, whatever its number format."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from packager.errors import UnsupportedError
from packager.graph.model import Operator, Tensor
from packager.graph.window import window
from packager.plan.layer import MAX_EXTENT, View, Window
from packager.sizes import divide_up


@dataclass(frozen=True, kw_only=True)
class GeometryAxis:
    """How the windows move down the input, or across it. Kernels spend more on those that meet the padding."""

    outputs: int
    inputs: int
    taps: int
    stride: int
    dilation: int
    pad: int  # before the input

    @property
    def span(self) -> int:
        """From a window's first tap to its last."""
        return (self.taps - 1) * self.dilation + 1

    @property
    def pad_after(self) -> int:
        """The padding that the last window covers."""
        return max((self.outputs - 1) * self.stride - self.pad + self.span - self.inputs, 0)

    @property
    def inner_windows(self) -> int:
        """Those that meet no padding."""
        first = divide_up(self.pad, self.stride)
        last = min((self.inputs + self.pad - self.span) // self.stride, self.outputs - 1)
        return max(last + 1 - first, 0)

    @property
    def edge_windows(self) -> int:
        return self.outputs - self.inner_windows

    @property
    def edge_share(self) -> float:
        """Of the windows, those that meet the padding."""
        return 1 - self.inner_windows / self.outputs

    @cached_property
    def share_inside(self) -> float:
        """Of all windows' taps, those that do not lie in the padding."""
        starts = np.arange(self.outputs) * self.stride - self.pad
        before_start = np.clip(-(starts // self.dilation), 0, self.taps)
        before_end = np.clip((self.inputs - 1 - starts) // self.dilation + 1, 0, self.taps)
        return float((before_end - before_start).mean()) / self.taps


@dataclass(frozen=True, eq=False)
class Geometry:
    output: View
    source: View
    window: Window

    @cached_property
    def down(self) -> GeometryAxis:
        return GeometryAxis(
            outputs=self.output.height,
            inputs=self.source.height,
            taps=self.window.height,
            stride=self.window.stride_y,
            dilation=self.window.dilation_y,
            pad=self.window.pad_top,
        )

    @cached_property
    def across(self) -> GeometryAxis:
        return GeometryAxis(
            outputs=self.output.width,
            inputs=self.source.width,
            taps=self.window.width,
            stride=self.window.stride_x,
            dilation=self.window.dilation_x,
            pad=self.window.pad_left,
        )

    @property
    def share_inside(self) -> float:
        """Of all windows' taps, those that do not lie in the padding."""
        return self.down.share_inside * self.across.share_inside


def pixel_view(op: Operator, tensor: Tensor, channels: int) -> View:
    """The tensor as pixels of this many channels, in its own rows where they are of that kind."""
    view = View.rows(tensor)
    if view.channels == channels:
        return view
    return vector_view(op, tensor, channels)


def image_view(op: Operator, tensor: Tensor) -> View:
    """For a batch of 1."""
    return _checked(op, View(tensor, *tensor.shape[1:]))


def vector_view(op: Operator, tensor: Tensor, length: int) -> View:
    """One row, of one pixel, for each vector of this length."""
    return _checked(op, View(tensor, tensor.size // length, 1, length))


def _checked(op: Operator, view: View) -> View:
    if max(view.height, view.width) > MAX_EXTENT:
        raise too_many_rows(op)
    return view


def too_many_rows(op: Operator) -> UnsupportedError:
    return UnsupportedError(f"{op.name} works on more than {MAX_EXTENT} rows or columns. Use a smaller input.")


def geometry(op: Operator) -> Geometry:
    """For a batch of 1, or a fully connected layer with any number of rows."""
    if op.kind == "FULLY_CONNECTED":
        units, depth = op.input(1).shape
        source = pixel_view(op, op.input(0), depth)
        return Geometry(View(op.output, source.height, source.width, units), source, Window())
    shape = window(op)
    dilation = (1, 1) if op.kind == "TRANSPOSE_CONV" else shape.dilation
    sliding = Window(
        height=shape.kernel[0],
        width=shape.kernel[1],
        stride_y=shape.strides[0],
        stride_x=shape.strides[1],
        dilation_y=dilation[0],
        dilation_x=dilation[1],
        pad_top=shape.pads[0],
        pad_left=shape.pads[2],
    )
    return Geometry(image_view(op, op.output), image_view(op, op.input(0)), sliding)
