"""Reads an HDF5 file from stdin, and writes what Keras keeps in one to stdout. `hdf5.py` runs this as a program.

The output is one line of JSON, and then the bytes of each numeric dataset in the order of the line. The line is either

    {"refusal": "the rest of a sentence that starts with the file's name"}
    {"groups": {path: {attribute: [text, ...]}}, "datasets": {path: {"dtype": ..., "shape": [...]} or null}}

A dataset is null where it does not hold numbers. The root's path is "".
"""

import io
import json
import math
import sys
from typing import Any

import h5py
import numpy as np

_ATTRIBUTES = ("model_config", "keras_version", "backend", "layer_names", "weight_names")
_OPTIMIZER_GROUPS = ("optimizer", "optimizer_weights")
# h5py turns each of the library's errors into one of these, by a table of its own.
_LIBRARY_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, MemoryError)


class _Refusal(Exception):
    pass


class _Hdf5Walk:
    def __init__(self, max_bytes: int) -> None:
        self.groups: dict[str, dict[str, list[str]]] = {}
        self.datasets: dict[str, dict[str, Any] | None] = {}
        self.arrays: list[np.ndarray] = []
        self._max_bytes = max_bytes
        self._bytes_read = 0

    def read(self, root: h5py.Group) -> None:
        seen = {root.id}
        pending = [("", root)]
        while pending:
            path, group = pending.pop()
            self.groups[path] = {name: _texts(group.attrs[name]) for name in group.attrs if _is_wanted(name)}
            for name in group:
                # In a file that lists its layers at the root, a layer may have such a name.
                if group is root and name in _OPTIMIZER_GROUPS and "layer_names" not in root.attrs:
                    continue
                inner_path = f"{path}/{name}" if path else str(name)
                if not isinstance(group.get(name, getlink=True), h5py.HardLink):
                    raise _link_refusal(inner_path)
                item = group[name]
                if isinstance(item, h5py.Dataset):
                    self._read_dataset(inner_path, item)
                elif isinstance(item, h5py.Group):
                    if item.id in seen:
                        raise _link_refusal(inner_path)
                    seen.add(item.id)
                    pending.append((inner_path, item))

    def _read_dataset(self, path: str, dataset: h5py.Dataset) -> None:
        if dataset.external or dataset.is_virtual:
            raise _Refusal(f"has weights ({path}) that lie in another file. Save the model again as one file.")
        if dataset.dtype.kind not in "fiu" or dataset.shape is None:
            self.datasets[path] = None
            return
        # The library unpacks a whole chunk, however little of it the dataset uses.
        elements = max(math.prod(dataset.shape), math.prod(dataset.chunks or ()))
        self._bytes_read += elements * dataset.dtype.itemsize
        if self._bytes_read > self._max_bytes:
            raise _Refusal(f"has weights that exceed the limit of {self._max_bytes:,} bytes. Use a smaller model.")
        values = np.asarray(dataset[()], order="C")
        self.datasets[path] = {"dtype": values.dtype.str, "shape": values.shape}
        self.arrays.append(values)


def _link_refusal(path: str) -> _Refusal:
    return _Refusal(
        f"holds a link ({path}) where Keras stores data, and mcupack follows no links. "
        "Save the model again as one file."
    )


def _is_wanted(attribute: str | bytes) -> bool:
    return isinstance(attribute, str) and attribute.startswith(_ATTRIBUTES)


def _texts(value: Any) -> list[str]:
    """Keras has stored its attributes both as bytes and as text, singly and in arrays."""
    items = value.ravel().tolist() if isinstance(value, np.ndarray) else [value]
    return [item.decode() if isinstance(item, bytes) else str(item) for item in items]


def main(max_bytes: int) -> None:
    content = io.BytesIO(sys.stdin.buffer.read())
    walk = _Hdf5Walk(max_bytes)
    try:
        with h5py.File(content, "r") as file:
            # The library's own tour goes through every index, and so finds damage that look-ups by name pass by.
            h5py.h5o.visit(file.id, lambda name: None)
            walk.read(file)
    except _Refusal as refusal:
        _write({"refusal": str(refusal)}, [])
    except _LIBRARY_ERRORS as error:
        _write({"refusal": f"is cut off or damaged ({error}). Download or save it again."}, [])
    else:
        _write({"groups": walk.groups, "datasets": walk.datasets}, walk.arrays)


def _write(line: dict[str, Any], arrays: list[np.ndarray]) -> None:
    sys.stdout.buffer.write(json.dumps(line).encode() + b"\n")
    for values in arrays:
        sys.stdout.buffer.write(values.tobytes())


if __name__ == "__main__":
    main(max_bytes=int(sys.argv[1]))
