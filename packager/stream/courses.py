"""Finds the tensors that move with the window: those whose rows recur, shifted, in the next run.

A convolution is *shift-equivariant*: when its input moves by a multiple of the stride, its output only moves too. So
are pools, and all operators that treat each step by itself. Padding spoils that near the edges: a row that reads
padding in one window reads real steps in another. The rows that read none, through all earlier layers, are *settled*:

    window       | s s s s s s s s s s |          s  settled: row r equals row r + shift of the run before,
    SAME, 3 taps | e s s s s s s s s e |             if that is settled too
    SAME, 3 taps | e e s s s s s s e e |          e  on an edge: computed in every run

This is a forward dataflow analysis. An operator that it does not know stops it, and runs on whole tensors as ever.
"""

import math
from dataclasses import dataclass, replace

from packager.graph.model import Operator, Shape, Tensor
from packager.graph.operators import keeps_apart, traits
from packager.graph.operators.movement import permutation
from packager.graph.operators.slices import sliced_part
from packager.graph.window import window
from packager.sizes import divide_up

HEIGHT_AXIS = 1
WIDTH_AXIS = 2
CROPS = ("SLICE", "STRIDED_SLICE")


@dataclass(frozen=True)
class Course:
    """How a tensor moves. Whatever its shape, its values are seen as (outer, rows, inner), with a row for each time."""

    outer: int
    rows: int
    inner: int
    shift: int  # in rows, from one run to the next
    settled: range

    def axis_in(self, shape: Shape) -> int | None:
        """The axis that counts the rows, or None where this shape joins it with others."""
        for axis, size in enumerate(shape):
            if size == self.rows and math.prod(shape[:axis]) == self.outer:
                return axis
        return None

    def along(self, axis: int, shape: Shape) -> "Course":
        """The same movement, in a tensor of another shape."""
        return replace(self, outer=math.prod(shape[:axis]), rows=shape[axis], inner=math.prod(shape[axis + 1 :]))


@dataclass(frozen=True)
class Reach:
    """Row r of an operator's result reads `span` rows of its operands, from row r * stride - pad."""

    span: int = 1
    stride: int = 1
    pad: int = 0  # negative where it crops

    def rows_under(self, rows: range) -> range:
        """Padding is included, so these may pass the operand's ends."""
        return range(rows[0] * self.stride - self.pad, rows[-1] * self.stride - self.pad + self.span)

    def rows_within(self, operand_rows: range, height: int) -> range:
        """The result's rows that read no others."""
        first = divide_up(operand_rows.start + self.pad, self.stride)
        last = (operand_rows.stop + self.pad - self.span) // self.stride
        return overlap(range(first, last + 1), range(height))


@dataclass(frozen=True)
class Movement:
    """How an operator passes a course on."""

    result: Course
    reach: Reach = Reach()
    axis: int | None = None  # that counts its operands' rows. None where it does not depend on their shape


def overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def movement_of(op: Operator, courses: dict[Tensor, Course]) -> Movement | None:
    """None unless its result moves with the window. `courses` has those of the tensors that are known to."""
    operands = op.variable_operands
    if len(op.outputs) != 1 or not operands or any(tensor not in courses for tensor in operands):
        return None
    if traits(op).pointwise or op.kind == "CONCATENATION":
        return _side_by_side(op, [courses[tensor] for tensor in operands])
    if operands != [op.input(0)]:
        return None
    course = courses[op.input(0)]
    if traits(op).only_reshapes:
        return Movement(course)
    if op.kind == "FULLY_CONNECTED":
        return _dense(op, course)
    axis = course.axis_in(op.input(0).shape)
    return None if axis is None else _along_axis(op, course, axis)


def _side_by_side(op: Operator, courses: list[Course]) -> Movement | None:
    """Its operands must move together, and its constants be the same in every row."""
    first = courses[0]
    shape = op.output.shape
    constants = [tensor for tensor in op.operands if tensor.is_constant]
    if any((course.rows, course.shift) != (first.rows, first.shift) for course in courses):
        return None
    settled = first.settled
    for course in courses:
        settled = overlap(settled, course.settled)
    result = replace(first, settled=settled)

    is_value_by_value = traits(op).pointwise and all(tensor.shape == shape for tensor in op.variable_operands)
    rows_lie_alike = all(course.outer == first.outer for course in courses)
    if is_value_by_value and rows_lie_alike and all(tensor.size == 1 for tensor in constants):
        return Movement(result)

    axis = first.axis_in(op.variable_operands[0].shape)
    for tensor, course in zip(op.variable_operands, courses, strict=True):
        if axis is None or len(tensor.shape) != len(shape) or course.axis_in(tensor.shape) != axis:
            return None
    assert axis is not None, "it has an operand"
    if op.kind == "CONCATENATION":
        suits = not constants and op.options.get("axis", 0) % len(shape) != axis
    else:
        from_the_end = len(shape) - axis
        suits = all(len(each.shape) < from_the_end or each.shape[-from_the_end] == 1 for each in constants)
    return Movement(result.along(axis, shape), axis=axis) if suits else None


def _dense(op: Operator, course: Course) -> Movement | None:
    """It cuts its input into vectors of the weights' depth, each of which must lie within one row."""
    units, depth = op.input(1).shape
    if course.inner % depth:
        return None
    return Movement(replace(course, inner=course.inner // depth * units))


def _along_axis(op: Operator, course: Course, axis: int) -> Movement | None:
    shape = op.output.shape
    if op.kind == "TRANSPOSE":
        return Movement(course.along(permutation(op).index(axis), shape), axis=axis)
    if op.kind in CROPS:
        return _cropping(op, course, axis)
    if traits(op).slides and axis in (HEIGHT_AXIS, WIDTH_AXIS):
        return _sliding(op, course, axis)
    keeps_the_axis = len(shape) == len(op.input(0).shape) and shape[axis] == course.rows
    if keeps_apart(op, axis) and keeps_the_axis and op.kind != "TRANSPOSE_CONV":  # which states its result's shape
        return Movement(course.along(axis, shape), axis=axis)
    return None


def _sliding(op: Operator, course: Course, axis: int) -> Movement | None:
    geometry = window(op)
    side = axis - HEIGHT_AXIS
    reach = Reach(span=geometry.span[side], stride=geometry.strides[side], pad=geometry.pads[2 * side])
    if course.shift % reach.stride:  # then it reads other rows in each run
        return None
    if max(geometry.pads[2 * side : 2 * side + 2]) >= reach.span:  # then some row reads nothing but padding
        return None
    result = course.along(axis, op.output.shape)
    settled = reach.rows_within(course.settled, result.rows)
    return Movement(replace(result, shift=course.shift // reach.stride, settled=settled), reach, axis)


def _cropping(op: Operator, course: Course, axis: int) -> Movement | None:
    """A slice that takes neighbouring rows, such as the last one, and any part of each."""
    taken = sliced_part(op).ranges
    if any(indices.step != 1 for indices in taken):
        return None
    reach = Reach(pad=-taken[axis].start)
    result = course.along(axis, tuple(map(len, taken)))
    return Movement(replace(result, settled=reach.rows_within(course.settled, result.rows)), reach, axis)
