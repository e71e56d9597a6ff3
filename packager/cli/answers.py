"""How `run` shows its results."""

import dataclasses
from typing import TYPE_CHECKING, Any

from packager.cli.output import say, table

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from packager.api import FoundObject, Model, Samples, TopClass

_MOST_VALUES_SHOWN = 64


def as_json(model: "Model", samples: "Samples", results: "list[NDArray[Any]]") -> dict[str, Any]:
    from packager import api

    if model.gives_objects:
        found = api.objects(model, results, samples)
        return {"objects": [[dataclasses.asdict(each) for each in objects] for objects in found]}
    if model.gives_classes:
        return {"top": [best and dataclasses.asdict(best) for best in api.top(model, results)]}
    return {}


def print_results(model: "Model", samples: "Samples", results: "list[NDArray[Any]]", with_classes: bool) -> None:
    """A detector's objects, or else every output. Where there are labels, each row starts with its sample's."""
    from packager import api

    if model.gives_objects:
        _print_objects(api.objects(model, results, samples))
        return
    has_names = with_classes and model.labels and model.gives_classes
    names = [_name(best) for best in api.top(model, results)] if has_names else []
    for tensor, values in zip(model.outputs, api.real_values(model, results), strict=True):
        _print_output(tensor.name, values, names)


def _name(answer: "TopClass | FoundObject | None") -> str:
    if answer is None:
        return "-"
    return str(answer.index) if answer.label is None else answer.label


def _print_objects(found: "list[list[FoundObject]]") -> None:
    rows: list[tuple[Any, ...]] = []
    for sample, objects in enumerate(found):
        rows += [(sample, _name(it), f"{it.score:.3f}", it.x, it.y, it.width, it.height) for it in objects]
        if not objects:
            rows.append((sample, "(nothing)", *[None] * 5))
    table([">Sample", "Object", ">Score", ">X", ">Y", ">Width", ">Height"], rows)


def _print_output(name: str, values: "NDArray[Any]", classes: list[str]) -> None:
    say(f"{name}:")
    class_width = max(map(len, classes), default=0)
    for sample, row in enumerate(values.reshape(len(values), -1)):
        text = " ".join(f"{value:.4g}" for value in row[:_MOST_VALUES_SHOWN].tolist())
        if len(row) > _MOST_VALUES_SHOWN:
            text += f" ... (--output saves all {len(row):,})"
        if classes:
            text = f"{classes[sample]:<{class_width}}  {text}"
        say(f"{sample:>4}  {text}")
