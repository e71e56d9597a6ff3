"""Which columns of a CSV file are features, and which holds the labels.

A column's name and contents decide its role. How many features the model takes is only checked afterwards, so a
missing feature is never made up for by another column.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.samples.column_order import columns_by_name
from packager.samples.csv_header import LABEL_NAMES, CsvHead
from packager.samples.csv_rows import is_missing, is_number
from packager.samples.names import folded

# The names of columns that count or date the rows, in lower case.
_COUNTS = r"\#? | unnamed:\ ?0 | id | idx | index | row | sample | (row|sample)[ _](id|index|no|number)"
_TIMES = r"millis | micros | t | t\ ?[(\[_](s|ms|us)[)\]]? | time(\ ?stamp)? ([\W_].*)?"
_BOOKKEEPING = re.compile(f"{_COUNTS} | {_TIMES} | date | date[ _]?time", re.VERBOSE)

# The names of columns of text that are no labels.
_REMARKS = re.compile(r"notes?|comments?|remarks?|description|file([ _]?name)?|path")
_DATE_OR_CLOCK = re.compile(r"\d:\d\d|(?<![\d.])\d{1,4}([-/.])\d{1,2}\1\d{1,4}")


@dataclass(frozen=True)
class CsvColumns:
    """Columns by their position, from 0."""

    features: list[int]  # in the order in which the model takes them
    labels: list[int]  # more than one is ambiguous
    ignored: list[int]
    names: list[str]  # of every column; empty without a header
    first_counts_rows: bool = False  # whether the first column holds each row's number, time or date

    @property
    def times(self) -> list[int]:
        named = self.ignored if self.names else []
        return [column for column in named if re.fullmatch(_TIMES, folded(self.names[column]), re.VERBOSE)]

    def names_of(self, columns: Sequence[int]) -> list[str]:
        if not self.names:
            return [f"column {column + 1}" for column in columns]
        return [self.names[column] or f"column {column + 1}" for column in columns]


def choose_columns(head: CsvHead, path: Path, feature_names: Sequence[str], takes_one_value: bool) -> CsvColumns:
    """`feature_names` are those that an earlier file gave the model's features, if any did."""
    filled = [column for column in range(head.width) if any(row.cell(column) for row in head.data)]
    texts = [column for column in filled if _holds_text(head, column)]
    dates = [column for column in filled if _holds_dates(head, column)]
    if head.header is None:
        others = _without(filled, dates)
        labels = _lone_text_at_an_end(_without(texts, dates), others)
        return CsvColumns(features=_without(others, labels), labels=labels, ignored=dates, names=[])

    names = head.header.cells[: head.width]
    keys = [folded(name) for name in names]
    bookkeeping = dates + [column for column in filled if _BOOKKEEPING.fullmatch(keys[column])]
    labels = _named_labels(keys, takes_one_value)
    if feature_names:
        features = columns_by_name(names, feature_names, str(path))
    else:
        features = _without(filled, [*labels, *texts, *bookkeeping])
    labels = _without([column for column in labels if column in filled], features)
    if not labels:
        remarks = [column for column in texts if _REMARKS.fullmatch(keys[column])]
        others = _without(filled, [*bookkeeping, *remarks])
        labels = _lone_text_at_an_end(_without(texts, [*bookkeeping, *remarks, *features]), others)
    ignored = _without(filled, [*features, *labels])
    first_counts_rows = 0 in ignored and 0 in bookkeeping and _holds_numbers_or_dates(head, 0)
    return CsvColumns(features, labels, ignored, names, first_counts_rows=first_counts_rows)


def _holds_text(head: CsvHead, column: int) -> bool:
    """Whether most of its cells are text. In a column of numbers, a cell of text is a fault in that line."""
    cells = [row.cell(column) for row in head.data if row.cell(column)]
    texts = [cell for cell in cells if not is_number(cell) and not is_missing(cell)]
    return 2 * len(texts) > len(cells)


def _holds_dates(head: CsvHead, column: int) -> bool:
    return all(_DATE_OR_CLOCK.search(row.cell(column)) for row in head.data)


def _holds_numbers_or_dates(head: CsvHead, column: int) -> bool:
    """In most of its cells."""
    cells = [row.cell(column) for row in head.data]
    suitable = [cell for cell in cells if is_number(cell) or _DATE_OR_CLOCK.search(cell)]
    return 2 * len(suitable) > len(cells)


def _named_labels(keys: list[str], takes_one_value: bool) -> list[int]:
    named = [column for column, key in enumerate(keys) if key in LABEL_NAMES]
    other_than_y = [column for column in named if keys[column] != "y"]
    # Beside x or z, y is a sensor's axis. But for a function of one value, the columns x and y mean y = f(x).
    y_is_an_axis = "z" in keys or ("x" in keys and not takes_one_value)
    return other_than_y if other_than_y or y_is_an_axis else named


def _lone_text_at_an_end(texts: list[int], columns: list[int]) -> list[int]:
    return texts if len(texts) == 1 and texts[0] in (columns[0], columns[-1]) else []


def _without(columns: Sequence[int], removed: Sequence[int]) -> list[int]:
    unwanted = set(removed)
    return [column for column in columns if column not in unwanted]
