"""Offsets for whole tensors in TFLite Micro's arena, never worse than the ones it would choose itself.

This is greedy first fit: each block in turn takes the lowest gap that is free for all its life. The result depends on
the order of the blocks, so several orders are tried. The first is TFLite Micro's own, which is why none is worse.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from packager.graph.model import Array

ALIGNMENT = 16
_UNPLACED = -1
_NO_CEILING = 0


class ArenaBlock(NamedTuple):
    size: int
    first: int  # the first and last steps that need it
    last: int


class _Attempt(NamedTuple):
    arena_bytes: int
    offsets: list[int]


def place_tensors(tensors: Sequence[ArenaBlock], scratch: Sequence[ArenaBlock]) -> list[int]:
    """The interpreter adds the kernels' `scratch` around the fixed tensors, so each placement is judged with it."""
    blocks = _Blocks([*tensors, *scratch])
    # TFLite Micro's own order: the largest first, and the later of two equals.
    by_size = sorted(range(len(blocks.sizes)), key=lambda index: (-blocks.sizes[index], -index))
    by_time = sorted(by_size, key=lambda index: blocks.firsts[index])
    by_pressure = sorted(by_size, key=lambda index: -blocks.most_live_during(index))
    scratch_order = [index for index in by_size if index >= len(tensors)]
    least_possible = int(blocks.live_bytes.max(initial=0))
    strategies = [
        (by_size, _NO_CEILING),
        (by_time, least_possible),
        (by_pressure, least_possible),
        (by_pressure, _NO_CEILING),
        (by_time, _NO_CEILING),
    ]
    attempts = []
    for order, ceiling in strategies:
        offsets = np.full(len(order), _UNPLACED)
        blocks.place(offsets, order, ceiling)
        # The plan fixes only the tensors, so the scratch goes back in as the interpreter would put it.
        offsets[len(tensors) :] = _UNPLACED
        blocks.place(offsets, scratch_order, _NO_CEILING)
        arena_bytes = int((offsets + blocks.sizes).max(initial=0))
        attempts.append(_Attempt(arena_bytes, offsets[: len(tensors)].tolist()))
        if arena_bytes == least_possible:
            break
    return min(attempts, key=lambda attempt: attempt.arena_bytes).offsets


class _Blocks:
    def __init__(self, blocks: Sequence[ArenaBlock]) -> None:
        self.firsts = np.array([block.first for block in blocks], np.int64)
        self.lasts = np.array([block.last for block in blocks], np.int64)
        self.sizes = np.array([block.size + -block.size % ALIGNMENT for block in blocks], np.int64)
        changes = np.zeros(self.lasts.max(initial=0) + 2, np.int64)
        np.add.at(changes, self.firsts, self.sizes)
        np.subtract.at(changes, self.lasts + 1, self.sizes)
        self.live_bytes = changes.cumsum()  # at each step

    def most_live_during(self, index: int) -> int:
        return self.live_bytes[self.firsts[index] : self.lasts[index] + 1].max()

    def place(self, offsets: Array, order: Sequence[int], ceiling: int) -> None:
        """Puts each block in the lowest gap or, where the bottom is taken, right under `ceiling` if that is free.

        With a ceiling, the tensors of a chain alternate between the two ends of the arena.
        """
        for index in order:
            size = self.sizes[index]
            overlaps_in_time = (self.firsts <= self.lasts[index]) & (self.lasts >= self.firsts[index])
            rivals = np.flatnonzero(overlaps_in_time & (offsets != _UNPLACED))
            rivals = rivals[np.argsort(offsets[rivals])]
            # Gap n ends where rival n starts. One more gap lies above them all, and has room for anything.
            gap_starts = np.maximum.accumulate(np.append(0, offsets[rivals] + self.sizes[rivals]))
            has_room = np.append(offsets[rivals] - gap_starts[:-1] >= size, True)
            lowest = gap_starts[has_room.argmax()]
            fits_under_ceiling = gap_starts[-1] + size <= ceiling
            offsets[index] = ceiling - size if lowest > 0 and fits_under_ceiling else lowest
