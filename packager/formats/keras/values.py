"""Builds the graph from values that have Keras's axes, while their tensors keep the channels last."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from packager.errors import UnsupportedError
from packager.graph.emitter import Emitter, Operand
from packager.graph.model import Shape, Tensor


@dataclass(frozen=True)
class Value:
    tensor: Tensor
    order: tuple[int, ...]  # for each axis of the tensor, the axis of the Keras value that it holds

    @classmethod
    def plain(cls, tensor: Tensor) -> "Value":
        return cls(tensor, tuple(range(len(tensor.shape))))

    @property
    def rank(self) -> int:
        return len(self.order)

    @property
    def shape(self) -> Shape:
        """As Keras sees it."""
        return tuple(self.tensor.shape[self.order.index(axis)] for axis in range(self.rank))

    def stored_axis(self, axis: int) -> int:
        return self.order.index(range(self.rank)[axis])


class Builder(Emitter):
    def arranged(self, x: Value, order: Sequence[int] | None = None) -> Tensor:
        """The value's elements with its axes in `order`, by default Keras's own."""
        permutation = [x.order.index(axis) for axis in (range(x.rank) if order is None else order)]
        return self.transpose(x.tensor, permutation)

    def reshaped(self, x: Value, shape: Sequence[int | None]) -> Value:
        sizes = [-1 if size is None else int(size) for size in shape]
        known = math.prod(size for size in sizes if size != -1)
        resolved = tuple(x.tensor.size // known if size == -1 else size for size in sizes)
        if math.prod(resolved) != x.tensor.size:
            raise UnsupportedError(f"it reshapes {x.shape} to {tuple(sizes)}, which has another size")
        return Value.plain(self.reshape(self.arranged(x), resolved))

    def unary(self, kind: str, x: Value, **options: Any) -> Value:
        return Value(self.emit(kind, x.tensor, **options), x.order)

    def along_axis(self, kind: str, x: Value, axis: int, **options: Any) -> Value:
        """For the operators that work along the last axis only."""
        chosen = range(x.rank)[axis]
        order = (*(other for other in x.order if other != chosen), chosen)
        return Value(self.emit(kind, self.arranged(x, order), **options), order)

    def binary(self, kind: str, left: Any, right: Any) -> Value:
        """Either operand may be a constant; they broadcast as in NumPy."""
        rank = max(x.rank if isinstance(x, Value) else np.ndim(x) for x in (left, right))
        left, right = (
            self.reshaped(x, _padded(x.shape, rank)) if isinstance(x, Value) and x.rank < rank else x
            for x in (left, right)
        )
        order = max((x for x in (left, right) if isinstance(x, Value)), key=lambda x: x.tensor.size).order
        return Value(self.emit(kind, *(self._operand(x, order) for x in (left, right))), order)

    def affine(self, x: Value, scale: Any, offset: Any) -> Value:
        if np.any(np.not_equal(scale, 1)):
            x = self.binary("MUL", x, scale)
        return self.binary("ADD", x, offset) if np.any(offset) else x

    def reduce(self, kind: str, x: Value, axes: int | Sequence[int] | None, keep: bool) -> Value:
        listed = range(x.rank) if axes is None else [axes] if isinstance(axes, int) else axes
        stored = sorted(x.stored_axis(axis) for axis in listed)
        if 0 in stored:
            raise UnsupportedError("it reduces over the batch, so its result depends on the other samples")
        tensor = self.emit(kind, x.tensor, np.array(stored, np.int32), keep_dims=bool(keep))
        left = [axis for index, axis in enumerate(x.order) if keep or index not in stored]
        return Value(tensor, tuple(sorted(left).index(axis) for axis in left))

    def concatenate(self, parts: Sequence[Value], axis: int) -> Value:
        first = parts[0]
        if first.stored_axis(axis) == 0:
            raise UnsupportedError("it concatenates along the batch")
        tensors = [self.arranged(part, first.order) for part in parts]
        return Value(self.join(tensors, first.stored_axis(axis)), first.order)

    def pad(self, x: Value, amounts: Sequence[Sequence[int]]) -> Value:
        """Zeros before and after each of Keras's axes."""
        if not np.any(amounts):
            return x
        return Value(self.emit("PAD", x.tensor, np.array([amounts[axis] for axis in x.order], np.int32)), x.order)

    def slice(self, x: Value, parts: Sequence[slice]) -> Value:
        """One slice for each of Keras's axes."""
        return Value(self.strided_slice(x.tensor, [parts[axis] for axis in x.order]), x.order)

    def _operand(self, x: Any, order: tuple[int, ...]) -> Operand:
        if isinstance(x, Value):
            return self.arranged(x, order)
        constant = np.asarray(x, np.float32)
        constant = constant.reshape(_padded(constant.shape, len(order))).transpose(order)
        while constant.ndim > 1 and constant.shape[0] == 1:
            constant = constant[0]
        return constant


def _padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape
