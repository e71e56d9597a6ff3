"""--columns: the names of a model's features, in the order in which it was trained on them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packager.errors import InputError
from packager.graph.editing import copy_graph
from packager.graph.model import Graph, Tensor
from packager.samples.column_order import column_keys
from packager.samples.names import folded
from packager.samples.recordings import FEWEST_FLATTENED_STEPS
from packager.wording import short_list

Columns = Sequence[str] | str | os.PathLike[str] | None


def column_names(columns: Columns) -> tuple[str, ...]:
    """From a list, or from the header of a CSV file."""
    if columns is None:
        return ()
    if isinstance(columns, str | os.PathLike):
        return _features_of_file(Path(columns))
    if not isinstance(columns, Sequence) or not all(isinstance(name, str) for name in columns):
        raise InputError(f"Give columns as a list of names or as a CSV file's path, not as {columns!r:.40}.")
    return tuple(columns)


def _features_of_file(path: Path) -> tuple[str, ...]:
    from packager.samples.csv_file import CsvFile  # `check` does without it

    try:
        found = CsvFile(path, feature_names=(), takes_one_value=False).columns
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. --columns takes a CSV file, and a recipe also a list of names."
        ) from error
    if not found.names:
        raise InputError(f"{path} has no header, so it cannot name the columns. Put a row of names above its data.")
    return tuple(found.names_of(found.features))


def with_columns(graph: Graph, names: tuple[str, ...]) -> Graph:
    if not names:
        return graph
    if len(graph.inputs) != 1 or not _suit(len(names), graph.inputs[0]):
        shapes = " and ".join(str(tensor.shape) for tensor in graph.inputs)
        raise InputError(
            f"--columns names {len(names)} features ({short_list(names)}), and the model takes the shape {shapes}. "
            "Name just those that it was trained on. In a CSV file, a column of numbers is a feature unless it is "
            "called 'label'."
        )
    own_names = graph.inputs[0].feature_names
    if moves_a_name(column_keys(names, own_names), own_names):
        raise InputError(
            f"The model's file has its columns in another order: {short_list(own_names)}. Leave --columns out."
        )
    result = copy_graph(graph)
    result.inputs[0].feature_names = names
    return replace(result, meaning=replace(result.meaning, feature_names=names))


def _suit(count: int, tensor: Tensor) -> bool:
    """Whether so many features are a whole sample, or one step of it."""
    steps, left_over = divmod(tensor.size, count)
    return left_over == 0 and (steps == 1 or steps >= FEWEST_FLATTENED_STEPS or count in tensor.shape[1:])


def moves_a_name(given: Sequence[str], own: Sequence[str]) -> bool:
    """Whether one of a file's own names is given at another place. That is a mistake, where a new name is none."""
    own_keys = [folded(name) for name in own]
    known = set(own_keys)
    pairs = zip((folded(name) for name in given), own_keys, strict=False)
    return any(key != own_key and key in known for key, own_key in pairs)
