"""The layouts int16_convolution and int16_depthwise, which are the quick ones for layers with int16 activations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from packager.graph.fixed_point import Rescale
from packager.graph.model import Array
from packager.plan.layer import Variant, Window
from packager.plan.layouts.wide import Int16ConvolutionLayout, Int16DepthwiseLayout, WideBounds
from packager.plan.lowering.blocks import in_blocks, join_blocks, overlapping_blocks
from packager.plan.lowering.filter import Filter
from packager.sizes import divide_up
from packager.target.instruction_sets import InstructionSet
from packager.target.instruction_sets.plain_prices import Int16Prices

_TILE_LANES = 2
_TILE_HEADER_BYTES = 28
_PAIR_BYTES = 4  # of two inputs in a tile, and of their weights in a block
_DEPTHWISE_LANES = 4
_DEPTHWISE_LANE = np.dtype([("bias", "<i4"), ("multiplier", "<i2"), ("shift", "<i2")])
_SAFE_TERMS = 256  # that a block which is not quick sums at a time
_SPREADING_COST = 20  # instructions, for the outputs of a block with a depth multiplier
_QUICK_SHIFTS = range(-31, -1)
_MOST_SPREAD_GROUPS = 8  # past this, the zeros that stand for other groups take too much flash


def int16_variants(layer: Filter, isa: InstructionSet, *, wide_sums: bool) -> list[Variant]:
    """`wide_sums` is as has_wide_accumulator gives it."""
    lowering = _Int16Filter(layer, wide_sums, isa.plain_prices.int16)
    if layer.output.tensor.zero_point:
        return []
    if layer.groups >= _DEPTHWISE_LANES and layer.group_inputs == 1:
        return [lowering.depthwise()] if lowering.is_quick.all() else []
    if layer.groups > _MOST_SPREAD_GROUPS:
        return []
    if layer.groups > 1:
        return int16_variants(layer.without_groups(), isa, wide_sums=wide_sums)
    return [lowering.tiled(tile) for tile in (3, 2, 1) if tile <= layer.pixels]


@dataclass(frozen=True, eq=False)
class _Int16Filter:
    layer: Filter
    wide_sums: bool
    prices: Int16Prices

    @property
    def bounds(self) -> WideBounds:
        return WideBounds(low=self.layer.low, high=self.layer.high)

    @property
    def multipliers(self) -> Array:
        rescales = Rescale(self.layer.multipliers, self.layer.shifts)
        return rescales.narrowed().multiplier if self.wide_sums else rescales.multiplier

    @cached_property
    def is_quick(self) -> Array:
        """For each channel, whether no input can take its sum past 32 bits, and the quick rescaling has its shift."""
        layer = self.layer
        weight_sizes = np.abs(layer.flat_weights.astype(np.int16)).sum(axis=1, dtype=np.int64)
        largest_sums = 2**15 * weight_sizes + np.abs(layer.bias.astype(np.float64))
        return (largest_sums < 2**31) & np.isin(layer.shifts, _QUICK_SHIFTS) & self.wide_sums

    @property
    def quick_blocks(self) -> Array:
        slow_lanes = in_blocks(~self.is_quick, _TILE_LANES).sum(axis=1)
        return slow_lanes == 0

    @property
    def pairs(self) -> int:
        return divide_up(self.layer.depth, 2)

    def tiled(self, tile: int) -> Variant:
        layer = self.layer
        in_place = tile == 1 and layer.window == Window() and layer.depth % 2 == 0
        in_place &= layer.source.height >= layer.output.height and layer.source.width >= layer.output.width
        blocks = len(self.quick_blocks)
        slow_blocks = blocks - int(self.quick_blocks.sum())
        prices = self.prices
        per_tile = blocks * (prices.block + _TILE_LANES * layer.depth * prices.widened_weight)
        per_pixel = prices.pixel + _TILE_LANES * blocks * layer.depth * prices.product
        per_pixel += layer.output.channels * prices.output
        per_pixel += slow_blocks * (1 + divide_up(layer.depth, _SAFE_TERMS)) * prices.slow_part
        if not in_place:
            runs = layer.window.height * layer.runs_in_a_row
            per_input = prices.gathered_input + (prices.unpaired_input if layer.source.channels % 2 else 0)
            per_pixel += runs * prices.gathered_run + layer.depth * per_input

        def cost(rows: int) -> float:
            pixels = rows * layer.output.width
            return prices.step + rows * prices.row + divide_up(pixels, tile) * per_tile + pixels * per_pixel

        return Variant(
            Int16ConvolutionLayout(bounds=self.bounds, wide_sums=self.wide_sums, tile=tile, in_place=in_place),
            cost=cost,
            scratch_bytes=0 if in_place else tile * _PAIR_BYTES * self.pairs,
            block_bytes=_TILE_HEADER_BYTES + _PAIR_BYTES * self.pairs,
            block_count=blocks,
            pack=self._pack_tiled,
            tile=tile,
            gathers=not in_place,
        )

    def _pack_tiled(self) -> bytes:
        layer = self.layer
        weights = np.pad(layer.flat_weights, ((0, 0), (0, layer.depth % 2)))
        return join_blocks(
            in_blocks(layer.bias.astype("<i8"), _TILE_LANES),
            in_blocks(self.multipliers.astype("<i4"), _TILE_LANES),
            in_blocks(layer.shifts.astype("i1"), _TILE_LANES),
            self.quick_blocks.astype("<u2"),
            in_blocks(weights, _TILE_LANES).swapaxes(1, 2),
        )

    def depthwise(self) -> Variant:
        layer = self.layer
        multiplier = layer.depth_multiplier
        inputs = overlapping_blocks(layer.source.channels, _DEPTHWISE_LANES)
        # The output channel of each lane of each block. Each four inputs have a block for each of their multiples.
        multiples = np.arange(multiplier)[:, np.newaxis]
        by_block = (inputs[:, np.newaxis, :] * multiplier + multiples).reshape(-1, _DEPTHWISE_LANES)

        def pack() -> bytes:
            lanes = np.rec.fromarrays([layer.bias, self.multipliers, layer.shifts], dtype=_DEPTHWISE_LANE)
            return join_blocks(lanes[by_block], layer.flat_weights[by_block].swapaxes(1, 2))

        prices = self.prices
        summing = layer.window.height * prices.depthwise_row + layer.depth * prices.depthwise_tap
        per_block = prices.depthwise_block + layer.share_inside * summing
        if multiplier > 1:
            per_block += _SPREADING_COST
        per_row = prices.row + layer.output.width * (prices.pixel + len(by_block) * per_block)
        return Variant(
            Int16DepthwiseLayout(bounds=self.bounds, depth_multiplier=multiplier if multiplier > 1 else None),
            cost=lambda rows: prices.step + rows * per_row,
            block_bytes=_DEPTHWISE_LANES * (_DEPTHWISE_LANE.itemsize + layer.depth),
            block_count=len(by_block),
            pack=pack,
        )
