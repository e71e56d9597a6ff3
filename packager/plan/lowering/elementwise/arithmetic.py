"""Arithmetic on two operands, with broadcasting."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from packager.graph.activation_parameters import div_rescale
from packager.graph.fixed_point import (
    AddParameters,
    Rescale,
    activation_range,
    add_parameters,
    float_activation_range,
    mul_rescale,
    plain_rescale,
    type_range,
)
from packager.graph.model import Operator, with_rank
from packager.plan.layer import MAX_EXTENT, Layer, Variant, View, Window
from packager.plan.layouts.elementwise import (
    ArithmeticFloatLayout,
    ArithmeticLayout,
    BinaryParams,
    Operation,
    OperationParams,
    ProductInt8Layout,
    SumInt8Layout,
)
from packager.plan.layouts.shared import Factor
from packager.plan.lowering.copying import copy_layer
from packager.plan.lowering.elementwise.broadcast import BroadcastViews, broadcast_views
from packager.plan.lowering.elementwise.common import limits, superseding, walking_variant
from packager.plan.lowering.elementwise.quick_rescales import quick_binary_variant
from packager.plan.lowering.geometry import too_many_rows
from packager.plan.lowering.lookups import has_one_value, lookup_layer
from packager.target.instruction_sets import InstructionSet

_OPERATIONS = {
    "ADD": Operation.ADD,
    "SUB": Operation.SUBTRACT,
    "SQUARED_DIFFERENCE": Operation.SQUARED_DIFFERENCE,
    "MUL": Operation.MULTIPLY,
    "DIV": Operation.DIVIDE,
    "PRELU": Operation.PRELU,
    "MINIMUM": Operation.MINIMUM,
    "MAXIMUM": Operation.MAXIMUM,
}
_ON_A_COMMON_SCALE = (Operation.ADD, Operation.SUBTRACT, Operation.SQUARED_DIFFERENCE)
_UNUSED = Rescale(0, 0)
_PRODUCT_SHIFTS = range(-22, 0)  # that product_int8 takes
_NARROWING_COST = 10  # instructions for each output, where the quick int8 layouts have less than the type's range


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind == "ADD_N":
        return _term_by_term(op, isa)
    return _binary(op, isa) if op.kind in _OPERATIONS else None


def _term_by_term(op: Operator, isa: InstructionSet) -> list[Layer]:
    total, *terms = op.operands
    if not terms:
        return [copy_layer(op, op.output, total)]
    layers = []
    for count, term in enumerate(terms, 1):
        partial = op.output if count == len(terms) else replace(op.output, is_state=False)
        layers += _binary(Operator("ADD", op.name, [total, term], [partial]), isa)
        total = partial
    # The reference starts from 0, which may change the sign of a zero.
    return [replace(layer, kind=op.kind, exact=False) for layer in layers]


def _binary(op: Operator, isa: InstructionSet) -> list[Layer]:
    first, second = op.operands
    varying = {operand for operand in (first, second) if not has_one_value(operand)}
    if op.output.dtype == "int8" and len(varying) == 1:  # then it is a function of one byte
        (source,) = varying
        if source.size == op.output.size and not source.is_constant:
            return [lookup_layer(op, source)]
    views = broadcast_views(op.output, first, second)
    return [_layer(op, views, isa)] if views else _with_an_axis_filled(op, isa)


class _AxisToFill(NamedTuple):
    elements: int  # of the operand, once it is filled; this comes first, so that the smallest sorts first
    operand: int
    axis: int


def _axes_to_fill(op: Operator) -> list[_AxisToFill]:
    whole = op.output.shape
    choices = []
    for operand in (0, 1):
        shape = with_rank(op.input(operand).shape, len(whole))
        for axis, size in enumerate(whole):
            if shape[axis] < size and max(math.prod(shape[:axis]), size) <= MAX_EXTENT:
                choices.append(_AxisToFill(math.prod(shape) * size, operand, axis))
    return choices


def _with_an_axis_filled(op: Operator, isa: InstructionSet) -> list[Layer]:
    """For a broadcast that no kernel can do at once: first repeats an operand along the axis that takes least memory.

    The repeating is done as the maximum of the operand and itself, so it needs no kernel of its own.
    """
    choices = _axes_to_fill(op)
    if not choices:
        raise too_many_rows(op)
    _, operand, axis = min(choices)
    tensor = op.input(operand)
    shape = with_rank(tensor.shape, len(op.output.shape))
    size = op.output.shape[axis]
    filled = replace(tensor, shape=(*shape[:axis], size, *shape[axis + 1 :]), data=None, is_state=False)
    source = View(tensor, math.prod(shape[:axis]), 1, math.prod(shape[axis:]))
    views = BroadcastViews(replace(source, tensor=filled, width=size), source, source)
    filling = _layer(Operator("MAXIMUM", op.name, [tensor, tensor], [filled]), views, isa)
    inputs = list(op.inputs)
    inputs[operand] = filled
    return [replace(filling, kind=op.kind, exact=True), *_binary(replace(op, inputs=inputs), isa)]


def _layer(op: Operator, views: BroadcastViews, isa: InstructionSet) -> Layer:
    output, *inputs = views
    if op.output.dtype == "float32":
        low, high = float_activation_range(op)
        params = ArithmeticFloatLayout(operation=_OPERATIONS[op.kind], low=low, high=high)
        variants = [walking_variant(params, output, per_element=_float_cost(op, isa))]
    else:
        variants = superseding(quick_binary_variant(op, output, isa), _integer_variant(op, output, isa))
    return Layer(
        op.name,
        op.kind,
        outputs=(output,),
        inputs=tuple(inputs),
        variants=tuple(variants),
        window=Window(),
        # An input with the output's rows streams. If it is narrower, it lies at the output's end, out of harm's way.
        whole_inputs=frozenset(index for index, view in enumerate(inputs) if view.height < output.height),
        exact=_is_exact(op),
    )


def _float_cost(op: Operator, isa: InstructionSet) -> float:
    clamping = 0 if op.activation == "NONE" else isa.plain_prices.elements.float_clamp
    looping = 8 if op.kind in ("ADD", "SUB", "MUL") else 17  # these have loops of their own
    return looping + isa.float_cost(1) + clamping


def _is_exact(op: Operator) -> bool:
    """Processors disagree on the bits of a NaN, and on the sign of the larger of two zeros."""
    if op.output.dtype != "float32":
        return True
    constants = [operand.values for operand in op.operands if operand.is_constant]
    clamps_at_zero = float_activation_range(op)[0] == 0
    if clamps_at_zero or not all(np.isfinite(values).all() for values in constants):
        return False
    if op.kind == "DIV":
        divisor = op.input(1)
        return divisor.is_constant and bool(divisor.values.all())
    if op.kind in ("MINIMUM", "MAXIMUM"):
        return any(values.all() for values in constants)  # one side is never zero
    return True


def _integer_variant(op: Operator, output: View, isa: InstructionSet) -> Variant:
    factors = _factors(op)
    binary = BinaryParams(
        limits=limits(op.output, activation_range(op)),
        first_zero=op.input(0).zero_point,
        second_zero=op.input(1).zero_point,
        result_factor=Factor.of(factors.output),
    )
    exact = OperationParams(
        binary=binary,
        operation=_OPERATIONS[op.kind],
        left_shift=factors.left_shift,
        first_factor=Factor.of(factors.first),
        second_factor=Factor.of(factors.second),
    )
    slowness = isa.plain_prices.rescale_slowness
    prices = isa.plain_prices.elements
    narrowing = 0 if activation_range(op) == type_range(op.output.dtype) else _NARROWING_COST
    if op.output.dtype == "int8" and op.kind in ("ADD", "SUB"):
        return walking_variant(_estimated_sum(exact), output, per_element=prices.int8_sum + narrowing)
    if op.output.dtype == "int8" and op.kind == "MUL" and binary.result_factor.shift in _PRODUCT_SHIFTS:
        return walking_variant(ProductInt8Layout(binary=binary), output, per_element=prices.int8_product + narrowing)
    per_element = 120 if exact.operation in _ON_A_COMMON_SCALE else 75
    return walking_variant(ArithmeticLayout(exact=exact), output, per_element=per_element * slowness)


def _factors(op: Operator) -> AddParameters:
    """The left shift, and the factors of the inputs and the result."""
    if _OPERATIONS[op.kind] in _ON_A_COMMON_SCALE:
        return add_parameters(op)
    if op.kind == "PRELU":
        return AddParameters(left_shift=0, first=plain_rescale(op), second=_UNUSED, output=mul_rescale(op))
    result = _UNUSED
    if op.kind == "MUL":
        result = mul_rescale(op)
    elif op.kind == "DIV":
        result = div_rescale(op)
    return AddParameters(left_shift=0, first=_UNUSED, second=_UNUSED, output=result)


def _estimated_sum(exact: OperationParams) -> SumInt8Layout:
    """A linear estimate of the sum in 32 bits, with a bound on how far it is from the value that is to be rounded.

    The estimate is raised by that bound. So if its fraction is more than twice the bound, the true value has the same
    whole part, and the kernel need not work it out.
    """
    binary = exact.binary
    result = binary.result_factor.real
    first_slope = math.ldexp(exact.first_factor.real * result, exact.left_shift)
    second_slope = math.ldexp(exact.second_factor.real * result, exact.left_shift)
    if exact.operation == Operation.SUBTRACT:
        second_slope = -second_slope
    # As many fraction bits as leave room for the largest sum.
    bits = 30 - int(255 * (abs(first_slope) + abs(second_slope)) + 256).bit_length()
    first_weight = round(first_slope * 2**bits)
    second_weight = round(second_slope * 2**bits)
    # Each weight is off by up to 1/2. Each input's rescaling is off by up to 1, and the result's first rounding by 1/2.
    error = 256 + math.ceil((2 * result + 2.0 ** (binary.result_factor.shift - 1)) * 2**bits)
    centering = first_weight * binary.first_zero + second_weight * binary.second_zero
    return SumInt8Layout(
        exact=exact,
        first_weight=first_weight,
        second_weight=second_weight,
        offset=int((binary.limits.zero + 0.5) * 2**bits) - centering + error,
        fraction_bits=bits,
        doubt=2 * error + 1,
    )
