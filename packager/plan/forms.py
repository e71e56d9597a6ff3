"""The *forms* of a model: the lists of layers that all give its results. The search tries each."""

from functools import lru_cache

from packager.graph.model import Graph
from packager.plan.caching.variants import with_cache_variants
from packager.plan.dataflow import Dataflow
from packager.plan.feeding import feedable
from packager.plan.lowering.lower import lower
from packager.plan.lowering.transposition import by_rows_where_inputs_last
from packager.plan.request import PlanRequest
from packager.plan.upright import lay_flat, stand_upright
from packager.simplify.optimize import optimize
from packager.stream.incremental import incremental_form
from packager.target.instruction_sets import InstructionSet


def as_requested(flow: Dataflow, request: PlanRequest) -> Dataflow:
    """One of the lowered forms, with the variants and the lifetimes that the request calls for."""
    if request.packing:
        from packager.plan.packing.ladder import with_packing  # slow to import, and seldom needed

        flow = with_packing(flow, request.packing, request.page_bytes)
    flow = by_rows_where_inputs_last(flow, request.keep_input)
    if request.miss_price:
        flow = with_cache_variants(flow, request.miss_price, request.layouts)
    return flow.keeping_inputs() if request.keep_input else flow


@lru_cache(maxsize=8)  # requests share their layers, and so what is known about packing those
def lowered_forms(graph: Graph, isa: InstructionSet, layouts: frozenset[str] | None) -> list[Dataflow]:
    """Only those that keep to the `layouts`, if any does."""
    flows = [lower(form, isa, layouts) for form in _graph_forms(graph)]
    if graph.meaning.feeds_rows:
        flows = feedable(flows)
    return [flow for flow in flows if _keeps_to(flow, layouts)] or flows


def _keeps_to(flow: Dataflow, layouts: frozenset[str] | None) -> bool:
    return layouts is None or all(variant.layouts <= layouts for layer in flow.layers for variant in layer.variants)


@lru_cache(maxsize=8)  # all instruction sets share them
def _graph_forms(graph: Graph) -> list[Graph]:
    """The graphs to plan, which all give the same results.

    A stream runs faster where it keeps rows of its inner layers, and may take less RAM where it keeps only its window.
    A model with 1D layers may run faster flat, and in less RAM upright.
    """
    optimized = optimize(graph)
    forms = [form for form in (optimized, incremental_form(optimized)) if form]
    turned = [*map(stand_upright, forms), *map(lay_flat, forms)]
    return forms + [form for form in turned if form]
