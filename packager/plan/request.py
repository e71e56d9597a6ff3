"""What a plan is asked for, beyond the graph and the instruction set."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Packing:
    """Which layers are stored in fewer bits. packing/ladder.py says how these two decide that."""

    codecs: tuple[str, ...]  # the layouts that may do it
    price: float  # the instructions that saving a byte may cost


@dataclass(frozen=True)
class PlanRequest:
    """Each request has a search of its own. A budget is no part of it: that only chooses among the plans found."""

    # Above 0, the constants are read from a file a page at a time. A chain keeps its constants within this size, and
    # a larger layer may be split by blocks.
    page_bytes: int = 0
    keep_input: bool = False  # a run leaves its inputs as they were
    layouts: frozenset[str] | None = None  # those that a board has kernels for, where that is not all
    packing: Packing | None = None


PLAIN_REQUEST = PlanRequest()


def every_request(page_bytes: int, layouts: frozenset[str] | None = None) -> list[PlanRequest]:
    """All that users can ask for with this size of page, the most usual first."""
    requests = [PlanRequest(page_bytes, keep_input) for keep_input in (False, True)]
    if layouts is None:
        return requests
    return requests + [replace(request, layouts=layouts) for request in requests]
