"""What a starter program is made of.

Users' text, such as a label or a column's name, goes in only through `ascii` or `c_string`, so that it stays text.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from packager.image.reader import Image


@dataclass(frozen=True)
class Starter:
    """Its lines feed `model`, which is open, and then show the result with those of `results.py`."""

    suits: Callable[[Image], bool]
    micropython: Callable[[Image], list[str]]  # they may take no more heap than the verdict leaves a short program
    c: Callable[[Image], list[str]]  # the body of a function, which returns 1 where it fails


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]
