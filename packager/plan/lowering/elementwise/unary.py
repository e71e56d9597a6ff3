"""Conversions, activations and other functions of one element."""

from dataclasses import replace

from packager.graph.activation_parameters import RELU_BOUNDS, leaky_alpha, leaky_rescale, rsqrt_rescale, table_input
from packager.graph.fixed_point import plain_rescale, quantize
from packager.graph.interpolation_tables import sigmoid_table
from packager.graph.model import Operator
from packager.plan.layer import Layer
from packager.plan.layouts.elementwise import (
    Algebraic,
    AlgebraicFloatLayout,
    CastInt64Layout,
    CastLayout,
    DequantizeLayout,
    QuantizeLayout,
    RequantizeLayout,
    RsqrtInt16Layout,
    SigmoidInput,
    SigmoidInt16Layout,
    Transcendental,
    TranscendentalFloatLayout,
)
from packager.plan.layouts.shared import Factor
from packager.plan.lowering.elementwise.common import limits, superseding, unary_layer, walking_variant
from packager.plan.lowering.elementwise.quick_rescales import quick_slopes
from packager.plan.lowering.lookups import lookup_layer
from packager.target.instruction_sets import InstructionSet

_ALGEBRAIC = {
    **dict.fromkeys(RELU_BOUNDS, Algebraic.CLAMP),
    "LEAKY_RELU": Algebraic.LEAK,
    "ABS": Algebraic.ABSOLUTE,
    "NEG": Algebraic.NEGATE,
    "SQUARE": Algebraic.SQUARE,
    "FLOOR": Algebraic.FLOOR,
    "CEIL": Algebraic.CEILING,
    "ROUND": Algebraic.ROUND,
    "HARD_SWISH": Algebraic.HARD_SWISH,
    "SQRT": Algebraic.ROOT,
    "RSQRT": Algebraic.INVERSE_ROOT,
}
_TRANSCENDENTAL = {
    "EXP": Transcendental.EXP,
    "LOG": Transcendental.LOG,
    "LOGISTIC": Transcendental.LOGISTIC,
    "TANH": Transcendental.TANH,
    "ELU": Transcendental.ELU,
    "GELU": Transcendental.GELU,
}
_KINDS = frozenset({"QUANTIZE", "DEQUANTIZE", "CAST", *_ALGEBRAIC, *_TRANSCENDENTAL})
_ROOT_FRACTION_BITS = 20  # in the result of rsqrt_int16, before its factor


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    return [_layer(op, isa)] if op.kind in _KINDS else None


def _layer(op: Operator, isa: InstructionSet) -> Layer:
    source = op.input(0)
    if op.kind == "CAST" and "int64" in (source.dtype, op.output.dtype):
        return unary_layer(op, CastInt64Layout(), per_element=50)
    if op.kind == "CAST":
        return unary_layer(op, CastLayout(), per_element=25)
    if op.kind == "DEQUANTIZE":
        to_float = DequantizeLayout(input_zero=source.zero_point, scale=source.scale)
        return unary_layer(op, to_float, per_element=12 + isa.float_cost(2))
    if source.itemsize == op.output.itemsize == 1:
        return lookup_layer(op, source)
    if source.dtype != "float32":
        return _wide_integers(op, isa)
    if op.kind == "QUANTIZE":
        from_float = QuantizeLayout(limits=limits(op.output), scale=op.output.scale)
        return unary_layer(op, from_float, per_element=isa.plain_prices.elements.quantizing)
    if op.kind in _TRANSCENDENTAL:
        return _transcendental(op, isa)
    return _algebraic(op, isa)


def _wide_integers(op: Operator, isa: InstructionSet) -> Layer:
    if op.kind in ("LOGISTIC", "TANH"):
        multiplier, shift = table_input(op)
        to_steps = SigmoidInput(multiplier=multiplier, right_shift=shift)
        sigmoid = SigmoidInt16Layout(is_tanh=op.kind == "TANH", input=to_steps)
        return unary_layer(op, sigmoid, per_element=40, block=sigmoid_table().astype("<u2").tobytes())
    if op.kind == "RSQRT":
        rescale = rsqrt_rescale(op)
        factor = Factor(multiplier=rescale.multiplier, shift=rescale.shift - _ROOT_FRACTION_BITS)
        return unary_layer(op, RsqrtInt16Layout(factor=factor), per_element=600)
    general = _two_slopes(op)
    layer = unary_layer(op, general, per_element=60 * isa.plain_prices.rescale_slowness)
    params = quick_slopes(op, general)
    if params is None:
        return layer
    quick = walking_variant(params, layer.outputs[0], per_element=isa.plain_prices.elements.int16_slopes)
    return replace(layer, variants=tuple(superseding(quick, *layer.variants)))


def _two_slopes(op: Operator) -> RequantizeLayout:
    """QUANTIZE, ABS and every kind of RELU are straight on either side of the input's zero point."""
    upper = Factor.of(plain_rescale(op))
    lower = upper
    lower_sign = 1
    bounds = None
    if op.kind in RELU_BOUNDS:
        bounds = tuple(quantize(RELU_BOUNDS[op.kind], op.output).tolist())
    elif op.kind == "ABS":
        lower = Factor(multiplier=-upper.multiplier, shift=upper.shift)
    elif op.kind == "LEAKY_RELU":
        lower = Factor.of(leaky_rescale(op))
        lower_sign = -1 if leaky_alpha(op) < 0 else 1
    return RequantizeLayout(
        limits=limits(op.output, bounds),
        input_zero=op.input(0).zero_point,
        upper_factor=upper,
        lower_factor=lower,
        lower_sign=lower_sign,
    )


def _transcendental(op: Operator, isa: InstructionSet) -> Layer:
    function = _TRANSCENDENTAL[op.kind]
    if function == Transcendental.GELU and op.options.get("approximate"):
        function = Transcendental.GELU_BY_TANH
    params = TranscendentalFloatLayout(function=function)
    return unary_layer(op, params, per_element=42 + isa.float_cost(25), exact=False)


def _algebraic(op: Operator, isa: InstructionSet) -> Layer:
    function = _ALGEBRAIC[op.kind]
    if function == Algebraic.CLAMP:
        low, high = RELU_BOUNDS[op.kind]
        params = AlgebraicFloatLayout(function=function, p=low, q=high)
    else:
        params = AlgebraicFloatLayout(function=function, p=leaky_alpha(op), q=0)
    # Processors disagree on the bits of a NaN, and on the sign of the larger of two zeros.
    exact = function not in (Algebraic.ROOT, Algebraic.INVERSE_ROOT, Algebraic.CLAMP)
    per_element = isa.plain_prices.elements.float_clamp if function == Algebraic.CLAMP else 30 + isa.float_cost(1)
    return unary_layer(op, params, per_element=per_element, exact=exact)
