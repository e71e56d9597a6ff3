"""Matches a table's columns with a model's features by name."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from packager.errors import InputError
from packager.notes import loud_if
from packager.samples.names import folded
from packager.wording import short_list


def column_keys(names: Sequence[str], feature_names: Sequence[str]) -> list[str]:
    """For each of `names`, a text that equals the folded name of the feature that it stands for, if there is one."""
    # A feature that has a column of its very name needs no other.
    unmatched = set(map(folded, feature_names)) - set(map(folded, names))
    keys = []
    for name in names:
        exported = folded(_as_exported(name))
        keys.append(exported if exported in unmatched else folded(name))
    return keys


def _as_exported(name: str) -> str:
    """skl2onnx makes an identifier of a DataFrame's name for a column, so `width (cm)` becomes `width__cm_`."""
    identifier = re.sub(r"[^\w+]", "_", name)
    return f"_{identifier}" if re.match("[0-9]", identifier) else identifier


def columns_by_name(names: Sequence[str], feature_names: Sequence[str], origin: str) -> list[int]:
    """The position in `names` of each feature."""
    keys = column_keys(names, feature_names)
    wanted = [folded(name) for name in feature_names]
    occurrences = Counter(keys)
    lacking = [name for name, key in zip(feature_names, wanted, strict=True) if key not in occurrences]
    if lacking:
        raise InputError(
            f"{origin} has no column called {short_list(lacking)}. Columns go by name, and the model's are "
            f"{short_list(feature_names)}; its own are {short_list(names)}. Where a column holds the same "
            "quantity in the same unit, give it the model's name in the header."
        )
    wanted_keys = set(wanted)
    columns = [column for column, key in enumerate(keys) if key in wanted_keys]
    if [keys[column] for column in columns] == wanted:
        return columns
    # Names that repeat, as in x,y,z,x,y,z, cannot say where a column belongs.
    if len(columns) != len(wanted) or len(wanted_keys) != len(wanted):
        raise InputError(
            f"The columns of {origin} cannot be matched with {short_list(feature_names)}, as a name repeats. "
            "Give each column a name of its own."
        )
    position = {keys[column]: column for column in columns}
    return [position[key] for key in wanted]


def order_note(names: Sequence[str], origin: str, has_accuracy: bool) -> str:
    """For a model that does not name its features. A wrong order then shows in an accuracy, but not in a mean error."""
    note = (
        f"The model gets the columns of {Path(origin).name} in their order: {short_list(names)}. "
        "--columns, with the file that it was trained on, matches them by name."
    )
    return loud_if(not has_accuracy and not _are_in_order(names), note)


def _are_in_order(names: Sequence[str]) -> bool:
    """Whether the names show their own order, as ax, ay, az and f9, f10 do."""
    keys = [re.sub(r"\d+", lambda digits: digits[0].zfill(9), name.casefold()) for name in names]
    return keys == sorted(keys)
