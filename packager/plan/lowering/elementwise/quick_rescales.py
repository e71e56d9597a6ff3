"""The quick layouts for the commonest operations that rescale. Each function gives None where none suits."""

import numpy as np

from packager.graph.fixed_point import Rescale, activation_range, add_parameters, mul_rescale, type_range
from packager.graph.model import Operator
from packager.plan.layer import Variant, View
from packager.plan.layouts.elementwise import (
    AnyFactor,
    PreluInt8Layout,
    ProductInt16Layout,
    RequantizeLayout,
    SlopesInt16Layout,
    SumInt16Layout,
)
from packager.plan.layouts.shared import Factor, SmallFactor
from packager.plan.lowering.addition import HALF
from packager.plan.lowering.elementwise.common import walking_variant
from packager.reference.execute import evaluate
from packager.target.instruction_sets import InstructionSet

_MOST_LEFT_SHIFT = 15  # that an int16 takes within 32 bits
_VANISHING = AnyFactor(left_shift=0, then=SmallFactor.of(Rescale(2**30, -31)))  # it takes every int16 to 0


def quick_binary_variant(op: Operator, output: View, isa: InstructionSet) -> Variant | None:
    if op.kind == "PRELU":
        return _prelu(op, output, isa) if op.output.dtype == "int8" else None
    if op.output.dtype != "int16" or any(tensor.zero_point for tensor in op.tensors):
        return None
    low, high = activation_range(op)
    if high < type_range("int16")[1]:
        return None
    if op.kind in ("ADD", "SUB") and (params := _sum(op, low)):
        return walking_variant(params, output, per_element=isa.plain_prices.elements.int16_sum)
    if op.kind == "MUL" and _is_small(mul_rescale(op)):
        product = ProductInt16Layout(factor=SmallFactor.of(mul_rescale(op)), low=low)
        return walking_variant(product, output, per_element=isa.plain_prices.elements.int16_product)
    return None


def _is_small(rescale: Rescale) -> bool:
    return rescale.multiplier > 0 and rescale.shift <= 0


def _sum(op: Operator, low: int) -> SumInt16Layout | None:
    found = add_parameters(op)
    # By operand, counted from 1. The layout calls the one with the larger scale a, and the other b.
    factors = {1: found.first, 2: found.second}
    signs = {1: 1, 2: -1 if op.kind == "SUB" else 1}
    a, b = (1, 2) if found.first == HALF else (2, 1)
    if factors[a] != HALF or not _is_small(factors[b]) or not _is_small(found.output):
        return None
    return SumInt16Layout(
        b_operand=b,
        a_weight=signs[a] * 2 ** (found.left_shift - 1),
        b_sign=signs[b],
        b_factor=SmallFactor.of(factors[b]),
        sum_factor=SmallFactor.of(found.output),
        low=low,
    )


def _prelu(op: Operator, output: View, isa: InstructionSet) -> Variant | None:
    source, slopes = op.operands
    if not _is_small(mul_rescale(op)):
        return None
    params = PreluInt8Layout(
        input_zero=source.zero_point,
        slope_zero=slopes.zero_point,
        output_zero=op.output.zero_point,
        factor=SmallFactor.of(mul_rescale(op)),
    )
    from_zero_up = np.minimum(source.zero_point + np.arange(256), 127).astype(np.int8)
    (results,) = evaluate(op, [from_zero_up, np.zeros(1, np.int8)])
    return walking_variant(params, output, per_element=isa.plain_prices.elements.int8_prelu, block=results.tobytes())


def quick_slopes(op: Operator, general: RequantizeLayout) -> SlopesInt16Layout | None:
    limits = general.limits
    lowest, highest = type_range(op.output.dtype)
    has_output_form = op.output.dtype == "int8" or (op.output.dtype == "int16" and limits.zero == 0)
    if op.input(0).dtype != "int16" or general.input_zero or not has_output_form:
        return None
    upper = _any_factor(general.upper_factor)
    lower = _any_factor(general.lower_factor)
    if upper is None or lower is None or general.lower_sign != 1 or limits.highest + limits.zero < highest:
        return None
    if limits.lowest == 0:  # as for a RELU
        lower = _VANISHING
    elif limits.lowest + limits.zero > lowest:
        return None
    return SlopesInt16Layout(upper_factor=upper, lower_factor=lower, output_zero=limits.zero)


def _any_factor(factor: Factor) -> AnyFactor | None:
    if factor.multiplier <= 0 or factor.shift > _MOST_LEFT_SHIFT:
        return None
    return AnyFactor(left_shift=max(factor.shift, 0), then=SmallFactor.of(Rescale(factor.multiplier, factor.shift)))
