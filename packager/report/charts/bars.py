"""Horizontal bars, each with its name before it and its figure after it. They need no axis and no legend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from packager.report.charts.drawing import LINE, NARROW, Area, Drawing, box, cut_to, text, text_width

MOST_BARS = 8
_THICKNESS = 14
_GAP = 8
_MOST_FOR_NAMES = 0.42  # of the width


@dataclass(frozen=True)
class Bar:
    name: str
    value: float
    style: str = "main"
    remark: str = ""  # follows the figure, where there is room
    tip: str = ""


def largest(bars: Sequence[Bar], rest_name: str) -> list[Bar]:
    """The largest first, and the sum of those that there is no room for. `rest_name` is a plural, such as "layers"."""
    ordered = sorted(bars, key=lambda bar: -bar.value)
    if len(ordered) <= MOST_BARS + 1:
        return ordered
    rest = ordered[MOST_BARS:]
    return [*ordered[:MOST_BARS], Bar(f"{len(rest):,} other {rest_name}", sum(bar.value for bar in rest), "rest")]


def bar_chart(bars: Sequence[Bar], figure_of: Callable[[float], str], width: int) -> Drawing:
    most = max((bar.value for bar in bars), default=0) or 1
    draw = _names_above if width <= NARROW else _names_beside
    return draw(bars, figure_of, most, width)


def _names_beside(bars: Sequence[Bar], figure_of: Callable[[float], str], most: float, width: int) -> Drawing:
    row_height = LINE + 5
    names_width = min(max(text_width(bar.name) for bar in bars), width * _MOST_FOR_NAMES)
    figures = [" · ".join(filter(None, [figure_of(bar.value), bar.remark])) for bar in bars]
    left = names_width + _GAP
    longest = width - left - _GAP - max(map(text_width, figures))
    shapes = []
    for row, (bar, figure) in enumerate(zip(bars, figures, strict=True)):
        y = (row + 0.5) * row_height
        area = Area(left, y - _THICKNESS / 2, max(longest * bar.value / most, 1), _THICKNESS)
        shapes.append(text(cut_to(names_width, bar.name), names_width, y, "end", tip=bar.tip or bar.name))
        shapes += [box(area, bar.style, bar.tip), text(figure, area.right + _GAP, y, style="dim")]
    return Drawing(shapes, len(bars) * row_height)


def _names_above(bars: Sequence[Bar], figure_of: Callable[[float], str], most: float, width: int) -> Drawing:
    row_height = LINE + 19
    shapes = []
    for row, bar in enumerate(bars):
        top = row * row_height
        figure = figure_of(bar.value)
        name = cut_to(width - text_width(figure) - _GAP, bar.name)
        shapes.append(text(name, 0, top + LINE / 2, tip=bar.tip or bar.name))
        shapes.append(text(figure, width, top + LINE / 2, "end", "dim"))
        shapes.append(box(Area(0, top + LINE + 1, max(width * bar.value / most, 1), 9), bar.style, bar.tip))
    return Drawing(shapes, len(bars) * row_height)
