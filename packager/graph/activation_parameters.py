"""The integer parameters of quantized activations and of DIV; `fixed_point` has those of the other operators."""

import math
from typing import NamedTuple

import numpy as np

from packager.graph.fixed_point import ACTIVATION_BOUNDS, Rescale, quantize_multiplier
from packager.graph.model import Operator

RELU_BOUNDS = {kind: bounds for kind, bounds in ACTIVATION_BOUNDS.items() if kind != "NONE"} | {"RELU_0_TO_1": (0, 1)}


def leaky_alpha(op: Operator) -> float:
    return float(np.float32(op.options.get("alpha", 0.0)))


def leaky_rescale(op: Operator) -> Rescale:
    """For the negative side of LEAKY_RELU, by the size of alpha; a negative alpha negates the result."""
    return quantize_multiplier(op.input(0).scale * abs(leaky_alpha(op)) / op.output.scale)


def rsqrt_rescale(op: Operator) -> Rescale:
    return quantize_multiplier(1 / (math.sqrt(op.input(0).scale) * op.output.scale))


def div_rescale(op: Operator) -> Rescale:
    return quantize_multiplier(op.input(0).scale / (op.input(1).scale * op.output.scale))


def hard_swish_rescales(op: Operator) -> tuple[Rescale, Rescale]:
    """From 128 times the input to the output, and to the ramp on which 3 is 32768. Multipliers have 16 bits."""
    step = op.input(0).scale / 128
    to_output = quantize_multiplier(step / op.output.scale)
    to_ramp = quantize_multiplier(step / (3 / 32768))
    return to_output.narrowed(), to_ramp.narrowed()


class TableInput(NamedTuple):
    """(x * multiplier) >> shift, with ties going up, takes an int16 input to steps of 1 / (3 * 4096)."""

    multiplier: int
    shift: int

    @classmethod
    def for_power_of_two(cls, exponent: int) -> "TableInput":
        """For an input whose scale is 2 ** exponent. The factor is exactly 3 * 2 ** (exponent + 12)."""
        left_shift = exponent + 12
        return cls(multiplier=3 << max(left_shift, 0), shift=max(-left_shift, 0))


def power_of_two(scale: float) -> int | None:
    """The exponent, if the scale is a power of two but for rounding."""
    exponent = round(math.log2(scale))
    return exponent if abs(math.log2(scale) - exponent) < 1e-3 else None


def table_input(op: Operator) -> TableInput:
    """For the int16 LOGISTIC and TANH."""
    scale = op.input(0).scale
    exponent = power_of_two(scale)
    # TFLite Micro takes only these powers of two for exact, and treats the others as any scale.
    exact_exponents = (-12, -11) if op.kind == "TANH" else (-12,)
    if exponent is not None and exponent in exact_exponents:
        return TableInput.for_power_of_two(exponent)
    factor = scale * 4096 * 3
    # Doubles the multiplier until it fills 15 bits.
    shift = 0
    while shift < 31 and factor * 2**shift <= 32767 / 2:
        shift += 1
    return TableInput(int(factor * 2**shift), shift)
