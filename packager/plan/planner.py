"""Chooses among a model's plans."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from packager.graph.model import Graph
from packager.plan.assemble import assemble
from packager.plan.layer import CONTEXT_BYTES
from packager.plan.lowering.lower import lower
from packager.plan.plan import Plan
from packager.plan.search import Schedule, frontier, unbeaten
from packager.plan.upright import stand_upright
from packager.plan.verify import verify
from packager.simplify.optimize import optimize
from packager.target.instruction_sets import InstructionSet

SPEED_TOLERANCE = 1.03

RamBytes = Callable[[Plan], int]


def _arena_bytes(plan: Plan) -> int:
    return plan.arena_bytes


class Planner:
    """Plans a prepared graph for one instruction set. Every plan that it returns has been verified.

    With `page_bytes`, chains keep their constants within that size, and larger layers may be split by blocks.
    """

    def __init__(self, graph: Graph, isa: InstructionSet, page_bytes: int = 0) -> None:
        optimized = optimize(graph)
        flows = [lower(form, isa) for form in (optimized, stand_upright(optimized)) if form]
        self._isa = isa
        self._paged = page_bytes > 0
        self._flows = {schedule: flow for flow in flows for schedule in frontier(flow, page_bytes)}
        self._schedules = unbeaten(self._flows)
        self._plans: dict[Schedule, Plan] = {}
        self._verified: set[Plan] = set()

    def fastest(self) -> Plan:
        return self._checked(self._plan(self._schedules[0]))

    def smallest(self) -> Plan:
        return self.choose("ram", _arena_bytes, lambda plan: True)

    def default(self) -> Plan:
        return self.choose("speed", _arena_bytes, lambda plan: True)

    def trade_off(self) -> list[Plan]:
        """Plans from the fastest to the smallest, each with a smaller arena than the one before."""
        plans: list[Plan] = []
        for plan in map(self._plan, self._schedules):
            if not plans or plan.arena_bytes < plans[-1].arena_bytes:
                plans.append(self._checked(plan))
        return plans

    def possible_layouts(self) -> frozenset[str]:
        """Those of every plan that some budget would choose."""
        segments = (segment for schedule in self._schedules for segment in schedule.segments)
        return frozenset(variant.layout for segment in segments for variant in segment.variants)

    def choose(self, goal: str, ram_bytes: RamBytes, fits: Callable[[Plan], bool]) -> Plan:
        """For "speed", the smallest plan within 3% of the fastest that fits. Otherwise the smallest of all."""
        if goal == "speed":
            for index, schedule in enumerate(self._schedules):
                if fits(self._plan(schedule)):
                    close = [
                        other for other in self._schedules[index:] if other.cost <= schedule.cost * SPEED_TOLERANCE
                    ]
                    return self._checked(self._smallest(schedule, reversed(close), ram_bytes, fits))
        return self._checked(self._smallest(self._schedules[-1], reversed(self._schedules), ram_bytes, lambda _: True))

    def _smallest(
        self, known: Schedule, rivals: Iterable[Schedule], ram_bytes: RamBytes, fits: Callable[[Plan], bool]
    ) -> Plan:
        """A schedule's peak only estimates its arena, so every one that might win is laid out."""
        best = self._plan(known)
        for schedule in rivals:
            if CONTEXT_BYTES + schedule.peak < ram_bytes(best):
                plan = self._plan(schedule)
                if (ram_bytes(plan), plan.cost) < (ram_bytes(best), best.cost) and fits(plan):
                    best = plan
        return best

    def _plan(self, schedule: Schedule) -> Plan:
        if schedule not in self._plans:
            self._plans[schedule] = assemble(self._flows[schedule], schedule, self._isa, self._paged)
        return self._plans[schedule]

    def _checked(self, plan: Plan) -> Plan:
        if plan not in self._verified:
            verify(plan)
            self._verified.add(plan)
        return plan


@lru_cache(maxsize=32)
def planner_for(graph: Graph, isa: InstructionSet, page_bytes: int = 0) -> Planner:
    """One search serves all boards with that instruction set, and all budgets. The graph must not change afterwards."""
    return Planner(graph, isa, page_bytes)
