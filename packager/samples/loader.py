"""The one loader of samples: it checks them against a graph's inputs, and hands them out in batches."""

import csv
import itertools
import math
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from packager.errors import InputError
from packager.graph.fixed_point import quantize
from packager.graph.model import Array, Graph, Shape, Tensor
from packager.samples.arrays import Rows
from packager.samples.sources import Found, SampleSource, find_arrays, one_sample

__all__ = ["Batch", "SampleSource", "Samples", "load_samples"]

_BATCH_BYTES = 4 * 2**20
_MAX_BATCH = 256


@dataclass(frozen=True)
class Batch:
    """Samples on the first axis, in place of the batch axis, as `reference.execute.run` takes them."""

    inputs: list[Array]  # in the inputs' own types
    outputs: list[Array]  # the expected ones, as stored; empty if the file has none
    labels: Array | None  # as stored, but class names have become numbers


def load_samples(
    source: SampleSource, graph: Graph, image_scale: str | None = None, class_names: Sequence[str] | None = None
) -> "Samples":
    """Checks every sample once. `class_names` gives the order of classes that the samples call by name."""
    origin = str(source) if isinstance(source, Path | str) else "the given array"
    try:
        return Samples(find_arrays(source, graph, image_scale), graph, origin, class_names)
    except OSError as error:
        raise InputError(f"Cannot read {origin}: {error.strerror or error}.") from error
    except (ValueError, EOFError, RuntimeError, SyntaxError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read samples from {origin} ({error}). Save them again.") from error


class Samples:
    def __init__(self, found: Found, graph: Graph, origin: str, class_names: Sequence[str] | None) -> None:
        self.origin = origin
        self.notes = found.notes
        for role, arrays, tensors in (("input", found.inputs, graph.inputs), ("output", found.outputs, graph.outputs)):
            if len(arrays) != len(tensors) and (arrays or role == "input"):
                raise InputError(
                    f"The model has {len(tensors)} {role}s, but {origin} holds {len(arrays)}. "
                    f"Give a .npz file with the arrays {', '.join(f'{role}_{i}' for i in range(len(tensors)))}."
                )
        self._inputs = [_Column(*pair, origin) for pair in zip(found.inputs, graph.inputs, strict=True)]
        self._outputs = [_Column(*pair, origin) for pair in zip(found.outputs, graph.outputs, strict=False)]
        self.count = self._common_count(found.labels)
        self._labels = found.labels
        self.class_names = self._name_classes(class_names)
        sample_bytes = 8 * sum(column.tensor.size for column in self._inputs + self._outputs)
        self._batch_size = min(max(1, _BATCH_BYTES // sample_bytes), _MAX_BATCH)
        for column in self._inputs:
            self.notes += column.check(self._batch_size)

    @property
    def has_outputs(self) -> bool:
        return bool(self._outputs)

    @property
    def has_labels(self) -> bool:
        return self._labels is not None

    def batches(self, size: int | None = None) -> Iterator[Batch]:
        """May be called again, and then starts over."""
        size = size or self._batch_size
        streams = [column.chunks(size, self.count) for column in self._inputs + self._outputs]
        labels = itertools.repeat(None) if self._labels is None else map(self._numbered, self._labels.chunks(size))
        for *arrays, label in zip(*streams, labels, strict=False):
            inputs = [column.converted(array) for column, array in zip(self._inputs, arrays, strict=False)]
            yield Batch(inputs, arrays[len(inputs) :], label)

    def _common_count(self, labels: Rows | None) -> int:
        counts = {column.count for column in self._inputs if column.count is not None} or {1}
        counts |= {column.count or 1 for column in self._outputs}
        if labels is not None:
            counts.add((*labels.shape, 1)[0])
        if len(counts) > 1:
            raise InputError(
                f"The arrays in {self.origin} hold different numbers of samples: {sorted(counts)}. "
                "Give each the same number."
            )
        return counts.pop()

    def _name_classes(self, given: Sequence[str] | None) -> list[str]:
        if self._labels is None or self._labels.dtype.kind not in "US":
            return []
        found = sorted({str(name) for chunk in self._labels.chunks(_MAX_BATCH) for name in chunk.astype(str).flat})
        spellings: dict[str, str] = {}
        for name in found:
            if (other := spellings.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)) != name:
                raise InputError(f"{self.origin} spells one class both {other!r} and {name!r}. Use one spelling.")
        if given is None:
            shown = ", ".join(found[:12]) + ", ..." * (len(found) > 12)
            self.notes.append(f"Classes are numbered in alphabetical order, as in Keras: {shown}.")
            return found
        if strangers := [name for name in found if name not in given]:
            raise InputError(f"{self.origin} has the class {strangers[0]!r}, which the list of class names lacks.")
        return list(given)

    def _numbered(self, labels: Array) -> Array:
        return np.array([self.class_names.index(it) for it in labels.astype(str).flat]) if self.class_names else labels


class _Column:
    """The samples of one tensor."""

    def __init__(self, rows: Rows, tensor: Tensor, origin: str) -> None:
        self.tensor, self._rows, self._origin = tensor, rows, origin
        self._shape = one_sample(tensor.shape)
        if rows.dtype.kind not in "fiub":
            raise InputError(f"{origin} holds values of type {rows.dtype}, not real numbers. Save them as float32.")
        if math.prod(rows.shape) == 0:
            raise InputError(f"{origin} holds no samples: its shape is {rows.shape}. Give at least one.")
        self._is_stack = bool(rows.shape) and _squeezed(rows.shape[1:]) == _squeezed(self._shape)
        if not self._is_stack and _squeezed(rows.shape) != _squeezed(self._shape):
            raise InputError(
                f"The samples in {origin} have the shape {rows.shape}, but {tensor.name!r} takes "
                f"({', '.join(map(str, ('samples', *self._shape)))}). Reshape or transpose them to that."
            )
        # None for a tensor without a batch axis that is given once: it serves every sample.
        self.count = rows.shape[0] if self._is_stack else None if self._shape == tensor.shape else 1
        self._is_real = (
            rows.dtype.name != tensor.dtype and tensor.quantization is not None and tensor.dtype != "float32"
        )

    def chunks(self, size: int, count: int) -> Iterator[Array]:
        if self._is_stack:
            return (chunk.reshape(-1, *self._shape) for chunk in self._rows.chunks(size))
        only = self._rows.whole().reshape(self._shape)
        return (np.broadcast_to(only, (min(size, count - at), *self._shape)) for at in range(0, count, size))

    def converted(self, chunk: Array) -> Array:
        return quantize(chunk.astype(np.float32), self.tensor) if self._is_real else chunk.astype(self.tensor.dtype)

    def check(self, size: int) -> list[str]:
        """Refuses values that the input cannot take, and says how the others are converted."""
        tensor, clipped, whole = self.tensor, 0, True
        for index, chunk in enumerate(self.chunks(size, self.count or 1)):
            with np.errstate(all="ignore"):
                self._refuse(~np.isfinite(chunk.astype(np.float32)), index * size, "NaN or an infinity")
                if self._is_real:
                    steps, limits = chunk / tensor.scale + tensor.zero_point, np.iinfo(tensor.dtype)
                    clipped += int(np.count_nonzero((steps < limits.min - 1) | (steps > limits.max + 1)))
                    whole = whole and bool(np.all(chunk == np.rint(chunk)))
                elif tensor.dtype != "float32":
                    self._refuse(self.converted(chunk) != chunk, index * size, f"a value that is no {tensor.dtype}")
        if not self._is_real:
            return []
        note = (
            f"The samples are taken as real values, and quantized to {tensor.dtype} for the input {tensor.name!r} "
            f"with its scale {tensor.scale:.6g} and zero point {tensor.zero_point}."
        )
        if clipped:
            note += f" {clipped:,} of {math.prod(self._rows.shape):,} values lie outside its range and are clipped."
        return [note + f" If they are quantized already, save them as {tensor.dtype} in a .npy file." * whole]

    def _refuse(self, faulty: Array, first: int, what: str) -> None:
        if faulty.any():
            sample = first + int(faulty.reshape(len(faulty), -1).any(axis=1).argmax())
            raise InputError(
                f"Sample {sample} (counting from 0) in {self._origin} holds {what} for the input "
                f"{self.tensor.name!r}. Correct or remove it."
            )


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)
