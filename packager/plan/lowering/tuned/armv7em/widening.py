"""What it costs armv7em_convolution to widen a step's windows into its tiles.

Three neighbours with no padding at their sides are widened together, where they make up a tile. All others go one by
one, and cost still more at the sides.
"""

from dataclasses import dataclass
from functools import cached_property

from packager.plan.layer import Window
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.armv7em.pairs import GROUP_BYTES
from packager.sizes import divide_up
from packager.target.instruction_sets.armv7em import DspPrices

_NEIGHBOURS = 3


@dataclass(frozen=True, eq=False)
class WideningCost:
    layer: Filter
    runs: int  # in a window
    groups: int
    prices: DspPrices

    def of_step(self, rows: int, tile: int) -> float:
        prices = self.prices
        width = self.layer.output.width
        tiles_together = self._tiles_together(rows) if tile == _NEIGHBOURS else 0
        pixels_apart = rows * width - _NEIGHBOURS * tiles_together
        rows_started = rows
        per_row = prices.tiled_row
        if self._rows_join:
            rows_started = 1
        elif width == 1:  # each pixel is a row, and those that go together start none
            rows_started = min(rows, int(pixels_apart) + 1)
            per_row = prices.column_row
        side_pixels = min(rows_started * (width - len(self._inner_pixels)), pixels_apart)

        together = prices.neighbours + prices.neighbours_run * self.runs + prices.neighbours_group * self.groups
        apart = prices.widened_pixel + prices.widened_run * self.runs + prices.widened_group * self.groups
        if self.layer.runs_in_a_row > 1:
            together += prices.dilated_neighbours * self.layer.runs_in_a_row
            apart += prices.dilated_pixel * self.layer.runs_in_a_row
        at_sides = side_pixels * (prices.side_pixel + prices.side_row * self.layer.window.height)
        return rows_started * per_row + tiles_together * together + pixels_apart * apart + at_sides

    def _tiles_together(self, rows: int) -> float:
        width = self.layer.output.width
        if self._rows_join:
            return ((rows - 1) * width + len(self._inner_pixels)) // _NEIGHBOURS
        if width == 1 and self.layer.window.pad_left == 0:
            return rows // _NEIGHBOURS * (1 - self.layer.down.edge_share)
        return self._tiles_in_rows(rows)

    @cached_property
    def _rows_join(self) -> bool:
        """A pointwise layer takes a step's rows as one long one."""
        return self.layer.window == Window()

    @cached_property
    def _inner_pixels(self) -> range:
        """Of an output row, those whose groups all lie in the input's row."""
        layer = self.layer
        window = layer.window
        channels = layer.source.channels
        last_run = (layer.runs_in_a_row - 1) * window.dilation_x * channels
        span_bytes = last_run + GROUP_BYTES * self.groups // self.runs
        room = layer.source.row_bytes + window.pad_left * channels - span_bytes
        end = room // (window.stride_x * channels) + 1
        return range(divide_up(window.pad_left, window.stride_x), min(end, layer.output.width))

    def _tiles_in_rows(self, rows: int) -> float:
        """Tiles are counted from the step's first pixel, so their places in a row repeat after three rows."""
        inner = self._inner_pixels
        counts = []
        for row in range(min(rows, _NEIGHBOURS)):
            before_first_tile = -(row * self.layer.output.width + inner.start) % _NEIGHBOURS
            counts.append(max(len(inner) - before_first_tile, 0) // _NEIGHBOURS)
        return rows * sum(counts) / len(counts)
