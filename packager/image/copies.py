"""Recognises a model in an image of which only the size and the checksum are known, by planning it again."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from packager.graph.meaning import Meaning
from packager.graph.model import Graph
from packager.image.deployable import Deployable, PlannedModel
from packager.plan.plan import Plan
from packager.plan.planner import Planner, planner_for
from packager.plan.request import MissPrice, Packing, PlanRequest
from packager.stages.frames import CannotFeed
from packager.target.instruction_sets import InstructionSet

# How far a packed image's size may be from what its rung promises, for each layer: by alignment, and by its loops.
_LAYER_SLACK_BYTES = 32
_PARCEL_PADDING = 0.15  # and in a paged one, as a share of its size


def find_copy(
    graph: Graph,
    isa: InstructionSet,
    alignment: int,
    *,
    image_bytes: int,
    checksum: int,
    page_sizes: Iterable[int] = (0,),
    descriptions: Sequence[Meaning] = (),
    layouts: frozenset[str] | None = None,
    codecs: frozenset[str] | None = None,
    miss_price: MissPrice | None = None,
) -> Deployable | None:
    """The plan of this graph that an image of this size and checksum was written from, whatever flags chose it.

    Planning is deterministic, so it is among the candidates of some request. Only those of the right size are written.
    The image may have the graph's own descriptions, or any of `descriptions`. `layouts` are the board's. `codecs` are
    those in the image's header, where that can be read; knowing them saves searches.
    """

    def forms(plan: Plan) -> list[Deployable]:
        return PlannedModel(plan, alignment).forms(descriptions)

    def has_the_size(plan: Plan) -> bool:
        return any(form.size.total == image_bytes for form in forms(plan))

    def requests() -> Iterator[PlanRequest]:
        unpacked = [request for page_bytes in page_sizes for request in _every_request(page_bytes, layouts, miss_price)]
        if not codecs:
            yield from unpacked
        if codecs == frozenset():
            return
        for request in unpacked:
            planner = planner_for(graph, isa, request)
            plans = planner.trade_off()
            if leaner := planner.with_fewer_kernels():
                plans += leaner.trade_off()
            savings = [form.size.total - image_bytes for plan in plans for form in forms(plan)]
            slack = _LAYER_SLACK_BYTES * len(planner.fastest().layers)
            if request.page_bytes:
                slack += round(_PARCEL_PADDING * image_bytes)
            for packing in _packings_that_save(planner, savings, slack):
                if codecs is None or codecs <= set(packing.codecs):
                    yield replace(request, packing=packing)

    for request in requests():
        with suppress(CannotFeed):
            for plan in planner_for(graph, isa, request).candidates(has_the_size):
                for form in forms(plan):
                    if form.is_stored_as(image_bytes, checksum):
                        return form
    return None


def _every_request(page_bytes: int, layouts: frozenset[str] | None, miss_price: MissPrice | None) -> list[PlanRequest]:
    """All that users can ask for with this size of page, the most usual first."""
    requests = [PlanRequest(page_bytes, keep_input) for keep_input in (False, True)]
    if miss_price and not page_bytes:
        requests = [each for request in requests for each in (request, replace(request, miss_price=miss_price))]
    if layouts is None:
        return requests
    return requests + [replace(request, layouts=layouts) for request in requests]


def _packings_that_save(planner: Planner, savings: list[int], slack: int) -> list[Packing]:
    """`savings` are what each unpacked plan would have to save. Those nearest to the fastest plan's come first."""
    rungs = [rung for ladder in planner.ladders() for rung in ladder]
    possible = [rung for rung in rungs if min(savings) - slack <= rung.saved_bytes <= max(savings) + slack]
    return [rung.packing for rung in sorted(possible, key=lambda rung: abs(rung.saved_bytes - savings[0]))]
