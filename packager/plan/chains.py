"""Running a chain of layers a few rows at a time, through rings.

This is *layer fusion* with line buffers, also known as depth-first execution. The layers take turns, and each passes
its newest rows on to the next, so a tensor between them is never whole. A ring keeps the rows that two windows share,
so nothing is computed twice.

A chain grows backwards from its last layer, whose pace is chosen from a few. Each earlier layer then gets the latest
pace that still feeds its readers (see paces.py), which makes the rings as short as they can be. Each length of each
chain is offered to the search as a segment. While a chain grows, iteration 0 is where its last layer starts, so earlier
layers start at negative ones.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from packager.graph.model import Tensor
from packager.plan.caching.misses import step_rereads
from packager.plan.dataflow import Dataflow, Read
from packager.plan.layer import Layer, Variant, Window
from packager.plan.leads import RowWalk, lead_in_chain
from packager.plan.paces import Pace, PacedWindow, Ring, feeding_pace, ring_between
from packager.plan.request import MissPrice
from packager.plan.segment import STEP_COST, VISIT_COST, Segment
from packager.sizes import round_up

# These bound the search, so that its time grows in proportion to the number of layers.
MAX_LAYERS = 16
MAX_ITERATIONS = 2048  # of the last layer; the whole loop may take twice as many
BANDS_TRIED = 4  # a *band* is the rows of one step: 1, 2, 4 or 8 for the last layer, or more where it is very tall
SLOWEST_SHIFT = 3  # the last layer may also run a row in every 2, 4 or 8 iterations


class _PricedVariant(NamedTuple):
    variant: Variant
    cost: float  # of all its steps
    waiting_cost: float  # for flash, within those steps
    scratch_bytes: int
    scratch_lasts: bool  # from its first step to its last


class _Choices(NamedTuple):
    """A layer's variants, priced for the steps that a chain gives it."""

    by_cost: tuple[_PricedVariant, ...]  # cheapest first
    copy: _PricedVariant | None  # which runs from a copy of its blocks in RAM; in `by_cost` only if it is alone
    least_scratch_bytes: int
    most_constant_bytes: int  # of any variant


@dataclass
class _ChainMember:
    layer: Layer
    window: Window
    pace: Pace
    choices: _Choices
    transient_bytes: int = 0  # of the transient rings that are live while it runs

    def fastest_within(self, room: int) -> _PricedVariant:
        """The fastest variant whose scratch adds nothing to the chain's needs, where steps have `room` anyway."""
        for choice in self.choices.by_cost:
            if choice.scratch_bytes == self.choices.least_scratch_bytes:
                return choice
            if self.transient_bytes + choice.scratch_bytes <= room and not choice.variant.keeps_scratch:
                return choice
        raise AssertionError("one variant has the least scratch")


def chain_segments(flow: Dataflow, last: int, page_bytes: int, price: MissPrice | None = None) -> Iterator[Segment]:
    """The chains that end with this layer."""
    if not _can_stream(flow.layers[last]) or not flow.is_sole_writer(last):
        return
    within_reach = flow.layers[max(last + 1 - MAX_LAYERS, 0) : last + 1]
    if all(map(_is_one_plain_row, within_reach)):  # such as dense layers, which would all run in one iteration
        return
    for pace in _last_paces(flow, last):
        chain = _Chain(flow, last, pace, page_bytes, price)
        while len(chain.members) < MAX_LAYERS and chain.grow():
            # While every layer runs less than a row in an iteration, a faster pace gives the same steps.
            if chain.members[0].pace.rate >= 1 << pace.shift:
                yield from chain.segments()


def _can_stream(layer: Layer) -> bool:
    return layer.window is not None and not all(variant.must_run_whole for variant in layer.variants)


def _is_one_plain_row(layer: Layer) -> bool:
    window = layer.window or Window()
    return layer.rows == window.row_span == window.stride_y == 1 and window.pad_top == 0


def _last_paces(flow: Dataflow, last: int) -> list[Pace]:
    """The paces to try for a chain's last layer, slowest first."""
    rows = flow.layers[last].rows
    # Less than a row in an iteration makes sense only after strides, where earlier layers then run one row.
    readers = flow.layers[max(last + 2 - MAX_LAYERS, 0) : last + 1]
    total_stride = math.prod(layer.window.stride_y for layer in readers if layer.window)
    slow = [Pace(1, shift) for shift in range(SLOWEST_SHIFT, 0, -1) if 2**shift <= total_stride]
    banded = [Pace(2**power) for power in range(16) if power == 0 or 2**power < rows]

    def quick_enough(paces: list[Pace]) -> list[Pace]:
        return [pace for pace in paces if pace.iterations_for(rows) <= MAX_ITERATIONS]

    return quick_enough(slow) + quick_enough(banded)[:BANDS_TRIED]


@lru_cache(maxsize=1024)  # many chains give a layer the same steps
def _choices(layer: Layer, first_rows: int, band: int, price: MissPrice | None) -> _Choices:
    """For a step of `first_rows`, and then steps of `band` rows."""
    full_bands, last_rows = divmod(layer.rows - first_rows, band)
    steps = [(first_rows, 1), (band, full_bands), (last_rows, 1)]
    sizes_and_counts = [(rows, count) for rows, count in steps if rows and count]
    priced = []
    for variant in layer.variants:
        if variant.must_run_whole:
            continue
        cost = sum(count * (variant.cost(rows) + STEP_COST) for rows, count in sizes_and_counts)
        cost += variant.first_step_cost
        waiting_cost = 0.0
        if price:
            rereads = sum(count * step_rereads(price.cache, layer, variant, rows) for rows, count in sizes_and_counts)
            waiting_cost = price.instructions * rereads
        scratch_bytes = round_up(variant.scratch_bytes, 4)
        priced.append(_PricedVariant(variant, cost, waiting_cost, scratch_bytes, layer.keeps_scratch(variant)))
    priced.sort(key=lambda choice: (choice.cost + choice.waiting_cost, choice.scratch_bytes))
    by_cost = [choice for choice in priced if not choice.variant.is_copy] or priced
    return _Choices(
        tuple(by_cost),
        copy=next((choice for choice in priced if choice.variant.is_copy), None),
        least_scratch_bytes=min(choice.scratch_bytes for choice in by_cost),
        most_constant_bytes=max(map(layer.constant_bytes, layer.variants)),
    )


class _Chain:
    def __init__(self, flow: Dataflow, last: int, pace: Pace, page_bytes: int, price: MissPrice | None) -> None:
        self.flow = flow
        self.last = last
        self.start = last + 1
        self.page_bytes = page_bytes
        self.price = price
        self.members: list[_ChainMember] = []
        self.rings: dict[Tensor, Ring] = {}
        self.leads: dict[Tensor, int] = {}
        self.lasting_bytes = flow.output_bytes(last)  # of what is born in the chain, and is live throughout it
        self.unstreamed_bytes = flow.bytes_before[last] + flow.output_bytes(last)  # its layers' peak, if each ran whole
        self.constant_bytes = 0
        self.first_iteration = 0
        self.end_iteration = 0
        self._prepend(pace)

    def grow(self) -> bool:
        """Takes in the layer before the chain. False where that cannot stream into it, or the result is of no use."""
        index = self.start - 1
        readers = self._readers_of(index) if index >= 0 else None
        if readers is None:
            return False
        pace = feeding_pace(readers)
        if pace is None:
            return False
        self._prepend(pace)
        self._hold_output(index, ring_between(pace, readers, self.flow.layers[index].outputs[0]))

        too_long = self.end_iteration - self.first_iteration > 2 * MAX_ITERATIONS
        too_heavy = 0 < self.page_bytes < self.constant_bytes
        # Rings only add up from here, so once they take more than running the layers whole would, nothing is gained.
        too_large = self.lasting_bytes > self.unstreamed_bytes
        return not (too_long or too_heavy or too_large)

    def segments(self) -> Iterator[Segment]:
        """The chain with its fastest variants, with the fastest that keep it smallest, and with its weights in RAM."""
        if self.end_iteration - self.first_iteration < 2:
            return
        fastest = [member.choices.by_cost[0] for member in self.members]
        yield self._segment(fastest)
        room = max(member.transient_bytes + member.choices.least_scratch_bytes for member in self.members)
        tight = [member.fastest_within(room) for member in self.members]
        if tight != fastest:
            yield self._segment(tight)
        copied = [member.choices.copy or member.choices.by_cost[0] for member in self.members]
        if copied != fastest:
            yield self._segment(copied)

    def _readers_of(self, index: int) -> list[PacedWindow] | None:
        """How the chain reads this layer's output; None unless it is written, and read, by the same rows."""
        layer = self.flow.layers[index]
        if not _can_stream(layer) or layer.accumulates or not self.flow.is_sole_writer(index):
            return None
        written = layer.outputs[0]
        readers = []
        for read in self.flow.reads[self.flow.output_buffer(index)]:
            if read.layer > self.last:
                break
            if not read.windowed or read.view.height != written.height or read.view.row_bytes != written.row_bytes:
                return None
            member = self.members[read.layer - self.start]
            readers.append(PacedWindow(member.window, member.pace))
        return readers or None

    def _prepend(self, pace: Pace) -> None:
        self.start -= 1
        layer = self.flow.layers[self.start]
        assert layer.window is not None, "only a windowed layer streams"
        first_rows = min(pace.progress(0) % pace.band, layer.rows)
        choices = _choices(layer, first_rows, pace.band, self.price)
        self.members.insert(0, _ChainMember(layer, layer.window, pace, choices))
        self.first_iteration = min(self.first_iteration, pace.lag // pace.rate)
        self.end_iteration = max(self.end_iteration, pace.iterations_for(layer.rows))
        self.constant_bytes += choices.most_constant_bytes
        for view in layer.inputs:
            self._update_lead(self.flow.buffer(view.tensor))

    def _hold_output(self, index: int, ring: Ring) -> None:
        """Counts the output of the chain's new first layer, which is thus no longer an input to the chain."""
        output = self.flow.output_buffer(index)
        output_bytes = self.flow.buffer_bytes[output]
        last_reader = self.flow.dies[output]
        self.leads.pop(output, None)
        self.unstreamed_bytes = max(self.unstreamed_bytes, self.flow.bytes_before[index] + output_bytes)
        if last_reader > self.last:  # a layer after the chain needs all of it
            self.lasting_bytes += output_bytes
            return
        self.rings[output] = ring
        if ring.transient:
            for member in self.members[: last_reader - index + 1]:
                member.transient_bytes += ring.nbytes
        else:
            self.lasting_bytes += ring.nbytes

    def _update_lead(self, source: Tensor) -> None:
        """For an input of the chain, which has just gained a reader."""
        self.leads.pop(source, None)
        reads = self.flow.last_reads(source, range(self.start, self.last + 1))
        if reads and not self.members[-1].layer.accumulates:
            self.leads[source] = round_up(max(map(self._lead, reads)), 4)

    def _lead(self, read: Read) -> int:
        """How far below one of the chain's inputs its output must start, for this reader's sake."""
        writer = self.members[-1]
        reader = self.members[read.layer - self.start]
        return lead_in_chain(
            RowWalk(writer.pace, writer.layer.rows, writer.layer.outputs[0].row_bytes),
            RowWalk(reader.pace, reader.layer.rows, read.view.row_bytes),
            reader.window,
            source_bytes=read.view.tensor.nbytes,
            reads_first=reader is not writer,
        )

    def _segment(self, choices: list[_PricedVariant]) -> Segment:
        iterations = range(self.first_iteration, self.end_iteration)
        visits_cost = len(iterations) * VISIT_COST
        costs = [choice.cost + visits_cost for choice in choices]
        saving = self.flow.overlap_saving(self.last, self.leads)
        return Segment(
            start=self.start,
            variants=tuple([choice.variant for choice in choices]),
            paces=tuple([member.pace for member in self.members]),
            costs=tuple(costs),
            peak=self._live_bytes(choices) - saving,
            cost=sum(costs),
            iterations=iterations,
            rings=dict(self.rings),
            leads=dict(self.leads),
            overlap_saving=saving,
        )

    def _live_bytes(self, choices: list[_PricedVariant]) -> int:
        """What lasts adds up. What a step needs only while it runs is shared, so the largest such need counts."""
        lasting_bytes = self.flow.bytes_before[self.start] + self.lasting_bytes
        shared_bytes = 0
        for member, choice in zip(self.members, choices, strict=True):
            step_bytes = member.transient_bytes
            if choice.scratch_lasts:
                lasting_bytes += choice.scratch_bytes
            else:
                step_bytes += choice.scratch_bytes
            shared_bytes = max(shared_bytes, step_bytes)
        return lasting_bytes + shared_bytes
