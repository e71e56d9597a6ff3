"""Finds the inputs, expected outputs and labels in whatever the user gave as samples."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array, Graph, Shape
from packager.samples.arrays import Rows, in_memory, read_npy, read_npz
from packager.samples.table import Table

SampleSource = Path | str | Array | Sequence[Array] | Mapping[str, Array]

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
_FORMS = "Give a .npy, .npz or CSV file, or a folder of images."


@dataclass
class Found:
    inputs: list[Rows]
    outputs: list[Rows] = field(default_factory=list)
    labels: Rows | None = None
    notes: list[str] = field(default_factory=list)


def one_sample(shape: Shape) -> Shape:
    """A tensor's shape without its batch axis, which the axis of samples replaces."""
    return shape[1:] if shape[:1] == (1,) else shape


def find_arrays(source: SampleSource, graph: Graph, image_scale: str | None) -> Found:
    if isinstance(source, Path | str):
        return _in_path(Path(source), graph, image_scale)
    if isinstance(source, Mapping):
        return _by_name({name: partial(_given, source[name]) for name in source}, graph, "The samples")
    per_input = isinstance(source, list | tuple) and len(source) == len(graph.inputs) > 1
    wrapped = isinstance(source, list | tuple) and len(source) == 1 and isinstance(source[0], np.ndarray)
    return Found([_given(array) for array in (source if per_input or wrapped else [source])])


def _given(array: Any) -> Rows:
    return in_memory(np.asarray(array))


def _in_path(path: Path, graph: Graph, image_scale: str | None) -> Found:
    shape = one_sample(graph.inputs[0].shape)
    if path.is_dir() or (path.suffix.lower() in _IMAGE_SUFFIXES and path.is_file()):
        return _in_images(path, shape, image_scale)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the samples to a file and give that.")
    with path.open("rb") as file:
        head = file.read(1024)
    if head.startswith(b"\x93NUMPY"):
        return Found([read_npy(path)])
    if head.startswith(b"PK"):
        return _by_name(read_npz(path), graph, str(path))
    if b"\0" in head:
        raise InputError(f"{path} is neither a NumPy file nor UTF-8 text. {_FORMS}")
    table = Table(path, shape)
    return Found([table.samples], labels=table.labels, notes=table.notes)


def _in_images(path: Path, shape: Shape, image_scale: str | None) -> Found:
    from packager.samples.images import Images  # Pillow is slow to import

    root, files = (path, sorted(path.rglob("*"))) if path.is_dir() else (path.parent, [path])
    files = [
        file
        for file in files
        if file.suffix.lower() in _IMAGE_SUFFIXES
        and (file == path or not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(root).parts))
    ]
    if not files:
        raise InputError(f"{path} holds no samples: it has no images ({', '.join(_IMAGE_SUFFIXES)}). {_FORMS}")
    images = Images(root, files, shape, image_scale)
    return Found([images.samples], labels=images.labels, notes=images.notes)


def _by_name(arrays: Mapping[str, Callable[[], Rows]], graph: Graph, origin: str) -> Found:
    known = {name.lower(): load for name, load in arrays.items()} | dict(arrays)

    def numbered(prefix: str) -> list[str]:
        return list(itertools.takewhile(known.__contains__, (f"{prefix}_{index}" for index in itertools.count())))

    own = [tensor.name for tensor in graph.inputs]
    unlabelled = [name for name in arrays if name.lower() != "y"]
    choices = [numbered("input"), own, ["x"], unlabelled if len(unlabelled) == 1 else []]
    names = next((names for names in choices if names and all(name in known for name in names)), None)
    if names is None:
        raise InputError(
            f"{origin}: no array is called x or input_0 (found: {', '.join(arrays) or 'none'}). "
            "Save the samples with numpy.savez(path, x=samples, y=labels)."
        )
    return Found(
        [known[name]() for name in names],
        [known[name]() for name in numbered("output")],
        known["y"]() if "y" in known and "y" not in names else None,
    )
