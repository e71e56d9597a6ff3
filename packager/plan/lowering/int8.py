"""The int8 layers in which models spend their time: convolutions, sums, pools and softmax."""

from dataclasses import replace

import numpy as np

from packager.graph.fixed_point import activation_range, mean_rescale, softmax_parameters
from packager.graph.model import Operator
from packager.graph.operators import macs
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.layouts.elementwise import TabledSoftmaxLayout
from packager.plan.layouts.int8 import GlobalPoolLayout, PoolLayout, PoolMode, SoftmaxLayout
from packager.plan.layouts.shared import Factor
from packager.plan.lowering import addition, filter, tuned
from packager.plan.lowering.geometry import geometry, pixel_view
from packager.plan.lowering.pool_costs import global_pool_cost, pool_cost
from packager.reference.softmax import exponentials
from packager.target.instruction_sets import InstructionSet
from packager.target.instruction_sets.plain_prices import ElementPrices

INT8_MIN = -128
INT8_MAX = 127
_LEAST_TABLED_OUTPUTS = 64  # of a softmax; fewer do not repay the kilobyte of its table


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind not in _LOWERINGS or op.input(0).dtype != "int8":
        return None
    layer = _LOWERINGS[op.kind](op, isa)
    return [layer] if layer else None


def _filter(op: Operator, isa: InstructionSet) -> Layer:
    layer = filter.Filter.of(op)
    variants = tuned.filter_variants(layer, isa) or [filter.plain_variant(layer)]
    return Layer(
        op.name,
        op.kind,
        outputs=(layer.output,),
        inputs=(layer.source,),
        variants=tuple(variants),
        window=layer.window,
        macs=macs(op),
    )


def _addition(op: Operator, isa: InstructionSet) -> Layer | None:
    """Only a sum that does not broadcast."""
    if not op.input(0).size == op.input(1).size == op.output.size:
        return None
    layer = addition.Addition.of(op)
    variants = tuned.addition_variants(layer, isa) or [addition.plain_variant(layer)]
    inputs = (layer.first, layer.second)
    return Layer(op.name, op.kind, outputs=(layer.output,), inputs=inputs, variants=tuple(variants), window=Window())


def _pool(op: Operator, isa: InstructionSet) -> Layer:
    views = geometry(op)
    output, source, window = views
    mode = PoolMode.MAXIMUM if op.kind == "MAX_POOL_2D" else PoolMode.AVERAGE
    low, high = activation_range(op)
    covers_all = window.height - window.pad_top >= source.height and window.width - window.pad_left >= source.width
    if covers_all and output.height == output.width == 1:
        start = INT8_MIN if mode == PoolMode.MAXIMUM else 0
        divisor = Factor(multiplier=source.height * source.width, shift=0)
        params = GlobalPoolLayout(mode=mode, low=low, high=high, start=start, factor=divisor, output_zero=0)
        return global_pool_layer(op, source, params, isa)
    windowed = PoolLayout(mode=mode, low=low, high=high)
    variant = Variant(windowed, cost=pool_cost(views, windowed, isa))
    return Layer(op.name, op.kind, outputs=(output,), inputs=(source,), variants=(variant,), window=window)


def _mean(op: Operator, isa: InstructionSet) -> Layer | None:
    """Only the mean over all pixels, which is how global average pooling is written."""
    source = View.rows(op.input(0))
    rank = len(source.tensor.shape)
    reduces_channels = (op.input(1).values % rank == rank - 1).any()
    if op.output.size != source.channels or reduces_channels:
        return None
    count = source.height * source.width
    start = -source.tensor.zero_point * count  # takes the zero point off every pixel at once
    if not -(2**31) <= start < 2**31:
        return None
    params = GlobalPoolLayout(
        mode=PoolMode.RESCALED_SUM,
        low=INT8_MIN,
        high=INT8_MAX,
        start=start,
        factor=Factor.of(mean_rescale(op, count)),
        output_zero=op.output.zero_point,
    )
    return global_pool_layer(op, source, params, isa)


def global_pool_layer(op: Operator, source: View, params: GlobalPoolLayout, isa: InstructionSet) -> Layer:
    return Layer(
        op.name,
        op.kind,
        outputs=(View.flat(op.output),),
        inputs=(source,),
        variants=(Variant(params, cost=global_pool_cost(source, params, isa), scratch_bytes=4 * source.channels),),
        window=Window(),
        accumulates=True,
    )


def _softmax(op: Operator, isa: InstructionSet) -> Layer:
    source = pixel_view(op, op.input(0), op.output.shape[-1])
    output = replace(source, tensor=op.output)
    rescale, lowest_difference = softmax_parameters(op)
    prices = isa.plain_prices.elements
    per_row = source.width * (prices.softmax_pixel + prices.softmax * source.channels)
    variants = [
        Variant(
            SoftmaxLayout(factor=Factor.of(rescale), lowest_difference=lowest_difference),
            cost=lambda rows: rows * per_row,
            # Each pixel is read three times, which is harmless only while the output is no wider.
            elementwise=op.output.dtype == "int8",
        )
    ]
    if op.output.dtype == "int8" and op.output.size >= _LEAST_TABLED_OUTPUTS:
        variants.insert(0, _tabled_softmax(op, source, prices))
    return Layer(op.name, op.kind, outputs=(output,), inputs=(source,), variants=tuple(variants), window=Window())


def _tabled_softmax(op: Operator, source: View, prices: ElementPrices) -> Variant:
    """It has the reference work out every power."""
    table = exponentials(op, -np.arange(256))[0].astype("<i4").tobytes()
    per_row = source.width * (prices.softmax_pixel + prices.tabled_softmax * source.channels)
    return Variant(
        TabledSoftmaxLayout(),
        cost=lambda rows: rows * per_row,
        block_bytes=len(table),
        block_count=1,
        pack=lambda: table,
        elementwise=True,
    )


_LOWERINGS = {
    "CONV_2D": _filter,
    "DEPTHWISE_CONV_2D": _filter,
    "FULLY_CONNECTED": _filter,
    "ADD": _addition,
    "AVERAGE_POOL_2D": _pool,
    "MAX_POOL_2D": _pool,
    "MEAN": _mean,
    "SOFTMAX": _softmax,
}
