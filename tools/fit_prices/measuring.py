"""Runs each variant of random layers in QEMU, and finds how often its estimate pays each price."""

from dataclasses import dataclass, fields, replace

import numpy as np

from packager.graph.model import Array, Graph
from packager.image.writer import write_image
from packager.plan.assemble import assemble
from packager.plan.lowering.lower import lower
from packager.plan.plan import Plan
from packager.plan.request import PlanRequest
from packager.plan.search import Schedule
from packager.plan.verify import verify
from packager.plan.whole import whole_segments
from packager.target.cores import Core
from packager.target.instruction_sets import InstructionSet
from tools.bare.jobs import BareFailure, Job
from tools.bare.run import run_jobs_in_qemu
from tools.fit_prices.layers import RandomLayers

_JOBS_AT_ONCE = 200  # which fit the emulated machine's memory


@dataclass(frozen=True)
class Trials:
    """Each array has a row for each variant that ran. Its estimate is `fixed + quantities @ prices`."""

    layouts: Array
    quantities: Array  # by price, in the order of their fields
    fixed: Array  # the instructions that have no price: those counted in the assembly, and the schedule's
    measured: Array

    def errors(self, prices: Array) -> Array:
        """Of each estimate, as a share of the measured count."""
        return (self.fixed + self.quantities @ prices) / self.measured - 1


def prices_of(isa: InstructionSet) -> dict[str, float]:
    assert isa.tuned
    return {field.name: getattr(isa.tuned, field.name) for field in fields(isa.tuned)}


def measure(core: Core, layer_count: int, seed: int) -> Trials:
    layers = RandomLayers(seed)
    layouts = []
    jobs = []
    fixed = []
    quantities = []
    for _ in range(layer_count):
        graph = layers.graph()
        inputs = [layers.values(tensor.shape) for tensor in graph.inputs]
        unpriced, by_price = _terms(graph, core.isa)
        for index, plan in enumerate(_plans(graph, core.isa)):
            (planned,) = plan.layers
            if not by_price[index].any():  # a plain layout
                continue
            layouts.append(planned.variant.layout)
            jobs.append(Job(write_image(plan), [sample[np.newaxis] for sample in inputs]))
            quantities.append(by_price[index])
            schedule_cost = plan.cost - planned.variant.cost(planned.layer.rows)
            fixed.append(unpriced[index] + schedule_cost)
    return Trials(np.array(layouts), np.array(quantities), np.array(fixed), _instructions(jobs, core))


def _terms(graph: Graph, isa: InstructionSet) -> tuple[Array, Array]:
    """For each variant: its cost when all prices are 0, and what it costs more when each in turn is 1.

    So the quantities come from the very formulas that the planner uses, and none is written twice.
    """
    prices = prices_of(isa)
    nothing = dict.fromkeys(prices, 0.0)
    unpriced = _costs(graph, isa, nothing)
    by_price = np.column_stack([_costs(graph, isa, nothing | {name: 1.0}) - unpriced for name in prices])
    rebuilt = unpriced + by_price @ list(prices.values())
    assert np.allclose(rebuilt, _costs(graph, isa, prices)), "an estimate is linear in the prices"
    return unpriced, by_price


def _costs(graph: Graph, isa: InstructionSet, prices: dict[str, float]) -> Array:
    assert isa.tuned
    (layer,) = lower(graph, replace(isa, tuned=replace(isa.tuned, **prices))).layers
    return np.array([variant.cost(layer.rows) for variant in layer.variants], float)


def _plans(graph: Graph, isa: InstructionSet) -> list[Plan]:
    """One for each variant, which runs the whole layer in one step."""
    flow = lower(graph, isa)
    plans = []
    for segment in whole_segments(flow, 0, page_bytes=0):
        plan = assemble(flow, Schedule((segment,), segment.peak, segment.cost), isa, PlanRequest())
        verify(plan)
        plans.append(plan)
    return plans


def _instructions(jobs: list[Job], core: Core) -> Array:
    counts = []
    for start in range(0, len(jobs), _JOBS_AT_ONCE):
        for result in run_jobs_in_qemu(jobs[start : start + _JOBS_AT_ONCE], core, count=True):
            if not result.self_test_passed:
                raise BareFailure("a kernel gave wrong results, so its count means nothing")
            assert result.count
            counts.append(result.count.instructions)
    return np.array(counts, float)
