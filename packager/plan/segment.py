"""One way to run a stretch of layers: a single layer, or a streamed chain. It becomes one loop of the schedule."""

from dataclasses import dataclass, field

from packager.graph.model import Tensor
from packager.plan.layer import Variant
from packager.plan.paces import Pace, Ring

# Instructions that the schedule spends on a layer in each iteration, and further where it has rows to run.
VISIT_COST = 55
STEP_COST = 45


@dataclass(frozen=True, eq=False)
class Segment:
    start: int  # its first layer
    # One of each for each layer.
    variants: tuple[Variant, ...]
    paces: tuple[Pace, ...]  # in terms of `iterations`
    costs: tuple[float, ...]

    peak: int  # a lower bound on the bytes that are live, those of tensors that only pass it by included
    cost: float  # in instructions. With a flash cache, the search adds what the rereads are worth
    rereads: float = 0  # lines of flash; see caching/misses.py
    iterations: range = range(1)  # in a chain, 0 is where the last layer starts, so the first may be negative
    rings: dict[Tensor, Ring] = field(default_factory=dict)
    # The last layer's output may overlap each of these inputs, if it starts at least this many bytes below it.
    leads: dict[Tensor, int] = field(default_factory=dict)
    overlap_saving: int = 0  # the bytes that the best of those overlaps takes off `peak`
    splittable: bool = False  # its one layer may run a page of blocks at a time

    @property
    def end(self) -> int:
        return self.start + len(self.variants)

    @property
    def layers(self) -> range:
        return range(self.start, self.end)
