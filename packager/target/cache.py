"""How a chip reads its flash: a target file's table `cache`, which docs/target-files.md describes."""

from dataclasses import dataclass
from typing import Any

from packager.target.toml_table import TomlTable

_KEYS = ("size", "ways", "line", "miss_cycles", "holds_code")
_MOST_BYTES = 1 << 20
_MOST_WAYS = 64
_MOST_MISS_CYCLES = 10_000


@dataclass(frozen=True, kw_only=True)
class FlashCache:
    """Set-associative, and it replaces the least recently used line. Wait states alone are a cache of one line."""

    size: int
    ways: int
    line_bytes: int
    miss_cycles: int  # that the core waits for a line
    holds_code: bool  # as well as data. Otherwise, code is taken never to wait

    @property
    def way_bytes(self) -> int:
        """Addresses this far apart compete for one set."""
        return self.size // self.ways

    @property
    def sets(self) -> int:
        return self.way_bytes // self.line_bytes


def read_cache(top: TomlTable) -> FlashCache | None:
    table = top.optional_table("cache", _KEYS)
    if table is None:
        return None
    line_bytes = table.power_of_two("line", 4, 256)
    size = table.power_of_two("size", line_bytes, _MOST_BYTES, default=line_bytes)
    miss_cycles = table.get("miss_cycles", int)
    if not 1 <= miss_cycles <= _MOST_MISS_CYCLES:
        remedy = " For flash that never makes the core wait, leave the table out."
        raise table.error("miss_cycles", f"must be from 1 to {_MOST_MISS_CYCLES:,}, not {miss_cycles}", remedy)
    return FlashCache(
        size=size,
        ways=table.power_of_two("ways", 1, min(size // line_bytes, _MOST_WAYS), default=1),
        line_bytes=line_bytes,
        miss_cycles=miss_cycles,
        holds_code=table.get("holds_code", bool, False),
    )


def cache_table(cache: FlashCache) -> dict[str, Any]:
    """What `read_cache` reads back."""
    return {
        "size": cache.size,
        "ways": cache.ways,
        "line": cache.line_bytes,
        "miss_cycles": cache.miss_cycles,
        "holds_code": cache.holds_code,
    }
