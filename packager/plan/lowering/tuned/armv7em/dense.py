"""The layout armv7em_dense: one pixel at a time, by four channels."""

import numpy as np

from packager.plan.layer import Variant, Window
from packager.plan.layouts.armv7em import DenseFlag, DspDenseLayout
from packager.plan.lowering.blocks import in_blocks, in_every_byte, join_blocks
from packager.plan.lowering.filter import Filter
from packager.plan.lowering.tuned.armv7em.pairs import GROUP_BYTES, can_pair, group_loop_cost, paired
from packager.plan.lowering.tuned.armv7em.rescaling import clamp_cost, dsp_rescales
from packager.sizes import divide_up, round_up
from packager.target.instruction_sets.armv7em import DspPrices

_LANES = 4
_BIAS_BYTES = 4 * _LANES
_RESCALE_BYTES = 5 * _LANES


def shares_rescale(layer: Filter) -> bool:
    """Whether the params can hold the one rescale of all channels. There, a shift of 0 stands for none."""
    return layer.has_one_rescale and layer.shifts[0] != 0


def dense_variant(layer: Filter, prices: DspPrices) -> Variant:
    params = _params(layer)
    copies = DenseFlag.COPIES_WINDOW in params.flags
    block_bytes = _LANES * round_up(layer.depth, GROUP_BYTES) + _BIAS_BYTES
    if not params.shared_shifts:
        block_bytes += _RESCALE_BYTES
    per_pixel = _pixel_cost(layer, params.flags, prices)
    return Variant(
        params,
        cost=lambda rows: prices.dense_step + rows * layer.output.width * per_pixel,
        scratch_bytes=round_up(layer.depth, 4) if copies else 0,
        block_bytes=block_bytes,
        block_count=divide_up(layer.output.channels, _LANES),
        pack=lambda: _pack(layer, params),
        gathers=copies,
    )


def _params(layer: Filter) -> DspDenseLayout:
    flags = DenseFlag(0)
    if not can_pair(layer):
        flags |= DenseFlag.BYTE_WEIGHTS
    if layer.window != Window():
        flags |= DenseFlag.COPIES_WINDOW
    shared = shares_rescale(layer)
    rescales = dsp_rescales(layer.multipliers[:1], layer.shifts[:1])
    return DspDenseLayout(
        filter=layer.params,
        flags=flags,
        shared_multiplier=int(rescales.doubled_multipliers[0]) if shared else 0,
        shared_shifts=in_every_byte(int(rescales.right_shifts[0])) if shared else 0,
        weight_zero=layer.weight_zero_point or None,
    )


def _pack(layer: Filter, params: DspDenseLayout) -> bytes:
    blocks = divide_up(layer.output.channels, _LANES)
    groups = divide_up(layer.depth, GROUP_BYTES)
    # The kernel never reads past the window. So the second group starts early, and the first has weights of zero for
    # the bytes that the second reads again.
    overlap = -layer.depth % GROUP_BYTES
    weights = np.insert(layer.flat_weights, [GROUP_BYTES - overlap] * overlap, 0, axis=1)
    weights = in_blocks(weights, _LANES).reshape(_LANES * blocks, -1)
    if DenseFlag.BYTE_WEIGHTS not in params.flags:
        weights = paired(weights)
    by_group = weights.reshape(blocks, -1, groups, GROUP_BYTES).swapaxes(1, 2)
    trailer = [layer.folded_bias().astype("<i4")]
    if not params.shared_shifts:
        trailer += dsp_rescales(layer.multipliers, layer.shifts)
    return join_blocks(by_group, *(in_blocks(part, _LANES) for part in trailer))


def _pixel_cost(layer: Filter, flags: DenseFlag, prices: DspPrices) -> float:
    groups = divide_up(layer.depth, GROUP_BYTES)
    if DenseFlag.BYTE_WEIGHTS in flags:
        summing = prices.unpaired_group * groups
    else:
        summing = group_loop_cost(groups, one_group=16, two_groups=32)
    cost = prices.dense_pixel + divide_up(layer.output.channels, _LANES) * (prices.dense_block + summing)
    if DenseFlag.COPIES_WINDOW in flags:
        per_window_row = prices.copied_row + layer.window.width * prices.copied_tap
        cost += layer.window.height * per_window_row + prices.copied_byte * layer.depth
    if layer.weight_zero_point:
        cost += prices.totalled_byte * layer.depth
    return cost + layer.output.channels * clamp_cost(layer, prices)
