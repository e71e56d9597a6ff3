"""The layout armv7em_strands: a depthwise convolution as a sum of short one-dimensional filters.

strands.c explains strands and lines. This module divides a window into them.
"""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from packager.graph.model import Array
from packager.plan.layer import Variant
from packager.plan.layouts.armv7em import DspLine, DspStrand, DspStrandsLayout
from packager.plan.lowering.blocks import join_blocks, overlapping_blocks
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.armv7em.rescaling import all_shift_right, clamp_cost, dsp_rescales
from packager.sizes import divide_up, round_up
from packager.target.instruction_sets.armv7em import DspPrices

_LANES = 4
_TILE_PIXELS = 4
_LONGEST_STRIPS = (16, 8)  # the longer is quicker, and takes more scratch
_ENTRY_BYTES = 8 + 4 * _LANES  # in the scratch: two words in the list, and one for each lane
_RECORD_EXTRA_BYTES = 12  # beside the weights: a bias, a multiplier and a shift
_MOST_LINES = 64
# By the taps in a strand: the instructions of the loop over lines in strands_filter.S.
_LINE_LOOP = {3: 21, 4: 28, 5: 32}

# This kernel loads more words with each instruction than armv7em_depthwise, so it can save instructions and lose time.
# These are the cycles of both kernels' inner loops on a Cortex-M4, for four outputs.
_LINE_CYCLES = {3: 33, 4: 43, 5: 49}
_TILE_CYCLES = 55
_SPREAD_ENTRY_CYCLES = 23
_STRIP_CYCLES = 4 * 55  # to start four channels
_OTHER_TAP_CYCLES = 14
_OTHER_BLOCK_CYCLES = 62
_OTHER_NINE_TAP_CYCLES = 161  # in place of those two, as it has a loop of its own for nine
_MOST_SHARE_OF_CYCLES = 0.92  # a smaller gain does not repay the scratch and the code


@dataclass(frozen=True)
class _Strand:
    row: int  # among the window's taps
    start: int  # in the input's columns, from the window's left
    columns: dict[int, int]  # of the window's taps, by their places in the strand


def strands_variants(layer: Filter, prices: DspPrices) -> list[Variant]:
    """For a depthwise layer: one for each length of strip, or none."""
    if layer.source.channels < _LANES or layer.output.width < _TILE_PIXELS:
        return []
    if layer.weight_zero_point or not all_shift_right(layer.multipliers, layer.shifts):
        return []
    division = min((_Division.of(layer, taps) for taps in _LINE_LOOP), key=lambda each: each.tile_instructions)
    if division.line_count > _MOST_LINES:
        return []
    strips = dict.fromkeys(_best_strip(layer.output.width, longest) for longest in _LONGEST_STRIPS)
    return [division.variant(strip, prices) for strip in strips if strip and division.pays(strip)]


def _best_strip(width: int, longest: int) -> int | None:
    """The longest of those that take the fewest tiles. The last strip may be shorter, but must hold a tile too."""

    def tiles(strip: int) -> int:
        return width // strip * divide_up(strip, _TILE_PIXELS) + divide_up(width % strip, _TILE_PIXELS)

    strips = range(min(longest, width), _TILE_PIXELS - 1, -1)
    return min((strip for strip in strips if not 0 < width % strip < _TILE_PIXELS), key=tiles, default=None)


@dataclass(frozen=True, eq=False)
class _Division:
    """A layer's window, divided into strands of one length."""

    layer: Filter
    taps: int  # in a strand
    strands: list[_Strand]

    @classmethod
    def of(cls, layer: Filter, taps: int) -> "_Division":
        """From the left, each tap joins a strand that has a place for it, or else starts one."""
        window = layer.window
        in_a_row: dict[int, dict[int, int]] = {}  # each strand's columns, by its start
        for column in range(window.width):
            offset = column * window.dilation_x
            starts = (offset - place * window.stride_x for place in range(1, taps))
            start = next((start for start in starts if start in in_a_row), offset)
            in_a_row.setdefault(start, {})[(offset - start) // window.stride_x] = column
        strands = [_Strand(row, start, columns) for row in range(window.height) for start, columns in in_a_row.items()]
        return cls(layer, taps, strands)

    @property
    def line_count(self) -> int:
        return divide_up(len(self.strands), 2)

    @property
    def tile_instructions(self) -> int:
        return self.line_count * _LINE_LOOP[self.taps]

    @property
    def block_count(self) -> int:
        return divide_up(self.layer.source.channels, _LANES)

    def pays(self, strip: int) -> bool:
        """Against armv7em_depthwise, which for a depth multiplier must also copy every tap."""
        if self.layer.depth_multiplier > 1:
            return True
        tiles = divide_up(strip, _TILE_PIXELS) * _TILE_PIXELS / strip  # for four outputs
        filtering = tiles * (_TILE_CYCLES + self.line_count * _LINE_CYCLES[self.taps])
        spreading = (_STRIP_CYCLES + _SPREAD_ENTRY_CYCLES * self._entries(strip)) / strip
        other = _OTHER_BLOCK_CYCLES + _OTHER_TAP_CYCLES * self.layer.depth
        if self.layer.depth == 9:
            other = _OTHER_NINE_TAP_CYCLES
        return filtering + spreading <= _MOST_SHARE_OF_CYCLES * other

    def variant(self, strip: int, prices: DspPrices) -> Variant:
        layer = self.layer
        whole_strips, rest = divmod(layer.output.width, strip)
        per_row = whole_strips * self._strip_cost(strip, prices) + layer.output.row_bytes * clamp_cost(layer, prices)
        if rest:
            per_row += self._strip_cost(rest, prices)
        record_bytes = _RECORD_EXTRA_BYTES + self.line_count * round_up(2 * self.taps, 4)
        return Variant(
            DspStrandsLayout(filter=layer.params, strip=strip, strand_taps=self.taps, lines=self._lines()),
            cost=lambda rows: prices.strands_step + layer.source.channels + rows * per_row,
            scratch_bytes=round_up(_ENTRY_BYTES * self._entries(strip) + layer.source.channels, 4),
            block_bytes=_LANES * self.layer.depth_multiplier * record_bytes,
            block_count=self.block_count,
            pack=self._pack,
            # The planner counts tiles on through the rows, but each row starts a new strip.
            tile=layer.output.width if rest and layer.output.height > 1 else strip,
            sweep_pixels=strip,
        )

    def _entries(self, pixels: int) -> int:
        """In all the lines of a strip."""
        return self.line_count * (pixels + self.taps - 1)

    def _lines(self) -> tuple[DspLine, ...]:
        """An odd last strand is paired with itself, with weights of zero."""
        dilation = self.layer.window.dilation_y
        starts = [DspStrand(row=strand.row * dilation, column=strand.start) for strand in self.strands]
        pairs = zip_longest(starts[::2], starts[1::2], fillvalue=starts[-1])
        return tuple(DspLine(low=low, high=high) for low, high in pairs)

    def _line_weights(self) -> Array:
        """By output channel, line, strand in it, and place in that."""
        layer = self.layer
        weights = np.zeros((layer.output.channels, 2 * self.line_count, self.taps), np.int8)
        for number, strand in enumerate(self.strands):
            for place, column in strand.columns.items():
                weights[:, number, place] = layer.weights[:, strand.row, column, 0]
        return weights.reshape(layer.output.channels, self.line_count, 2, self.taps)

    def _pack(self) -> bytes:
        layer = self.layer
        channels = layer.output.channels
        twos, odd = np.split(self._line_weights(), [self.taps // 2 * 2], axis=3)
        # A word holds two places of the low strand, and then the same two of the high one.
        words = twos.reshape(channels, self.line_count, 2, -1, 2).swapaxes(2, 3).reshape(channels, self.line_count, -1)
        widened = np.ascontiguousarray(odd.reshape(channels, self.line_count, 2 * (self.taps % 2)), "<i2").view(np.int8)
        rescales = dsp_rescales(layer.multipliers, layer.shifts)
        parts = (
            layer.folded_bias().astype("<i4"),
            np.concatenate([words, widened], axis=2),
            rescales.doubled_multipliers,
            rescales.right_shifts.astype("<i4"),
        )
        recorded = overlapping_blocks(channels, _LANES * layer.depth_multiplier).ravel()  # each record's channel
        return join_blocks(*(part[recorded] for part in parts))

    def _strip_cost(self, pixels: int, prices: DspPrices) -> float:
        entries = self._entries(pixels)
        per_tile = prices.strands_tile + self.tile_instructions
        per_channel = prices.strands_channel + divide_up(pixels, _TILE_PIXELS) * per_tile
        per_block = prices.strands_block + entries * prices.spread_entry
        per_block += _LANES * self.layer.depth_multiplier * per_channel
        listing = self.line_count * prices.listed_line + entries * prices.listed_entry
        return prices.strip + listing + self.block_count * per_block
