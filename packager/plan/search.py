"""Chooses segments that cover all layers: for each amount of RAM, the fastest choice.

Think of the boundaries between layers as the nodes of a graph, and of each segment as an edge that weighs its cost.
With the edges that need more than some cap left out, the fastest schedule is a shortest path, which dynamic programming
finds in one pass over the layers. Lowering the cap step by step then traces the Pareto frontier of speed against RAM
(the epsilon-constraint method).

One thing ties a segment to those before it. An output that overlaps its input starts below it, so a run of such layers
drifts down the arena, and can fall off its bottom although each would fit alone. A path therefore carries the *depth*
of its newest output: how far that output's start must lie below the top of the arena. A dearer path may be shallower,
so a few paths are kept at each boundary, and not only the cheapest.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

from packager.plan.caching.misses import loop_rereads
from packager.plan.chains import chain_segments
from packager.plan.dataflow import Dataflow
from packager.plan.feeding import feeding_segments
from packager.plan.layer import Variant
from packager.plan.pareto import unbeaten
from packager.plan.request import MissPrice
from packager.plan.segment import Segment
from packager.plan.whole import whole_segments

RAM_STEP = 0.98  # each schedule on the frontier needs at most this share of the RAM of the one before
LOWEST_PEAK_PRECISION = 1 / 512  # the search for the very smallest stops within this share of it, or within a word
PATHS_KEPT = 3  # after each layer, besides the shallowest


@dataclass(frozen=True, eq=False)
class Schedule:
    segments: tuple[Segment, ...]
    peak: int  # what the arena should come to, without the context
    cost: float

    @property
    def variants(self) -> list[Variant]:
        """One for each layer."""
        return [variant for segment in self.segments for variant in segment.variants]

    @property
    def layouts(self) -> frozenset[str]:
        return frozenset(layout for variant in self.variants for layout in variant.layouts)

    @property
    def rereads(self) -> float:
        return sum(segment.rereads for segment in self.segments)


class _Edge(NamedTuple):
    segment: Segment
    output_bytes: int
    lead: int | None  # over the output of the layer before, where it may overlap that


class _Path(NamedTuple):
    cost: float
    depth: int
    peak: int
    last: Segment | None
    before: "_Path | None"


def frontier(flow: Dataflow, page_bytes: int, price: MissPrice | None = None) -> list[Schedule]:
    """Schedules for ever lower peaks: down in even steps until a cap is too low, and then by bisection."""
    by_last_layer = _segments(flow, page_bytes, price)
    edges = [_edges_ending_with(flow, index, segments) for index, segments in enumerate(by_last_layer)]
    input_bytes = flow.bytes_before[0]
    fastest = _fastest(edges, math.inf, input_bytes)
    assert fastest is not None, "every layer can run whole"
    schedules = [fastest]
    too_low = 0.0
    while schedules[-1].peak - too_low > max(4, too_low * LOWEST_PEAK_PRECISION):
        lowest = schedules[-1].peak
        cap = max(lowest * RAM_STEP, (lowest + too_low) / 2)
        schedule = _fastest(edges, cap, input_bytes)
        if schedule:
            schedules.append(schedule)
        else:
            too_low = cap
    return schedules


def _segments(flow: Dataflow, page_bytes: int, price: MissPrice | None) -> Iterator[list[Segment]]:
    """For each layer, those that end with it."""
    feeding = feeding_segments(flow, page_bytes, price) if flow.graph.meaning.feeds_rows else None
    for index in range(len(flow.layers)):
        segments = [*whole_segments(flow, index, page_bytes), *chain_segments(flow, index, page_bytes, price)]
        if feeding is not None:
            segments = [segment for segment in segments if segment.start > 0]
            segments += [segment for segment in feeding if segment.end == index + 1]
        yield [_with_rereads(flow, segment, price) for segment in segments] if price else segments


def _with_rereads(flow: Dataflow, segment: Segment, price: MissPrice) -> Segment:
    """The misses that every schedule has are left out."""
    rereads = loop_rereads(price.cache, flow.layers[segment.start : segment.end], segment.variants, segment.paces)
    return replace(segment, cost=segment.cost + price.instructions * rereads, rereads=rereads)


def _edges_ending_with(flow: Dataflow, index: int, segments: list[Segment]) -> list[_Edge]:
    """Smallest first, without those that another over the same layers beats in peak, cost and lead alike."""
    output_bytes = flow.output_bytes(index)
    edges = []
    smaller_by_start: dict[int, list[_Edge]] = defaultdict(list)
    for segment in sorted(segments, key=lambda segment: (segment.peak, segment.cost)):
        lead = _lead_over_previous_output(flow, segment)
        smaller = smaller_by_start[segment.start]
        if not any(rival.segment.cost <= segment.cost and (rival.lead or 0) <= (lead or 0) for rival in smaller):
            edge = _Edge(segment, output_bytes, lead)
            smaller.append(edge)
            edges.append(edge)
    return edges


def _lead_over_previous_output(flow: Dataflow, segment: Segment) -> int | None:
    if segment.start == 0:  # the model's inputs stand in for that
        return min(segment.leads.values(), default=None)
    return segment.leads.get(flow.output_buffer(segment.start - 1))


def _fastest(edges: list[list[_Edge]], cap: float, input_bytes: int) -> Schedule | None:
    """The shortest path within the cap. `paths[n]` holds the promising ways to run the first n layers."""
    if input_bytes > cap:
        return None
    paths = [[_Path(cost=0, depth=input_bytes, peak=input_bytes, last=None, before=None)]]
    for ending_here in edges:
        found = []
        for segment, output_bytes, lead in ending_here:
            if segment.peak > cap:
                break
            peak_apart = segment.peak + segment.overlap_saving
            for path in paths[segment.start]:
                depth = output_bytes
                peak = segment.peak
                if lead is not None and peak_apart <= cap:  # with room to lie apart, the drift starts afresh
                    peak = peak_apart
                elif lead is not None:
                    depth = max(path.depth + lead, output_bytes)
                if depth <= cap:
                    found.append(_Path(path.cost + segment.cost, depth, max(path.peak, peak, depth), segment, path))
        paths.append(_promising(found))
    return _schedule(paths[-1][0]) if paths[-1] else None


def _promising(paths: list[_Path]) -> list[_Path]:
    """Cheapest first, each shallower than the one before."""
    kept = unbeaten(sorted(paths, key=attrgetter("cost", "depth", "peak")), attrgetter("depth"))
    del kept[PATHS_KEPT:-1]
    return kept


def _schedule(end: _Path) -> Schedule:
    segments = []
    path = end
    while path.last and path.before:
        segments.append(path.last)
        path = path.before
    return Schedule(tuple(reversed(segments)), end.peak, end.cost)
