"""The variants that spare a flash cache: a layer's own, run in passes or from a copy of their blocks in RAM.

Passes take no RAM, but each gathers the input again, and so the output cannot lie over the input. A copy takes RAM, and
little time. Both are only offered: the search weighs them against the misses that they avoid.
"""

from dataclasses import fields, replace
from functools import lru_cache

from packager.plan.batches import MOST_PARAMS, ScratchBatches, batch_sizes, further_pass_cost
from packager.plan.caching.misses import step_rereads, sweeps
from packager.plan.dataflow import Dataflow
from packager.plan.layer import Layer, Variant
from packager.plan.layouts.cached import InPassesLayout, InRamLayout
from packager.plan.layouts.packed import PackedParams
from packager.plan.request import MissPrice
from packager.sizes import divide_up

_LEAST_BYTES = 256  # that are worth copying
_EIGHTHS = range(1, 9)  # of the cache, that a pass may fill
_NEGLIGIBLE_SHARE = 0.005  # of a layer's time

# Instructions.
_PASSES_STEP_COST = 170
_PASS_COST = 35
_COPY_STEP_COST = 290
_COPY_BATCH_COST = 110
_COPIED_WORD_COST = 5


def with_cache_variants(flow: Dataflow, price: MissPrice, layouts: frozenset[str] | None) -> Dataflow:
    return flow.with_layers([_with_variants(layer, price, layouts) for layer in flow.layers])


@lru_cache(maxsize=4096)
def _with_variants(layer: Layer, price: MissPrice, layouts: frozenset[str] | None) -> Layer:
    fastest = layer.fastest_variant
    # A packed layer runs from RAM as it is.
    if fastest.packs or layer.constant_bytes(fastest) < _LEAST_BYTES or sweeps(layer, fastest, layer.rows) <= 1:
        return layer
    offered = [in_ram(layer, fastest)]
    overflowing = [variant for variant in layer.variants if can_split(layer, variant) and _waits(layer, variant, price)]
    offered += [_in_best_passes(layer, variant, price) for variant in overflowing]
    if fastest in overflowing:
        sizes = batch_sizes(fastest.block_count) - {fastest.block_count}
        offered += [in_ram(layer, fastest, batch_blocks) for batch_blocks in sorted(sizes)]
    held = [variant for variant in offered if layouts is None or variant.layout in layouts]
    usable = [variant for variant in held if len(variant.params.words()) <= MOST_PARAMS]
    return replace(layer, variants=(*layer.variants, *usable))


def can_split(layer: Layer, variant: Variant) -> bool:
    """Whether a step may run its blocks one range after another, whichever rows it has."""
    return layer.window is not None and variant.block_count > 1 and not layer.keeps_scratch(variant)


def _waits(layer: Layer, variant: Variant, price: MissPrice) -> bool:
    return _waiting_cost(layer, variant, price) > _NEGLIGIBLE_SHARE * variant.cost(layer.rows)


def _waiting_cost(layer: Layer, variant: Variant, price: MissPrice) -> float:
    return price.instructions * step_rereads(price.cache, layer, variant, layer.rows)


def _in_best_passes(layer: Layer, inner: Variant, price: MissPrice) -> Variant:
    """Fewer passes gather the input less often, and smaller ones leave the code more of the cache."""
    most_blocks = [max(price.cache.size * eighths // 8 // inner.block_bytes, 1) for eighths in _EIGHTHS]
    pass_counts = {max(divide_up(inner.block_count, blocks), 2) for blocks in most_blocks}
    variants = [in_passes(layer, inner, divide_up(inner.block_count, passes)) for passes in sorted(pass_counts)]
    return min(variants, key=lambda variant: variant.cost(layer.rows) + _waiting_cost(layer, variant, price))


def in_passes(layer: Layer, inner: Variant, pass_blocks: int) -> Variant:
    passes = divide_up(inner.block_count, pass_blocks)
    per_step = _PASSES_STEP_COST + passes * _PASS_COST
    return replace(
        inner,
        params=InPassesLayout(layout=inner.params.id, pass_blocks=pass_blocks, inner_params=inner.params.words()),
        cost=lambda rows: inner.cost(rows) + per_step + (passes - 1) * further_pass_cost(layer, inner, rows),
        inner_layouts=inner.layouts,
        makes_passes=True,
    )


def in_ram(layer: Layer, inner: Variant, batch_blocks: int | None = None) -> Variant:
    """By default, all blocks are copied at once. The layer's constant inputs are among them."""
    block_count = layer.stored_blocks(inner).count
    batches = ScratchBatches(layer, inner, parcel_blocks=block_count, batch_blocks=batch_blocks or block_count)
    constant_bytes = layer.constant_bytes(inner)
    return batches.variant(
        InRamLayout(packed=batches.params(first_param=len(fields(PackedParams))), inner_params=inner.params.words()),
        step_cost=_COPY_STEP_COST + batches.count * _COPY_BATCH_COST,
        filling_cost=_COPIED_WORD_COST * constant_bytes / 4,
        parcel_bytes=constant_bytes,
        pack=lambda: layer.constants(inner),
    )
