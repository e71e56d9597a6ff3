"""Activations and other functions of one operand."""

import math
from dataclasses import replace

from packager.graph.activation_parameters import hard_swish_rescales, leaky_alpha, leaky_rescale, rsqrt_rescale
from packager.graph.fixed_point import mul_rescale, plain_rescale, softmax_beta, softmax_parameters
from packager.graph.model import Operator, Quantization
from packager.graph.operators.axis_params import LastAxis
from packager.graph.operators.constraints import NO_ACTIVATION, QUANTIZED, SCALED, fixed_output, rescale_below
from packager.graph.operators.rule import Constraint, Rule, broadcast_shapes, constraint, is_float, same_shape
from packager.graph.operators.signatures import INDEX_TYPES, alike
from packager.graph.operators.trait_types import (
    NO_INT8_KERNEL,
    OWN_SCALE,
    Check,
    Int8Form,
    Scaling,
    Traits,
    always,
    first_operand,
    never,
    not_quantized,
)

MAX_ROW = 4095  # so many exponentials of at most 1 still sum to a Q12.19 number

_ALL_TYPES = alike(1, "int8", "int16", "float32")
_NO_INT16 = alike(1, "int8", "float32")
_FLOAT_ONLY = alike(1, "float32")

_POINTWISE = Traits(pointwise=True)
_HOMOGENEOUS = Traits(pointwise=True, passes_gains=always)
_KEEPS_MAGNITUDE = Traits(pointwise=True, integer_bound=first_operand)
_ROW_BY_ROW = Traits(mixed_axes=lambda op: [len(op.input(0).shape) - 1], axis_params=LastAxis())

_BECOMES_MUL = not_quantized("the quantizer puts a MUL in its place")


def _has_short_rows(op: Operator) -> bool:
    return op.input(0).shape[-1] <= MAX_ROW


@constraint(f"The input must have a last axis, of at most {MAX_ROW} values if it is quantized.")
def _rows(op: Operator) -> bool:
    return bool(op.input(0).shape) and (is_float(op) or _has_short_rows(op))


@constraint("Beta must be positive; times the input's scale it must exceed 2^-26 for int8, and be below 1 for int16.")
def _softmax_step(op: Operator) -> bool:
    source = op.input(0)
    if not 0 < softmax_beta(op) < math.inf:
        return False
    if source.dtype == "int16":
        return source.scale * softmax_beta(op) < 1
    return source.dtype == "float32" or softmax_parameters(op).rescale.shift > 0


@constraint("An int16 output must have the scale 1/32768 and zero point 0, or 1/65536 and -32768 from int8.")
def _wide_softmax_output(op: Operator) -> bool:
    if op.input(0).dtype == "int8":
        return fixed_output("int16", steps=65536, zero_point=-32768).holds(op)
    return fixed_output("int16", steps=32768, zero_point=0).holds(op)


@constraint("The input's scale must be below 4 for int16, and above 2^-24 for int8.")
def _sigmoid_input(op: Operator) -> bool:
    if is_float(op):
        return True
    scale = op.input(0).scale
    return scale < 4 if op.output.dtype == "int16" else scale > 2**-24


@constraint("The input's scale must be below 128 times the output's, and below 2^16.")
def _hard_swish_scales(op: Operator) -> bool:
    if is_float(op):
        return True
    to_output, _ = hard_swish_rescales(op)
    return to_output.shift <= 0 and op.input(0).scale < 2**16


_FINITE_ALPHA = Constraint("Alpha must be a finite number.", lambda op: math.isfinite(leaky_alpha(op)))
_RESCALED = (*QUANTIZED, rescale_below(15, plain_rescale))
_SIGMOID = (*QUANTIZED, _sigmoid_input, fixed_output("int16", steps=32768, zero_point=0))


def _on_plain_integers(op: Operator) -> bool:
    return op.input(0).dtype in INDEX_TYPES and op.output.dtype == op.input(0).dtype


def _has_constant_slopes(op: Operator) -> bool:
    return op.input(1).is_constant and op.input(0).shape == op.output.shape


def _fixed(*, steps: int, zero_point: int) -> Int8Form:
    return Int8Form(Scaling.FIXED, Quantization.per_tensor(1 / steps, zero_point))


def _unary(
    kind: str,
    types: tuple[str, ...],
    constraints: tuple[Constraint, ...] = (),
    *,
    int8: Int8Form,
    traits: Traits = _POINTWISE,
    folds: Check = never,
) -> Rule:
    return Rule(
        kind,
        operands="input",
        types=types,
        shapes=same_shape,
        constraints=constraints,
        int8=int8,
        traits=traits,
        folds=folds,
    )


RULES = (
    _unary(
        "RELU",
        _ALL_TYPES,
        _RESCALED,
        int8=Int8Form(Scaling.OWN, saturates_outside=(0.0, math.inf)),
        traits=_HOMOGENEOUS,
    ),
    # Unlike its RELU, TFLite Micro's RELU6 does not rescale.
    _unary("RELU6", _ALL_TYPES, _RESCALED, int8=Int8Form(Scaling.SELECTED, discards=True)),
    _unary("RELU_N1_TO_1", _ALL_TYPES, _RESCALED, int8=NO_INT8_KERNEL),
    _unary("RELU_0_TO_1", _ALL_TYPES, _RESCALED, int8=NO_INT8_KERNEL),
    _unary("ABS", _ALL_TYPES, _RESCALED, int8=OWN_SCALE, traits=_KEEPS_MAGNITUDE, folds=_on_plain_integers),
    _unary(
        "LEAKY_RELU",
        _ALL_TYPES,
        (_FINITE_ALPHA, *QUANTIZED, rescale_below(15, plain_rescale, leaky_rescale)),
        int8=OWN_SCALE,
        traits=_HOMOGENEOUS,
    ),
    Rule(
        "PRELU",
        operands="input alpha",
        types=("int8 int8 -> int8", "int16 int8 -> int16", "float32 float32 -> float32"),
        shapes=broadcast_shapes,
        constraints=(*QUANTIZED, rescale_below(15, plain_rescale, mul_rescale)),
        int8=OWN_SCALE,
        traits=Traits(pointwise=True, passes_gains=_has_constant_slopes),
    ),
    _unary(
        "HARD_SWISH",
        _NO_INT16,
        (SCALED, _hard_swish_scales),
        int8=Int8Form(Scaling.OWN, saturates_outside=(-3.0, math.inf)),
    ),
    _unary(
        "LOGISTIC",
        _ALL_TYPES,
        (*_SIGMOID, fixed_output("int8", steps=256, zero_point=-128)),
        int8=replace(_fixed(steps=256, zero_point=-128), saturates_outside=(-7.0, 7.0)),
        traits=Traits(pointwise=True, squashes=True),
    ),
    _unary(
        "TANH",
        _ALL_TYPES,
        (*_SIGMOID, fixed_output("int8", steps=128, zero_point=0)),
        int8=replace(_fixed(steps=128, zero_point=0), saturates_outside=(-3.5, 3.5)),
    ),
    _unary("ELU", _NO_INT16, (SCALED,), int8=Int8Form(Scaling.OWN, saturates_outside=(-7.0, math.inf))),
    _unary("GELU", _NO_INT16, (SCALED,), int8=NO_INT8_KERNEL),
    _unary("EXP", _NO_INT16, (SCALED,), int8=NO_INT8_KERNEL),
    _unary("LOG", _NO_INT16, (SCALED,), int8=NO_INT8_KERNEL),
    _unary("SQRT", _NO_INT16, (SCALED,), int8=replace(NO_INT8_KERNEL, leads_to_divisor=True)),
    _unary("NEG", _NO_INT16, (SCALED,), int8=_BECOMES_MUL, traits=_KEEPS_MAGNITUDE, folds=_on_plain_integers),
    _unary(
        "RSQRT", _ALL_TYPES, (*QUANTIZED, rescale_below(30, rsqrt_rescale)), int8=Int8Form(Scaling.OWN, divides=True)
    ),
    _unary("SQUARE", _FLOAT_ONLY, int8=_BECOMES_MUL, folds=_on_plain_integers),
    _unary("FLOOR", _FLOAT_ONLY, int8=NO_INT8_KERNEL),
    _unary("CEIL", _FLOAT_ONLY, int8=NO_INT8_KERNEL),
    _unary("ROUND", _FLOAT_ONLY, int8=NO_INT8_KERNEL),
    _unary(
        "SOFTMAX",
        ("int8 -> int8/int16", *alike(1, "int16", "float32")),
        (_rows, SCALED, fixed_output("int8", steps=256, zero_point=-128), _wide_softmax_output, _softmax_step),
        int8=replace(_fixed(steps=256, zero_point=-128), suits=_has_short_rows, discards=True),
        traits=replace(_ROW_BY_ROW, squashes=True),
    ),
    _unary(
        "LOG_SOFTMAX",
        _NO_INT16,
        (_rows, SCALED, fixed_output("int8", steps=16, zero_point=127), _softmax_step),
        int8=replace(_fixed(steps=16, zero_point=127), suits=_has_short_rows),
        traits=_ROW_BY_ROW,
    ),
    _unary(
        "L2_NORMALIZATION",
        _NO_INT16,
        (_rows, NO_ACTIVATION, SCALED, fixed_output("int8", steps=128, zero_point=0)),
        int8=replace(_fixed(steps=128, zero_point=0), suits=_has_short_rows),
        traits=_ROW_BY_ROW,
    ),
)
