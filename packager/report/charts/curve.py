"""A line through dots, each a choice that the user has, with labels beside the dots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from packager.report.charts.axes import BYTES, Unit, horizontal_axis, room_for, ticks_up_to, vertical_axis
from packager.report.charts.drawing import LINE, NARROW, Area, Drawing, line, text, text_width
from packager.report.markup import Markup, element

_PLOT_HEIGHT = 200
_RADIUS = 4
_CHOSEN_RADIUS = 7
_DISTANCES = (8, 28, 48, 68)  # from a dot up or down to its label, the nearest first
_CHECKED_EVERY = 4  # pixels of the line


@dataclass(frozen=True)
class Dot:
    size: int  # in bytes
    value: float
    tip: str
    label: str = ""
    is_chosen: bool = False


@dataclass(frozen=True)
class CurveChart:
    dots: Sequence[Dot]
    size_name: str
    value_name: str
    value_units: Sequence[Unit]

    def draw(self, width: int) -> Drawing:
        dots = sorted(self.dots, key=lambda dot: dot.size)
        across = ticks_up_to(dots[-1].size, BYTES, most_steps=4 if width <= NARROW else 8)
        up = ticks_up_to(max(dot.value for dot in dots), self.value_units)
        left = room_for(up)
        plot = Area(left, 2 * LINE + 14, width - left - text_width(across[-1].text) / 2, _PLOT_HEIGHT)
        points = [
            (plot.left + plot.width * dot.size / across[-1].value, plot.bottom - plot.height * dot.value / up[-1].value)
            for dot in dots
        ]
        shapes = [*vertical_axis(up, plot), *horizontal_axis(across, plot), line(points, "curve")]
        shapes.append(text(self.value_name, 0, LINE / 2, style="dim"))
        shapes.append(text(self.size_name, width, plot.bottom + 2 * LINE, "end", "dim"))

        chosen_first = sorted(zip(dots, points, strict=True), key=lambda pair: not pair[0].is_chosen)
        room = Area(plot.left, LINE, width - plot.left, plot.bottom - LINE)
        taken = _Taken(lines=list(_along(points)), labels=[])
        for dot, (x, y) in chosen_first:
            if dot.label:
                shapes += _label(dot, x, y, room, taken)
        shapes += [_mark(dot, x, y) for dot, (x, y) in reversed(chosen_first)]
        return Drawing(shapes, plot.bottom + 2.6 * LINE)


@dataclass
class _Taken:
    """A label keeps clear of all this. The stem that joins it to its dot may cross lines, but no label."""

    lines: list[Area]
    labels: list[Area]

    def leaves_room_for(self, label: Area, stem: Area) -> bool:
        return not any(map(label.overlaps, self.lines + self.labels)) and not any(map(stem.overlaps, self.labels))


def _mark(dot: Dot, x: float, y: float) -> Markup:
    radius = _CHOSEN_RADIUS if dot.is_chosen else _RADIUS
    style = "chosen" if dot.is_chosen else "main"
    return element("circle", element("title", dot.tip), cx=x, cy=y, r=radius, class_=style)


def _along(points: Sequence[tuple[float, float]]) -> Iterator[Area]:
    """Small squares that cover the line."""
    for (x, y), (next_x, next_y) in pairwise(points):
        steps = int(max(abs(next_x - x), abs(next_y - y)) / _CHECKED_EVERY) + 1
        for step in range(steps + 1):
            share = step / steps
            middle_x = x + (next_x - x) * share
            middle_y = y + (next_y - y) * share
            yield Area(middle_x - _RADIUS, middle_y - _RADIUS, 2 * _RADIUS, 2 * _RADIUS)


def _label(dot: Dot, x: float, y: float, room: Area, taken: _Taken) -> list[Markup]:
    """At the nearest free place, which is then added to `taken`. Where there is none, the dot's tip must do."""
    for place in _places(x, y, text_width(dot.label, dot.is_chosen), room):
        is_above = place.bottom < y
        near_edge = place.bottom if is_above else place.top
        stem = Area(x - 1, min(y, near_edge), 2, abs(y - near_edge))
        if not taken.leaves_room_for(place, stem):
            continue
        taken.labels.append(place)
        taken.lines.append(stem)
        # The text is narrower than its place, so it keeps to the side on which its dot is.
        style = "halo bold" if dot.is_chosen else "halo"
        middle = place.top + LINE / 2
        if x < place.left + place.width / 3:
            words = text(dot.label, place.left, middle, "start", style)
        elif x > place.right - place.width / 3:
            words = text(dot.label, place.right, middle, "end", style)
        else:
            words = text(dot.label, place.left + place.width / 2, middle, "middle", style)
        return [line([(x, y), (x, near_edge)], "stem"), words]
    return []


def _places(x: float, y: float, width: float, room: Area) -> Iterator[Area]:
    """Above and below the dot; over its middle, to its right and to its left."""
    for distance in _DISTANCES:
        for top in (y - distance - LINE, y + distance):
            if room.top <= top and top + LINE <= room.bottom:
                for left in (x - width / 2, x - 2, x + 2 - width):
                    yield Area(min(max(left, room.left), room.right - width), top, width, LINE)
