"""The codec packed_bits: weights of a fixed width for each block. It is the quickest, and needs no table."""

from dataclasses import dataclass

import numpy as np

from packager.graph.model import Array
from packager.plan.layouts.packed import PackedBitsLayout, PackedParams
from packager.plan.packing.coding import BYTE_FORMS, EVERY_BYTE, WORD_BITS, ByteForm, Coding, as_bytes, stretches
from packager.sizes import divide_up

_NIBBLE_BITS = 4
_BYTE_BITS = 8
_WIDTHS_IN_A_WORD = 8
_ZERO = 128  # a weight of 0, as a plain byte

# Instructions.
_BLOCK_COST = 95
_COPIED_WORD_COST = 4
_WORD_FROM_NIBBLES_COST = 8.5
_WORD_FROM_BYTES_COST = 13


@dataclass(frozen=True)
class _Stretch:
    """The words of each block that are coded."""

    form: ByteForm
    centre: int  # the plain byte in the middle of the codes' range
    columns: range
    widths: Array  # for each block

    @property
    def stored_words(self) -> Array:
        return (self.widths * len(self.columns) + _BYTE_BITS - 1) // _BYTE_BITS

    @property
    def saved_words(self) -> int:
        return int((len(self.columns) - self.stored_words).sum())


class BitsCoding(Coding):
    layout = PackedBitsLayout

    def __init__(self, words: Array, stretch: _Stretch) -> None:
        self._words = words
        self._stretch = stretch
        self._centre = (stretch.form.base + stretch.centre * EVERY_BYTE) % 2**32
        copied_words = words.shape[1] - len(stretch.columns)
        self.block_bits = WORD_BITS * (copied_words + stretch.stored_words)
        word_costs = np.where(stretch.widths <= _NIBBLE_BITS, _WORD_FROM_NIBBLES_COST, _WORD_FROM_BYTES_COST)
        block_costs = _BLOCK_COST + _COPIED_WORD_COST * copied_words + word_costs * len(stretch.columns)
        self.instructions = float(block_costs.sum())

    @classmethod
    def of(cls, words: Array) -> "BitsCoding | None":
        found = [stretch for form in BYTE_FORMS for stretch in _narrow_stretches(words, form)]
        best = max(found, key=lambda stretch: stretch.saved_words, default=None)
        return cls(words, best) if best and best.saved_words > 0 else None

    def params(self, packed: PackedParams, inner_params: tuple[int, ...]) -> PackedBitsLayout:
        return PackedBitsLayout(
            packed=packed,
            head_words=self._stretch.columns.start,
            coded_words=len(self._stretch.columns),
            centre=self._centre,
            flip=self._stretch.form.flip,
            inner_params=inner_params,
        )

    def parcel_bytes(self, parcel_blocks: int) -> int:
        return super().parcel_bytes(parcel_blocks) + 4 * divide_up(parcel_blocks, _WIDTHS_IN_A_WORD)

    def parcel(self, blocks: slice) -> bytes:
        words = self._words[blocks]
        widths = self._stretch.widths[blocks]
        stored: dict[int, Array] = {}
        for width in set(widths.tolist()):
            alike = np.flatnonzero(widths == width)
            stored.update(zip(alike.tolist(), self._stored_blocks(words[alike], width), strict=True))
        parts = []
        for first in range(0, len(words), _WIDTHS_IN_A_WORD):
            eight_widths = widths[first : first + _WIDTHS_IN_A_WORD].tolist()
            parts.append(np.array([sum((width - 1) << (4 * place) for place, width in enumerate(eight_widths))]))
            parts += [stored[first + place] for place in range(len(eight_widths))]
        return np.concatenate(parts).astype("<u4").tobytes()

    def _stored_blocks(self, words: Array, width: int) -> Array:
        columns = self._stretch.columns
        head, coded, tail = np.split(words, [columns.start, columns.stop], axis=1)
        offset = (self._centre - (EVERY_BYTE << (width - 1))) % 2**32
        codes = (coded ^ np.uint32(self._stretch.form.flip)) - np.uint32(offset)
        return np.hstack([head, _in_cells(codes, width), tail])


def _narrow_stretches(words: Array, form: ByteForm) -> list[_Stretch]:
    """Candidates: for each width, the longest stretch in which all blocks fit it, and in which half of them do."""
    plain = as_bytes(form.plain(words))
    lowest = plain.min(axis=2).astype(np.int16)
    highest = plain.max(axis=2).astype(np.int16)
    # Weights with a zero point, or from 0 up, have another centre. The middle of a block is where weights lie.
    middle = slice(words.shape[1] // 2, 3 * words.shape[1] // 4 + 1)
    own_centre = (int(lowest[:, middle].min()) + int(highest[:, middle].max()) + 1) // 2
    found = []
    for centre in dict.fromkeys([_ZERO, own_centre]):
        # Two's complement takes one bit more than the larger of x and -x - 1.
        magnitudes = np.maximum(highest - centre, centre - lowest - 1)
        widths = np.minimum(np.frexp(magnitudes)[1] + 1, _BYTE_BITS)
        candidates: dict[range, None] = {}
        for profile in (widths.max(axis=0), np.sort(widths, axis=0)[(len(widths) - 1) // 2]):
            for width in range(1, _BYTE_BITS):
                longest = max(stretches(profile <= width), key=len, default=range(0))
                candidates[longest[len(longest) % 2 :]] = None
        for columns in filter(None, candidates):
            found.append(_Stretch(form, centre, columns, widths[:, columns.start : columns.stop].max(axis=1)))
    return found


def _in_cells(codes: Array, width: int) -> Array:
    """From words of four codes to the stored words, for each block. It takes the decoder's steps, in reverse.

    After as many steps as a cell has bits no spare bit is left over, so all such rounds are done at once.
    """
    blocks, words = codes.shape
    cell_bits = _BYTE_BITS
    every_cell = EVERY_BYTE
    if width <= _NIBBLE_BITS:
        cell_bits = _NIBBLE_BITS
        every_cell |= EVERY_BYTE << _NIBBLE_BITS
        codes = codes[:, ::2] | codes[:, 1::2] << _NIBBLE_BITS
    rounds = np.pad(codes, ((0, 0), (0, -codes.shape[1] % cell_bits))).reshape(blocks, -1, cell_bits)
    stored: list[Array] = []
    spare_bits: list[tuple[int, int]] = []  # that wait for a code: which stored word, and which bit of its cells
    for step in range(cell_bits):
        if len(spare_bits) < width:
            spare_bits += [(len(stored), bit) for bit in range(width, cell_bits)]
            stored.append(rounds[:, :, step].copy())
            continue
        for code_bit in range(width):
            word, bit = spare_bits.pop(0)
            stored[word] |= (rounds[:, :, step] >> code_bit & every_cell) << bit
    return np.stack(stored, axis=2).reshape(blocks, -1)[:, : divide_up(words * width, _BYTE_BITS)]
