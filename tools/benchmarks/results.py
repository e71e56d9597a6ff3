"""A benchmark's output: tables in Markdown, for docs/performance.md, and goals that can be missed."""

import math
import sys
from collections.abc import Iterable
from typing import NoReturn


class MarkdownTable:
    """Prints each row as soon as it is known. The first column is text, and the others are figures."""

    def __init__(self, headings: Iterable[str]) -> None:
        self._headings = list(headings)
        print()
        self.row(*self._headings)
        print("|---" + "|--:" * (len(self._headings) - 1) + "|")

    def row(self, *cells: object) -> None:
        """Cells that are None, or left out at the end, stay empty."""
        texts = [_text(cell) for cell in cells]
        texts += [""] * (len(self._headings) - len(texts))
        print("| " + " | ".join(texts) + " |", flush=True)


def _text(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, int):
        return f"{cell:,}"
    if isinstance(cell, float):
        return f"{cell:.2f}"
    return str(cell)


class Goals:
    """Collects the misses, so that one run shows them all. A figure that is NaN misses every goal."""

    def __init__(self) -> None:
        self._missed: list[str] = []
        self._checked = 0

    def miss(self, text: str) -> None:
        self._missed.append(text)

    def at_most(self, what: str, value: float, limit: float) -> None:
        self._checked += 1
        if math.isnan(value) or value > limit:
            self.miss(f"{what} is {value:,.9g}, over {limit:,.9g}")

    def at_least(self, what: str, value: float, limit: float) -> None:
        self._checked += 1
        if math.isnan(value) or value < limit:
            self.miss(f"{what} is {value:,.9g}, under {limit:,.9g}")

    def conclude(self) -> NoReturn:
        """Exits with 1 where a goal was missed."""
        print()
        for text in self._missed:
            print(f"Missed: {text}.")
        if self._missed:
            sys.exit(1)
        print("Every goal is met." if self._checked else "These rows have no goal.")
        sys.exit(0)
