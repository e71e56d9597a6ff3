"""Places buffers in the arena, so that those that live at the same time share no byte unless they may.

This is *dynamic storage allocation*, which is NP-hard, so the method is a beam search: the buffers are placed one at a
time, and only the few most promising arrangements are carried on. Each buffer is tried at both ends of each free
stretch. A buffer's offset is tried only where it clears every live buffer placed before it, so any arrangement is
right, and the search decides only how small it is.

It goes backwards in time, because an output that overlaps its input fixes how low the input may lie.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

BEAM_WIDTHS = (3, 24)  # the wider is tried only where the narrower misses the goal
BEAM_WORK = 600  # the beam narrows where many buffers are live, to keep arrangements times buffers under this
BEAM_REGIONS = 16  # arrangements are alike where their buffers lie in the same ones of this many parts of the arena


@dataclass(eq=False)
class Buffer:
    nbytes: int
    first: int  # it is live from this layer
    last: int  # to this one, inclusive
    # Buffers that this one may overlap, if it starts at least so many bytes below them.
    leads: dict["Buffer", int] = field(default_factory=dict)
    # Bytes of buffers that die earlier, which this one must not cover even once they are dead.
    spared: dict["Buffer", range] = field(default_factory=dict)

    @property
    def felt_from(self) -> int:
        """The earliest layer whose buffers must take this one into account."""
        return min(self.first, *(other.last for other in self.spared)) if self.spared else self.first

    def lead_over(self, other: "Buffer") -> int:
        """How far below the other it must start, if it starts below at all."""
        return self.leads.get(other, self.nbytes)


class _Trail(NamedTuple):
    """The offsets chosen so far, as a linked list from the newest, which arrangements share."""

    offset: int
    before: "_Trail | None"


class _Arrangement(NamedTuple):
    peak: int  # never under the goal, since anything within that is good enough
    offsets: tuple[int, ...]  # of the buffers that later ones must still avoid
    trail: _Trail | None


class _Obstacle(NamedTuple):
    """A buffer must start at least `below` bytes under the one at this position in `offsets`, or `above` over it."""

    position: int
    below: int
    above: int


def place_buffers(buffers: list[Buffer], goal: int) -> dict[Buffer, int]:
    """Each buffer's offset. The search is content once they span no more than `goal` bytes."""
    order = sorted(buffers, key=lambda buffer: (-buffer.last, -buffer.nbytes))
    results = []
    for width in BEAM_WIDTHS:
        results.append(_beam_search(order, goal, width))
        if results[-1].peak <= goal:
            break
    trail = min(results, key=lambda arrangement: arrangement.peak).trail
    offsets = {}
    for buffer in reversed(order):
        assert trail is not None, "the trail has an offset for each buffer"
        offsets[buffer] = trail.offset
        trail = trail.before
    return offsets


def _beam_search(order: list[Buffer], goal: int, width: int) -> _Arrangement:
    beam = [_Arrangement(goal, (), None)]
    live: list[Buffer] = []
    for index, buffer in enumerate(order):
        obstacles = _obstacles(buffer, live)
        live.append(buffer)
        # The buffers still to come die no later than the next one, so they never meet one that is born after that.
        horizon = order[min(index + 1, len(order) - 1)].last
        kept = [position for position, other in enumerate(live) if other.felt_from <= horizon]
        live = [live[position] for position in kept]
        successors = _successors(beam, buffer, obstacles, kept)
        affordable_width = max(BEAM_WORK // (len(live) + 1), 1)
        beam = _most_promising(successors, live, goal, min(width, affordable_width))
    return beam[0]


def _obstacles(buffer: Buffer, live: list[Buffer]) -> list[_Obstacle]:
    obstacles = []
    for position, other in enumerate(live):
        if other.first <= buffer.last:
            obstacles.append(_Obstacle(position, below=buffer.lead_over(other), above=other.lead_over(buffer)))
        if buffer in other.spared:
            spared = other.spared[buffer]
            obstacles.append(_Obstacle(position, below=spared.stop, above=other.nbytes - spared.start))
    return obstacles


def _successors(
    beam: list[_Arrangement], buffer: Buffer, obstacles: list[_Obstacle], kept: list[int]
) -> list[_Arrangement]:
    """Each way to add the buffer. Of those that leave the `kept` buffers in the same places, the lowest wins."""
    successors: dict[tuple[int, ...], _Arrangement] = {}
    for peak, offsets, trail in beam:
        for offset in _free_offsets(offsets, obstacles, top=peak - buffer.nbytes):
            placed = (*offsets, offset)
            kept_offsets = tuple([placed[position] for position in kept])
            new_peak = max(peak, offset + buffer.nbytes)
            if kept_offsets not in successors or new_peak < successors[kept_offsets].peak:
                successors[kept_offsets] = _Arrangement(new_peak, kept_offsets, _Trail(offset, trail))
    return list(successors.values())


def _free_offsets(offsets: tuple[int, ...], obstacles: list[_Obstacle], top: int) -> Iterator[int]:
    """Both ends of each free stretch, by a sweep upwards. `top` is the highest offset that leaves the peak as it is."""
    barred = [(offsets[position] - below, offsets[position] + above) for position, below, above in obstacles]
    lowest_free = 0
    for free_until, free_again in sorted(barred):
        if free_until >= lowest_free:
            yield lowest_free
            yield free_until
        lowest_free = max(lowest_free, free_again)
    yield lowest_free
    if top > lowest_free:
        yield top


def _most_promising(arrangements: list[_Arrangement], live: list[Buffer], goal: int, count: int) -> list[_Arrangement]:
    """Those with the lowest peaks. Among equals, ones unlike the others come first, and then ones with a wide gap."""
    highest_peak = max(sorted(arrangement.peak for arrangement in arrangements)[:count])
    contenders = [arrangement for arrangement in arrangements if arrangement.peak <= highest_peak]
    if len(contenders) == 1:
        return contenders
    sizes = [buffer.nbytes for buffer in live]
    contenders.sort(key=lambda arrangement: (arrangement.peak, -_widest_gap(arrangement, sizes)))
    return _varied_first(contenders, region_bytes=goal // BEAM_REGIONS + 1)[:count]


def _widest_gap(arrangement: _Arrangement, sizes: list[int]) -> int:
    widest = 0
    end = 0
    for offset, size in sorted(zip(arrangement.offsets, sizes, strict=True)):
        if offset - end > widest:
            widest = offset - end
        if offset + size > end:
            end = offset + size
    return max(widest, arrangement.peak - end)


def _varied_first(arrangements: list[_Arrangement], region_bytes: int) -> list[_Arrangement]:
    """Small scratches breed arrangements that differ by a few bytes, which would otherwise crowd out all others."""
    seen: Counter[tuple[int, ...]] = Counter()
    ranked = []
    for arrangement in arrangements:
        regions = tuple([offset // region_bytes for offset in arrangement.offsets])
        seen[regions] += 1  # so the second of a kind comes after the first of every other
        ranked.append((arrangement.peak, seen[regions], arrangement))
    ranked.sort(key=itemgetter(0, 1))
    return [arrangement for _, _, arrangement in ranked]
