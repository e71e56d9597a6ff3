"""Arrays that are read a few rows at a time, from memory, .npy or .npz. Nothing is ever unpickled."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array, Shape

MAX_WHOLE_BYTES = 256 * 2**20  # of an array that cannot be read row by row

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class Rows:
    shape: Shape
    dtype: np.dtype[Any]
    chunks: Callable[[int], Iterator[Array]]  # consecutive pieces of that many rows, of at least one dimension

    def whole(self) -> Array:
        return next(self.chunks(max((1, *self.shape[:1])))).reshape(self.shape)


def in_memory(array: Array) -> Rows:
    rows = np.atleast_1d(array)
    return Rows(array.shape, array.dtype, lambda size: (rows[at : at + size] for at in range(0, len(rows), size)))


def read_npy(path: Path) -> Rows:
    return _stored(lambda: path.open("rb"), str(path))


def read_npz(path: Path) -> dict[str, Callable[[], Rows]]:
    """Each array is opened only on request, so those that nobody wants may hold anything."""

    def member(name: str) -> Callable[[], Rows]:
        @contextmanager
        def opener() -> Iterator[IO[bytes]]:
            with zipfile.ZipFile(path) as archive, archive.open(name) as stream:
                yield stream

        return lambda: _stored(opener, f"{name.removesuffix('.npy')} in {path}")

    with zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy"): member(name) for name in archive.namelist() if name.endswith(".npy")}


def _stored(opener: Opener, name: str) -> Rows:
    with opener() as stream:
        is_old = np.lib.format.read_magic(stream) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
        shape, column_major, dtype = read_header(stream)
        start = stream.tell()
    if dtype.hasobject:
        raise InputError(
            f"{name} holds Python objects, which mcupack never loads. Save a plain array, such as x.astype('float32')."
        )
    if column_major and math.prod(shape) * dtype.itemsize > MAX_WHOLE_BYTES:
        raise InputError(f"{name} is large and in Fortran order. Save numpy.ascontiguousarray(x).")

    def take(stream: IO[bytes], part: Shape) -> Array:
        content = stream.read(size := math.prod(part) * dtype.itemsize)
        if len(content) < size:
            raise InputError(f"{name} is cut off. Save or copy it again.")
        return np.frombuffer(content, dtype).reshape(part)

    def chunks(size: int) -> Iterator[Array]:
        with opener() as stream:
            stream.seek(start)
            if column_major or not shape:
                yield from in_memory(take(stream, shape[::-1]).T).chunks(size)
            else:
                for at in range(0, shape[0], size):
                    yield take(stream, (min(size, shape[0] - at), *shape[1:]))

    return Rows(shape, dtype, chunks)
