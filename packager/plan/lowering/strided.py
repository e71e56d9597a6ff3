"""A tensor built from strided pieces of others: the layout `rearrange`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from packager.graph.model import Array, Operator, Shape, Tensor
from packager.plan.layer import MAX_EXTENT, Layer, Variant, View, Window
from packager.plan.layouts.movement import RearrangeLayout, StridedCopy
from packager.plan.layouts.shared import StridedAxis

MAX_PIECES = 255  # a layer has no more inputs than this
SHORTEST_STREAMED_ROW = 32  # bytes; below this, starting a row costs more than copying it
_LONGEST_FILLING = 32  # elements


class Axis(NamedTuple):
    """One axis of a walk through two tensors, with the stride in each."""

    length: int
    first: int
    second: int

    def as_params(self, element_bytes: int = 1) -> StridedAxis:
        return StridedAxis(count=self.length, strides=(self.first * element_bytes, self.second * element_bytes))


@dataclass(frozen=True)
class StridedPiece:
    """Offsets and strides count elements. Axes start with the outermost, and have the output's stride first."""

    source: Tensor
    axes: tuple[Axis, ...]
    output_offset: int = 0
    source_offset: int = 0


def strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def merged(axes: Iterable[Axis]) -> list[Axis]:
    """The same walk along as few axes as can be, innermost first.

    An axis joins the one inside it where, in both tensors, one step along it goes as far as all of the inner one.
    """
    result: list[Axis] = []
    for axis in reversed([axis for axis in axes if axis.length > 1]):
        inner = result[-1] if result else None
        if inner and axis.first == inner.length * inner.first and axis.second == inner.length * inner.second:
            result[-1] = inner._replace(length=inner.length * axis.length)
        else:
            result.append(axis)
    return result


def copy_cost(byte_count: int) -> float:
    """Instructions to copy one run, which goes by words where it can."""
    return byte_count * (5 if byte_count % 4 else 1.25)


def rearranging_layers(
    op: Operator, output: Tensor, pieces: Sequence[StridedPiece], filling: Array | None = None
) -> list[Layer]:
    """`filling` is one element, for all of the output that the pieces leave."""
    pieces = [_without_unit_axes(piece) for piece in pieces if not _is_empty(piece)]
    window = _row_window(output, pieces) if 0 < len(pieces) <= MAX_PIECES else None
    if window:
        # The outermost axis becomes the layer's rows, so it can stream.
        rows = pieces[0].axes[0]
        view = View(output, output.size // rows.first, 1, rows.first)
        within = [
            replace(piece, axes=piece.axes[1:], output_offset=piece.output_offset % rows.first) for piece in pieces
        ]
        return [_layer(op, view, within, filling, source_rows=rows.length, window=window)]
    groups = [pieces[start : start + MAX_PIECES] for start in range(0, len(pieces), MAX_PIECES)] or [[]]
    return [_layer(op, View.flat(output), group, filling, source_rows=1, window=None) for group in groups]


def _is_empty(piece: StridedPiece) -> bool:
    return piece.source.size == 0 or any(axis.length == 0 for axis in piece.axes)


def _without_unit_axes(piece: StridedPiece) -> StridedPiece:
    return replace(piece, axes=tuple(axis for axis in piece.axes if axis.length != 1))


def _row_window(output: Tensor, pieces: list[StridedPiece]) -> Window | None:
    """The window, if each piece takes every row of its source to the same row of the output."""
    placings = set()
    for piece in pieces:
        if not piece.axes or piece.axes[0].length * piece.axes[0].second != piece.source.size:
            return None
        rows = piece.axes[0]
        placings.add((rows.length, rows.first, piece.output_offset // rows.first))
    if len(placings) > 1:
        return None
    _, row_elements, top = placings.pop()
    if row_elements * output.itemsize < SHORTEST_STREAMED_ROW or output.size // row_elements > MAX_EXTENT:
        return None
    return Window(pad_top=top)


def _layer(
    op: Operator,
    output: View,
    pieces: list[StridedPiece],
    filling: Array | None,
    *,
    source_rows: int,
    window: Window | None,
) -> Layer:
    views = {piece.source: View(piece.source, source_rows, 1, piece.source.size // source_rows) for piece in pieces}
    in_place = filling is None and len(pieces) == 1 and _only_shrinks(pieces[0], output)
    if in_place and window is None:
        window = Window()
    if filling is not None:
        filler = _filler(output, filling)
        views[filler.source] = View.flat(filler.source)
        pieces = [filler, *pieces]
    operand_numbers = {tensor: number for number, tensor in enumerate(views, 1)}
    copies = tuple(_strided_copy(piece, operand_numbers[piece.source]) for piece in pieces)
    per_row = 30 + sum(map(_strided_copy_cost, copies))
    variant = Variant(RearrangeLayout(copies=copies), cost=lambda rows: 20 + rows * per_row, elementwise=in_place)
    return Layer(op.name, op.kind, outputs=(output,), inputs=tuple(views.values()), variants=(variant,), window=window)


def _only_shrinks(piece: StridedPiece, output: View) -> bool:
    """Whether it fills a whole row, and reads each element at or after the place where it writes it."""
    fills_row = math.prod(axis.length for axis in piece.axes) == output.channels
    return fills_row and all(axis.second >= axis.first for axis in piece.axes)


def _filler(output: View, filling: Array) -> StridedPiece:
    """Repeats the longest pattern that divides a row."""
    length = math.gcd(output.channels, _LONGEST_FILLING)
    pattern = Tensor.constant("filling", np.full(length, filling, output.tensor.dtype))
    return StridedPiece(pattern, (Axis(output.channels // length, length, 0), Axis(length, 1, 1)))


def _strided_copy(piece: StridedPiece, operand: int) -> StridedCopy:
    element_bytes = piece.source.itemsize
    axes = merged(piece.axes)
    run_elements = 1
    if axes and axes[0].first == axes[0].second == 1:  # the innermost axis is one unbroken run
        run_elements = axes.pop(0).length
    axes = axes or [Axis(1, 0, 0)]
    return StridedCopy(
        operand=operand,
        run_bytes=run_elements * element_bytes,
        offsets=(piece.output_offset * element_bytes, piece.source_offset * element_bytes),
        rank=len(axes),
        axes=tuple(axis.as_params(element_bytes) for axis in axes),
    )


def _strided_copy_cost(copy: StridedCopy) -> float:
    all_strides = [stride for axis in copy.axes for stride in axis.strides]
    in_words = all(count % 4 == 0 for count in (copy.run_bytes, *copy.offsets, *all_strides))
    per_run = 14 + copy.run_bytes * (0.8 if in_words else 5)
    innermost, *outer = copy.axes
    return 60 + math.prod(axis.count for axis in outer) * (50 + innermost.count * per_run)
