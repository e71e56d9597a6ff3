"""A finished plan: which variant of each layer runs when, and where every byte lies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from packager.graph.model import Graph, Tensor
from packager.plan.layer import Layer, Variant
from packager.plan.layouts.stream import GateLayout
from packager.plan.paces import Pace
from packager.plan.request import PlanRequest
from packager.target.instruction_sets import InstructionSet

CONTEXT_BYTES = 48  # at the start of the arena, for the runtime's own use


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a buffer lies in the arena. Placements compare by identity: tensors that share one are the same data."""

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

    def constants(self) -> bytes:
        """The variant's blocks, and after them the layer's constant operands."""
        return self.layer.constants(self.variant)


@dataclass(frozen=True)
class Loop:
    """Visits its layers in order, some number of times."""

    layers: range
    iterations: int


@dataclass(frozen=True)
class Step:
    """One call of a kernel."""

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
        return frozenset(layout for planned in self.layers for layout in planned.variant.layouts)

    @cached_property
    def cost(self) -> float:
        """Estimated instructions for one result."""
        return sum(planned.cost * runs for planned, runs in zip(self.layers, self.runs_per_result, strict=True))

    @cached_property
    def runs_per_result(self) -> list[int]:
        """For each layer. It is 1, but for a front end, which runs for each frame of a hop."""
        runs = []
        factor = 1
        for planned in reversed(self.layers):
            if isinstance(planned.variant.params, GateLayout):
                factor *= planned.variant.params.period
            runs.append(factor)
        return runs[::-1]

    @property
    def streamed(self) -> bool:
        return any(loop.iterations > 1 for loop in self.loops)

    @property
    def peak_layer(self) -> str:
        """The name of the layer during which most of the arena is live."""
        if not self.layers:
            return "the input"
        return max(self.layers, key=lambda planned: planned.live_bytes).layer.name

    def steps(self) -> Iterator[Step]:
        """The steps of one inference, in the order in which the device takes them."""
        for loop in self.loops:
            for iteration in range(loop.iterations):
                for index in loop.layers:
                    planned = self.layers[index]
                    first = planned.pace.rows_done(iteration, planned.layer.rows)
                    end = planned.pace.rows_done(iteration + 1, planned.layer.rows)
                    if first < end:
                        yield Step(index, range(first, end))
