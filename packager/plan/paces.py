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
from dataclasses import dataclass
from typing import NamedTuple

from packager.plan.layer import MAX_EXTENT, View, Window
from packager.sizes import divide_up, round_up


class Pace(NamedTuple):
    """How a layer advances through its rows in a loop: by rate / 2**shift in each iteration, lag / 2**shift behind."""

    rate: int
    shift: int = 0
    lag: int = 0

    @property
    def band(self) -> int:
        """The rows of one step, away from the layer's ends."""
        return max(self.rate >> self.shift, 1)

    def progress(self, iteration: int) -> int:
        """The rows that are done before this iteration, as if they had no ends."""
        return (iteration * self.rate - self.lag) >> self.shift

    def rows_done(self, iteration: int, rows: int) -> int:
        return min(max(self.progress(iteration), 0), rows)

    def iterations_for(self, rows: int) -> int:
        """The first iteration before which this many rows are done."""
        return divide_up((rows << self.shift) + self.lag, self.rate)

    def counted_from(self, iteration: int) -> "Pace":
        """The same pace, in a loop whose iteration 0 is that one."""
        return Pace(self.rate, self.shift, self.lag - iteration * self.rate)


@dataclass(frozen=True)
class Ring:
    """A circular buffer for a tensor inside a chain, of which only the latest rows are in memory."""

    rows: int
    nbytes: int
    transient: bool  # no row outlives the iteration that wrote it, so other rings and scratch may share its memory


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
