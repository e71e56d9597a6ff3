"""Picks the reader for whatever the user gave as samples."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array, Graph
from packager.reference.samples import sample_shape
from packager.samples.arrays import LazyArray, SampleArrays, in_memory, read_npy, read_npz
from packager.samples.column_order import column_keys, columns_by_name
from packager.samples.folders import files_below
from packager.samples.named_arrays import read_named_arrays
from packager.samples.names import folded
from packager.samples.pictures import PICTURE_SUFFIXES, read_pictures
from packager.samples.recording_folders import read_recordings, with_classes
from packager.samples.recordings import Cutting, Recording, StepLabels, cut_into_windows
from packager.samples.sounds import Listener, as_sound, read_sound, read_wav
from packager.samples.wav import SOUND_SUFFIXES, is_wav

# A file or folder, an array, a list with an array for each input, a mapping like a .npz file, or a list of sources.
SampleSource = str | os.PathLike[str] | Array | Mapping[str, Array] | Sequence[Any]

RECORDING_SUFFIXES = (".csv", ".tsv", ".npy")  # of the files that count in a folder

# Loggers and data platforms write these, each in a layout of its own.
_UNREAD_FORMATS = (".json", ".jsonl", ".cbor")

_MAGIC_BYTES = 12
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


@dataclass(frozen=True)
class ReadRules:
    """What the readers need to know besides the source."""

    graph: Graph
    feature_names: tuple[str, ...]  # they select a table's columns
    with_answers: bool  # whether to read the labels and the expected outputs
    class_names: Sequence[str]
    cutting: Cutting
    expects_pictures: bool  # it decides for a folder that holds both pictures and recordings

    @property
    def listener(self) -> Listener:
        return Listener(self.graph, self.cutting.front_end, self.cutting.hop)


def read_source(source: SampleSource, rules: ReadRules) -> list[SampleArrays]:
    """One for each file of a folder of recordings, and otherwise one in all."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return _read_folder(path, rules) if path.is_dir() else [_read_file(path, rules)]
    origin = origin_of(source)
    if isinstance(source, Mapping):
        if not all(isinstance(name, str) for name in source):
            raise InputError("Call the arrays input_0, input_1 and so on, or give them as a list.")
        arrays = {name: partial(_given_item, source, name, rules.feature_names) for name in source}
        found = read_named_arrays(arrays, origin, rules.graph, rules.with_answers)
    elif isinstance(source, list | tuple) and len(rules.graph.inputs) > 1:
        found = SampleArrays(origin, [_given(array) for array in source])
    else:
        found = SampleArrays(origin, [_given(source, rules.feature_names)])
    return [_cut_if_recording(found, rules)]


def _given(array: Any, feature_names: Sequence[str] = ()) -> LazyArray:
    values = np.asarray(array)
    names = list(getattr(array, "columns", ()))  # a DataFrame has them
    if _name_the_features(names, feature_names):
        values = values[:, columns_by_name(names, feature_names, "The given table")]
    if values.dtype.hasobject:
        # pandas keeps names, and often numbers too, as Python objects.
        values = np.array(values.tolist())
    return in_memory(values)


def _name_the_features(names: Sequence[Any], feature_names: Sequence[str]) -> bool:
    """A table with none of the model's names is a plain array. It may hold labels or outputs."""
    if len(names) != len(feature_names) or not all(isinstance(name, str) for name in names):
        return False
    return not set(column_keys(names, feature_names)).isdisjoint(map(folded, feature_names))


def _given_item(arrays: Mapping[str, Any], name: str, feature_names: Sequence[str]) -> LazyArray:
    return _given(arrays[name], feature_names)


def _read_folder(root: Path, rules: ReadRules) -> list[SampleArrays]:
    files = _recordings_below(root, rules)
    if not files and not rules.expects_pictures and not files_below(root, PICTURE_SUFFIXES):
        if unread := files_below(root, _UNREAD_FORMATS):
            raise _not_read(unread[0])
        kinds = ".wav" if rules.listener.takes_sound else ", ".join(RECORDING_SUFFIXES)
        raise InputError(
            f"{root} holds no samples: it has no recordings ({kinds}) and no pictures. Rename files of another "
            "suffix, or give each by its own name."
        )
    if not files or (rules.expects_pictures and files_below(root, PICTURE_SUFFIXES)):
        return [read_pictures(root, sample_shape(rules.graph.inputs[0].shape), rules.with_answers)]
    cutting = replace(rules.cutting, takes_any_length=True)

    def read_one(file: Path, earlier_names: tuple[str, ...]) -> SampleArrays:
        return _read_file(file, replace(rules, cutting=cutting, feature_names=rules.feature_names or earlier_names))

    found = read_recordings(root, files, read_one)
    if not rules.with_answers:
        return list(found.values())
    return with_classes(root, files, found, rules.graph, rules.class_names)


def _recordings_below(root: Path, rules: ReadRules) -> list[Path]:
    """The model decides for a folder that holds both kinds. Sound that is not .wav is listed too, to be refused."""
    sounds = files_below(root, SOUND_SUFFIXES)
    readings = files_below(root, RECORDING_SUFFIXES)
    if rules.listener.takes_sound:
        return sounds or readings
    return readings or sounds


def _read_file(path: Path, rules: ReadRules) -> SampleArrays:
    graph = rules.graph
    if path.suffix.lower() in PICTURE_SUFFIXES and path.is_file():
        return read_pictures(path, sample_shape(graph.inputs[0].shape), rules.with_answers)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the samples to a file and give that.")
    with path.open("rb") as file:
        magic = file.read(_MAGIC_BYTES)
    if is_wav(magic) or path.suffix.lower() in SOUND_SUFFIXES:
        return read_wav(path, rules.listener)
    if magic.startswith(_NPY_MAGIC):
        return _cut_if_recording(SampleArrays(str(path), [read_npy(path)]), rules)
    if magic.startswith(_ZIP_MAGIC):
        arrays = read_npz(path)
        if not arrays:
            raise InputError(
                f"{path} is an archive or a spreadsheet, with no NumPy arrays in it. Unpack it, or save it as CSV."
            )
        return _cut_if_recording(read_named_arrays(arrays, str(path), graph, rules.with_answers), rules)
    if path.suffix.lower() in _UNREAD_FORMATS:
        raise _not_read(path)
    from packager.samples.csv_samples import read_csv

    return read_csv(path, graph, rules.feature_names, rules.with_answers, rules.cutting)


def _not_read(path: Path) -> InputError:
    return InputError(
        f"{path} is {path.suffix[1:].upper()}, which is not read as samples. Save its values as CSV, with a row for "
        "each reading or sample under a row of names. Save sound as .wav."
    )


def _cut_if_recording(found: SampleArrays, rules: ReadRules) -> SampleArrays:
    """An array of (steps, features), or of one feature's steps, is a recording unless its rows are whole samples."""
    steps = found.inputs[0] if len(found.inputs) == 1 else None
    sound = None if steps is None or found.labels is not None else as_sound(steps, rules.listener)
    if sound is not None:
        return replace(read_sound(sound, found.origin, rules.listener), outputs=found.outputs)
    if steps is None or len(steps.shape) not in (1, 2) or not rules.cutting.is_asked_for:
        return found
    if steps.dtype.kind not in "fiub" or 0 in steps.shape:
        return found
    window = rules.cutting.window_for(rules.graph, math.prod(steps.shape[1:]), is_csv=False)
    if window is None or (window.steps == 1 and rules.cutting.hop is None):
        return found
    label_of_each_step = found.labels is not None and found.labels.shape == (len(steps),)
    if found.labels is not None and not label_of_each_step:
        return found
    labels = None
    if found.labels is not None:
        labels = StepLabels(*np.unique(found.labels.whole(), return_inverse=True))
    windows = cut_into_windows(Recording(found.origin, steps, labels), rules.graph, window, rules.cutting.hop)
    return replace(windows, outputs=found.outputs)
