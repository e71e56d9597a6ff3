"""The constraints that several families of operators share."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from packager.graph.fixed_point import ACTIVATION_BOUNDS, Rescale
from packager.graph.model import QUANTIZED_TYPES, Operator, Tensor
from packager.graph.operators.rule import Constraint, constraint, has_one_scale, is_float


def share_quantization(tensors: Iterable[Tensor]) -> bool:
    """Converters round scales that are meant to be equal, so these need only be close."""
    first, *others = tensors
    if first.dtype not in QUANTIZED_TYPES:
        return True
    return all(
        other.zero_point == first.zero_point and math.isclose(other.scale, first.scale, rel_tol=1e-5)
        for other in others
    )


def scaled(activations: Callable[[Operator], Iterable[Tensor]]) -> Constraint:
    @constraint("Each quantized activation must have one positive, finite scale, and a zero point within its type.")
    def all_scaled(op: Operator) -> bool:
        return all(has_one_scale(tensor) for tensor in activations(op) if tensor.dtype in QUANTIZED_TYPES)

    return all_scaled


def fixed_output(dtype: str, *, steps: int, zero_point: int) -> Constraint:
    """For an output of this type with `steps` steps to the unit."""

    @constraint(f"An {dtype} output must have the scale 1/{steps} and the zero point {zero_point}.")
    def is_fixed(op: Operator) -> bool:
        if op.output.dtype != dtype:
            return True
        return op.output.zero_point == zero_point and abs(op.output.scale * steps - 1) < 1e-3

    return is_fixed


def rescale_below(bits: int, *rescales: Callable[[Operator], Rescale]) -> Constraint:
    """A kernel shifts left by the exponent of its rescaling factor, and has only so many bits to spare."""
    limit = f"2^{bits}" if bits else "1"

    @constraint(f"The scales must give a rescaling factor below {limit}.")
    def is_small_enough(op: Operator) -> bool:
        if is_float(op) or op.input(0).dtype == "float32":
            return True
        return all(np.max(rescale(op).shift) <= bits for rescale in rescales)

    return is_small_enough


SCALED = scaled(lambda op: op.tensors)
SYMMETRIC_INT16 = Constraint(
    "An int16 activation must have the zero point 0.",
    lambda op: all(tensor.zero_point == 0 for tensor in op.tensors if tensor.dtype == "int16"),
)
QUANTIZED = (SCALED, SYMMETRIC_INT16)
KEEPS_QUANTIZATION = Constraint(
    "The values going in and coming out must have the same scale and zero point.",
    lambda op: share_quantization(tensor for tensor in op.tensors if tensor.dtype == op.output.dtype),
)
FUSED_ACTIVATION = Constraint(
    f"The fused activation must be one of {', '.join(ACTIVATION_BOUNDS)}.",
    lambda op: op.activation in ACTIVATION_BOUNDS,
)
NO_ACTIVATION = Constraint("It must have no fused activation.", lambda op: op.activation == "NONE")
