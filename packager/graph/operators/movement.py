"""Operators that rearrange values without changing them."""

import math
from collections.abc import Callable

from packager.graph.model import QUANTIZED_TYPES, Operator, Shape
from packager.graph.operators.rule import (
    KEEPS_QUANTIZATION,
    NO_ACTIVATION,
    Constraint,
    Rule,
    axis_within,
    constraint,
    has_one_scale,
    has_types,
    integers,
    require,
)


def _fill_in(sizes: list[int], missing: int) -> list[int]:
    """Replaces a single -1 with `missing`, given that the other sizes are valid."""
    require(sizes.count(-1) <= 1 and min(sizes, default=0) >= -1, f"The sizes {sizes} are not valid.")
    return [missing if size == -1 else size for size in sizes]


def _reshape_shapes(op: Operator) -> list[Shape]:
    source, operand = op.input(0), op.optional_input(1)
    if operand is not None and len(operand.shape) == 1:
        sizes = integers(op, 1)
    else:
        stated = op.options.get("new_shape")
        sizes = list(op.output.shape if stated is None or len(stated) == 0 else stated)
        # Old converters wrote a scalar's shape as [0].
        sizes = [] if sizes == [0] else sizes
    known = math.prod(size for size in sizes if size != -1)
    shape = tuple(_fill_in(sizes, source.size // max(known, 1)))
    require(math.prod(shape) == source.size, f"The shape {source.shape} cannot become {tuple(sizes)}.")
    return [shape]


def _squeeze_shapes(op: Operator) -> list[Shape]:
    shape = op.input(0).shape
    axes = [axis_within(axis, len(shape)) for axis in op.options.get("squeeze_dims", ())]
    axes = axes or [axis for axis, size in enumerate(shape) if size == 1]
    require(all(shape[axis] == 1 for axis in axes), f"The axes {axes} of {shape} do not all have size 1.")
    return [tuple(size for axis, size in enumerate(shape) if axis not in axes)]


def _with_axis(shape: Shape, axis: int, size: int) -> Shape:
    axis = axis_within(axis, len(shape) + 1)
    return (*shape[:axis], size, *shape[axis:])


def _without_axis(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


def _expand_shapes(op: Operator) -> list[Shape]:
    (axis,) = integers(op, 1)
    return [_with_axis(op.input(0).shape, axis, 1)]


def _input_shapes(op: Operator) -> list[Shape]:
    return [op.input(index).shape for index in range(len(op.inputs))]


def _concatenation_shapes(op: Operator) -> list[Shape]:
    shapes = _input_shapes(op)
    axis = axis_within(op.options.get("axis", 0), len(shapes[0]))
    (rest,) = {_without_axis(shape, axis) for shape in shapes}
    return [_with_axis(rest, axis, sum(shape[axis] for shape in shapes))]


def _pack_shapes(op: Operator) -> list[Shape]:
    (shape,) = set(_input_shapes(op))
    return [_with_axis(shape, op.options.get("axis", 0), len(op.inputs))]


def _unpack_shapes(op: Operator) -> list[Shape]:
    shape = op.input(0).shape
    axis = axis_within(op.options.get("axis", 0), len(shape))
    require(shape[axis] == len(op.outputs), f"It must have {shape[axis]} outputs, not {len(op.outputs)}.")
    return [_without_axis(shape, axis)] * shape[axis]


def split_sizes(op: Operator) -> tuple[int, list[int]]:
    """The axis of a SPLIT or SPLIT_V, and each output's size along it."""
    even = op.kind == "SPLIT"
    shape = op.input(0).shape
    (axis,) = integers(op, 1 if even else 2)
    axis = axis_within(axis, len(shape))
    sizes = [shape[axis] // len(op.outputs)] * len(op.outputs) if even else integers(op, 1)
    known = sum(size for size in sizes if size != -1)
    sizes = _fill_in(sizes, shape[axis] - known)
    require(sum(sizes) == shape[axis], f"An axis of {shape[axis]} does not split into the sizes {sizes}.")
    return axis, sizes


def _split_shapes(op: Operator) -> list[Shape]:
    axis, sizes = split_sizes(op)
    rest = _without_axis(op.input(0).shape, axis)
    return [_with_axis(rest, axis, size) for size in sizes]


def slice_ranges(op: Operator) -> list[range]:
    """The indices that a SLICE or STRIDED_SLICE takes along each axis of its input."""
    if op.kind == "STRIDED_SLICE":
        return _strided_slice(op)[0]
    ranges = []
    for size, begin, count in zip(op.input(0).shape, integers(op, 1), integers(op, 2), strict=True):
        end = size if count == -1 else begin + count
        require(0 <= begin <= end <= size, f"The slice from {begin} to {end} lies outside an axis of {size}.")
        ranges.append(range(begin, end))
    return ranges


def _strided_slice(op: Operator) -> tuple[list[range], Shape]:
    sizes = op.input(0).shape
    entries = list(zip(integers(op, 1), integers(op, 2), integers(op, 3), strict=True))

    def masked(name: str, entry: int) -> bool:
        return bool(op.options.get(f"{name}_mask", 0) >> entry & 1)

    ranges: list[range] = []
    shape: list[int] = []
    for entry, (begin, end, stride) in enumerate(entries):
        if masked("ellipsis", entry):
            later = sum(not masked("new_axis", other) for other in range(entry + 1, len(entries)))
            whole = sizes[len(ranges) : len(sizes) - later]
            ranges += map(range, whole)
            shape += whole
        elif masked("new_axis", entry):
            shape.append(1)
        else:
            indices = range(sizes[len(ranges)])
            if masked("shrink_axis", entry):
                index = indices[0 if masked("begin", entry) else begin]
                ranges.append(range(index, index + 1))
                continue
            start = None if masked("begin", entry) else begin
            if op.options.get("offset", False):
                end += indices[start::stride].start
            ranges.append(indices[start : None if masked("end", entry) else end : stride])
            shape.append(len(ranges[-1]))
    rest = sizes[len(ranges) :]
    return [*ranges, *map(range, rest)], (*shape, *rest)


def paddings(op: Operator, operand: int = 1) -> list[tuple[int, int]]:
    """The cells added before and after each axis."""
    flat = integers(op, operand)
    require(min(flat, default=0) >= 0, "The padding must not be negative.")
    return list(zip(flat[::2], flat[1::2], strict=True))


def _pad_shapes(op: Operator) -> list[Shape]:
    value = op.optional_input(2)
    require(value is None or value.size == 1, "The padding value must be one number.")
    return [tuple(size + sum(pads) for size, pads in zip(op.input(0).shape, paddings(op), strict=True))]


def permutation(op: Operator) -> list[int]:
    rank = len(op.input(0).shape)
    order = [axis_within(axis, rank) for axis in integers(op, 1)]
    require(sorted(order) == list(range(rank)), f"{order} is not an order of {rank} axes.")
    return order


def _tile_shapes(op: Operator) -> list[Shape]:
    return [tuple(size * count for size, count in zip(op.input(0).shape, integers(op, 1), strict=True))]


def gather_axes(op: Operator) -> tuple[int, int]:
    """The axis that a GATHER indexes, and the number of leading axes that its input and indices share."""
    shape, index_shape = _input_shapes(op)
    axis = axis_within(op.options.get("axis", 0), len(shape))
    shared = op.options.get("batch_dims", 0)
    shared += len(index_shape) if shared < 0 else 0
    require(0 <= shared <= axis and shape[:shared] == index_shape[:shared], "The batch dimensions do not agree.")
    return axis, shared


def _gather_shapes(op: Operator) -> list[Shape]:
    (shape, index_shape), (axis, shared) = _input_shapes(op), gather_axes(op)
    return [(*shape[:axis], *index_shape[shared:], *shape[axis + 1 :])]


def _reverse_shapes(op: Operator) -> list[Shape]:
    shape = op.input(0).shape
    axes = [axis_within(axis, len(shape)) for axis in integers(op, 1)]
    require(len(set(axes)) == len(axes), "Each axis may be reversed only once.")
    return [shape]


def _block_shapes(op: Operator) -> list[Shape]:
    batch, height, width, depth = source = op.input(0).shape
    block = op.options.get("block_size", 0)
    if op.kind == "DEPTH_TO_SPACE":
        shape = batch, height * block, width * block, depth // block**2
    else:
        shape = batch, height // block, width // block, depth * block**2
    require(math.prod(shape) == math.prod(source), f"The shape {source} does not divide into blocks of {block}.")
    return [shape]


def resized_shapes(op: Operator) -> list[Shape]:
    batch, _, _, depth = op.input(0).shape
    height, width = integers(op, 1)
    return [(batch, height, width, depth)]


@constraint("Constant indices must lie inside the input; one computed at run time is clamped to it.")
def _indices_inside(op: Operator) -> bool:
    size = op.input(0).shape[gather_axes(op)[0]]
    return not op.input(1).is_constant or all(0 <= index < size for index in integers(op, 1))


@constraint("The mode must be REFLECT or SYMMETRIC, and the padding no wider than what it mirrors.")
def _mirror_fits(op: Operator) -> bool:
    skipped = {"REFLECT": 1, "SYMMETRIC": 0}[op.options.get("mode", "REFLECT")]
    return all(max(pads) <= size - skipped for size, pads in zip(op.input(0).shape, paddings(op), strict=True))


@constraint("A quantized output must have one scale, and a zero point within its type.")
def _pad_value(op: Operator) -> bool:
    return op.output.dtype not in QUANTIZED_TYPES or op.output.quantization is None or has_one_scale(op.output)


def _moves(
    kind: str,
    operands: str,
    shapes: Callable[[Operator], list[Shape]],
    *constraints: Constraint,
    types: str = "T index -> T",
) -> Rule:
    def on_any_shape(op: Operator) -> bool:
        return has_types(op, types) and all(each.holds(op) for each in constraints)

    return Rule(kind, operands, shapes, (types,), constraints, folds=on_any_shape)


RULES = (
    _moves("RESHAPE", "input shape!?", _reshape_shapes),
    _moves("SQUEEZE", "input", _squeeze_shapes, types="T -> T"),
    _moves("EXPAND_DIMS", "input axis!", _expand_shapes),
    _moves("CONCATENATION", "input*", _concatenation_shapes, NO_ACTIVATION, KEEPS_QUANTIZATION, types="T -> T"),
    _moves("PACK", "input*", _pack_shapes, KEEPS_QUANTIZATION, types="T -> T"),
    _moves("UNPACK", "input", _unpack_shapes, types="T -> T"),
    _moves("SPLIT", "input axis!", _split_shapes),
    _moves("SPLIT_V", "input sizes! axis!", _split_shapes),
    _moves("SLICE", "input begin! size!", lambda op: [tuple(map(len, slice_ranges(op)))]),
    _moves("STRIDED_SLICE", "input begin! end! strides!", lambda op: [_strided_slice(op)[1]]),
    _moves("PAD", "input paddings!", _pad_shapes, _pad_value, KEEPS_QUANTIZATION),
    _moves("PADV2", "input paddings! value!?", _pad_shapes, _pad_value, KEEPS_QUANTIZATION, types="T index T -> T"),
    _moves("MIRROR_PAD", "input paddings!", _pad_shapes, _mirror_fits),
    _moves("TRANSPOSE", "input order!", lambda op: [tuple(op.input(0).shape[axis] for axis in permutation(op))]),
    _moves("REVERSE_V2", "input axes!", _reverse_shapes),
    _moves("TILE", "input multiples!", _tile_shapes),
    _moves("GATHER", "input indices", _gather_shapes, _indices_inside),
    _moves("DEPTH_TO_SPACE", "input", _block_shapes, types="T -> T"),
    _moves("SPACE_TO_DEPTH", "input", _block_shapes, types="T -> T"),
    _moves("RESIZE_NEAREST_NEIGHBOR", "input size!", resized_shapes),
)
