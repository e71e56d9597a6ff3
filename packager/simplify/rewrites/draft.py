"""The operators that take another's place, while they are being put together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from packager.errors import InputError
from packager.graph.limits import check_shape
from packager.graph.model import QUANTIZED_TYPES, Operator, Shape, Tensor
from packager.graph.operators import infer_shapes, problems
from packager.graph.operators.rule import require
from packager.reference.execute import evaluate
from packager.simplify.editing import integers
from packager.simplify.rewrites.magnitudes import Magnitudes

Operand = Tensor | float | Sequence[int]


class Draft:
    """Its methods raise InputError where the result would not run, and then the original is refused."""

    def __init__(self, original: Operator, magnitudes: Magnitudes) -> None:
        self.original = original
        self.magnitudes = magnitudes
        self.operators: list[Operator] = []
        self.notes: list[str] = []

    def emit(self, kind: str, *operands: Operand | None, like: Tensor | str | None = None, **options: Any) -> Tensor:
        """A number is a float constant, and a sequence one of integers. `like` gives the result's type and scale."""
        name = f"{self.original.name}/{kind.lower()}_{len(self.operators)}"
        inputs = [_operand(f"{name}/operand_{index}", each) for index, each in enumerate(operands)]
        op = Operator(kind, name, inputs, [], options)
        like = like or op.input(0)
        result = Tensor(name, (), like) if isinstance(like, str) else Tensor(name, (), like.dtype, like.quantization)
        op.outputs.append(result)
        if found := problems(op):
            raise InputError(found[0])
        (result.shape,) = infer_shapes(op)
        check_shape(name, result.shape)
        if kind == "QUANTIZE" and op.input(0).is_constant:  # PADV2 needs its value at once
            (result.data,) = evaluate(op, [op.input(0).data])
        else:
            self.operators.append(op)
        return result

    def reshaped(self, x: Tensor, shape: Shape) -> Tensor:
        return x if x.shape == shape else self.emit("RESHAPE", x, shape, new_shape=shape)

    def broadcast(self, x: Tensor, shape: Shape) -> Tensor:
        require(np.broadcast_shapes(x.shape, shape) == shape, "The shapes do not broadcast.")
        x = self.reshaped(x, (1,) * (len(shape) - len(x.shape)) + x.shape)
        repeats = [size // own for size, own in zip(shape, x.shape, strict=True)]
        return x if x.shape == shape else self.emit("TILE", x, repeats)

    def real(self, x: Tensor) -> Tensor:
        """The values that `x` stands for, in float32."""
        if x.dtype == "float32":
            return x
        return self.emit("DEQUANTIZE" if _is_quantized(x) else "CAST", x, like="float32")

    def stored(self, x: Tensor, like: Tensor) -> Tensor:
        """The same values in the type and scale of `like`."""
        if (x.dtype, x.scale, x.zero_point) == (like.dtype, like.scale, like.zero_point):
            return x
        return self.emit("QUANTIZE" if _is_quantized(like) else "CAST", x, like=like)

    def finish(self, result: Tensor) -> list[Operator]:
        """Makes the last operator write the original's output, under the original's name."""
        (output,) = self.original.outputs
        result = self.stored(result, output)
        if not self.operators or self.operators[-1].output is not result:
            self.emit("RESHAPE", result, result.shape, new_shape=result.shape)
        output.shape = result.shape
        self.operators[-1].name, self.operators[-1].outputs = self.original.name, [output]
        return self.operators


@dataclass(frozen=True)
class Rewrite:
    kinds: str
    sentence: str  # what is supported: both the error text and the documentation
    # Takes the draft and then the original's operands, and returns its result.
    apply: Callable[..., Tensor]
    quantizable: bool = False  # whether its float steps would do in int8


def _is_quantized(x: Tensor) -> bool:
    return x.dtype in QUANTIZED_TYPES and x.quantization is not None


def _operand(name: str, given: Operand | None) -> Tensor | None:
    if given is None or isinstance(given, Tensor):
        return given
    if isinstance(given, Sequence):
        return integers(name, given)
    return Tensor(name, (), "float32", data=np.array(given, np.float32))
