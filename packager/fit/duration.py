"""How long a plan should take on a target. Nothing is run for it: docs/performance.md says how near it comes."""

import math
from dataclasses import dataclass

from packager.fit.verdict import Weights
from packager.image.deployable import Deployable
from packager.plan.batches import further_pass_cost
from packager.plan.caching.misses import first_reads, plan_rereads
from packager.plan.plan import Plan
from packager.plan.request import page_buffer_bytes
from packager.target.model import Target

# Instructions that MicroPython spends on reading a page from a file, as `python -m tests.pico.time_paging` finds.
_PAGE_COST = 18_000
_PAGED_BYTE_COST = 2


@dataclass(frozen=True)
class Duration:
    """Of one inference, or of one result of a stream."""

    cycles: int
    flash_misses: int
    milliseconds: float | None  # None where the target states no clock


def estimated_duration(model: Deployable, target: Target, weights: Weights) -> Duration | None:
    """None for a packed image, which does not say what its layers cost."""
    plan = model.plan
    if plan is None:
        return None
    instructions = plan.cost + _paging_cost(plan) if weights == "paged" else plan.cost
    cycles = instructions * target.core.timing.mean_cycles
    misses = 0.0
    if cache := target.cache:
        if weights == "in-place":
            misses = first_reads(cache, plan) + plan_rereads(cache, plan)
        elif weights == "paged":
            misses = _paged_bytes(plan) / cache.line_bytes
        cycles += misses * cache.miss_cycles
    return Duration(round(cycles), round(misses), _milliseconds(cycles, target))


def _milliseconds(cycles: float, target: Target) -> float | None:
    """To three digits, which is more than an estimate is worth."""
    return float(f"{1000 * cycles / target.clock_hz:.3g}") if target.clock_hz else None


def _paged_bytes(plan: Plan) -> int:
    return sum(planned.constant_bytes * runs for planned, runs in zip(plan.layers, plan.runs_per_result, strict=True))


def _paging_cost(plan: Plan) -> float:
    """In instructions. A loop takes one page, but for a layer that is split, which goes through its input for each."""
    cost: float = _PAGED_BYTE_COST * _paged_bytes(plan)
    for loop in plan.loops:
        first = plan.layers[loop.layers.start]
        runs = plan.runs_per_result[loop.layers.start]
        if first.splittable:
            page_blocks = page_buffer_bytes(plan.page_bytes) // first.variant.block_bytes
            pages = math.ceil(first.variant.block_count / page_blocks)
            per_pass = further_pass_cost(first.layer, first.variant, first.layer.rows)
            cost += runs * (pages * _PAGE_COST + (pages - 1) * per_pass)
        elif any(plan.layers[index].constant_bytes for index in loop.layers):
            cost += runs * _PAGE_COST
    return cost
