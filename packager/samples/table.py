"""Samples in CSV, as spreadsheets, loggers, NumPy and pandas save it: one sample a row."""

import csv
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array, Shape
from packager.samples.arrays import Rows, in_memory

_LABEL_NAMES = ("label", "labels", "class", "target", "y")
_BOOKKEEPING = re.compile(r"|#|unnamed: ?0|id|index|row|sample|t|time(stamp)?\b.*|time_.*|date")
_NUMBER = re.compile(r"[-+\u2212]?([\d.,]*\d\.?)(e[-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # not a spreadsheet's error, such as #DIV/0!
_SNIFFED_ROWS = 40
_NAMES_SHOWN = 8

Row = tuple[int, list[str]]  # the line number and the cells


class Table:
    def __init__(self, path: Path, sample_shape: Shape) -> None:
        """A row holds a whole sample, or one step of a sample's last axis."""
        self._path = path
        self.notes: list[str] = []
        self._separator = self._find_separator()
        self._first_line, header, first = self._find_start()
        self._width = len(first)
        self._values, label = self._find_columns(header, first, sample_shape)
        if header and len(self._values) > 1 and not header[self._values[0]].isdecimal():
            # A model does not name its features, so only the user can see that the order is wrong.
            shown = ", ".join(header[index] for index in self._values[:_NAMES_SHOWN])
            rest = ", ..." * (len(self._values) > _NAMES_SHOWN)
            self.notes.append(f"The model gets the columns of {path.name} in their order: {shown}{rest or '.'}")
        self._mark = self._find_decimal_mark()
        rows, per_sample = sum(1 for _ in self._body()), int(np.prod(sample_shape)) // len(self._values)
        if rows % per_sample:
            raise InputError(
                f"{path} has {rows} rows of {len(self._values)} values, but a sample of shape {sample_shape} takes "
                f"{per_sample} such rows. Give whole samples."
            )
        if per_sample > 1:
            self.notes.append(f"Every {per_sample} consecutive rows of {path.name} are one sample.")
        self.samples = Rows((rows // per_sample, *sample_shape), np.dtype(float), self._chunks)
        self._per_sample = per_sample
        self.labels = None if label is None else in_memory(self._read_labels(label))

    def _rows(self, separator: str) -> Iterator[Row]:
        # Only numbers and the label column's name matter, so a header in another encoding does no harm.
        with self._path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            for cells in reader:
                cells = [cell.strip() for cell in cells]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield reader.line_num, cells

    def _head(self, separator: str) -> list[Row]:
        return list(itertools.islice(self._rows(separator), _SNIFFED_ROWS))

    def _find_separator(self) -> str:
        """The one that yields numbers in most rows. A comma may be a decimal mark, so it comes late."""

        def score(separator: str) -> int:
            try:
                return sum(len(cells) > 1 and _is_data(cells) for _, cells in self._head(separator))
            except csv.Error:  # a long row is one overlong cell to the wrong separator
                return -1

        scores = {separator: score(separator) for separator in "\t;|, "}
        best = max(scores, key=scores.__getitem__)
        if best == "," and scores[" "] == scores[","] > 0 and self._commas_are_decimal():
            return " "
        return best if scores[best] > 0 else ";"

    def _commas_are_decimal(self) -> bool:
        return all(_NUMBER.fullmatch(cell) for cell in self._head(" ")[-1][1])

    def _find_start(self) -> tuple[int, list[str], list[str]]:
        """The first line of data, the header above it, and its cells."""
        head = self._head(self._separator)
        header: list[str] = []
        width = Counter(len(cells) for _, cells in head if _is_data(cells)).most_common(1)
        for line, cells in head:
            is_title = not all(map(_NUMBER.fullmatch, cells)) and width and len(cells) < width[0][0]
            if _is_data(cells) and not is_title and not (not header and _counts_columns(cells)):
                return line, header, cells
            if width and len(cells) == width[0][0] and not set(_LABEL_NAMES) & set(header):
                header = [cell.lstrip("# ").lower() for cell in cells]
        raise InputError(
            f"{self._path} holds no samples: no rows of numbers were found. "
            "Give CSV in UTF-8 with one sample a row, or a .npy or .npz file."
        )

    def _find_columns(self, header: list[str], first: list[str], shape: Shape) -> tuple[list[int], int | None]:
        """The columns that hold values, and the one that holds labels."""
        columns = list(range(len(first)))
        # An accelerometer's y is no label.
        names = [name for name in _LABEL_NAMES if name in header and (name != "y" or "z" not in header)]
        texts = [index for index in columns if first[index] and not _NUMBER.fullmatch(first[index])]
        extras = [index for index, name in enumerate(header) if _BOOKKEEPING.fullmatch(name)]
        texts = [index for index in texts if index not in extras]
        label = header.index(names[0]) if names else texts[0] if texts in ([0], columns[-1:]) else None
        extras += texts if header else []
        sizes = [int(np.prod(shape)), *[size for size in shape if size > 1][-1:]]
        # A column that only seems to hold labels is a value where the model needs it as one.
        labels = [label, None] if names in ([], ["y"]) else [label]
        for size, chosen, skipped in itertools.product(sizes, labels, ([], extras)):
            values = [index for index in columns if index not in (chosen, *skipped)]
            if len(values) == size and not (header and not header[values[0]]):
                if ignored := [repr(header[index]) for index in skipped if index != chosen]:
                    self.notes.append(f"The column {', '.join(ignored)} of {self._path.name} is ignored.")
                return values, chosen
        raise InputError(
            f"{self._path} has {len(first)} columns, but a sample of shape {shape} has {sizes[0]} values. Give one "
            "sample a row; if a column holds the classes, name it 'label' in a header row."
        )

    def _body(self) -> Iterator[Row]:
        for line, cells in self._rows(self._separator):
            if line < self._first_line or _COMMENT.match(cells[0]):
                continue
            if len(cells) != self._width:
                raise InputError(
                    f"Line {line} of {self._path} has {len(cells)} values, where line {self._first_line} has "
                    f"{self._width}. Complete or remove that line."
                )
            yield line, cells

    def _find_decimal_mark(self) -> str:
        """Refuses a file in which 1,234 or 1.234 could mean either of two numbers."""
        examples: dict[tuple[str, bool], str] = {}
        for line, cells in self._body():
            numbers = [cells[index] for index in self._values]
            for mark in ".,":
                if (mark, False) not in examples and mark in "".join(numbers):
                    for cell in (cell for cell in numbers if mark in cell):
                        examples.setdefault((mark, bool(_GROUPED.fullmatch(cell))), f"{cell!r} on line {line}")
        marks = {mark for mark, _ in examples}
        doubtful = "," if "," in marks else "." if self._separator == ";" else None
        if len(marks) > 1 or (doubtful in marks and (doubtful, False) not in examples):
            example = next(text for (mark, _), text in examples.items() if mark == (doubtful or "."))
            raise InputError(
                f"In {self._path}, {example} may have a decimal mark or a thousands separator. "
                "Save the numbers with a decimal point, no thousands separators, and commas between them."
            )
        return marks.pop() if marks else "."

    def _number(self, cell: str, line: int, column: int) -> float:
        try:
            return float(cell.replace(self._mark, ".").replace("\u2212", "-"))
        except ValueError:
            found = f"holds {cell[:40]!r}, which is not a number" if cell else "is empty"
            raise InputError(f"Line {line}, column {column + 1} of {self._path} {found}. Correct that line.") from None

    def _chunks(self, size: int) -> Iterator[Array]:
        body = self._body()
        while rows := [
            np.array([self._number(cells[index], line, index) for index in self._values])
            for line, cells in itertools.islice(body, size * self._per_sample)
        ]:
            yield np.array(rows).reshape(-1, *self.samples.shape[1:])

    def _read_labels(self, column: int) -> Array:
        """A sample of several rows has the label of its last."""
        rows = itertools.islice(self._body(), self._per_sample - 1, None, self._per_sample)
        cells = [(cells[column], line) for line, cells in rows]
        if all(_NUMBER.fullmatch(cell) or not cell for cell, _ in cells):
            return np.array([self._number(cell.replace(",", "."), line, column) for cell, line in cells])
        return np.array([unicodedata.normalize("NFC", cell) for cell, _ in cells])


def _is_data(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return not _COMMENT.match(cells[0]) and 2 * sum(1 for cell in filled if _NUMBER.fullmatch(cell)) >= len(filled)


def _counts_columns(cells: list[str]) -> bool:
    """Whether this is the header 0, 1, 2, ... that pandas writes for columns without names."""
    numbers = [cell for cell in cells if cell and cell.lower() not in _LABEL_NAMES]
    plain = len(numbers) == len(cells)
    return numbers == [str(index) for index in range(len(numbers))] and (len(numbers) > 3 or not plain)
