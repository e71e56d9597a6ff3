"""Finds a model's plans, and chooses among them. docs/planning.md tells the whole story."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING

from packager.graph.limits import check_plannable
from packager.graph.model import Graph
from packager.plan.assemble import assemble
from packager.plan.caching.misses import tolerated_rereads
from packager.plan.dataflow import Dataflow
from packager.plan.forms import as_requested, lowered_forms
from packager.plan.layer import Layer
from packager.plan.layouts import LAYOUT_IDS
from packager.plan.pareto import unbeaten
from packager.plan.plan import CONTEXT_BYTES, Plan
from packager.plan.request import PLAIN_REQUEST, PlanRequest
from packager.plan.search import Schedule, frontier
from packager.plan.verify import verify
from packager.target.instruction_sets import InstructionSet

if TYPE_CHECKING:
    from packager.plan.packing.ladder import Rung

SPEED_TOLERANCE = 1.03  # a plan this much slower than the fastest counts as equally fast

RamBytes = Callable[[Plan], int]
PlanTest = Callable[[Plan], bool]


def _arena_bytes(plan: Plan) -> int:
    return plan.arena_bytes


def _any_plan(plan: Plan) -> bool:
    return True


class Planner:
    """Plans a prepared graph for one instruction set. Every plan that it returns has been verified.

    The search for schedules runs at once. Placing a schedule's buffers and verifying the result take longer, so each
    waits until that plan is wanted.
    """

    def __init__(self, graph: Graph, isa: InstructionSet, request: PlanRequest = PLAIN_REQUEST) -> None:
        check_plannable(graph)
        self._graph = graph
        self._isa = isa
        self._request = request
        self._flows: dict[Schedule, Dataflow] = {}
        for form in lowered_forms(graph, isa, request.layouts):
            flow = as_requested(form, request)
            for schedule in frontier(flow, request.page_bytes, request.miss_price):
                self._flows[schedule] = flow
        # From the fastest to the smallest.
        self._schedules = unbeaten(sorted(self._flows, key=attrgetter("cost", "peak")), attrgetter("peak"))
        self._plans: dict[Schedule, Plan] = {}
        self._verified: set[Plan] = set()

    def fastest(self) -> Plan:
        return self._checked(self._plan(self._schedules[0]))

    def smallest(self) -> Plan:
        """What `--optimize ram` chooses, where RAM is the arena alone."""
        return self.choose("ram", _arena_bytes, _any_plan)

    def default(self) -> Plan:
        """What is chosen for speed, where nothing limits the RAM."""
        return self.choose("speed", _arena_bytes, _any_plan)

    def candidates(self, where: PlanTest = _any_plan) -> Iterator[Plan]:
        """Every plan that some goal and budget could choose, fastest first. `where` spares verifying the unwanted."""
        for schedule in self._schedules:
            plan = self._plan(schedule)
            if where(plan):
                yield self._checked(plan)
        if leaner := self.with_fewer_kernels():
            yield from leaner.candidates(where)

    def with_fewer_kernels(self) -> "Planner | None":
        """The planner that does without each layout whose work the model's other kernels can take over, if any can."""
        flows = lowered_forms(self._graph, self._isa, self._request.layouts)
        variants = [variant for flow in flows for layer in flow.layers for variant in layer.variants]
        offered = {variant.layout for variant in variants}
        needed = {variant.layout for variant in variants if variant.stand_in not in offered}
        if needed == offered:
            return None
        allowed = self._request.layouts or frozenset(LAYOUT_IDS)
        return planner_for(self._graph, self._isa, replace(self._request, layouts=allowed - (offered - needed)))

    def trade_off(self) -> list[Plan]:
        """Plans from the fastest to the smallest, each with a smaller arena than the one before."""
        return [self._checked(plan) for plan in unbeaten(map(self._plan, self._schedules), _arena_bytes)]

    def possible_layouts(self) -> frozenset[str]:
        """The layouts of all the candidates."""
        return frozenset(layout for schedule in self._schedules for layout in schedule.layouts)

    def choose(self, goal: str, ram_bytes: RamBytes, fits: PlanTest) -> Plan:
        """For "speed", the smallest plan within 3% of the fastest that fits. Otherwise the smallest of all.

        Where none fits, it is the smallest of all too, so that a refusal can say how near the model comes.
        """
        plan = self._choose_among(self._schedules, goal, ram_bytes, fits)
        if goal == "speed" and fits(plan):
            return plan
        leaner = self.with_fewer_kernels()  # on MicroPython, code takes RAM too
        return min(plan, leaner.choose(goal, ram_bytes, fits), key=ram_bytes) if leaner else plan

    def lightest(self, goal: str, ram_bytes: RamBytes, fits: PlanTest) -> list[Plan]:
        """Those that may take the least flash: for each set of kernels, a plan that fits with the fewest constants."""
        alike: dict[tuple[int, frozenset[str]], list[Schedule]] = defaultdict(list)
        for schedule in self._schedules:
            constant_bytes = sum(map(Layer.constant_bytes, self._flows[schedule].layers, schedule.variants))
            alike[constant_bytes, schedule.layouts].append(schedule)
        plans: dict[frozenset[str], Plan] = {}
        for constant_bytes, layouts in sorted(alike, key=lambda kind: kind[0]):
            if layouts not in plans:
                plan = self._choose_among(alike[constant_bytes, layouts], goal, ram_bytes, fits)
                if fits(plan):
                    plans[layouts] = plan
        leaner = self.with_fewer_kernels()
        return [*plans.values(), *(leaner.lightest(goal, ram_bytes, fits) if leaner else [])]

    def ladders(self) -> list[list["Rung"]]:
        """The packings to ask for instead of this planner's request, which has none."""
        from packager.plan.packing.ladder import ladders

        if self._request.miss_price:  # the variants for a cache are not packed
            return planner_for(self._graph, self._isa, replace(self._request, miss_price=None)).ladders()
        return ladders(self._flows[self._schedules[0]], self._request.layouts)

    def _choose_among(self, schedules: list[Schedule], goal: str, ram_bytes: RamBytes, fits: PlanTest) -> Plan:
        if goal == "speed":
            for index, schedule in enumerate(schedules):
                if fits(self._plan(schedule)):
                    equally_fast = self._as_fast_as(schedule, schedules[index:])
                    return self._smallest(schedule, reversed(equally_fast), ram_bytes, fits)
        return self._smallest(schedules[-1], reversed(schedules), ram_bytes, _any_plan)

    def _as_fast_as(self, fastest: Schedule, others: list[Schedule]) -> list[Schedule]:
        price = self._request.miss_price
        most_rereads = fastest.rereads + (tolerated_rereads(price, self._plan(fastest)) if price else 0)
        slowest_cost = fastest.cost * SPEED_TOLERANCE
        return [other for other in others if other.cost <= slowest_cost and other.rereads <= most_rereads]

    def _smallest(self, known: Schedule, rivals: Iterable[Schedule], ram_bytes: RamBytes, fits: PlanTest) -> Plan:
        """Branch and bound: a schedule's peak is the least that it can need, so only one that might win is placed."""
        best = self._plan(known)
        for schedule in rivals:
            if CONTEXT_BYTES + schedule.peak < ram_bytes(best):
                plan = self._plan(schedule)
                if (ram_bytes(plan), plan.cost) < (ram_bytes(best), best.cost) and fits(plan):
                    best = plan
        return self._checked(best)

    def _plan(self, schedule: Schedule) -> Plan:
        if schedule not in self._plans:
            self._plans[schedule] = assemble(self._flows[schedule], schedule, self._isa, self._request)
        return self._plans[schedule]

    def _checked(self, plan: Plan) -> Plan:
        if plan not in self._verified:
            verify(plan)
            self._verified.add(plan)
        return plan


_remembered_planner = lru_cache(maxsize=64)(Planner)


def planner_for(graph: Graph, isa: InstructionSet, request: PlanRequest = PLAIN_REQUEST) -> Planner:
    """One search serves all boards with that instruction set, and all budgets. The graph must not change afterwards."""
    return _remembered_planner(graph, isa, request)
