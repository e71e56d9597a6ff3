"""How `run` shows its results: as a table on the screen or in a CSV file, or as JSON."""

import csv
import dataclasses
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packager.cli.output import printable, table
from packager.files import write_whole

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from packager.api import FoundObject, Model, Samples, TopClass

_MOST_VALUES_SHOWN = 64
_MOST_COLUMNS_OF_SCORES = 12


@dataclasses.dataclass(frozen=True)
class _Column:
    heading: str
    cells: "Sequence[object] | NDArray[Any]"
    is_number: bool = False


def as_json(model: "Model", samples: "Samples", results: "list[NDArray[Any]]") -> dict[str, Any]:
    from packager import api

    if model.gives_objects:
        found = api.objects(model, results, samples)
        return {"objects": [[dataclasses.asdict(each) for each in objects] for objects in found]}
    if model.gives_classes:
        return {"top": [best and dataclasses.asdict(best) for best in api.top(model, results)]}
    return {}


def print_results(model: "Model", samples: "Samples", results: "list[NDArray[Any]]", with_classes: bool) -> None:
    """A row for each result, or for each object that a detector found."""
    columns = _answer_columns(model, samples, results, with_classes)
    if not model.gives_objects:
        columns += _rounded_outputs(model, results)
    headers = [f"{'>' if column.is_number else ''}{printable(column.heading)}" for column in columns]
    table(headers, zip(*(column.cells for column in columns), strict=True))


def save_csv(model: "Model", samples: "Samples", results: "list[NDArray[Any]]", with_classes: bool, path: Path) -> None:
    """The rows that `print_results` shows, with a column for every value of the outputs, and all its digits."""
    columns = _answer_columns(model, samples, results, with_classes)
    if not model.gives_objects:
        columns += _exact_outputs(model, results)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(column.heading for column in columns)
    writer.writerows(zip(*(column.cells for column in columns), strict=True))
    write_whole(path, text.getvalue().encode(errors="replace"))


def _answer_columns(
    model: "Model", samples: "Samples", results: "list[NDArray[Any]]", with_classes: bool
) -> list[_Column]:
    """Which sample a row is for, and its class or its object."""
    from packager import api

    columns = _sample_columns(model, samples)
    if model.gives_objects:
        return _object_columns(columns, api.objects(model, results, samples))
    if with_classes and model.labels and model.gives_classes:
        columns.append(_Column("Class", [_name(best) for best in api.top(model, results)]))
    return columns


def _sample_columns(model: "Model", samples: "Samples") -> list[_Column]:
    """The file, unless there is only one. Then the moment or the number within it, unless each has only one."""
    from packager import api

    places = samples.places()
    files = [place.file for place in places]
    columns = [_Column("File", files)] if len(set(files)) > 1 else []
    moments = api.moments(model, samples)
    if moments and moments[0].seconds is not None:
        columns.append(_Column("Seconds", [f"{moment.seconds:.2f}" for moment in moments], is_number=True))
    elif moments:
        columns.append(_Column("Step", [moment.steps for moment in moments], is_number=True))
    elif not columns or any(place.number for place in places):
        columns.append(_Column("Sample", [place.number for place in places], is_number=True))
    return columns


def _name(answer: "TopClass | FoundObject | None") -> str:
    if answer is None:
        return "-"
    return str(answer.index) if answer.label is None else answer.label


def _object_columns(sample_columns: list[_Column], found: "list[list[FoundObject]]") -> list[_Column]:
    """A sample with no object still gets a row."""
    sample_of_row = []
    objects: list[FoundObject | None] = []
    for sample, in_sample in enumerate(found):
        sample_of_row += [sample] * max(len(in_sample), 1)
        objects += in_sample or [None]
    columns = [dataclasses.replace(it, cells=[it.cells[sample] for sample in sample_of_row]) for it in sample_columns]
    columns.append(_Column("Object", [_name(it) if it else "(nothing)" for it in objects]))
    columns.append(_Column("Score", [it and f"{it.score:.3f}" for it in objects], is_number=True))
    for field in ("x", "y", "width", "height"):
        columns.append(_Column(field.capitalize(), [it and getattr(it, field) for it in objects], is_number=True))
    return columns


def _output_rows(model: "Model", results: "list[NDArray[Any]]") -> "dict[str, NDArray[Any]]":
    """Real values, with a row for each result. An output is called by its number, as its name is often a tool's."""
    from packager import api

    outputs = [values.reshape(len(values), -1) for values in api.real_values(model, results)]
    if len(outputs) == 1:
        return {"Output": outputs[0]}
    return {f"Output {number}": rows for number, rows in enumerate(outputs)}


def _labels_name_the_scores(model: "Model", results: "list[NDArray[Any]]") -> bool:
    return len(results) == 1 and results[0][0].size == len(model.labels)


def _rounded_outputs(model: "Model", results: "list[NDArray[Any]]") -> list[_Column]:
    outputs = _output_rows(model, results)
    if _labels_name_the_scores(model, results) and len(model.labels) <= _MOST_COLUMNS_OF_SCORES:
        return [
            _Column(label, [f"{score:.3f}" for score in scores], is_number=True)
            for label, scores in zip(model.labels, outputs["Output"].T.tolist(), strict=True)
        ]
    return [_Column(heading, [_values_text(row) for row in rows]) for heading, rows in outputs.items()]


def _values_text(row: "NDArray[Any]") -> str:
    digits = ".4g" if row.dtype.kind == "f" else "d"
    text = " ".join(format(value, digits) for value in row[:_MOST_VALUES_SHOWN].tolist())
    if len(row) > _MOST_VALUES_SHOWN:
        text += f" ... (--output saves all {len(row):,})"
    return text


def _exact_outputs(model: "Model", results: "list[NDArray[Any]]") -> list[_Column]:
    columns = []
    for name, rows in _output_rows(model, results).items():
        headings = [name] if rows.shape[1] == 1 else [f"{name}[{index}]" for index in range(rows.shape[1])]
        if _labels_name_the_scores(model, results):
            headings = list(model.labels)
        columns += [_Column(heading, values) for heading, values in zip(headings, rows.T, strict=True)]
    return columns
