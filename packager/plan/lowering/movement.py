"""Operators that rearrange values without changing them."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from packager.graph.model import QUANTIZED_TYPES, Operator, Shape, Tensor
from packager.graph.operators.movement import (
    gather_axes,
    paddings,
    permutation,
    split_sizes,
    update_start,
)
from packager.graph.operators.rule import integers
from packager.graph.operators.slices import sliced_part
from packager.plan.layer import Layer, Variant, View
from packager.plan.layouts.movement import GatherLayout
from packager.plan.lowering.strided import Axis, StridedPiece, copy_cost, rearranging_layers, strides
from packager.target.instruction_sets import InstructionSet


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    return _LOWERINGS[op.kind](op) if op.kind in _LOWERINGS else None


def _box(source: Tensor, taken: Sequence[range], into: Shape | None = None, at: Sequence[int] = ()) -> StridedPiece:
    """These indices of each axis, placed at a position in the shape `into`. By default they are all of the output."""
    output_strides = strides(into or tuple(map(len, taken)))
    source_strides = strides(source.shape)
    axes = zip(taken, output_strides, source_strides, strict=True)
    return StridedPiece(
        source=source,
        axes=tuple(Axis(len(indices), written, read * indices.step) for indices, written, read in axes),
        output_offset=sum(start * stride for start, stride in zip(at, output_strides, strict=False)),
        source_offset=sum(indices.start * stride for indices, stride in zip(taken, source_strides, strict=True)),
    )


def _everything(tensor: Tensor) -> list[range]:
    return [range(size) for size in tensor.shape]


def _join(op: Operator) -> list[Layer]:
    """CONCATENATION, and PACK, which joins its inputs before the new axis.

    From that axis inwards, each input is one run of elements, and the runs lie side by side in the output.
    """
    axis = op.options.get("axis", 0) % len(op.output.shape)
    outer = op.output.shape[:axis]
    total = math.prod(op.output.shape[axis:])
    pieces = []
    start = 0
    for source in op.operands:
        length = math.prod(source.shape[axis:])
        axes = map(Axis, (*outer, length), strides((*outer, total)), strides((*outer, length)))
        pieces.append(StridedPiece(source, tuple(axes), output_offset=start))
        start += length
    return rearranging_layers(op, op.output, pieces)


def _split(op: Operator) -> list[Layer]:
    source = op.input(0)
    if op.kind == "UNPACK":
        axis = op.options.get("axis", 0)
        sizes = [1] * len(op.outputs)
    else:
        axis, sizes = split_sizes(op)
    layers = []
    taken = _everything(source)
    start = 0
    for output, size in zip(op.outputs, sizes, strict=True):
        taken[axis] = range(start, start + size)
        layers += rearranging_layers(op, output, [_box(source, taken)])
        start += size
    return layers


def _slice(op: Operator) -> list[Layer]:
    return rearranging_layers(op, op.output, [_box(op.input(0), sliced_part(op).ranges)])


def _update_slice(op: Operator) -> list[Layer]:
    """Pieces are copied in order, so the update lands on top of the input."""
    source, update, _ = op.operands
    placed = _box(update, _everything(update), into=op.output.shape, at=update_start(op))
    return rearranging_layers(op, op.output, [_box(source, _everything(source)), placed])


def _reverse(op: Operator) -> list[Layer]:
    taken = _everything(op.input(0))
    for axis in integers(op, 1):
        taken[axis] = taken[axis][::-1]
    return rearranging_layers(op, op.output, [_box(op.input(0), taken)])


def _pad(op: Operator) -> list[Layer]:
    source = op.input(0)
    value = op.optional_input(2)
    if value is not None and value.data is not None:
        filling = value.data.ravel()[0]
    else:
        filling = np.array(op.output.zero_point if source.dtype in QUANTIZED_TYPES else 0)
    inside = _box(source, _everything(source), into=op.output.shape, at=[before for before, _ in paddings(op)])
    return rearranging_layers(op, op.output, [inside], filling)


class _Stretch(NamedTuple):
    """Along one axis: these indices of the input, placed at this one of the output."""

    taken: range
    at: int


def _mirror_pad(op: Operator) -> list[Layer]:
    """Each axis has three stretches: a mirror image, the input, and another. Each choice of stretches is a box."""
    source = op.input(0)
    skipped = 1 if op.options.get("mode", "REFLECT") == "REFLECT" else 0  # REFLECT does not repeat the edge
    by_axis = []
    for size, (before, after) in zip(source.shape, paddings(op), strict=True):
        last = size - 1 - skipped
        leading = _Stretch(range(skipped, skipped + before)[::-1], 0)
        trailing = _Stretch(range(last, last - after, -1), before + size)
        by_axis.append([leading, _Stretch(range(size), before), trailing])
    pieces = []
    for stretches in itertools.product(*by_axis):
        taken = [stretch.taken for stretch in stretches]
        pieces.append(_box(source, taken, into=op.output.shape, at=[stretch.at for stretch in stretches]))
    return rearranging_layers(op, op.output, pieces)


def _read_along(op: Operator, lengths: Shape, source_strides: Sequence[int]) -> list[Layer]:
    """Fills the output in order, from a walk through the input."""
    axes = map(Axis, lengths, strides(lengths), source_strides)
    return rearranging_layers(op, op.output, [StridedPiece(op.input(0), tuple(axes))])


def _reorder(op: Operator, shape: Shape, order: Sequence[int]) -> list[Layer]:
    """Takes the input to have this shape, and transposes it."""
    return _read_along(op, tuple(shape[axis] for axis in order), [strides(shape)[axis] for axis in order])


def transpose_by_strides(op: Operator) -> list[Layer]:
    """Any TRANSPOSE. transposition.py has quicker ways for the commonest."""
    return _reorder(op, op.input(0).shape, permutation(op))


def _between_depth_and_space(op: Operator) -> list[Layer]:
    batch, height, width, depth = op.input(0).shape
    block = op.options["block_size"]
    if op.kind == "DEPTH_TO_SPACE":
        shape = (batch, height, width, block, block, depth // block**2)
    else:
        shape = (batch, height // block, block, width // block, block, depth)
    return _reorder(op, shape, (0, 1, 3, 2, 4, 5))


def _tile(op: Operator) -> list[Layer]:
    """Each axis becomes two: its repeats, along which the input stays put, and itself."""
    shape = op.input(0).shape
    lengths: list[int] = []
    source_strides: list[int] = []
    for repeats, size, stride in zip(integers(op, 1), shape, strides(shape), strict=True):
        lengths += [repeats, size]
        source_strides += [0, stride]
    return _read_along(op, tuple(lengths), source_strides)


def _gather(op: Operator) -> list[Layer]:
    values = op.input(0)
    indices = op.input(1)
    axis, batch_axes = gather_axes(op)
    batches = math.prod(values.shape[:batch_axes])
    params = GatherLayout(
        batches=batches,
        tables=math.prod(values.shape[batch_axes:axis]),
        entries=values.shape[axis],
        picks=indices.size // batches,
        entry_bytes=math.prod(values.shape[axis + 1 :]) * values.itemsize,
    )
    cost = 100 + indices.size * (45 + params.tables * (8 + copy_cost(params.entry_bytes)))
    variant = Variant(params, cost=lambda rows: cost)
    inputs = (View.flat(values), View.flat(indices))
    return [Layer(op.name, op.kind, outputs=(View.flat(op.output),), inputs=inputs, variants=(variant,))]


_LOWERINGS: dict[str, Callable[[Operator], list[Layer]]] = {
    **dict.fromkeys(("CONCATENATION", "PACK"), _join),
    **dict.fromkeys(("SPLIT", "SPLIT_V", "UNPACK"), _split),
    **dict.fromkeys(("SLICE", "STRIDED_SLICE"), _slice),
    **dict.fromkeys(("PAD", "PADV2"), _pad),
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), _between_depth_and_space),
    "DYNAMIC_UPDATE_SLICE": _update_slice,
    "MIRROR_PAD": _mirror_pad,
    "REVERSE_V2": _reverse,
    "TRANSPOSE": transpose_by_strides,
    "TILE": _tile,
    "GATHER": _gather,
}
