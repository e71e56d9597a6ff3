"""How an operator is described, and the constraints that several families share."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from packager.errors import InputError
from packager.graph.fixed_point import ACTIVATION_BOUNDS, Rescale, type_range
from packager.graph.model import QUANTIZED_TYPES, Operator, Shape, Tensor

Check = Callable[[Operator], Any]

# Names that a type signature may use for a choice of types. Every "T" in a signature is the same type.
TYPE_GROUPS = {
    **dict.fromkeys(("T", "any"), ("int8", "uint8", "int16", "int32", "int64", "float32", "bool")),
    "index": ("int32", "int64"),
}


@dataclass(frozen=True)
class Constraint:
    """One sentence, which is both the error text and the documentation, and the check that it holds."""

    sentence: str
    holds: Check


def constraint(sentence: str) -> Callable[[Check], Constraint]:
    return lambda holds: Constraint(sentence, holds)


@dataclass(frozen=True)
class Rule:
    kind: str
    # Operand names. A suffix "!" marks a constant, "?" an optional operand and "*" one that repeats.
    operands: str
    shapes: Callable[[Operator], list[Shape]]
    # Signatures such as "int8 int8 -> int8"; the last type on either side repeats. Empty if it runs only on the host.
    types: tuple[str, ...]
    # Checked in order up to the first that fails, so each may rely on those before it.
    constraints: tuple[Constraint, ...] = ()
    macs: Callable[[Operator], int] = lambda op: 0
    # Whether the host can compute it from constants although no device runs it.
    folds: Check = lambda op: False


def require(condition: Any, sentence: str) -> None:
    """For shape rules."""
    if not condition:
        raise InputError(sentence)


def alike(operands: int, *dtypes: str, then: str = "") -> tuple[str, ...]:
    """Signatures whose leading operands and output share one type; `then` gives the types of the other operands."""
    return tuple(" ".join([*[dtype] * operands, *then.split(), "->", dtype]) for dtype in dtypes)


def has_types(op: Operator, signature: str) -> bool:
    shared = set()
    sides: list[Sequence[Tensor | None]] = [op.inputs, op.outputs]
    for side, tensors in zip(signature.split("->"), sides, strict=True):
        names = side.split()
        for index, tensor in enumerate(tensors):
            if tensor is None or not names:
                continue
            name = names[min(index, len(names) - 1)]
            if tensor.dtype not in TYPE_GROUPS.get(name, name.split("/")):
                return False
            if name == "T":
                shared.add(tensor.dtype)
    return len(shared) <= 1


def same_shape(op: Operator) -> list[Shape]:
    return [op.input(0).shape]


def integers(op: Operator, index: int) -> list[int]:
    """The values of a constant operand, flattened."""
    tensor = op.input(index)
    if tensor.data is None or tensor.data.dtype.kind not in "iu":
        raise InputError(f"The operand {tensor.name!r} must be a constant of integers.")
    return tensor.data.ravel().tolist()


def axis_within(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    require(-rank <= axis < rank, f"The axis {axis} does not exist in {rank} dimensions.")
    return axis % rank


def present(op: Operator) -> list[Tensor]:
    return [tensor for tensor in (*op.inputs, *op.outputs) if tensor is not None]


def is_float(op: Operator) -> bool:
    return op.output.dtype == "float32"


def has_one_scale(tensor: Tensor) -> bool:
    quantization = tensor.quantization
    if quantization is None or len(quantization.scales) != 1 or len(quantization.zero_points) != 1:
        return False
    low, high = type_range(tensor.dtype)
    return 0 < tensor.scale < math.inf and low <= tensor.zero_point <= high


def share_quantization(tensors: Iterable[Tensor]) -> bool:
    first, *others = tensors
    return first.dtype not in QUANTIZED_TYPES or all(
        other.zero_point == first.zero_point and math.isclose(other.scale, first.scale, rel_tol=1e-5)
        for other in others
    )


def scaled(tensors: Callable[[Operator], Iterable[Tensor]] = present) -> Constraint:
    return Constraint(
        "Each quantized activation must have one positive, finite scale, and a zero point within its type.",
        lambda op: all(has_one_scale(tensor) for tensor in tensors(op) if tensor.dtype in QUANTIZED_TYPES),
    )


def fixed_output(dtype: str, scale: int, zero_point: int) -> Constraint:
    return Constraint(
        f"An {dtype} output must have the scale 1/{scale} and the zero point {zero_point}.",
        lambda op: (
            op.output.dtype != dtype or (op.output.zero_point == zero_point and abs(op.output.scale * scale - 1) < 1e-3)
        ),
    )


def rescale_below(bits: int, rescales: Callable[[Operator], Iterable[Rescale]]) -> Constraint:
    limit = f"2^{bits}" if bits else "1"
    return Constraint(
        f"The scales must give a rescaling factor below {limit}.",
        lambda op: is_float(op) or all(np.max(rescale.shift) <= bits for rescale in rescales(op)),
    )


def broadcast_shapes(op: Operator) -> list[Shape]:
    return [np.broadcast_shapes(*(tensor.shape for tensor in op.inputs if tensor is not None))]


SCALED = scaled()
SYMMETRIC_INT16 = Constraint(
    "An int16 activation must have the zero point 0.",
    lambda op: all(tensor.zero_point == 0 for tensor in present(op) if tensor.dtype == "int16"),
)
QUANTIZED = (SCALED, SYMMETRIC_INT16)
KEEPS_QUANTIZATION = Constraint(
    "The values going in and coming out must have the same scale and zero point.",
    lambda op: share_quantization(tensor for tensor in present(op) if tensor.dtype == op.output.dtype),
)
FUSED_ACTIVATION = Constraint(
    f"The fused activation must be one of {', '.join(ACTIVATION_BOUNDS)}.",
    lambda op: op.options.get("fused_activation_function", "NONE") in ACTIVATION_BOUNDS,
)
NO_ACTIVATION = Constraint(
    "It must have no fused activation.", lambda op: op.options.get("fused_activation_function", "NONE") == "NONE"
)
