"""A CSV file as rows of cells: its separator, its comments, and what counts as a number."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

from packager.errors import InputError
from packager.samples.serial_logs import has_content, names_of_values, rows_of_named_values, unwrapped

MAX_LINE_CHARACTERS = 2**24
SPACES = " "

# The head of a file decides its separator, its header and the kind of each column.
HEAD_LINES = 200
_HEAD_CHARACTERS = 2**21
_FEWEST_HEAD_LINES = 8

# Wider than what `float` takes, so that a cell such as 1.234,5 is refused as a number and not taken for text.
_NUMBER = re.compile(r"[-+\u2212]?(?:[\d.,]*\d\.?(?:e[-+\u2212]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
# What R, pandas, databases and spreadsheets (#DIV/0!, #N/A, ####) write in place of a number.
_MISSING = re.compile(r"NA|N/A|n/a|na|<NA>|NULL|null|None|-+|\?|#[A-Z/0]+[!?]|#N/A|#NV|###+")
_QUOTED = re.compile(r'"[^"]*"')
_PADDED = re.compile(r"(?:(?<!\s)\s+)?([,;|])\s*")  # the lookbehind keeps a long run of spaces linear


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def as_number(cell: str) -> float | None:
    """With a comma as a decimal mark. None also for some cells that pass `is_number`, such as 1,234,567."""
    try:
        return float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


@dataclass(frozen=True)
class CsvRow:
    line: int  # counted from 1
    cells: list[str]  # at least one is filled

    @property
    def width(self) -> int:
        """The number of cells, less the empty ones at the end."""
        width = len(self.cells)
        while not self.cells[width - 1]:
            width -= 1
        return width

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class CsvText:
    def __init__(self, path: Path) -> None:
        self.path = path
        head_lines = self._head_lines()
        self._value_names = names_of_values(head_lines)
        self.separator = "," if self._value_names else _find_separator(head_lines)
        self._head_line_count = len(head_lines)

    def rows(self) -> Iterator[CsvRow]:
        """Every row that holds anything. In a table, that includes comments."""
        if self._value_names:
            return starmap(CsvRow, rows_of_named_values(self._lines(), self._value_names, self.path))
        return self._table_rows()

    def head(self) -> list[CsvRow]:
        rows = []
        for row in self.rows():
            if row.line > self._head_line_count:
                break
            rows.append(row)
        return rows

    def is_comment(self, row: CsvRow) -> bool:
        first = row.cells[0]
        if not first.startswith("#"):
            return False
        if first.strip("#"):
            return not is_missing(first)
        # Nothing but # signs: they open a comment where it is all one cell, and are otherwise a cell like any other.
        return self.separator == SPACES or row.width == 1

    def _table_rows(self) -> Iterator[CsvRow]:
        reader = csv.reader(self._lines(), delimiter=self.separator, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                stripped = [cell.strip() for cell in cells]
                if any(stripped):
                    yield CsvRow(line, stripped)
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"Line {line} of {self.path} is not CSV ({error}). Check its quotation marks.") from error

    def _lines(self) -> Iterator[str]:
        remedy = "Save a table as CSV in UTF-8, a picture as .png or .jpg, and an array as .npy or .npz."
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                while line := file.readline(MAX_LINE_CHARACTERS):
                    if "\0" in line:
                        raise InputError(f"{self.path} is not UTF-8 text: it holds a zero byte. {remedy}")
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise InputError(
                            f"{self.path} has a line of {MAX_LINE_CHARACTERS:,} characters or more. "
                            "Give such samples as a .npy or .npz file."
                        )
                    yield unwrapped(line)
        except UnicodeDecodeError as error:
            raise InputError(f"{self.path} is neither a NumPy file nor UTF-8 text. {remedy}") from error

    def _head_lines(self) -> list[str]:
        head = []
        characters = 0
        for line in self._lines():
            head.append(line)
            characters += len(line)
            if len(head) == HEAD_LINES or (characters > _HEAD_CHARACTERS and len(head) >= _FEWEST_HEAD_LINES):
                break
        return head


def _find_separator(lines: list[str]) -> str:
    """The separator of most lines. Titles stand at the top, so a tie goes to the later line."""
    bare_lines = [_bare(line) for line in reversed(lines) if has_content(line)]
    votes = Counter(filter(None, map(_separator_in, bare_lines)))
    if votes:
        return votes.most_common(1)[0][0]
    # No line has more than one number. That stands alone, or beside a class name.
    return SPACES if bare_lines and " " in bare_lines[0] else ","


def _bare(line: str) -> str:
    """With a digit in place of each quoted cell, and no padding around separators."""
    return _PADDED.sub(r"\1", _QUOTED.sub("0", line.strip()))


def _separator_in(line: str) -> str | None:
    """The first of tab, semicolon, bar, comma and spaces that the line has. None for a title or a single cell."""
    if not any(map(is_number, re.split(r"[\s;|,]", line))):
        return None
    for separator in "\t;|":
        if separator in line:
            return separator
    # Between numbers that spaces part, as in "1,5 2,5", a comma is a decimal mark.
    words = line.split()
    commas_are_decimal = all(word.count(",") == 1 and is_number(word) for word in words if "," in word)
    if commas_are_decimal and sum(map(is_number, words)) > 1:
        return SPACES
    return "," if "," in line else None
