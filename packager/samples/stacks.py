"""Checks an array's shape against a tensor's, and cuts it into samples."""

import math
from collections.abc import Iterator

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array, Shape, Tensor
from packager.reference.samples import sample_shape
from packager.samples.arrays import LazyArray

_CHUNK_VALUES = 2**19
_MOST_SAMPLES_IN_A_CHUNK = 256


def chunk_size(values_per_sample: int) -> int:
    """How many samples to handle at a time, so that memory does not grow with a file."""
    return min(max(1, _CHUNK_VALUES // max(values_per_sample, 1)), _MOST_SAMPLES_IN_A_CHUNK)


class SampleStack:
    """The samples of one tensor: a stack of them on the first axis, or a single one. Axes of size 1 do not matter."""

    def __init__(self, array: LazyArray, tensor: Tensor, origin: str) -> None:
        self.tensor = tensor
        self.dtype = array.dtype
        self._array = array
        self._shape = sample_shape(tensor.shape)
        if array.dtype.kind not in "fiub":
            raise InputError(f"{origin} holds values of type {array.dtype}, not real numbers. Save them as float32.")
        if math.prod(array.shape) == 0:
            raise InputError(f"{origin} holds no samples: its shape is {array.shape}. Give at least one.")
        self._is_stack = bool(array.shape) and _squeezed(array.shape[1:]) == _squeezed(self._shape)
        if not self._is_stack and _squeezed(array.shape) != _squeezed(self._shape):
            wanted = ", ".join(map(str, ("samples", *self._shape)))
            remedy = "Reshape or transpose them to that."
            if array.shape[1:] == tensor.shape[1:] and len(tensor.shape) > 1:
                remedy += f" If {tensor.shape[0]} is a batch's size, export the model again with one sample instead."
            raise InputError(
                f"The samples in {origin} have the shape {array.shape}, but {tensor.name!r} takes ({wanted}). {remedy}"
            )
        self.count = len(array) if self._is_stack else 1
        # A tensor without a batch axis, such as a table or a setting, may be given once for all samples.
        self.serves_every_sample = not self._is_stack and self._shape == tensor.shape

    def chunks(self, size: int, count: int) -> Iterator[Array]:
        """`count` samples, `size` at a time."""
        if self._is_stack:
            for chunk in self._array.chunks(size):
                yield chunk.reshape(-1, *self._shape)
            return
        only = self._array.whole().reshape(self._shape)
        for start in range(0, count, size):
            yield np.broadcast_to(only, (min(size, count - start), *self._shape))

    def each_chunk(self) -> Iterator[Array]:
        return self.chunks(chunk_size(self.tensor.size), self.count)


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)
