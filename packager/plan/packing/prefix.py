"""A prefix code for bytes that one look-up in a small table decodes.

The bytes are sorted into *bins* of 1, 2, 4, ... neighbouring values. A byte's code is its bin's prefix, and then its
place in the bin, as with DEFLATE's "extra bits". The prefixes are a canonical Huffman code of at most `index_bits`
bits, so a table of 2^index_bits *slots* tells the bin from the stream's next bits.

Where counts change slowly from one value to the next, as for int8 weights, a dozen bins come within a few hundredths of
a bit of the entropy. A value that stands out, such as a pruned model's zero or a cluster's centre, gets its own bin.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from packager.graph.model import Array

_VALUES = 256
_PLACE_BITS = np.arange(9)  # of a bin of each size
_SLOT_BITS = 16
_MOST_INDEX_BITS = 8
_USUAL_INDEX_BITS = 4


@dataclass(frozen=True)
class _Bin:
    first: int  # its lowest value
    place_bits: int
    prefix_bits: int


@dataclass(frozen=True, eq=False)
class PrefixCode:
    index_bits: int
    codes: Array  # by value
    lengths: Array  # by value; 0 for one that has no code
    table: Array  # by slot: a code's length, and what to add to it

    def bits_for(self, counts: Array) -> int:
        """With the table."""
        return int(counts @ self.lengths) + (_SLOT_BITS << self.index_bits)


def prefix_code(counts: Array) -> PrefixCode:
    """The shortest for these counts of the 256 values, its table included."""
    return _prefix_code(tuple(counts.tolist()))


@lru_cache(maxsize=256)  # the same weights come in several layouts
def _prefix_code(counted: tuple[int, ...]) -> PrefixCode:
    """A larger table is tried for as long as it repays its size, and once with a slot for every value that occurs."""
    counts = np.array(counted)
    a_slot_each = max(int(np.count_nonzero(counts) - 1).bit_length(), 1)
    best = _canonical(counts, min(a_slot_each, _USUAL_INDEX_BITS))
    for index_bits in range(best.index_bits + 1, _MOST_INDEX_BITS + 1):
        is_next = index_bits == best.index_bits + 1
        could_win = _entropy_bits(counts) + (_SLOT_BITS << index_bits) < best.bits_for(counts)
        if could_win and (is_next or index_bits == a_slot_each):
            best = min(best, _canonical(counts, index_bits), key=lambda code: code.bits_for(counts))
    return best


def _entropy_bits(counts: Array) -> float:
    present = counts[counts > 0]
    return float(present @ np.log2(counts.sum() / present))


def _canonical(counts: Array, index_bits: int) -> PrefixCode:
    """The shortest prefixes take the first slots, so that each starts at a multiple of its number of slots."""
    codes = np.zeros(_VALUES, np.int64)
    lengths = np.zeros(_VALUES, np.int64)
    table = np.ones((1 << index_bits, 2), np.uint8)
    slot = 0
    for each in sorted(_best_bins(counts, index_bits), key=lambda each: each.prefix_bits):
        slots = 1 << (index_bits - each.prefix_bits)
        first_code = slot // slots << each.place_bits
        values = np.arange(each.first, min(each.first + (1 << each.place_bits), _VALUES))
        codes[values] = first_code + values - each.first
        lengths[values] = each.prefix_bits + each.place_bits
        table[slot : slot + slots] = (each.prefix_bits + each.place_bits, (each.first - first_code) % _VALUES)
        slot += slots
    return PrefixCode(index_bits, codes.astype(np.uint16), lengths.astype(np.uint8), table)


def _best_bins(counts: Array, index_bits: int) -> list[_Bin]:
    """Dynamic programming, as for a knapsack: least[v, s] is the fewest bits for the values from v up, with s slots."""
    slots = 1 << index_bits
    prefix_bits = np.arange(1, index_bits + 1)
    code_bits = _PLACE_BITS[:, np.newaxis] + prefix_bits
    # By prefix and by the slots that there are, those that are left. Too few lead to a last column that is infinite.
    slots_left = np.maximum(np.arange(slots + 1) - (slots >> prefix_bits)[:, np.newaxis], -1)
    least = np.zeros((_VALUES + 1, slots + 2))
    least[:, -1] = np.inf
    choices = np.zeros((_VALUES, slots + 1), np.int64)
    below = np.concatenate([[0], np.cumsum(counts)])
    for first in reversed(range(_VALUES)):
        if not counts[first]:
            least[first] = least[first + 1]
            continue
        ends = np.minimum(first + (1 << _PLACE_BITS), _VALUES)
        in_bin = (below[ends] - below[first])[:, np.newaxis] * code_bits
        totals = (in_bin[:, :, np.newaxis] + least[ends][:, slots_left]).reshape(-1, slots + 1)
        choices[first] = totals.argmin(axis=0)
        least[first, :-1] = totals.min(axis=0)

    bins = []
    covered = 0
    for first in np.flatnonzero(counts).tolist():
        if first >= covered:
            place_bits, prefix = divmod(int(choices[first, slots]), index_bits)
            bins.append(_Bin(first, place_bits, prefix_bits=prefix + 1))
            covered = first + (1 << place_bits)
            slots = int(slots_left[prefix, slots])
    return bins
