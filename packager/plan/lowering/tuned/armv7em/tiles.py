"""The layout armv7em_convolution: tiles of up to three pixels, by pairs of channels."""

from dataclasses import dataclass

import numpy as np

from packager.graph.model import Array
from packager.plan.layer import Variant
from packager.plan.layouts.armv7em import DspConvolutionLayout
from packager.plan.lowering.blocks import in_blocks, join_blocks
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.armv7em.pairs import GROUP_BYTES, can_pair, group_loop_cost, paired
from packager.plan.lowering.tuned.armv7em.rescaling import clamp_cost, dsp_rescales
from packager.plan.lowering.tuned.armv7em.widening import WideningCost
from packager.sizes import divide_up
from packager.target.instruction_sets.armv7em import DspPrices

_MOST_ROW_OFFSET = 2**27
_MOST_BIAS = 2**23  # it shares a word with a shift
_MOST_TOTALLED_GROUPS = 256  # whose bytes add up to what four halfwords can hold
_WIDENED_GROUP_BYTES = 2 * GROUP_BYTES
_PAIR_EXTRA_BYTES = 16  # in a block, beside the weights
# By the pixels in a tile: the instructions of group_of_N and of groups_of_N in convolution_tiles.S.
_ONE_GROUP = {1: 8, 2: 12, 3: 17}
_TWO_GROUPS = {1: 14, 2: 24, 3: 34}
_RECTIFIED_SAVING = 9  # for each pair, in rectified_pairs


def tiled_variants(layer: Filter, prices: DspPrices) -> list[Variant]:
    """One for each size of tile, since a larger one is quicker but takes more scratch."""
    tiling = _Tiling(layer, layer.folded_bias(), prices)
    if not tiling.is_possible():
        return []
    return [tiling.variant(tile) for tile in (3, 2, 1) if tile <= layer.pixels]


@dataclass(frozen=True, eq=False)
class _Tiling:
    layer: Filter
    bias: Array
    prices: DspPrices

    @property
    def runs(self) -> int:
        return self.layer.window.height * self.layer.runs_in_a_row

    @property
    def groups(self) -> int:
        """Of a window's bytes."""
        return self.runs * divide_up(self.layer.depth // self.runs, GROUP_BYTES)

    @property
    def all_groups(self) -> int:
        """With the group of totals that makes up for the weights' zero point."""
        return self.groups + 1 if self.layer.weight_zero_point else self.groups

    @property
    def pairs(self) -> int:
        return divide_up(self.layer.output.channels, 2)

    def is_possible(self) -> bool:
        layer = self.layer
        window = layer.window
        columns = layer.output.width * window.stride_x + window.width * window.dilation_x + window.pad_left
        if columns * layer.source.channels >= _MOST_ROW_OFFSET or np.abs(self.bias).max() >= _MOST_BIAS:
            return False
        # The totals' weight is minus the zero point, which must be an int8.
        if layer.weight_zero_point and (self.groups > _MOST_TOTALLED_GROUPS or layer.weight_zero_point == -128):
            return False
        return can_pair(layer)

    def pack(self) -> bytes:
        layer = self.layer
        zero = layer.weight_zero_point
        by_run = layer.weights.reshape(layer.output.channels, self.runs, -1)
        in_groups = np.pad(by_run, ((0, 0), (0, 0), (0, -by_run.shape[2] % GROUP_BYTES)), constant_values=zero)
        weights = in_groups.reshape(layer.output.channels, -1)
        if zero:
            weights = np.pad(weights, ((0, 0), (0, GROUP_BYTES)), constant_values=-zero)
        rescales = dsp_rescales(layer.multipliers, layer.shifts)
        headers = in_blocks((256 * self.bias + rescales.right_shifts).astype("<i4"), 2)
        return join_blocks(
            headers[:, :1],
            paired(in_blocks(weights, 2).reshape(2 * self.pairs, -1)),
            headers[:, 1:],
            in_blocks(rescales.doubled_multipliers, 2),
        )

    def variant(self, tile: int) -> Variant:
        layer = self.layer
        tile_costs = {0: 0.0} | {pixels: self._tile_cost(pixels) for pixels in range(1, tile + 1)}
        widening = WideningCost(layer, self.runs, self.groups, self.prices)
        clamping = layer.output.row_bytes * clamp_cost(layer, self.prices)

        def cost(rows: int) -> float:
            tiles, rest = divmod(rows * layer.output.width, tile)
            summing = tiles * tile_costs[tile] + tile_costs[rest]
            return self.prices.tiled_step + widening.of_step(rows, tile) + summing + rows * clamping

        return Variant(
            DspConvolutionLayout(filter=layer.params, tile=tile, weight_zero=layer.weight_zero_point or None),
            cost=cost,
            scratch_bytes=_WIDENED_GROUP_BYTES * self.all_groups * tile,
            block_bytes=_PAIR_EXTRA_BYTES + _WIDENED_GROUP_BYTES * self.all_groups,
            block_count=self.pairs,
            pack=self.pack,
            tile=tile,
            gathers=True,
        )

    def _tile_cost(self, pixels: int) -> float:
        prices = self.prices
        totalling = 0.0
        if self.layer.weight_zero_point:
            totalling = pixels * (prices.totalled_pixel + prices.totalled_group * self.groups)
        summing = group_loop_cost(self.all_groups, one_group=_ONE_GROUP[pixels], two_groups=_TWO_GROUPS[pixels])
        per_pair = prices.pair + prices.pair_pixel * pixels + summing
        if pixels == 3 and self.layer.output.tensor.zero_point == -128:
            per_pair -= _RECTIFIED_SAVING
        return prices.tile + totalling + self.pairs * per_pair
