"""Cuts the rows of a CSV file into a model's samples. A row is a whole sample, or one step of one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packager.errors import InputError
from packager.graph.model import Array, Graph, Shape
from packager.notes import Routine
from packager.reference.samples import sample_shape
from packager.samples.arrays import LazyArray, SampleArrays, in_memory
from packager.samples.csv_columns import CsvColumns
from packager.samples.csv_file import CsvFile
from packager.samples.missing import takes_missing_values
from packager.samples.recordings import Cutting, Recording, cut_into_windows
from packager.stream.windows import WindowShape
from packager.wording import short_list

_CLOCK_REMEDY = "Its first one rises in every row. If that is the time, call it 'time' in a header row, or remove it."


def read_csv(
    path: Path, graph: Graph, feature_names: Sequence[str], with_labels: bool, cutting: Cutting
) -> SampleArrays:
    """`feature_names` are those that an earlier file gave the model's features, if any did."""
    shape = sample_shape(graph.inputs[0].shape)
    step_size = cutting.window.features if cutting.window else cutting.features or _step_size(shape)
    file = CsvFile(path, feature_names, takes_one_value=step_size == 1)
    columns = file.columns
    rows = file.features(takes_gaps=takes_missing_values(graph))
    has_labels = with_labels and bool(columns.labels)
    notes = file.notes()
    if has_labels:
        notes.append(Routine(f"The labels are in {_column_text(columns, columns.labels[0])}."))
    names = tuple(columns.names_of(columns.features)) if columns.names else ()

    width = len(columns.features)
    window = cutting.window_for(graph, width, is_csv=True)
    if window and cutting.is_asked_for and (window.steps > 1 or cutting.hop):
        notes += _recording_notes(file, path, feature_names)
        recording = Recording(str(path), rows, file.step_labels() if has_labels else None, names, notes)
        return replace(cut_into_windows(recording, graph, window, cutting.hop), step_time=file.step_time())

    sample_size = math.prod(shape)
    if window is None and width != sample_size and (width != step_size or cutting.hop):
        if file.starts_with_a_clock() and width - 1 == step_size:
            raise InputError(
                f"{path} has {width} columns of features, and the model takes {step_size} at a time. {_CLOCK_REMEDY}"
            )
        if cutting.hop and step_size < sample_size and cutting.knows_a_step(graph):
            raise _wrong_step(path, columns, step_size, feature_names)
        raise _wrong_feature_count(path, columns, shape, step_size)
    window = window or WindowShape(sample_size // width, width)
    if len(rows) % window.steps:
        raise InputError(
            f"{path} has {len(rows)} rows of {width} values, but a sample of shape {shape} takes {window.steps} such "
            f"rows. Give whole samples or, if it is one recording, --hop {window.steps} or less."
        )
    if window.steps > 1:
        notes.append(Routine(f"Every {window.steps} consecutive rows of {path.name} are one sample."))

    def chunks(size: int) -> Iterator[Array]:
        for chunk in rows.chunks(size * window.steps):
            yield window.as_inputs(chunk.reshape(-1, window.steps, width)).reshape(-1, *shape)

    return SampleArrays(
        str(path),
        inputs=[LazyArray((len(rows) // window.steps, *shape), rows.dtype, chunks)],
        labels=in_memory(file.labels(window.steps)) if has_labels else None,
        feature_names=names,
        is_recording=True,
        notes=notes,
    )


def _recording_notes(file: CsvFile, path: Path, feature_names: Sequence[str]) -> list[str]:
    notes = []
    if file.starts_with_a_clock():
        notes.append(f"Warning: The model gets {len(file.columns.features)} columns of {path.name}. {_CLOCK_REMEDY}")
    if len(feature_names) > 1 and not file.columns.names:
        notes.append(
            f"In a file without a header, the columns are taken to be {short_list(feature_names)}, in this order."
        )
    return notes


def _wrong_step(path: Path, columns: CsvColumns, step_size: int, feature_names: Sequence[str]) -> InputError:
    wanted = f"a step of the model has {step_size}"
    remedy = "Keep just the columns that it was trained on, or name those with --columns."
    if feature_names:
        wanted += f" ({short_list(feature_names)})"
        remedy = "Put a row of names above its data, so that those are picked, or keep just those columns."
    if len(columns.features) < step_size:
        remedy = "Add the columns that are missing."
        if left_out := _left_out(columns):
            remedy += f" Labels, text, times and row numbers are no features, which leaves out {short_list(left_out)}."
    return InputError(f"{_features_found(path, columns)}, and {wanted}. {remedy}")


def _wrong_feature_count(path: Path, columns: CsvColumns, shape: Shape, step_size: int) -> InputError:
    count = len(columns.features)
    sample_size = math.prod(shape)
    wanted = f"a sample of shape {shape} has {sample_size} values"
    if step_size != sample_size:
        wanted += f", {step_size} to a step"
    remedy = "Give one sample a row; if a column holds the right answers, name it 'label' in a header row."
    if count and sample_size % count == 0:
        remedy += f" If each row is one step of {count} values, say so with --features {count}."
    left_out = _left_out(columns)
    if left_out and count < sample_size:
        remedy = (
            f"Labels, text, times and row numbers are no features, which leaves out {short_list(left_out)}. Add the "
            "columns that are missing. If one of those is a feature, give it another name and only numbers."
        )
    return InputError(f"{_features_found(path, columns)}, but {wanted}. {remedy}")


def _features_found(path: Path, columns: CsvColumns) -> str:
    found = f"{path} has {len(columns.features)} columns of features"
    return f"{found} ({short_list(columns.names_of(columns.features))})" if columns.names else found


def _left_out(columns: CsvColumns) -> list[str]:
    return columns.names_of(sorted([*columns.labels, *columns.ignored]))


def _step_size(shape: Shape) -> int:
    """The values of one step: 3 for (steps, 3) or (steps, 3, 1), and 1 for (steps, 1)."""
    if len(shape) == 2 and shape[1] == 1:
        return 1
    return next((size for size in reversed(shape) if size > 1), 1)


def _column_text(columns: CsvColumns, column: int) -> str:
    return f"the column {columns.names[column]!r}" if columns.names else f"column {column + 1}"
