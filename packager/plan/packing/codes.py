"""The codec packed_codes: weights in a prefix code, and other words in as many bits as their range needs.

It is the tightest for integers. It serves pruned and clustered weights, and gains a little on any int8 layer.
"""

import numpy as np

from packager.graph.model import Array
from packager.plan.layouts.packed import PackedCodesLayout, PackedParams, WordBits, WordRun
from packager.plan.packing.coding import BYTE_FORMS, WORD_BITS, BitFields, ByteForm, Coding, as_bytes, stretches
from packager.plan.packing.prefix import prefix_code

_RUN_BITS = 3 * WORD_BITS  # of its params
_FITTING_ROUNDS = 2

# Instructions.
_RUN_COST = 40
_CODED_BYTE_COST = 13.5
_CODED_BIT_COST = 0.5
_NUMBER_COST = 60


class CodesCoding(Coding):
    layout = PackedCodesLayout

    def __init__(self, words: Array, form: ByteForm, is_coded: Array) -> None:
        plain = as_bytes(form.plain(words))
        self._flip = form.flip
        self._code = prefix_code(_counts(plain[:, is_coded]))
        self._runs = _runs(words, form, is_coded)
        parts = []
        start = 0
        for run in self._runs:
            columns = slice(start, start + run.length)
            start = columns.stop
            if run.bits == WordBits.PREFIX_CODED:
                parts.append(BitFields.of(self._code.codes[plain[:, columns]], self._code.lengths[plain[:, columns]]))
            else:
                parts.append(BitFields.of_words(words[:, columns] - np.uint32(run.base), run.bits))
        self._fields = BitFields.joined(parts)
        self.block_bits = self._fields.block_bits
        coded_words = int(is_coded.sum())
        block_cost = _RUN_COST * len(self._runs) + _CODED_BYTE_COST * 4 * coded_words
        block_cost += _NUMBER_COST * (len(is_coded) - coded_words)
        self.instructions = len(words) * block_cost + _CODED_BIT_COST * int(self.block_bits.sum())

    @classmethod
    def of(cls, words: Array) -> "CodesCoding | None":
        form = min(BYTE_FORMS, key=lambda form: _spread(form.plain(words)))
        is_coded = _coded_columns(words, form)
        return cls(words, form, is_coded) if is_coded.any() else None

    def params(self, packed: PackedParams, inner_params: tuple[int, ...]) -> PackedCodesLayout:
        runs = [word for run in self._runs for word in run.words()]
        table = self._code.table.ravel().view("<u4").tolist()
        return PackedCodesLayout(
            packed=packed,
            run_count=len(self._runs),
            index_bits=self._code.index_bits,
            flip=self._flip,
            program=(*runs, *table, *inner_params),
        )

    def parcel(self, blocks: slice) -> bytes:
        return self._fields.stream(blocks)


def _counts(plain_bytes: Array) -> Array:
    return np.bincount(plain_bytes.ravel(), minlength=256)


def _ideal_bits(counts: Array) -> Array:
    """For each value, by Shannon. One that has not occurred counts as half an occurrence."""
    return np.log2((counts.sum() + 1) / (counts + 0.5))


def _spread(plain: Array) -> float:
    """The bytes' entropy. Signed and unsigned bytes have the same, so there the form that centres them wins."""
    counts = _counts(as_bytes(plain))
    distances = np.abs(np.arange(256) - 128) / 128
    return float(counts @ (_ideal_bits(counts) + distances / 64))


def _coded_columns(words: Array, form: ByteForm) -> Array:
    """Which words of a block the prefix code serves better than plain numbers do. As in k-means, the code is fitted to
    the columns, and the columns are chosen by the code, in turn.
    """
    plain = as_bytes(form.plain(words))
    signed = words.view("<i4").astype(np.int64)
    as_numbers = len(words) * np.frexp(np.ptp(signed, axis=0))[1] + _RUN_BITS
    is_coded = np.ones(words.shape[1], bool)
    for _ in range(_FITTING_ROUNDS):
        bits = np.maximum(_ideal_bits(_counts(plain[:, is_coded])), 1).astype(np.float32)
        is_coded = bits[plain].sum(axis=(0, 2)) <= as_numbers
    # A column of numbers between coded ones takes a second run too, so it must gain that much more.
    for gap in stretches(~is_coded):
        columns = slice(gap.start, gap.stop)
        gain = bits[plain[:, columns]].sum() - as_numbers[columns].sum()
        if gap.start > 0 and gap.stop < len(is_coded) and gain < _RUN_BITS:
            is_coded[columns] = True
    return is_coded


def _runs(words: Array, form: ByteForm, is_coded: Array) -> list[WordRun]:
    by_start = {
        columns.start: [WordRun(length=len(columns), bits=WordBits.PREFIX_CODED, base=form.base)]
        for columns in stretches(is_coded)
    }
    for columns in stretches(~is_coded):
        by_start[columns.start] = _number_runs(words[:, columns.start : columns.stop])
    return [run for start in sorted(by_start) for run in by_start[start]]


def _number_runs(words: Array) -> list[WordRun]:
    """Frame-of-reference coding. A column joins the run before it, unless a run of its own takes fewer bits."""
    signed = words.view("<i4")

    def run_of(columns: slice) -> WordRun:
        lowest = int(signed[:, columns].min())
        bits = (int(signed[:, columns].max()) - lowest).bit_length()
        return WordRun(length=columns.stop - columns.start, bits=bits, base=lowest % 2**32)

    def bits_of(run: WordRun) -> int:
        return len(words) * run.length * run.bits + _RUN_BITS

    runs = [run_of(slice(0, 1))]
    for column in range(1, words.shape[1]):
        alone = run_of(slice(column, column + 1))
        together = run_of(slice(column - runs[-1].length, column + 1))
        if bits_of(together) <= bits_of(runs[-1]) + bits_of(alone):
            runs[-1] = together
        else:
            runs.append(alone)
    return runs
