"""Fields of machine words, written as data sheets and architecture manuals write them."""

from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace


def bit_field(word: int, high: int, low: int) -> int:
    """Bits `high` down to `low`, both included."""
    width = high - low + 1
    return (word >> low) % (1 << width)


def signed(value: int, bits: int) -> int:
    """Reads a field of this many bits as two's complement."""
    return value - (1 << bits) if value >= 1 << (bits - 1) else value


def match_bits(diagram: str, word: int) -> SimpleNamespace | None:
    """The word's fields, if it fits a diagram such as "1011 .0i1 iiii innn", which starts at the highest bit.

    A digit must match, a dot may be anything, and the bits under one letter, in order, make the field of that name.
    """
    pattern = _parse_diagram(diagram)
    if word & pattern.mask != pattern.fixed:
        return None
    fields: dict[str, int] = {}
    for letter, position in pattern.field_bits:
        fields[letter] = 2 * fields.get(letter, 0) + bit_field(word, position, position)
    return SimpleNamespace(**fields)


@dataclass(frozen=True)
class _Diagram:
    mask: int
    fixed: int
    field_bits: list[tuple[str, int]]  # a letter and the bit that it stands at, from the highest down


@cache
def _parse_diagram(diagram: str) -> _Diagram:
    marks = diagram.replace(" ", "")
    assert len(marks) in (16, 32), diagram
    mask = int("".join("1" if mark in "01" else "0" for mark in marks), 2)
    fixed = int("".join("1" if mark == "1" else "0" for mark in marks), 2)
    field_bits = [(mark, len(marks) - 1 - index) for index, mark in enumerate(marks) if mark.isalpha()]
    return _Diagram(mask, fixed, field_bits)
