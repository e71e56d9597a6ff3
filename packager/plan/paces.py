"""How fast each layer of a chain must go, and how many rows the ring after it must hold.

A layer's *progress* before iteration t is (t * rate - lag) >> shift rows: a straight line, rounded down. A reader that
has finished n rows, with a window of `span` rows that moves by `stride` and starts `pad` rows above its input, has
needed

    (n - 1) * stride - pad + span  =  n * stride + (span - stride - pad)

rows of that input. That is a straight line in n too, so the writer's pace is the reader's, scaled by the stride and
moved ahead by the bracket. And the reader will never again look above row n * stride - pad, so the ring must reach from
there to the writer's newest row. docs/planning.md works through an example.
"""

import math
from typing import NamedTuple

from packager.plan.layer import MAX_EXTENT, View, Window, round_up
from packager.plan.plan import Pace
from packager.plan.segment import Ring


class PacedWindow(NamedTuple):
    """How a layer moves down one of its inputs."""

    window: Window
    pace: Pace

    def oldest_row(self, iteration: int) -> int:
        """The first row that it reads in this iteration or any later one, as if the input had no ends."""
        return self.pace.progress(iteration) * self.window.stride_y - self.window.pad_top


def feeding_pace(readers: list[PacedWindow]) -> Pace | None:
    """The latest pace that has each reader's rows ready in time; none where they advance at different rates."""
    rates = {pace.rate * window.stride_y for window, pace in readers}
    if len(rates) > 1 or max(rates) > MAX_EXTENT:
        return None
    shift = readers[0].pace.shift  # the same throughout a chain
    lags = []
    for window, pace in readers:
        rows_ahead = window.row_span - window.stride_y - window.pad_top
        lags.append(pace.lag * window.stride_y - (rows_ahead << shift))
    return Pace(max(rates), shift, min(lags))


def ring_between(writer: Pace, readers: list[PacedWindow], view: View) -> Ring:
    """Away from the tensor's ends the pattern repeats, and at its ends fewer rows are live: one period tells all."""
    unit = 1 << writer.shift
    period = max(unit // math.gcd(reader.pace.rate, unit) for reader in readers)
    rows = 1
    transient = True
    for iteration in range(period):
        first_new_row = writer.progress(iteration)
        oldest_row = min(reader.oldest_row(iteration) for reader in readers)
        if oldest_row < first_new_row:
            transient = False
        rows = max(rows, writer.progress(iteration + 1) - min(oldest_row, first_new_row))
    rows = min(rows, view.height)
    return Ring(rows, round_up(rows * view.row_bytes, 4), transient)
