"""Arithmetic on two operands, with broadcasting."""

import math
from collections.abc import Callable

from packager.graph.activation_parameters import div_rescale
from packager.graph.fixed_point import Rescale, add_parameters, mul_rescale
from packager.graph.model import Operator
from packager.graph.operators.constraints import FUSED_ACTIVATION, KEEPS_QUANTIZATION, QUANTIZED, rescale_below
from packager.graph.operators.rule import Constraint, Rule, broadcast_shapes, common_shape
from packager.graph.operators.signatures import INDEX_TYPES, alike
from packager.graph.operators.trait_types import (
    OWN_SCALE,
    Int8Form,
    Scaling,
    Traits,
    largest_operand,
    not_quantized,
)

_ALL_TYPES = alike(2, "int8", "int16", "float32")


def _on_plain_integers(op: Operator) -> bool:
    return FUSED_ACTIVATION.holds(op) and all(tensor.dtype in INDEX_TYPES for tensor in op.tensors)


def _adds_like_channels(op: Operator) -> bool:
    """A constant term, or one that is broadcast along the channels, could not take each channel's gain."""
    return not op.input(1).is_constant and op.input(0).shape[-1:] == op.input(1).shape[-1:]


def _sum_of_bounds(op: Operator, bounds: list[float]) -> float:
    return sum(bounds)


def _product_of_bounds(op: Operator, bounds: list[float]) -> float:
    # Counting a bound of 0 as 1 keeps 0 times infinity out.
    return math.prod(max(bound, 1) for bound in bounds)


def _sum_rescale(op: Operator) -> Rescale:
    return add_parameters(op).output


def _rescaled(bits: int, rescale: Callable[[Operator], Rescale]) -> tuple[Constraint, ...]:
    return (FUSED_ACTIVATION, *QUANTIZED, rescale_below(bits, rescale))


def _binary(
    kind: str,
    constraints: tuple[Constraint, ...],
    *,
    int8: Int8Form,
    traits: Traits,
    types: tuple[str, ...] = _ALL_TYPES,
) -> Rule:
    return Rule(
        kind,
        operands="first second",
        types=types,
        shapes=broadcast_shapes,
        constraints=constraints,
        int8=int8,
        traits=traits,
        folds=_on_plain_integers,
    )


_IN_A_VARIANCE = Int8Form(Scaling.OWN, leads_to_divisor=True)
_SUM = Traits(pointwise=True, fuses_activation=True, passes_gains=_adds_like_channels, integer_bound=_sum_of_bounds)
_EXTREME = Traits(pointwise=True, integer_bound=largest_operand)

RULES = (
    _binary("ADD", _rescaled(0, _sum_rescale), int8=_IN_A_VARIANCE, traits=_SUM),
    _binary("SUB", _rescaled(0, _sum_rescale), int8=OWN_SCALE, traits=_SUM),
    _binary("SQUARED_DIFFERENCE", _rescaled(30, _sum_rescale), int8=_IN_A_VARIANCE, traits=Traits(pointwise=True)),
    _binary(
        "MUL",
        _rescaled(30, mul_rescale),
        int8=_IN_A_VARIANCE,
        traits=Traits(pointwise=True, fuses_activation=True, integer_bound=_product_of_bounds),
    ),
    _binary(
        "DIV",
        _rescaled(22, div_rescale),
        types=alike(2, "int8", "float32"),
        int8=Int8Form(Scaling.OWN, divides=True),
        traits=Traits(pointwise=True),
    ),
    Rule(
        "ADD_N",
        operands="input*",
        types=alike(1, "float32"),
        shapes=lambda op: [common_shape(op)],
        int8=not_quantized("mcupack has no int8 kernel for it"),
        traits=Traits(pointwise=True),
        folds=_on_plain_integers,
    ),
    _binary("MINIMUM", (KEEPS_QUANTIZATION,), int8=Int8Form(Scaling.SELECTED, discards=True), traits=_EXTREME),
    _binary(
        "MAXIMUM",
        (KEEPS_QUANTIZATION,),
        int8=Int8Form(Scaling.SELECTED, discards=True, leads_to_divisor=True),
        traits=_EXTREME,
    ),
)
