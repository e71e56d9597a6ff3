"""What a plan is asked for, beyond the graph and the instruction set."""

from dataclasses import dataclass

from packager.target.cache import FlashCache
from packager.target.model import Target

_LEAST_USEFUL_CACHE_BYTES = 1024  # a smaller one keeps no layer's weights, in whatever order they are read
_SERIAL_CYCLES_PER_BYTE = 4  # from this up, the flash is on a serial bus
_USEFUL_PAGE_BYTES = 1024  # below this, a read costs more than its bytes


@dataclass(frozen=True)
class Packing:
    """Which layers are stored in fewer bits. packing/ladder.py says how these two decide that."""

    codecs: tuple[str, ...]  # the layouts that may do it
    price: float  # the instructions that saving a byte may cost


@dataclass(frozen=True)
class MissPrice:
    """The cache that a plan's weights are read through, and what a miss is worth."""

    cache: FlashCache
    instructions: float  # that the core would run in the time of one miss

    @property
    def is_unsure(self) -> bool:
        """A miss on a serial bus can cost far more than stated: the firmware sets its clock, and others share it."""
        return self.cache.miss_cycles >= _SERIAL_CYCLES_PER_BYTE * self.cache.line_bytes

    @staticmethod
    def on(target: Target) -> "MissPrice | None":
        """None where there is no cache to plan for."""
        if target.cache is None or target.cache.size < _LEAST_USEFUL_CACHE_BYTES:
            return None
        return MissPrice(target.cache, target.cache.miss_cycles / target.core.timing.mean_cycles)


@dataclass(frozen=True)
class PlanRequest:
    """Each request has a search of its own. A budget is no part of it: that only chooses among the plans found."""

    # Above 0, the constants are read from a file a page at a time. A chain keeps its constants within this size, and
    # a larger layer may be split by blocks.
    page_bytes: int = 0
    keep_input: bool = False  # a run leaves its inputs as they were
    layouts: frozenset[str] | None = None  # those that a board has kernels for, where that is not all
    packing: Packing | None = None
    miss_price: MissPrice | None = None


PLAIN_REQUEST = PlanRequest()


def page_buffer_bytes(smallest: int) -> int:
    """What a board sets aside, for a plan whose pages need at least this."""
    return max(smallest, _USEFUL_PAGE_BYTES)
