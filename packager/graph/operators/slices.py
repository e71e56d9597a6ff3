"""Which values a SLICE or a STRIDED_SLICE takes."""

from dataclasses import dataclass

from packager.graph.model import Operator, Shape
from packager.graph.operators.rule import integers, require


@dataclass(frozen=True)
class SlicedPart:
    ranges: list[range]  # the indices taken along each axis of the input
    shape: Shape  # of the result, which may have lost axes or gained some of size 1


def sliced_part(op: Operator) -> SlicedPart:
    return _strided_slice(op) if op.kind == "STRIDED_SLICE" else _slice(op)


def _slice(op: Operator) -> SlicedPart:
    """A count of -1 takes the rest of an axis."""
    sizes = op.input(0).shape
    begins = integers(op, 1, count=len(sizes))
    counts = integers(op, 2, count=len(sizes))
    ranges = []
    for size, begin, count in zip(sizes, begins, counts, strict=True):
        end = size if count == -1 else begin + count
        require(0 <= begin <= end <= size, f"The slice from {begin} to {end} lies outside an axis of {size}.")
        ranges.append(range(begin, end))
    return SlicedPart(ranges, tuple(map(len, ranges)))


def _strided_slice(op: Operator) -> SlicedPart:
    """The operands hold one begin, end and stride for each entry of a Python subscript, such as x[1:, ..., None, 0].

    Each mask has one bit for each entry, the lowest first:

        ellipsis_mask      the entry is ...
        new_axis_mask      the entry is None
        shrink_axis_mask   the entry is the single index `begin`, and its axis disappears
        begin_mask         the slice has no begin, as in [:5]
        end_mask           the slice has no end

    With the option `offset`, an end counts from its begin. Axes after the last entry are taken whole.
    """
    sizes = op.input(0).shape
    begins = integers(op, 1)
    ends = integers(op, 2, count=len(begins))
    strides = integers(op, 3, count=len(begins))

    def masked(name: str, entry: int) -> bool:
        return bool(op.options.get(f"{name}_mask", 0) & (1 << entry))

    # The masks have no more bits.
    require(len(begins) <= 32, "The slice has too many entries.")
    ranges: list[range] = []
    shape: list[int] = []
    for entry, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        if masked("ellipsis", entry):
            later = [other for other in range(entry + 1, len(begins)) if not masked("new_axis", other)]
            whole = sizes[len(ranges) : len(sizes) - len(later)]
            ranges += map(range, whole)
            shape += whole
            continue
        if masked("new_axis", entry):
            shape.append(1)
            continue

        require(len(ranges) < len(sizes), f"The slice has more entries than the shape {sizes} has axes.")
        indices = range(sizes[len(ranges)])
        start = None if masked("begin", entry) else begin
        if masked("shrink_axis", entry):
            index = start or 0
            require(-len(indices) <= index < len(indices), f"The index {index} lies outside an axis of {len(indices)}.")
            ranges.append(range(indices[index], indices[index] + 1))
            continue

        require(stride != 0, "A stride must not be 0.")
        if op.options.get("offset", False):
            end += indices[start::stride].start
        stop = None if masked("end", entry) else end
        ranges.append(indices[start:stop:stride])
        shape.append(len(ranges[-1]))

    rest = sizes[len(ranges) :]
    return SlicedPart([*ranges, *map(range, rest)], (*shape, *rest))
