"""Pools of every type, and the int8 reductions that are really pools over all pixels."""

from dataclasses import replace

import numpy as np

from packager.graph.fixed_point import ACTIVATION_BOUNDS, activation_range, float_activation_range, mean_rescale
from packager.graph.model import Operator, Tensor
from packager.graph.operators.reduction import reduced_axes
from packager.graph.window import window
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.layouts.int8 import GlobalPoolLayout, PoolLayout, PoolMode
from packager.plan.layouts.shared import Factor
from packager.plan.layouts.wide import FloatPoolLayout, Int16PoolLayout, WidePoolParams
from packager.plan.lowering.elementwise import reduction
from packager.plan.lowering.geometry import geometry
from packager.plan.lowering.pool_costs import global_pool_cost, pool_cost
from packager.plan.lowering.wide import wide_bounds
from packager.target.instruction_sets import InstructionSet

_POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D")
_INT8_MIN = -128
_INT8_MAX = 127


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    is_int8 = op.output.dtype == "int8"
    if op.kind in _POOLS and is_int8:
        return [_int8_pool(op, isa)]
    if op.kind in _POOLS:
        return [_as_reduction(op, isa) or _wide_pool(op, isa)]
    if op.kind in ("MEAN", "REDUCE_MAX") and is_int8 and _reduces_all_pixels(op):
        layer = _global_mean(op, isa) if op.kind == "MEAN" else _global_maximum(op, isa)
        return [layer] if layer else None
    return None


def _reduces_all_pixels(op: Operator) -> bool:
    """And no channels, which is how global pooling is written."""
    channel_axis = len(op.input(0).shape) - 1
    return op.output.size == View.rows(op.input(0)).channels and channel_axis not in reduced_axes(op)


def _int8_pool(op: Operator, isa: InstructionSet) -> Layer:
    views = geometry(op)
    source = views.source
    mode = PoolMode.MAXIMUM if op.kind == "MAX_POOL_2D" else PoolMode.AVERAGE
    low, high = activation_range(op)
    if all(axis.outputs == 1 and axis.taps - axis.pad >= axis.inputs for axis in (views.down, views.across)):
        start = _INT8_MIN if mode == PoolMode.MAXIMUM else 0
        divisor = Factor(multiplier=source.height * source.width, shift=0)
        params = GlobalPoolLayout(mode=mode, low=low, high=high, start=start, factor=divisor, output_zero=0)
        return _global_pool(op, source, params, isa)
    windowed = PoolLayout(mode=mode, low=low, high=high)
    variant = Variant(windowed, cost=pool_cost(views, windowed, isa))
    return Layer(op.name, op.kind, outputs=(views.output,), inputs=(source,), variants=(variant,), window=views.window)


def _global_mean(op: Operator, isa: InstructionSet) -> Layer | None:
    """None where there are so many pixels that the layout's totals cannot start low enough."""
    source = View.rows(op.input(0))
    count = source.height * source.width
    start = -source.tensor.zero_point * count  # takes the zero point off every pixel at once
    if not -(2**31) <= start < 2**31:
        return None
    params = GlobalPoolLayout(
        mode=PoolMode.RESCALED_SUM,
        low=_INT8_MIN,
        high=_INT8_MAX,
        start=start,
        factor=Factor.of(mean_rescale(op, count)),
        output_zero=op.output.zero_point,
    )
    return _global_pool(op, source, params, isa)


def _global_maximum(op: Operator, isa: InstructionSet) -> Layer:
    params = GlobalPoolLayout(
        mode=PoolMode.MAXIMUM,
        low=_INT8_MIN,
        high=_INT8_MAX,
        start=_INT8_MIN,
        factor=Factor(multiplier=1, shift=0),
        output_zero=0,
    )
    return _global_pool(op, View.rows(op.input(0)), params, isa)


def _global_pool(op: Operator, source: View, params: GlobalPoolLayout, isa: InstructionSet) -> Layer:
    return Layer(
        op.name,
        op.kind,
        outputs=(View.flat(op.output),),
        inputs=(source,),
        variants=(Variant(params, cost=global_pool_cost(source, params, isa), scratch_bytes=4 * source.channels),),
        window=Window(),
        accumulates=True,
    )


def _as_reduction(op: Operator, isa: InstructionSet) -> Layer | None:
    """A pool over all pixels as a reduction, which takes rows as they arrive. An int16 MEAN would round differently."""
    shape = window(op)
    if shape.kernel != shape.input_size or any(shape.pads) or float_activation_range(op) != ACTIVATION_BOUNDS["NONE"]:
        return None
    kind = "REDUCE_MAX" if op.kind == "MAX_POOL_2D" else "MEAN"
    if op.output.dtype == "int16" and kind == "MEAN":
        return None
    axes = Tensor.constant("axes", np.array([1, 2], np.int32))
    layer = reduction.reduction_layer(Operator(kind, op.name, [op.input(0), axes], op.outputs), isa)
    return replace(layer, kind=op.kind)


def _wide_pool(op: Operator, isa: InstructionSet) -> Layer:
    views = geometry(op)
    output = views.output
    is_float = op.output.dtype == "float32"
    pool = WidePoolParams(bounds=wide_bounds(op), takes_maximum=op.kind == "MAX_POOL_2D")
    taps = views.window.height * views.window.width * views.share_inside
    prices = isa.float_prices if is_float else isa.plain_prices.int16
    per_channel = taps * prices.compared if pool.takes_maximum else taps * prices.summed + prices.divided
    per_pixel = prices.pixel + taps * prices.pooled_tap + output.channels * per_channel
    params = FloatPoolLayout(pool=pool) if is_float else Int16PoolLayout(pool=pool)
    variant = Variant(params, cost=lambda rows: prices.step + rows * (prices.row + output.width * per_pixel))
    return Layer(
        op.name,
        op.kind,
        outputs=(output,),
        inputs=(views.source,),
        variants=(variant,),
        window=views.window,
        exact=not is_float,
    )
