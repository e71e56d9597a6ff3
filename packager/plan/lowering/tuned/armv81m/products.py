"""The layouts helium_pointwise and helium_convolution, which multiply whole inputs by four channels at a time."""

import numpy as np

from packager.plan.layer import Variant
from packager.plan.layouts.armv81m import (
    HeliumConvolutionLayout,
    HeliumFilterParams,
    HeliumMode,
    HeliumPointwiseLayout,
    HeliumSharedRescale,
)
from packager.plan.lowering.blocks import in_blocks, in_every_byte, join_blocks
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.armv81m.common import RESCALE_BYTES, VECTOR_BYTES, filter_params
from packager.sizes import divide_up, round_up
from packager.target.instruction_sets.armv81m import HeliumPrices

_LANES = 4
_BIAS_BYTES = 4 * _LANES


def _params(layer: Filter) -> HeliumFilterParams:
    """Sharing one rescale saves flash and costs a little for each pixel, so it is for layers of one."""
    if layer.pixels > 1 or layer.weight_zero_point or not layer.has_one_rescale:
        return filter_params(layer)
    multiplier = int(layer.multipliers[0])
    rescale = HeliumSharedRescale(
        multipliers=(multiplier, multiplier, multiplier, multiplier), shifts=in_every_byte(int(layer.shifts[0]))
    )
    return HeliumFilterParams(filter=layer.params, mode=HeliumMode.ONE_RESCALE, shared_rescale=rescale)


class _Product:
    """The blocks that mpk_helium_multiply takes, and what it costs."""

    def __init__(self, layer: Filter) -> None:
        self.layer = layer
        self.params = _params(layer)
        self.chunks = (layer.depth - 1) // VECTOR_BYTES  # the tail is never empty
        self.block_count = divide_up(layer.output.channels, _LANES)
        self.block_bytes = _LANES * layer.depth + _BIAS_BYTES
        if self.params.mode != HeliumMode.ONE_RESCALE:
            self.block_bytes += RESCALE_BYTES

    def pack(self) -> bytes:
        layer = self.layer
        weights = in_blocks(layer.flat_weights, _LANES)
        whole, tails = np.split(weights, [self.chunks * VECTOR_BYTES], axis=2)
        parts = [tails]
        if self.chunks:
            parts.append(whole.reshape(-1, _LANES, self.chunks, VECTOR_BYTES).swapaxes(1, 2))
        parts.append(in_blocks(layer.folded_bias().astype("<i4"), _LANES))
        if self.params.mode != HeliumMode.ONE_RESCALE:
            parts.append(in_blocks(layer.multipliers.astype("<i4"), _LANES))
            parts.append(in_blocks(layer.shifts.astype("i1"), _LANES))
        return join_blocks(*parts)

    def cost(self, pixels: int) -> int:
        """The instructions of one call, counted in multiply.S. It takes pixels in pairs, and an odd one alone."""
        pair = 18
        single = 4
        pair_block = 48 + 15 * self.chunks
        single_block = 32 + 10 * self.chunks
        if self.chunks:
            pair_block += 3  # entering the loop
        if self.params.mode != HeliumMode.RECTIFIED:
            pair_block += 17
            single_block += 13
        if self.params.mode == HeliumMode.WEIGHT_ZERO:
            pair += 9 + 5 * self.chunks
            single += 9 + 3 * self.chunks
            pair_block += 7
            single_block += 6
        pairs, odd = divmod(pixels, 2)
        return 31 + pairs * (pair + self.block_count * pair_block) + odd * (single + self.block_count * single_block)


def pointwise_variant(layer: Filter, prices: HeliumPrices) -> Variant:
    product = _Product(layer)
    return Variant(
        HeliumPointwiseLayout(helium=product.params),
        cost=lambda rows: prices.pointwise_step + product.cost(rows * layer.output.width),
        block_bytes=product.block_bytes,
        block_count=product.block_count,
        pack=product.pack,
        tile=2,
    )


def convolution_variant(layer: Filter, tile: int, prices: HeliumPrices) -> Variant:
    product = _Product(layer)
    per_row = _gathering_cost(layer, tile, prices)

    def cost(rows: int) -> float:
        tiles, rest = divmod(rows * layer.output.width, tile)
        last_tile = prices.tile + product.cost(rest) if rest else 0
        return prices.convolution_step + rows * per_row + tiles * (prices.tile + product.cost(tile)) + last_tile

    return Variant(
        HeliumConvolutionLayout(helium=product.params),
        cost=cost,
        scratch_bytes=round_up(tile * layer.depth, 4),
        block_bytes=product.block_bytes,
        block_count=product.block_count,
        pack=product.pack,
        # Its tile is left at 1: gathering several pixels only reads earlier, so whatever overlap is safe for one pixel
        # at a time is safe for it.
        gathers=True,
        sweep_pixels=min(tile, 2),
    )


def _gathering_cost(layer: Filter, tile: int, prices: HeliumPrices) -> float:
    """For one row of the output."""
    width = layer.output.width
    copies = layer.runs_in_a_row
    vectors = divide_up(layer.depth, layer.window.height * copies * VECTOR_BYTES)  # in one run
    per_run = 6 if vectors == 1 else 5 + 3 * vectors  # counted in copy.S
    copying = copies * (6 + layer.window.height * per_run)
    edges = layer.across.edge_windows
    padded_share = 1 - (1 - layer.down.edge_share) * (1 - layer.across.edge_share)
    per_pixel = copying + padded_share * layer.depth * prices.padded_byte
    # Each pixel at an edge is gathered alone. Those between go together, as far as a tile reaches.
    inner = layer.across.inner_windows
    inner_runs = 1 + (inner - 1) / tile if inner else 0
    return width * per_pixel + (edges + inner_runs) * (prices.gathered_run + prices.gathered_column * copies)
