"""Class names: reading a file of them, and finding a sample's class among them.

A file has one name a line, in the order of the model's scores. The lines may all be numbered, in any order:

    0 cat          from 0, with a space
    1: cat         from 0 or 1, with a mark: one of : , ; = or a tab, or one of . ) - and then a space

Any other number is part of the name, as in "1 finger" or "5 km". So are all of them where, with only a space after
the number, the rest of two lines is the same, as in "0 fingers", "1 finger", "2 fingers".
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from packager.errors import InputError
from packager.files import reading
from packager.samples.names import folded
from packager.wording import short_list

MAX_BYTES = 2**20

# A digit straight after the mark belongs to the number, as in "1,5 kg" or "2:30".
_NUMBER_AND_MARK = re.compile(r"(\d{1,9})(?: *[:,;=](?!\d)| *\t| *[.)-] )\s*(\S.*)")
_NUMBER_AND_SPACE = re.compile(r"(\d{1,9}) +(\S.*)")
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,18})(?:\.0+)?")


def read_labels(path: Path) -> list[str]:
    with reading(path), path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    return parse_labels(content, origin=str(path))


def parse_labels(content: bytes, origin: str) -> list[str]:
    remedy = "Save it as UTF-8 text, with one class name a line."
    if len(content) > MAX_BYTES:
        raise InputError(f"{origin} is too large for a list of class names. {remedy}")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{origin} is not UTF-8 text. {remedy}") from error
    # A spreadsheet ends a line with a separator for each empty column.
    lines = [line.strip().rstrip(",; \t") for line in unicodedata.normalize("NFC", text).splitlines()]
    lines = [line for line in lines if line]
    if not lines or "\0" in text:
        raise InputError(f"{origin} holds no class names. {remedy}")
    names = _without_numbering([_unquoted(line) for line in lines], origin)
    return [_unquoted(name) for name in names]


def _without_numbering(lines: list[str], origin: str) -> list[str]:
    for first in (0, 1):
        marked = _in_numbered_order(lines, _NUMBER_AND_MARK, first)
        if marked:
            return marked
    spaced = _in_numbered_order(lines, _NUMBER_AND_SPACE, first=0)
    if spaced and len(set(spaced)) == len(spaced):
        return spaced
    if spaced or _in_numbered_order(lines, _NUMBER_AND_SPACE, first=1):
        # These numbers stay in the names. If they were meant as a numbering, it must give the same order.
        numbers = [int(line.split()[0]) for line in lines]
        if numbers != sorted(numbers):
            raise InputError(
                f"The numbers in {origin} may give the order of the classes, or be part of their names. "
                "Number each line from 0 with a colon, as in '0: cat' or '0: 2 fingers'."
            )
    return lines


def _in_numbered_order(lines: list[str], pattern: re.Pattern[str], first: int) -> list[str] | None:
    """The names, if the lines have each number from `first` on, once."""
    names = {}
    for line in lines:
        match = pattern.fullmatch(line)
        if match:
            names[int(match[1])] = match[2]
    numbers = range(first, first + len(lines))
    return [names[number] for number in numbers] if names.keys() == set(numbers) else None


def _unquoted(text: str) -> str:
    """Undoes CSV's quoting of one cell."""
    match = re.fullmatch(r'"((?:[^"]|"")+)"', text)
    return match[1].replace('""', '"') if match else text


def _loose_form(name: str) -> str:
    """Equal for names that differ only in letter case, and for spellings of one whole number: 1, 01 and 1.0."""
    number = _WHOLE_NUMBER.fullmatch(name)
    return str(int(number[1])) if number else folded(name)


def alphabetical_classes(found: Iterable[str], origin: str) -> list[str]:
    """In the order of their characters' codes, as Keras and scikit-learn sort them: 10 before 2, and Z before a."""
    names = sorted({unicodedata.normalize("NFC", name) for name in found})
    spellings: dict[str, str] = {}
    for name in names:
        other = spellings.setdefault(_loose_form(name), name)
        if other != name:
            raise InputError(
                f"{origin} spells one class both {other!r} and {name!r}. Use one spelling, or list every class "
                "in --labels."
            )
    return names


class ClassFinder:
    """Finds the names that samples use among a model's class names.

    Letter case and a number's leading zeros matter only between names that differ in nothing else.
    "cat" finds "1 cat".
    """

    def __init__(self, class_names: Sequence[str]) -> None:
        self._exact: dict[str, list[int]] = {}
        self._loose: dict[str, list[int]] = {}
        for position, name in enumerate(class_names):
            self._exact.setdefault(unicodedata.normalize("NFC", name), []).append(position)
            self._loose.setdefault(_loose_form(name), []).append(position)
            counted = _NUMBER_AND_SPACE.fullmatch(name)
            if counted:
                self._loose.setdefault(folded(counted[2]), []).append(position)

    def positions(self, name: str) -> list[int]:
        """Of the classes that it could be."""
        return self._exact.get(unicodedata.normalize("NFC", name)) or self._loose.get(_loose_form(name), [])


class StrayClass(InputError):
    """Samples use a name that is no class of the model's, beside others that are."""

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


def number_classes(origins: Mapping[str, str], class_names: Sequence[str]) -> dict[str, int]:
    """The position in `class_names` of each name that samples use. `origins` has a file that uses each."""
    finder = ClassFinder(class_names)
    names = sorted(origins)
    numbers = {}
    for name in names:
        positions = finder.positions(name)
        if len(positions) != 1:
            fault = "has more than once" if positions else "lacks"
            message = (
                f"A sample in {origins[name]} has the class {name[:40]!r}, which the list of class names {fault} "
                f"({short_list(class_names)}). Correct the one that is wrong."
            )
            if not positions and any(map(finder.positions, names)):
                raise StrayClass(message, name)
            raise InputError(message)
        numbers[name] = positions[0]
    return numbers
