"""The codec packed_floats: float32 weights in the narrower forms that they came from.

By the time that a model is planned, its float16 and dynamic-range weights are float32, and a layout has shuffled them
in among its other constants. So the forms are found again in the values, which also finds clustered and pruned ones.
The method is *seed and extend*: fit each form to a few words in the middle, see how far to both sides it gives every
bit of every value, keep the best, and go on with what is left.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace

import numpy as np

from packager.graph.model import Array
from packager.plan.layouts.packed import FloatForm, FloatRun, FloatZeros, PackedFloatsLayout, PackedParams
from packager.plan.packing.coding import HALFWORD_BITS, WORD_BITS, BitFields, Coding, stretches
from packager.plan.packing.scales import fit_scales

_RUN_BITS = 6 * WORD_BITS  # of its params
_FIXED_PARAMS = len(fields(PackedParams)) + 1  # before the program
_SIGN = 0x80000000
_LANES = (0, 1, 2, 4, 8, 16)  # 0 is for a scale that all blocks share
_SEED_COLUMNS = 128
_SHORTEST_STRETCH = 4
_MOST_LISTED = 256
_HALVINGS = 3  # of a stretch whose middle fits no form, before it is left as it is
_MOST_RUNS = 1024

# Instructions.
_RUN_COST = 60
_MARK_COST = 7
_VALUE_COSTS = {FloatForm.WHOLE: 36, FloatForm.HALF: 27, FloatForm.SCALED: 27, FloatForm.LISTED: 17}


@dataclass(frozen=True, eq=False)
class _Fit:
    """Some columns of all blocks, in one form."""

    columns: range
    words: Array
    form: FloatForm
    codes: Array
    bits: int  # of a code
    scales: Array | None = None  # as words: one, or by block and lane
    listed: list[int] = field(default_factory=list)

    @property
    def lanes(self) -> int:
        return self.scales.shape[1] if self.scales is not None and self.scales.ndim == 2 else 0

    def bits_with(self, zeros: FloatZeros) -> float:
        """All that it adds to the image."""
        constants = _RUN_BITS + WORD_BITS * (len(self.listed) + self.lanes * len(self.words))
        if zeros == FloatZeros.UNMARKED:
            return constants + self.bits * self.words.size
        absent = int(self.is_marked(zeros).sum())
        signs = absent if zeros == FloatZeros.MARKED_AND_SIGNED else 0
        return constants + self.words.size + signs + self.bits * (self.words.size - absent)

    def is_marked(self, zeros: FloatZeros) -> Array:
        if zeros == FloatZeros.MARKED:
            return self.words == 0
        return self.words % _SIGN == 0

    @property
    def zeros(self) -> FloatZeros:
        return min(FloatZeros, key=self.bits_with)

    @property
    def saved_bits(self) -> float:
        return WORD_BITS * self.words.size - self.bits_with(self.zeros)

    def fields(self) -> BitFields:
        """Each value is up to three fields: its mark, the high part of a whole word, and its code or low part."""
        high_bits = max(self.bits - HALFWORD_BITS, 0)
        values = np.stack([np.ones_like(self.codes), self.codes >> HALFWORD_BITS, self.codes % 2**16], axis=-1)
        lengths = np.empty(values.shape, np.uint8)
        zeros = self.zeros
        lengths[...] = (int(zeros != FloatZeros.UNMARKED), high_bits, self.bits - high_bits)
        if zeros != FloatZeros.UNMARKED:
            is_marked = self.is_marked(zeros)
            values[is_marked, 0] = 0
            values[is_marked, 2] = self.words[is_marked] // _SIGN
            lengths[is_marked] = (1, 0, int(zeros == FloatZeros.MARKED_AND_SIGNED))
        if self.scales is None or not self.lanes:
            return BitFields.of(values, lengths)
        return BitFields.joined([BitFields.of_words(self.scales, WORD_BITS), BitFields.of(values, lengths)])

    def run(self, list_start: int) -> FloatRun:
        shared = list_start if self.listed else 0
        if self.scales is not None and not self.lanes:
            shared = int(self.scales)
        bits = min(self.bits, HALFWORD_BITS)
        return FloatRun(
            length=len(self.columns), form=self.form, bits=bits, zeros=self.zeros, lanes=self.lanes, shared=shared
        )

    @property
    def instructions(self) -> float:
        zeros = self.zeros
        per_block = _RUN_COST + _VALUE_COSTS[FloatForm.WHOLE] * self.lanes
        per_value = _VALUE_COSTS[self.form] + (_MARK_COST if zeros != FloatZeros.UNMARKED else 0)
        return per_block * len(self.words) + per_value * self.words.size


class FloatsCoding(Coding):
    layout = PackedFloatsLayout

    def __init__(self, fits: list[_Fit]) -> None:
        self._fields = BitFields.joined([fit.fields() for fit in fits])
        self.block_bits = self._fields.block_bits
        self.instructions = sum(fit.instructions for fit in fits)
        self._run_count = len(fits)
        first_list = _FIXED_PARAMS + len(fits) * _RUN_BITS // WORD_BITS
        runs: list[int] = []
        lists: list[int] = []
        for fit in fits:
            runs += fit.run(list_start=first_list + len(lists)).words()
            lists += fit.listed
        self._program = (*runs, *lists)

    @classmethod
    def of(cls, words: Array) -> "FloatsCoding | None":
        fits = _narrow_fits(words)
        if not fits:
            return None
        is_left = np.ones(words.shape[1], bool)
        for fit in fits:
            is_left[fit.columns.start : fit.columns.stop] = False
        fits += [_whole(words, columns) for columns in stretches(is_left)]
        return cls(sorted(fits, key=lambda fit: fit.columns.start))

    def params(self, packed: PackedParams, inner_params: tuple[int, ...]) -> PackedFloatsLayout:
        return PackedFloatsLayout(packed=packed, run_count=self._run_count, program=(*self._program, *inner_params))

    def parcel(self, blocks: slice) -> bytes:
        return self._fields.stream(blocks)


def _narrow_fits(words: Array) -> list[_Fit]:
    """Those that save more than their runs cost. Each stretch that is left waits with the halvings that it has had."""
    fits: list[_Fit] = []
    waiting = [(range(words.shape[1]), 0)]
    while waiting and len(fits) < _MOST_RUNS:
        columns, halvings = waiting.pop(0)
        if len(columns) < _SHORTEST_STRETCH:
            continue
        best = max(_fits_from_the_middle(words, columns), key=lambda fit: fit.saved_bits, default=None)
        if best and best.saved_bits > _RUN_BITS:
            fits.append(best)
            waiting.append((range(columns.start, best.columns.start), 0))
            waiting.append((range(best.columns.stop, columns.stop), 0))
        elif halvings < _HALVINGS and len(columns) > _SEED_COLUMNS:
            half = len(columns) // 2
            waiting += [(columns[:half], halvings + 1), (columns[half:], halvings + 1)]
    if any(fit.form != FloatForm.WHOLE for fit in fits):
        return fits
    pruned = _whole(words, range(words.shape[1]))
    return [pruned] if pruned.saved_bits > 0 else []


def _fits_from_the_middle(all_words: Array, columns: range) -> Iterator[_Fit]:
    words = all_words[:, columns.start : columns.stop]
    reach = min(len(columns) // 4, _SEED_COLUMNS // 2)
    seed = range(len(columns) // 2 - reach, len(columns) // 2 + reach)
    for fit in (_half(words, seed), _listed(words, seed), *(_scaled(words, seed, lanes) for lanes in _LANES)):
        if fit:
            yield replace(fit, columns=columns[fit.columns.start : fit.columns.stop])


def _extended(is_exact: Array, seed: range) -> slice | None:
    """The longest stretch that meets the seed, and whose values are exact in every block."""
    meeting = [
        each for each in stretches(np.all(is_exact, axis=0)) if each.start < seed.stop and seed.start < each.stop
    ]
    longest = max(meeting, key=len, default=range(0))
    return slice(longest.start, longest.stop) if len(longest) >= _SHORTEST_STRETCH else None


def _whole(words: Array, columns: range) -> _Fit:
    own = words[:, columns.start : columns.stop]
    return _Fit(columns, own, FloatForm.WHOLE, codes=own, bits=WORD_BITS)


def _half(words: Array, seed: range) -> _Fit | None:
    with np.errstate(all="ignore"):
        halves = words.view("<f4").astype("<f2")
        found = _extended(np.isfinite(halves) & (halves.astype("<f4").view("<u4") == words), seed)
    if found is None:
        return None
    codes = halves[:, found].view("<u2").astype(np.uint32)
    return _Fit(range(found.start, found.stop), words[:, found], FloatForm.HALF, codes, HALFWORD_BITS)


def _listed(words: Array, seed: range) -> _Fit | None:
    """The list is the commonest words, since a seed may lack a rare cluster."""
    if len(np.unique(words[:, seed.start : seed.stop])) > _MOST_LISTED:
        return None
    values, counts = np.unique(words, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LISTED]
    found = _extended(np.isin(words, values[commonest[counts[commonest] > 1]]), seed)
    if found is None:
        return None
    listed, codes = np.unique(words[:, found], return_inverse=True)
    bits = max((len(listed) - 1).bit_length(), 1)
    own = words[:, found]
    padded = np.pad(listed, (0, (1 << bits) - len(listed))).tolist()
    codes = codes.reshape(own.shape).astype(np.uint32)
    return _Fit(range(found.start, found.stop), own, FloatForm.LISTED, codes, bits, listed=padded)


def _scaled(words: Array, seed: range, lanes: int) -> _Fit | None:
    scaled = fit_scales(words, seed, lanes)
    found = _extended(scaled.is_exact, seed) if scaled else None
    if scaled is None or found is None:
        return None
    integers = scaled.integers[:, found]
    bits = max(int(integers.max()), -int(integers.min()) - 1).bit_length() + 1
    codes = (integers % (1 << bits)).astype(np.uint32)
    scales = np.roll(scaled.scales, -found.start, axis=1) if lanes else scaled.scales
    return _Fit(range(found.start, found.stop), words[:, found], FloatForm.SCALED, codes, bits, scales.view("<u4"))
