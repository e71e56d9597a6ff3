"""Recordings: a sensor's steps in the order in which they came. They become samples by being cut into windows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array, Graph, Shape
from packager.notes import Routine, loud_if
from packager.reference.samples import sample_shape
from packager.samples.arrays import LazyArray, SampleArrays, in_memory
from packager.samples.rates import Timing
from packager.stream.windows import AmbiguousWindow, WindowShape, find_window, is_flattened

if TYPE_CHECKING:
    from packager.audio.settings import FrontEnd

# A flattened input of fewer steps is more likely a plain row of features, from which the file lacks some.
FEWEST_FLATTENED_STEPS = 8
_ROWS_READ_AT_A_TIME = 4096


class ShortRecording(InputError):
    """It holds no whole window."""


@dataclass(frozen=True)
class Cutting:
    """How recordings become windows."""

    hop: int | None = None  # without one, windows lie side by side
    features: int | None = None  # the values in a step, where the user has said so
    window: WindowShape | None = None  # where that is settled already, as for a stream
    # Without this or a hop, a file must hold whole samples, since a row too few would shift all later ones.
    takes_any_length: bool = False
    front_end: "FrontEnd | None" = None  # for a bare network: what turns sound into its steps
    timing: Timing | None = None  # of the calibration's recordings, which others should share

    @property
    def is_asked_for(self) -> bool:
        return self.takes_any_length or self.hop is not None

    def window_for(self, graph: Graph, columns: int, is_csv: bool) -> WindowShape | None:
        """The model's window, if rows of this many values are its steps."""
        if len(graph.inputs) != 1:
            return None
        is_flat = is_flattened(graph.inputs[0])
        known = self._known_window(graph)
        if known and known.features == columns:
            return known
        # Otherwise the columns say what a step is, where the model leaves that open. A flattened input always does.
        if self.window or self.features or (known and not is_flat):
            return None
        try:
            window = find_window(graph, columns)
        except InputError:
            return None
        if is_flat and self.hop is None:
            is_plausible = is_csv and columns > 1 and window.steps >= FEWEST_FLATTENED_STEPS
            return window if is_plausible else None
        return window if window.steps > 1 else None

    def knows_a_step(self, graph: Graph) -> bool:
        return len(graph.inputs) == 1 and self._known_window(graph) is not None

    def _known_window(self, graph: Graph) -> WindowShape | None:
        try:
            return self.window or find_window(graph, self.features)
        except AmbiguousWindow:
            return None


@dataclass(frozen=True)
class StepLabels:
    values: Array  # each label once
    indices: Array  # for each step, its label's place in `values`, or -1 where it has none


@dataclass(frozen=True)
class Recording:
    origin: str
    steps: LazyArray  # (steps, features)
    labels: StepLabels | None = None
    feature_names: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)


def cut_into_windows(recording: Recording, graph: Graph, window: WindowShape, hop: int | None) -> SampleArrays:
    """Steps after the last whole window are left out, as a board would still be waiting for more."""
    stride = hop or window.steps
    starts = range(0, len(recording.steps) - window.steps + 1, stride)
    if not starts:
        raise ShortRecording(
            f"{recording.origin} has {len(recording.steps):,} steps, and the model's window takes {window.steps:,}. "
            "Give a longer recording."
        )
    shape = sample_shape(graph.inputs[0].shape)
    notes = [*recording.notes, _how_it_is_cut(window, stride)]
    labels = None
    is_scored = None
    if recording.labels:
        labels, is_scored = _window_labels(recording.labels, np.array(starts), window.steps, recording.origin)
        if unscored := int(np.count_nonzero(~is_scored)):
            note = (
                f"{unscored:,} of the {len(starts):,} windows of {recording.origin} have no label or several, and are "
                "not scored."
            )
            # Some windows always span a change of label. Where most do, the accuracy says little.
            notes.append(loud_if(unscored > len(starts) / 2, note))

    def chunks(size: int) -> Iterator[Array]:
        return _windows(recording.steps, window, starts, size, shape)

    return SampleArrays(
        recording.origin,
        inputs=[LazyArray((len(starts), *shape), recording.steps.dtype, chunks)],
        labels=None if labels is None else in_memory(labels),
        is_scored=is_scored,
        feature_names=recording.feature_names,
        is_recording=True,
        step_values=window.features,
        notes=notes,
    )


def _how_it_is_cut(window: WindowShape, stride: int) -> str:
    spacing = "side by side" if stride == window.steps else f"with a hop of {stride:,}"
    return Routine(
        f"Each recording is cut into windows of {window.steps:,} steps of {window.features:,} values, {spacing}."
    )


def _windows(steps: LazyArray, window: WindowShape, starts: range, size: int, shape: Shape) -> Iterator[Array]:
    """`size` windows at a time. It holds only those, and the steps that the next one shares with them."""
    unread = steps.chunks(max(window.steps, _ROWS_READ_AT_A_TIME))
    held = np.empty((0, window.features), steps.dtype)
    held_from = 0
    for first in range(0, len(starts), size):
        windows = []
        for start in starts[first : first + size]:
            while held_from + len(held) < start + window.steps:
                finished = min(start - held_from, len(held))
                held = np.concatenate([held[finished:], next(unread).reshape(-1, window.features)])
                held_from += finished
            windows.append(held[start - held_from :][: window.steps].copy())
        yield window.as_inputs(np.array(windows)).reshape(-1, *shape)


def _window_labels(labels: StepLabels, starts: Array, steps: int, origin: str) -> tuple[Array, Array]:
    """Each window's label, and whether it has one: its labelled steps must all agree. The others get a stand-in."""
    labelled_steps = np.flatnonzero(labels.indices >= 0)
    indices = labels.indices[labelled_steps]
    changes_before = np.concatenate([[0], np.cumsum(indices[1:] != indices[:-1])])
    first = np.searchsorted(labelled_steps, starts)
    end = np.searchsorted(labelled_steps, starts + steps)
    is_scored = first < end
    is_scored[is_scored] = changes_before[first[is_scored]] == changes_before[end[is_scored] - 1]
    if not is_scored.any():
        raise InputError(
            f"No window of {steps:,} steps in {origin} has one label throughout. Label longer stretches, or remove "
            "the column of labels."
        )
    first[~is_scored] = first[is_scored][0]
    return labels.values[indices[first]], is_scored
