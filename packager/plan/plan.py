"""A finished plan: which variant of each layer runs when, and where every byte lies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from packager.graph.model import Graph, Tensor
from packager.plan.layer import Layer, Variant
from packager.plan.request import PlanRequest
from packager.target.instruction_sets import InstructionSet


class Pace(NamedTuple):
    """How fast a layer advances through its rows in a loop."""

    rate: int
    shift: int = 0
    lag: int = 0

    def rows_done(self, iteration: int, rows: int) -> int:
        return min(max((iteration * self.rate - self.lag) >> self.shift, 0), rows)


@dataclass(frozen=True)
class Placement:
    offset: int
    nbytes: int
    layers: range  # in which it is live
    ring_rows: int = 0  # 0 where the whole tensor is in memory


@dataclass(frozen=True, eq=False)
class PlannedLayer:
    layer: Layer
    variant: Variant
    pace: Pace
    scratch: int  # arena offset
    splittable: bool  # its blocks may run one page after another
    live_bytes: int  # of the arena, while it runs
    cost: float  # estimated instructions

    @property
    def constant_bytes(self) -> int:
        return self.layer.constant_bytes(self.variant)


@dataclass(frozen=True)
class Loop:
    layers: range
    iterations: int


@dataclass(frozen=True)
class Step:
    layer: int
    rows: range


@dataclass(frozen=True, eq=False)
class Plan:
    graph: Graph  # as the device runs it
    isa: InstructionSet
    request: PlanRequest
    layers: tuple[PlannedLayer, ...]
    loops: tuple[Loop, ...]
    placements: dict[Tensor, Placement]  # a reshaped tensor shares its source's
    arena_bytes: int
    page_bytes: int  # the smallest page buffer, or 0 where the weights must be in memory

    @cached_property
    def layouts(self) -> frozenset[str]:
        return frozenset(planned.variant.layout for planned in self.layers)

    @cached_property
    def cost(self) -> float:
        return sum(planned.cost for planned in self.layers)

    @property
    def streamed(self) -> bool:
        return any(loop.iterations > 1 for loop in self.loops)

    @property
    def peak_layer(self) -> str:
        return max(self.layers, key=lambda planned: planned.live_bytes).layer.name if self.layers else "the input"

    def steps(self) -> Iterator[Step]:
        """The steps of one inference, in the order in which the device takes them."""
        for loop in self.loops:
            for iteration in range(loop.iterations):
                for index in loop.layers:
                    planned = self.layers[index]
                    first, end = (planned.pace.rows_done(iteration + later, planned.layer.rows) for later in (0, 1))
                    if first < end:
                        yield Step(index, range(first, end))
