"""Folders of recordings, with one subfolder or one file for each class."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from packager.errors import InputError
from packager.graph.model import Graph
from packager.graph.outputs import class_count, is_row
from packager.notes import Routine, loud_if
from packager.samples.arrays import SampleArrays, in_memory
from packager.samples.folders import class_folders, class_of_each
from packager.samples.labels import ClassFinder
from packager.samples.recordings import ShortRecording
from packager.samples.stacks import SampleStack
from packager.samples.wav import SOUND_SUFFIXES
from packager.wording import short_list

_NOTICEABLE_SHARE = 0.05  # of an accuracy

# Reads one file, given the names that earlier files had for the model's features.
FileReader = Callable[[Path, tuple[str, ...]], SampleArrays]


def read_recordings(root: Path, files: list[Path], read_file: FileReader) -> dict[Path, SampleArrays]:
    """Each file is a source of its own, so no window spans two. One that is shorter than a window is left out."""
    found: dict[Path, SampleArrays] = {}
    too_short = []
    feature_names: tuple[str, ...] = ()
    for file in files:
        try:
            arrays = read_file(file, feature_names)
        except ShortRecording as refusal:
            too_short.append(file.name)
            if len(too_short) == len(files):
                raise InputError(f"No recording in {root} fills a window. {refusal}") from None
            continue
        feature_names = feature_names or arrays.feature_names
        found[file] = arrays
    if too_short:
        first = next(iter(found))
        warning = (
            f"Warning: These files in {root} are shorter than a window, and are left out: {short_list(too_short)}."
        )
        found[first] = replace(found[first], notes=[*found[first].notes, warning])
    return found


def with_classes(
    root: Path, files: list[Path], found: dict[Path, SampleArrays], graph: Graph, class_names: Sequence[str]
) -> list[SampleArrays]:
    """Labels each file by its subfolder, or else by its name. A file's own labels overrule both."""
    if any(arrays.labels is not None for arrays in found.values()):
        return list(found.values())
    classes = class_of_each(files, root)
    note: str
    if classes:
        every_class = class_folders(root)
        note = Routine(f"The subfolders of {root} name the classes.")
    elif _are_named_after_classes(files, graph, class_names):
        classes = [file.stem for file in files]
        every_class = tuple(classes)
        note = Routine(f"The files in {root} name the classes.")
    else:
        note = f"The files in {root} are not one for each class, so they have no labels. Subfolders would name them."
        return [replace(arrays, notes=[*arrays.notes, note]) for arrays in found.values()]

    class_of = dict(zip(files, classes, strict=True))
    counts = {
        file: SampleStack(arrays.inputs[0], graph.inputs[0], arrays.origin).count for file, arrays in found.items()
    }
    notes = [note, *_long_clip_notes(root, counts)]
    labelled = []
    for file, arrays in found.items():
        labels = in_memory(np.full(counts[file], class_of[file], object))
        labelled.append(replace(arrays, labels=labels, class_folders=every_class, notes=[*arrays.notes, *notes]))
    return labelled


def _long_clip_notes(root: Path, window_counts: dict[Path, int]) -> list[str]:
    """Training scripts cut a clip to one window. Its other windows may hold only silence, and then count as errors."""
    long_clips = [file for file, count in window_counts.items() if count > 1 and file.suffix.lower() in SOUND_SUFFIXES]
    if not long_clips:
        return []
    windows = sum(window_counts.values())
    note = (
        f"The {len(window_counts):,} clips in {root} give {windows:,} samples, since some are longer than the model's "
        f"window, such as {long_clips[0]}. Each window counts as its clip's class, even one that misses the sound, "
        "which lowers the accuracy. For an accuracy by clip, trim the clips as in training."
    )
    later_windows = windows - len(window_counts)
    return [loud_if(later_windows > _NOTICEABLE_SHARE * windows, note)]


def _are_named_after_classes(files: list[Path], graph: Graph, class_names: Sequence[str]) -> bool:
    if class_names:
        finder = ClassFinder(class_names)
        return any(finder.positions(file.stem) for file in files)
    return any(class_count(output) == len(files) for output in graph.outputs if is_row(output))
