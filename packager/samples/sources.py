"""Picks the reader for whatever the user gave as samples."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array, Graph
from packager.reference.samples import sample_shape
from packager.samples.arrays import LazyArray, SampleArrays, in_memory, read_npy, read_npz
from packager.samples.csv_file import read_csv
from packager.samples.images import IMAGE_SUFFIXES, read_images
from packager.samples.named_arrays import read_named_arrays

# A file or folder, an array, a list with an array for each input, a mapping like a .npz file, or a list of sources.
SampleSource = str | os.PathLike[str] | Array | Mapping[str, Array] | Sequence[Any]

_NPY_MAGIC = b"\x93NUMPY"
_ZIP_MAGIC = b"PK\x03\x04"


def each_source(given: SampleSource) -> list[SampleSource]:
    """A list that has paths or mappings holds several sources. One of nothing but arrays is one source."""
    if not isinstance(given, list | tuple):
        return [given]
    if len(given) == 1 or any(isinstance(item, str | os.PathLike | Mapping) for item in given):
        return [source for item in given for source in each_source(item)]
    return [given]


def origin_of(source: SampleSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the given array"


def read_source(source: SampleSource, graph: Graph, feature_names: Sequence[str], with_answers: bool) -> SampleArrays:
    """`with_answers` asks for the labels and the expected outputs. `feature_names` select a CSV file's columns."""
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(source), graph, feature_names, with_answers)
    origin = origin_of(source)
    if isinstance(source, Mapping):
        if not all(isinstance(name, str) for name in source):
            raise InputError("Call the arrays input_0, input_1 and so on, or give them as a list.")
        arrays = {name: partial(_given_item, source, name) for name in source}
        return read_named_arrays(arrays, origin, graph, with_answers)
    if isinstance(source, list | tuple) and len(graph.inputs) > 1:
        return SampleArrays(origin, [_given(array) for array in source])
    return SampleArrays(origin, [_given(source)])


def _given(array: Any) -> LazyArray:
    values = np.asarray(array)
    if values.dtype.hasobject:
        # pandas keeps names, and often numbers too, as Python objects.
        values = np.array(values.tolist())
    return in_memory(values)


def _given_item(arrays: Mapping[str, Any], name: str) -> LazyArray:
    return _given(arrays[name])


def _read_path(path: Path, graph: Graph, feature_names: Sequence[str], with_answers: bool) -> SampleArrays:
    shape = sample_shape(graph.inputs[0].shape)
    if path.is_dir() or (path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()):
        return read_images(path, shape, with_answers)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the samples to a file and give that.")
    with path.open("rb") as file:
        magic = file.read(len(_NPY_MAGIC))
    if magic == _NPY_MAGIC:
        return SampleArrays(str(path), [read_npy(path)])
    if magic.startswith(_ZIP_MAGIC):
        arrays = read_npz(path)
        if not arrays:
            raise InputError(
                f"{path} is an archive or a spreadsheet, with no NumPy arrays in it. Unpack it, or save it as CSV."
            )
        return read_named_arrays(arrays, str(path), graph, with_answers)
    return read_csv(path, shape, feature_names, with_answers)
