"""Softmax and the other operators that normalize along the last axis."""

from dataclasses import replace

import numpy as np

from packager.graph.fixed_point import log_softmax_inverse, softmax_beta, softmax_parameters
from packager.graph.interpolation_tables import softmax_tables
from packager.graph.model import Operator
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.layouts.elementwise import (
    LogSoftmaxInt8Layout,
    NormalizeFloatLayout,
    NormalizeInt8Layout,
    SoftmaxFloatLayout,
    SoftmaxInt16Layout,
    TabledSoftmaxLayout,
)
from packager.plan.layouts.int8 import SoftmaxLayout
from packager.plan.layouts.shared import Factor
from packager.plan.lowering.elementwise.common import walking_variant
from packager.plan.lowering.geometry import pixel_view
from packager.reference.softmax import exponentials
from packager.target.instruction_sets import InstructionSet
from packager.target.instruction_sets.plain_prices import ElementPrices

_LEAST_TABLED_OUTPUTS = 64  # of a softmax; fewer do not repay the kilobyte of its table


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind not in ("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"):
        return None
    source = pixel_view(op, op.input(0), op.output.shape[-1])
    output = replace(source, tensor=op.output)
    is_float = op.output.dtype == "float32"
    if is_float:
        variants = [_float_variant(op, output, isa)]
    elif op.kind == "SOFTMAX" and source.tensor.dtype == "int8":
        variants = _int8_softmax_variants(op, source, isa)
    else:
        variants = [_integer_variant(op, output)]
    layer = Layer(
        op.name,
        op.kind,
        outputs=(output,),
        inputs=(source,),
        variants=tuple(variants),
        window=Window(),
        exact=not is_float,
    )
    return [layer]


def _float_variant(op: Operator, output: View, isa: InstructionSet) -> Variant:
    if op.kind == "L2_NORMALIZATION":
        return walking_variant(NormalizeFloatLayout(), output, per_element=10 + isa.float_cost(3))
    params = SoftmaxFloatLayout(logarithmic=op.kind == "LOG_SOFTMAX", beta=softmax_beta(op))
    return walking_variant(params, output, per_element=80 + isa.float_cost(26))


def _int8_softmax_variants(op: Operator, source: View, isa: InstructionSet) -> list[Variant]:
    rescale, lowest_difference = softmax_parameters(op)
    prices = isa.plain_prices.elements
    per_row = source.width * (prices.softmax_pixel + prices.softmax * source.channels)
    plain = Variant(
        SoftmaxLayout(factor=Factor.of(rescale), lowest_difference=lowest_difference),
        cost=lambda rows: rows * per_row,
        # Each pixel is read three times, which is harmless only while the output is no wider.
        elementwise=op.output.dtype == "int8",
    )
    if op.output.dtype == "int8" and op.output.size >= _LEAST_TABLED_OUTPUTS:
        return [_tabled_softmax(op, source, prices), plain]
    return [plain]


def _tabled_softmax(op: Operator, source: View, prices: ElementPrices) -> Variant:
    """It has the reference work out every power."""
    table = exponentials(op, -np.arange(256))[0].astype("<i4").tobytes()
    per_row = source.width * (prices.softmax_pixel + prices.tabled_softmax * source.channels)
    return Variant(TabledSoftmaxLayout(), cost=lambda rows: rows * per_row, elementwise=True).with_block(table)


def _integer_variant(op: Operator, output: View) -> Variant:
    if op.kind == "L2_NORMALIZATION":
        return walking_variant(NormalizeInt8Layout(input_zero=op.input(0).zero_point), output, per_element=55)
    rescale, lowest_difference = softmax_parameters(op)
    if op.kind == "SOFTMAX":  # of int16
        tables = np.concatenate(softmax_tables()).astype("<i2").tobytes()
        return walking_variant(SoftmaxInt16Layout(factor=Factor.of(rescale)), output, per_element=110, block=tables)
    params = LogSoftmaxInt8Layout(
        factor=Factor.of(rescale),
        lowest_difference=lowest_difference,
        inverse_factor=Factor.of(log_softmax_inverse(op)),
    )
    return walking_variant(params, output, per_element=330)
