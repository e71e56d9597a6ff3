"""Operators that rearrange values without changing them."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from packager.graph.model import QUANTIZED_TYPES, Operator, Shape, Tensor
from packager.graph.operators.movement import gather_axes, paddings, permutation, slice_ranges, split_sizes
from packager.graph.operators.rule import integers
from packager.plan.layer import Layer, Variant, View
from packager.plan.lowering.pieces import Axis, Piece, piece_layers, strides


def lower(op: Operator, isa: str) -> list[Layer] | None:
    return _LOWERINGS[op.kind](op) if op.kind in _LOWERINGS else None


def _box(source: Tensor, taken: Sequence[range], into: Shape | None = None, at: Sequence[int] = ()) -> Piece:
    """These indices of each axis, placed at a position in the shape `into`. By default they are all of the output."""
    output_strides, source_strides = strides(into or tuple(map(len, taken))), strides(source.shape)
    axes = zip(taken, output_strides, source_strides, strict=True)
    return Piece(
        source,
        tuple(Axis(len(indices), written, read * indices.step) for indices, written, read in axes),
        sum(start * stride for start, stride in zip(at, output_strides, strict=False)),
        sum(indices.start * stride for indices, stride in zip(taken, source_strides, strict=True)),
    )


def _everything(tensor: Tensor) -> list[range]:
    return [range(size) for size in tensor.shape]


def _join(op: Operator) -> list[Layer]:
    """CONCATENATION, and PACK, which joins its inputs before the new axis."""
    axis = op.options.get("axis", 0) % len(op.output.shape)
    outer, total = op.output.shape[:axis], math.prod(op.output.shape[axis:])
    pieces, start = [], 0
    for source in map(op.input, range(len(op.inputs))):
        length = math.prod(source.shape[axis:])
        axes = map(Axis, (*outer, length), strides((*outer, total)), strides((*outer, length)))
        pieces.append(Piece(source, tuple(axes), start))
        start += length
    return piece_layers(op, op.output, pieces)


def _split(op: Operator) -> list[Layer]:
    source = op.input(0)
    if op.kind == "UNPACK":
        axis, sizes = op.options.get("axis", 0), [1] * len(op.outputs)
    else:
        axis, sizes = split_sizes(op)
    layers, taken = [], _everything(source)
    for output, (start, end) in zip(op.outputs, itertools.pairwise([0, *itertools.accumulate(sizes)]), strict=True):
        taken[axis] = range(start, end)
        layers += piece_layers(op, output, [_box(source, taken)])
    return layers


def _slice(op: Operator) -> list[Layer]:
    return piece_layers(op, op.output, [_box(op.input(0), slice_ranges(op))])


def _reverse(op: Operator) -> list[Layer]:
    taken = _everything(op.input(0))
    for axis in integers(op, 1):
        taken[axis] = taken[axis][::-1]
    return piece_layers(op, op.output, [_box(op.input(0), taken)])


def _pad(op: Operator) -> list[Layer]:
    source, value = op.input(0), op.optional_input(2)
    if value is not None and value.data is not None:
        filling = value.data.ravel()[0]
    else:
        filling = np.array(op.output.zero_point if source.dtype in QUANTIZED_TYPES else 0)
    inside = _box(source, _everything(source), op.output.shape, [before for before, _ in paddings(op)])
    return piece_layers(op, op.output, [inside], filling)


def _mirror_pad(op: Operator) -> list[Layer]:
    source, skipped = op.input(0), int(op.options.get("mode", "REFLECT") == "REFLECT")
    thirds = [
        [
            (range(before + skipped - 1, skipped - 1, -1), 0),
            (range(size), before),
            (range(size - 1 - skipped, size - 1 - skipped - after, -1), before + size),
        ]
        for size, (before, after) in zip(source.shape, paddings(op), strict=True)
    ]
    pieces = [
        _box(source, [taken for taken, _ in parts], op.output.shape, [at for _, at in parts])
        for parts in itertools.product(*thirds)
    ]
    return piece_layers(op, op.output, pieces)


def _read_along(op: Operator, lengths: Shape, source_strides: Sequence[int]) -> list[Layer]:
    """Fills the output in order, from a walk through the input."""
    return piece_layers(
        op, op.output, [Piece(op.input(0), tuple(map(Axis, lengths, strides(lengths), source_strides)))]
    )


def _reorder(op: Operator, shape: Shape, order: Sequence[int]) -> list[Layer]:
    return _read_along(op, tuple(shape[axis] for axis in order), [strides(shape)[axis] for axis in order])


def _blocks(op: Operator) -> list[Layer]:
    (batch, height, width, depth), block = op.input(0).shape, op.options["block_size"]
    if op.kind == "DEPTH_TO_SPACE":
        shape = batch, height, width, block, block, depth // block**2
    else:
        shape = batch, height // block, block, width // block, block, depth
    return _reorder(op, shape, (0, 1, 3, 2, 4, 5))


def _tile(op: Operator) -> list[Layer]:
    shape = op.input(0).shape
    lengths = itertools.chain(*zip(integers(op, 1), shape, strict=True))
    return _read_along(op, tuple(lengths), [step for stride in strides(shape) for step in (0, stride)])


def _gather(op: Operator) -> list[Layer]:
    values, indices = op.input(0), op.input(1)
    axis, shared = gather_axes(op)
    batches, tables = math.prod(values.shape[:shared]), math.prod(values.shape[shared:axis])
    entry_bytes = math.prod(values.shape[axis + 1 :]) * values.itemsize
    params = batches, tables, values.shape[axis], indices.size // batches, entry_bytes
    cost = 100 + indices.size * (45 + tables * (8 + entry_bytes * (5 if entry_bytes % 4 else 1.25)))
    variant = Variant("gather", lambda rows: cost, params)
    return [Layer(op.name, op.kind, (View.flat(op.output),), (View.flat(values), View.flat(indices)), (variant,))]


_LOWERINGS: dict[str, Callable[[Operator], list[Layer]]] = {
    **dict.fromkeys(("CONCATENATION", "PACK"), _join),
    **dict.fromkeys(("SPLIT", "SPLIT_V", "UNPACK"), _split),
    **dict.fromkeys(("SLICE", "STRIDED_SLICE"), _slice),
    **dict.fromkeys(("PAD", "PADV2"), _pad),
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), _blocks),
    "MIRROR_PAD": _mirror_pad,
    "REVERSE_V2": _reverse,
    "TRANSPOSE": lambda op: _reorder(op, op.input(0).shape, permutation(op)),
    "TILE": _tile,
    "GATHER": _gather,
}
