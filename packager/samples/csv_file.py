"""The features and the labels in CSV, as spreadsheets, loggers, NumPy and pandas save it."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array
from packager.notes import Routine
from packager.samples.arrays import LazyArray
from packager.samples.csv_clock import step_time
from packager.samples.csv_columns import choose_columns
from packager.samples.csv_header import read_head
from packager.samples.csv_rows import CsvRow, CsvText, as_number, is_missing, is_number
from packager.samples.recordings import StepLabels
from packager.wording import short_list

_MAY_BE_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
# Such as "Sum" or "Std. dev.". It has no digit, and more letters than a short hexadecimal id.
_CAPTION = re.compile(r"(?=\D*$).*[^\W_]{3}")
_IF_NO_DATA = "If it is no sample, remove it or start it with #."


@dataclass(frozen=True)
class _LabelCell:
    text: str
    line: int


class CsvFile:
    """The rows of data in a file. They are read again for each use, so only the labels are ever held in memory."""

    def __init__(self, path: Path, feature_names: Sequence[str], takes_one_value: bool) -> None:
        self._path = path
        self._text = CsvText(path)
        self._head = read_head(self._text)
        self.columns = choose_columns(self._head, path, feature_names, takes_one_value)
        self._first_line = self._head.data[0].line
        if self._head.header is None and self.columns.labels == [0]:
            # Here a row such as "cat,," is no title, but a sample that has lost its values.
            padded = [title.line for title in self._head.titles if len(title.cells) == self._head.width]
            self._first_line = min([self._first_line, *padded])

    def notes(self) -> list[str]:
        """They do not name the file, so that they are shown once for a folder."""
        columns = self.columns
        notes: list[str] = []
        if columns.features != sorted(columns.features):
            order = short_list(columns.names_of(columns.features))
            notes.append(Routine(f"Columns are taken by name, in the order {order}."))
        if columns.ignored:
            notes.append(Routine(f"These columns are ignored: {short_list(columns.names_of(columns.ignored))}."))
        return notes

    def step_time(self) -> float | None:
        """By its column of times, if it has one."""
        times = self.columns.times
        return step_time(self._head, times[0]) if times else None

    def starts_with_a_clock(self) -> bool:
        """Whether its first feature looks like a time or a count, and the second does not."""
        if len(self.columns.features) < 2 or self.columns.times:
            return False
        first, second = (step_time(self._head, column) for column in self.columns.features[:2])
        return first is not None and second is None

    def features(self, *, takes_gaps: bool) -> LazyArray:
        """A row for each row of data, and a column for each feature. With `takes_gaps`, a missing value is NaN."""
        columns = self.columns.features
        marks = _DecimalMarks(self._path, self._text.separator)
        count = 0
        for row in self._data_rows():
            marks.add([row.cells[column] for column in columns], row.line)
            count += 1
        marks.check()

        def chunks(size: int) -> Iterator[Array]:
            rows = self._data_rows()
            while chunk := [self._numbers(row, columns, takes_gaps) for row in itertools.islice(rows, size)]:
                yield np.array(chunk)

        return LazyArray((count, len(columns)), np.dtype(float), chunks)

    def labels(self, rows_per_sample: int) -> Array:
        """One for each sample: numbers where all are numbers, and otherwise class names."""
        column = self._label_column()
        rows = self._data_rows()
        cells = []
        while group := [_LabelCell(row.cells[column], row.line) for row in itertools.islice(rows, rows_per_sample)]:
            cells.append(self._common_label(group))
        return self._label_values(cells)

    def step_labels(self) -> StepLabels:
        column = self._label_column()
        places: dict[str, int] = {"": -1}
        cells: list[_LabelCell] = []
        indices = []
        for row in self._data_rows():
            text = row.cells[column]
            if text not in places:
                places[text] = len(cells)
                cells.append(_LabelCell(text, row.line))
            indices.append(places[text])
        return StepLabels(self._label_values(cells), np.array(indices))

    def _label_column(self) -> int:
        if len(self.columns.labels) > 1:
            names = short_list(self.columns.names_of(self.columns.labels))
            raise InputError(f"Several columns of {self._path} could hold the labels: {names}. Keep one of them.")
        return self.columns.labels[0]

    def _label_values(self, cells: list[_LabelCell]) -> Array:
        column = self._label_column()
        if not all(is_number(cell.text) or is_missing(cell.text) for cell in cells):
            return np.array([cell.text for cell in cells], object)
        marks = _DecimalMarks(self._path, self._text.separator)
        for cell in cells:
            marks.add([cell.text], cell.line)
        marks.check()
        return np.array([self._number(cell.text, cell.line, column) for cell in cells])

    def _common_label(self, cells: list[_LabelCell]) -> _LabelCell:
        """The label of the rows of one sample. Some of them may leave it out."""
        filled = [cell for cell in cells if cell.text]
        if not filled:
            raise InputError(f"Line {cells[0].line} of {self._path} has no label. Complete it. {_IF_NO_DATA}")
        first = filled[0]
        for cell in filled:
            if cell.text != first.text:
                raise InputError(
                    f"Lines {cells[0].line} to {cells[-1].line} of {self._path} are one sample, but have the labels "
                    f"{first.text[:40]!r} and {cell.text[:40]!r}. Give each sample {len(cells)} rows with one label."
                )
        return first

    def _data_rows(self) -> Iterator[CsvRow]:
        width = self._head.width
        for row in self._text.rows():
            if row.line < self._first_line or self._text.is_comment(row):
                continue
            if not row.width <= width <= len(row.cells):
                raise InputError(
                    f"Line {row.line} of {self._path} has {row.width} values, where {self._widest_line()} has "
                    f"{width}. Correct the one that is wrong. {_IF_NO_DATA}"
                )
            if self.columns.first_counts_rows:
                self._refuse_summary(row)
            yield row

    def _refuse_summary(self, row: CsvRow) -> None:
        """A spreadsheet's row of sums or means shows only by its caption, which is in a column that is not read."""
        caption = row.cells[0]
        if _CAPTION.match(caption) and not is_missing(caption) and not is_number(caption):
            raise InputError(
                f"Line {row.line} of {self._path} starts with {caption[:40]!r}, where the others have a number or a "
                f"time, so it may be a row of totals. {_IF_NO_DATA} Otherwise correct that cell."
            )

    def _widest_line(self) -> str:
        if self._head.header:
            return f"the header on line {self._head.header.line}"
        return f"line {max(self._head.data, key=lambda row: row.width).line}"

    def _numbers(self, row: CsvRow, columns: list[int], takes_gaps: bool) -> Array:
        cells = row.cells
        if takes_gaps:
            cells = ["nan" if not cell or is_missing(cell) else cell for cell in cells]
        return np.array([self._number(cells[column], row.line, column) for column in columns])

    def _number(self, cell: str, line: int, column: int) -> float:
        """`_DecimalMarks` has made sure that a comma is a decimal mark."""
        number = as_number(cell)
        if number is None:
            found = f"holds {cell[:40]!r}, which is not a number" if cell else "is empty"
            raise InputError(
                f"Line {line}, column {column + 1} of {self._path} {found}. Correct that line. {_IF_NO_DATA}"
            )
        return number


class _DecimalMarks:
    """Refuses a file in which 1,234 or 1.234 could mean either of two numbers.

    A file has one mark. A cell such as 0,5 proves that it is a decimal mark. A point needs no proof, except between
    semicolons, which spreadsheets write in the countries where a point separates thousands.
    """

    def __init__(self, path: Path, separator: str) -> None:
        self._path = path
        self._need_proof = ",." if separator == ";" else ","
        self._examples: dict[str, str] = {}
        self._proven: set[str] = set()

    def add(self, cells: list[str], line: int) -> None:
        text = "".join(cells)
        for mark in ",.":
            if mark in self._proven or mark not in text:
                continue
            for cell in cells:
                if mark in cell and is_number(cell):
                    self._examples.setdefault(mark, f"{cell[:40]!r} on line {line}")
                    if not _MAY_BE_THOUSANDS.fullmatch(cell):
                        self._proven.add(mark)

    def check(self) -> None:
        for mark, example in self._examples.items():
            if len(self._examples) > 1 or (mark in self._need_proof and mark not in self._proven):
                raise InputError(
                    f"In {self._path}, {self._examples.get(',', example)} may have a decimal mark or a thousands "
                    "separator. Save the numbers with a decimal point, no thousands separators, and commas between "
                    "them."
                )
