"""Estimates how many lines a plan reads from flash.

Each line that is used must be read once. All other misses are *rereads*, and come from two repetitions. A kernel
*sweeps* through its blocks again for each tile of pixels. And a chain comes back to each of its layers in every
iteration, after a *round* through all the others.

Either way, the same stretches of flash are read in the same order again and again. A set that replaces its least
recently used line then keeps all of its lines if they fit its ways, and none otherwise. So the estimate needs only
how many lines fall into each set. Where the linker puts each stretch is unknown, so it takes the mean over all places.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from packager.plan.layer import Layer, Variant
from packager.plan.layouts.cached import InPassesLayout
from packager.plan.paces import Pace
from packager.plan.plan import Plan
from packager.plan.request import MissPrice
from packager.target.cache import FlashCache

# Typical sizes of the code that runs, from the simulation. The sums are not sensitive to them.
_KERNEL_BYTES = 1400
_HELPER_BYTES = 100  # that a kernel calls for each tile, and that lie apart from it
_SCHEDULE_BYTES = 500
_LAYER_RECORD_BYTES = 120  # in the image's head, with the operands and params
_INSTRUCTION_BYTES = 2.2
_INNER_LOOP_BYTES = 256

_REREAD_TOLERANCE = 0.125  # as a share of the first reads
_LEAST_INSTRUCTIONS_PER_WORD = 2  # that is read: a layer that takes fewer, such as an embedding, reads only a part


class _LoopMember(NamedTuple):
    """What one layer adds to the rereads of its loop."""

    steps: int
    own_rereads: float  # within all its steps
    block_bytes: int  # that it reads from flash in each step
    kernel: str


@lru_cache(maxsize=4096)
def repeated_misses(cache: FlashCache, stretches: tuple[int, ...]) -> float:
    """For one more reading of stretches of these sizes.

    A stretch gives every set one line for each whole way that it covers, and one more with a chance that its remainder
    sets. The number of those extra lines in a set has a Poisson binomial distribution.
    """
    certain_lines = sum(size // cache.way_bytes for size in stretches)
    chances = [1.0]  # of each number of extra lines
    for size in stretches:
        share = size % cache.way_bytes / cache.way_bytes
        without_and_with = zip([*chances, 0], [0, *chances], strict=True)
        chances = [same * (1 - share) + one_less * share for same, one_less in without_and_with]
    overflowing = (lines * chance for lines, chance in enumerate(chances, certain_lines) if lines > cache.ways)
    return cache.sets * sum(overflowing)


def sweeps(layer: Layer, variant: Variant, rows: int) -> float:
    """How often a step of these rows reads each of its blocks."""
    if not layer.macs:
        return 1
    if layer.window:
        return math.ceil(rows * layer.outputs[0].width / (variant.sweep_pixels or variant.tile))
    # Such as a recurrent layer, which reads each weight for each product.
    weight_bytes = 4 if layer.outputs[0].tensor.dtype == "float32" else 1
    return max(layer.macs * weight_bytes / max(layer.constant_bytes(variant), 1), 1)


@lru_cache(maxsize=8192)
def step_rereads(cache: FlashCache, layer: Layer, variant: Variant, rows: int) -> float:
    """Within one step of these rows."""
    if variant.packs:  # it sweeps through its scratch
        return 0
    pass_bytes = [layer.constant_bytes(variant)]
    if isinstance(variant.params, InPassesLayout):
        full_passes, last_blocks = divmod(variant.block_count, variant.params.pass_blocks)
        pass_blocks = [variant.params.pass_blocks] * full_passes + [last_blocks]
        pass_bytes = [blocks * variant.block_bytes for blocks in pass_blocks if blocks]
    code = (_KERNEL_BYTES, _HELPER_BYTES) if _keeps_code(cache) else ()
    return (sweeps(layer, variant, rows) - 1) * sum(repeated_misses(cache, (size, *code)) for size in pass_bytes)


def loop_rereads(
    cache: FlashCache, layers: Sequence[Layer], variants: Sequence[Variant], paces: Sequence[Pace]
) -> float:
    """Within its steps, and from one round to the next. A layer that takes fewer steps is in fewer of the rounds."""
    members = [
        _loop_member(cache, layer, variant, pace.band)
        for layer, variant, pace in zip(layers, variants, paces, strict=True)
    ]
    rereads = sum(member.own_rereads for member in members)
    rounds_counted = 1
    for rounds in sorted({member.steps for member in members} - {1}):
        taking_part = [member for member in members if member.steps >= rounds]
        rereads += (rounds - rounds_counted) * repeated_misses(cache, _round_stretches(cache, taking_part))
        rounds_counted = rounds
    return rereads


@lru_cache(maxsize=8192)  # many chains give a layer the same steps
def _loop_member(cache: FlashCache, layer: Layer, variant: Variant, band: int) -> _LoopMember:
    rows = min(band, layer.rows)
    steps = math.ceil(layer.rows / rows)
    return _LoopMember(
        steps,
        own_rereads=steps * step_rereads(cache, layer, variant, rows),
        block_bytes=0 if variant.packs else layer.constant_bytes(variant),
        kernel=(variant.packs or variant).layout,
    )


def plan_rereads(cache: FlashCache, plan: Plan) -> float:
    """For one result."""
    rereads = 0.0
    for loop in plan.loops:
        members = plan.layers[loop.layers.start : loop.layers.stop]
        rereads += plan.runs_per_result[loop.layers.start] * loop_rereads(
            cache,
            layers=[planned.layer for planned in members],
            variants=[planned.variant for planned in members],
            paces=[planned.pace for planned in members],
        )
    return rereads


def first_reads(cache: FlashCache, plan: Plan) -> float:
    """The misses that no order avoids, where the cache starts empty."""
    read_bytes = 0.0
    for planned, runs in zip(plan.layers, plan.runs_per_result, strict=True):
        layer_bytes = _LAYER_RECORD_BYTES + min(planned.constant_bytes, 4 * planned.cost / _LEAST_INSTRUCTIONS_PER_WORD)
        read_bytes += layer_bytes * (runs if layer_bytes > cache.size else 1)
    if _keeps_code(cache):
        read_bytes += _SCHEDULE_BYTES + _KERNEL_BYTES * len(plan.layouts)
    elif cache.holds_code:
        read_bytes += _INSTRUCTION_BYTES * plan.cost
    return read_bytes / cache.line_bytes


def tolerated_rereads(price: MissPrice, plan: Plan) -> float:
    """How many more a plan may have, and still count as equally fast. Where their price is sure, time alone decides."""
    return _REREAD_TOLERANCE * first_reads(price.cache, plan) if price.is_unsure else math.inf


def _keeps_code(cache: FlashCache) -> bool:
    """In one that is too small for an inner loop, all code misses, whatever the plan."""
    return cache.holds_code and cache.size >= _INNER_LOOP_BYTES


def _round_stretches(cache: FlashCache, members: Sequence[_LoopMember]) -> tuple[int, ...]:
    """The blocks of a loop's layers lie together, as do their records."""
    data = (sum(member.block_bytes for member in members), _LAYER_RECORD_BYTES * len(members))
    if not _keeps_code(cache):
        return data
    kernels = {member.kernel for member in members}
    return (*data, _SCHEDULE_BYTES, _HELPER_BYTES, _KERNEL_BYTES * len(kernels))
