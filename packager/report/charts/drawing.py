"""What all pictures are made of: shapes, text that is cut to its room, and the frame around them."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from packager.report.markup import Markup, element

WIDE = 860
NARROW = 350
LINE = 18  # the height of a line of text
_BASELINE = 4.5  # below the middle of a line

# No font is at hand to measure with. These widths suit DejaVu Sans, the widest common one, at the 13 pixels of
# charts.css.
_THIN_LETTERS = frozenset("fijlrtI .,:;'|/()[]-")
_BROAD_LETTERS = frozenset("mwMW%@…&#<>=+~")
_BOLD_FACTOR = 1.15

Anchor = Literal["start", "middle", "end"]


@dataclass(frozen=True)
class Drawing:
    shapes: Sequence[Markup]
    height: float


Chart = Callable[[int], Drawing]  # draws itself at a width


@dataclass(frozen=True)
class Area:
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def overlaps(self, other: "Area") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


def text_width(words: str, is_bold: bool = False) -> float:
    """An estimate that errs on the wide side."""
    width = sum(map(_letter_width, words))
    return width * _BOLD_FACTOR if is_bold else width


def _letter_width(letter: str) -> float:
    if letter in _THIN_LETTERS:
        return 5.2
    if letter in _BROAD_LETTERS or unicodedata.east_asian_width(letter) in "WF":
        return 13
    return 10 if letter.isupper() else 8.3


def cut_to(width: float, words: str, is_bold: bool = False) -> str:
    """Leaves out the middle, since names that are alike differ at one of their ends."""
    if len(words) < width and text_width(words, is_bold) <= width:
        return words
    for kept in range(min(len(words) - 1, int(width)), 1, -1):
        shortened = f"{words[: kept // 2]}…{words[kept // 2 - kept :]}"
        if text_width(shortened, is_bold) <= width:
            return shortened
    return "…"


def text(words: str, x: float, y: float, anchor: Anchor = "start", style: str = "", tip: str = "") -> Markup:
    """`y` is the middle of the line, and `style` names classes of charts.css."""
    return element("text", words, *_tip(tip), x=x, y=y + _BASELINE, text_anchor=anchor, class_=style)


def box(area: Area, style: str, tip: str = "") -> Markup:
    return element("rect", *_tip(tip), x=area.left, y=area.top, width=area.width, height=area.height, class_=style)


def line(points: Sequence[tuple[float, float]], style: str) -> Markup:
    return element("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points), class_=style)


def _tip(words: str) -> list[Markup]:
    return [element("title", words)] if words else []


def stacked(*drawings: Drawing, gap: float = 0) -> Drawing:
    """One below the other."""
    groups = []
    top = 0.0
    for drawing in drawings:
        groups.append(element("g", *drawing.shapes, transform=f"translate(0 {top:.1f})"))
        top += drawing.height + gap
    return Drawing(groups, top - gap)


def legend(names: dict[str, str], width: int) -> Drawing:
    """`names` go by style. A row that is full is continued below."""
    shapes = []
    left = 0.0
    top = 0.0
    for style, name in names.items():
        needed = 17 + text_width(name)
        if left and left + needed > width:
            left = 0
            top += LINE + 2
        shapes += [box(Area(left, top + 3, 12, 12), style), text(name, left + 17, top + LINE / 2)]
        left += needed + 12
    return Drawing(shapes, top + LINE)


def figure(description: str, chart: Chart) -> Markup:
    """For the page. `description` is what a screen reader says in its place."""
    forms = []
    for style, width in (("wide", WIDE), ("narrow", NARROW)):
        drawing = chart(width)
        frame = f"0 0 {width} {drawing.height:.0f}"
        forms.append(element("svg", *drawing.shapes, viewBox=frame, class_=style, role="img", aria_label=description))
    return element("figure", *forms)
