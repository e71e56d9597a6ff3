"""Runs each variant of random layers in QEMU, and finds how often its estimate pays each price."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from packager.graph.model import Array, Graph
from packager.image.writer import write_image
from packager.plan.assemble import assemble
from packager.plan.lowering.lower import lower
from packager.plan.paces import Pace
from packager.plan.plan import Plan
from packager.plan.request import PlanRequest
from packager.plan.search import Schedule
from packager.plan.segment import STEP_COST, VISIT_COST
from packager.plan.verify import verify
from packager.plan.whole import whole_segments
from packager.target.cores import Core
from packager.target.instruction_sets import InstructionSet
from packager.target.instruction_sets.plain_prices import PoolPrices
from tools.bare.jobs import BareFailure, Job
from tools.bare.run import run_jobs_in_qemu
from tools.fit_prices.layers import RandomLayers

_JOBS_AT_ONCE = 200  # which fit the emulated machine's memory
_POOL = "pool."  # before the name of a pool's price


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
    """Those that can be fitted: the tuned kernels', and the int8 pools'."""
    assert isa.tuned
    return asdict(isa.tuned) | {_POOL + name: price for name, price in asdict(isa.plain_prices.pools).items()}


def _with_prices(isa: InstructionSet, prices: dict[str, float]) -> InstructionSet:
    assert isa.tuned
    tuned = {name: price for name, price in prices.items() if not name.startswith(_POOL)}
    pools = {name.removeprefix(_POOL): price for name, price in prices.items() if name.startswith(_POOL)}
    plain_prices = replace(isa.plain_prices, pools=PoolPrices(**pools))
    return replace(isa, tuned=replace(isa.tuned, **tuned), plain_prices=plain_prices)


def measure(core: Core, layer_count: int, seed: int) -> Trials:
    layers = RandomLayers(seed)
    layouts = []
    jobs = []
    fixed = []
    quantities = []
    for _ in range(layer_count):
        graph = layers.graph()
        inputs = [layers.values(tensor.shape) for tensor in graph.inputs]
        plans = _plans(graph, core.isa, layers.band())
        steps = [len(step.rows) for step in plans[0].steps()]
        unpriced, by_price = _terms(graph, core.isa, steps)
        for index, plan in enumerate(plans):
            if not by_price[index].any():  # a layout with a rough estimate
                continue
            layouts.append(plan.layers[0].variant.layout)
            jobs.append(Job(write_image(plan), [sample[np.newaxis] for sample in inputs]))
            quantities.append(by_price[index])
            fixed.append(unpriced[index] + len(steps) * (VISIT_COST + STEP_COST))
    return Trials(np.array(layouts), np.array(quantities), np.array(fixed), _instructions(jobs, core))


def _terms(graph: Graph, isa: InstructionSet, steps: list[int]) -> tuple[Array, Array]:
    """For each variant: the cost of steps of so many rows when all prices are 0, and what each adds when it is 1.

    So the quantities come from the very formulas that the planner uses, and none is written twice.
    """

    def costs(prices: dict[str, float]) -> Array:
        (layer,) = lower(graph, _with_prices(isa, prices)).layers
        return np.array([sum(map(variant.cost, steps)) for variant in layer.variants], float)

    stated = prices_of(isa)
    nothing = dict.fromkeys(stated, 0.0)
    unpriced = costs(nothing)
    by_price = np.column_stack([costs(nothing | {name: 1.0}) - unpriced for name in stated])
    rebuilt = unpriced + by_price @ list(stated.values())
    assert np.allclose(rebuilt, costs(stated)), "an estimate is linear in the prices"
    return unpriced, by_price


def _plans(graph: Graph, isa: InstructionSet, band: int | None) -> list[Plan]:
    """One for each variant, which runs the layer in steps of `band` rows, or in one."""
    flow = lower(graph, isa)
    rows = flow.layers[0].rows
    pace = Pace(min(band or rows, rows))
    plans = []
    for whole in whole_segments(flow, 0, page_bytes=0):
        segment = replace(whole, paces=(pace,), iterations=range(pace.iterations_for(rows)), leads={})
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
