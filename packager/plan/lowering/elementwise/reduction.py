"""Sums, means, extremes and their positions, over any axes."""

import itertools
import math

from packager.graph.fixed_point import mean_rescale, plain_rescale
from packager.graph.model import Operator, Shape
from packager.graph.operators.reduction import reduced_axes
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.layouts.definition import Layout
from packager.plan.layouts.elementwise import (
    OutputLimits,
    ReduceFloatLayout,
    ReduceLayout,
    ReduceMode,
    ReductionAxes,
    ReductionAxis,
)
from packager.plan.layouts.shared import Factor
from packager.plan.lowering.elementwise.common import limits
from packager.target.instruction_sets import InstructionSet

_MODES = {
    "SUM": ReduceMode.SUM,
    "MEAN": ReduceMode.SUM,
    "REDUCE_MAX": ReduceMode.MAXIMUM,
    "REDUCE_MIN": ReduceMode.MINIMUM,
    "ARG_MAX": ReduceMode.WHERE_MAXIMUM,
    "ARG_MIN": ReduceMode.WHERE_MINIMUM,
}
_SPARE_AXIS = ReductionAxis(count=1, stride=0)


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    return [reduction_layer(op, isa)] if op.kind in _MODES else None


def reduction_layer(op: Operator, isa: InstructionSet) -> Layer:
    """It streams where the axes that count rows all stay, and accumulates where they all go. Else it is one row."""
    shape = op.input(0).shape
    axes = reduced_axes(op)
    source = View.rows(op.input(0))
    row_rank = next(rank for rank in range(len(shape) + 1) if math.prod(shape[:rank]) == source.height)
    row_axes = {axis for axis in range(row_rank) if shape[axis] > 1}
    reduces_rows = not row_axes.isdisjoint(axes)
    finds_position = _MODES[op.kind] in (ReduceMode.WHERE_MAXIMUM, ReduceMode.WHERE_MINIMUM)
    accumulates = reduces_rows and row_axes.issubset(axes) and not finds_position
    if reduces_rows and not accumulates:
        source = View.flat(source.tensor)
        row_rank = 0
    height = 1 if accumulates else source.height
    output = View(op.output, height, 1, op.output.size // height)

    params = _params(op, _axes_in_a_row(shape[row_rank:], {axis - row_rank for axis in axes}))
    per_row = 60 + 80 * output.channels + _element_cost(op, isa) * source.width * source.channels
    scratch_bytes = 4 * output.channels if accumulates else 0
    return Layer(
        op.name,
        op.kind,
        outputs=(output,),
        inputs=(source,),
        variants=(Variant(params, cost=lambda rows: 40 + rows * per_row, scratch_bytes=scratch_bytes),),
        window=Window() if source.height > 1 else None,  # without one, the output shares no memory with the input
        accumulates=accumulates,
        exact=op.output.dtype != "float32",
    )


def _axes_in_a_row(shape: Shape, reduced: set[int]) -> ReductionAxes:
    """Neighbouring axes that fare alike are joined, which leaves at most three of either kind."""
    staying: list[ReductionAxis] = []
    going: list[ReductionAxis] = []
    stride = 1
    long_axes = [axis for axis in reversed(range(len(shape))) if shape[axis] > 1]
    for goes, neighbours in itertools.groupby(long_axes, key=lambda axis: axis in reduced):
        count = math.prod(shape[axis] for axis in neighbours)
        joined = going if goes else staying
        joined.append(ReductionAxis(count=count, stride=stride))
        stride *= count
    return ReductionAxes(kept=_three(staying), reduced=_three(going))


def _three(axes: list[ReductionAxis]) -> tuple[ReductionAxis, ReductionAxis, ReductionAxis]:
    inner, middle, outer = axes + [_SPARE_AXIS] * (3 - len(axes))
    return inner, middle, outer


def _params(op: Operator, axes: ReductionAxes) -> Layout:
    source = op.input(0)
    mode = _MODES[op.kind]
    count = source.size // op.output.size
    if mode != ReduceMode.SUM:
        no_limits = OutputLimits(lowest=0, highest=0, zero=0)
        return ReduceLayout(axes=axes, mode=mode, limits=no_limits, start=0, factor=Factor(multiplier=0, shift=0))
    if source.dtype == "float32":
        return ReduceFloatLayout(axes=axes, divisor=count if op.kind == "MEAN" else 1)
    rescale = mean_rescale(op, count) if op.kind == "MEAN" else plain_rescale(op)
    start = -source.zero_point * count % 2**32  # takes the zero point off every element at once; the sum wraps
    return ReduceLayout(axes=axes, mode=mode, limits=limits(op.output), start=start, factor=Factor.of(rescale))


def _element_cost(op: Operator, isa: InstructionSet) -> float:
    if _MODES[op.kind] != ReduceMode.SUM:
        return 22
    return 3.5 + isa.float_cost(1) if op.input(0).dtype == "float32" else 6
