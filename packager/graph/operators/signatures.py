"""The two notations in which a rule states its operands and their types.

Operands, such as "input weights! bias!?", are names with suffixes:

    !   must be a constant
    ?   may be absent
    *   repeats; only the last operand can

A type signature, such as "int8 int8 int32 -> int8", gives the operands' types and then the results'. The last type on
each side stands for all that follow it. In place of a type may stand:

    int8/int16   either
    index        int32 or int64
    any          any of TENSOR_TYPES
    T            any of TENSOR_TYPES, but the same one throughout the signature
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from packager.graph.model import Operator, Tensor

TENSOR_TYPES = ("int8", "uint8", "int16", "int32", "int64", "float32", "bool")
INDEX_TYPES = ("int32", "int64")
_TYPE_GROUPS = {"T": TENSOR_TYPES, "any": TENSOR_TYPES, "index": INDEX_TYPES}


@dataclass(frozen=True)
class OperandSpec:
    name: str
    constant: bool
    optional: bool
    repeats: bool

    def __str__(self) -> str:
        """As the manual and error messages show it."""
        if self.repeats:
            return f"{self.name}..."
        return f"[{self.name}]" if self.optional else self.name


@functools.cache
def parse_operands(notation: str) -> tuple[OperandSpec, ...]:
    return tuple(
        OperandSpec(word.rstrip("!?*"), constant="!" in word, optional="?" in word, repeats="*" in word)
        for word in notation.split()
    )


def alike(operands: int, *dtypes: str, then: str = "") -> tuple[str, ...]:
    """Signatures whose leading operands and output share one type; `then` gives the types of the other operands."""
    return tuple(" ".join([*[dtype] * operands, *then.split(), "->", dtype]) for dtype in dtypes)


def has_types(op: Operator, signature: str) -> bool:
    operand_types, result_types = signature.split("->")
    typed = _paired(operand_types.split(), op.inputs) + _paired(result_types.split(), op.outputs)
    if not all(tensor.dtype in _TYPE_GROUPS.get(name, name.split("/")) for name, tensor in typed):
        return False
    return len({tensor.dtype for name, tensor in typed if name == "T"}) <= 1


def _paired(names: list[str], tensors: Sequence[Tensor | None]) -> list[tuple[str, Tensor]]:
    """Each tensor that is present, with the name that stands for its type."""
    repeated = names + names[-1:] * (len(tensors) - len(names))
    return [(name, tensor) for name, tensor in zip(repeated, tensors, strict=False) if tensor is not None]
