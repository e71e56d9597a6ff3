"""What the codecs share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from packager.graph.model import Array
from packager.plan.layouts.definition import Layout
from packager.plan.layouts.packed import PackedParams
from packager.plan.lowering.blocks import in_blocks
from packager.sizes import divide_up, round_up

WORD_BITS = 32
HALFWORD_BITS = 16
EVERY_BYTE = 0x01010101
_FIELDS_AT_A_TIME = 2**16  # bounds the memory that writing a bit stream takes


class Coding(ABC):
    """One layer's blocks, in one codec. They are given as words: a row for each block."""

    layout: ClassVar[type[Layout]]
    block_bits: Array  # what each block takes
    instructions: float  # to unpack them all on a Cortex-M4, estimated

    @classmethod
    @abstractmethod
    def of(cls, words: Array) -> "Coding | None":
        """None where the codec finds nothing to pack."""

    @abstractmethod
    def params(self, packed: PackedParams, inner_params: tuple[int, ...]) -> Layout: ...

    @abstractmethod
    def parcel(self, blocks: slice) -> bytes:
        """Without its padding."""

    def parcel_bytes(self, parcel_blocks: int) -> int:
        """Of the largest parcel, where each holds this many blocks."""
        most_bits = int(in_blocks(self.block_bits, parcel_blocks).sum(axis=1).max())
        return max(round_up(most_bits, WORD_BITS) // 8, 4)


@dataclass(frozen=True)
class ByteForm:
    """How a layout stores four weights in a word: as (u + base) ^ flip, where each byte of u is a weight plus 128.

    Any word has exactly one such u, so the wrong form loses nothing but bits.
    """

    base: int
    flip: int

    def plain(self, words: Array) -> Array:
        """The words u."""
        return (words ^ np.uint32(self.flip)) - np.uint32(self.base)


BYTE_FORMS = (
    ByteForm(base=0, flip=0x80808080),  # signed bytes
    ByteForm(base=0, flip=0),  # unsigned bytes
    ByteForm(base=2**32 - 0x00800080, flip=0x80008000),  # halfwords of 256 * one signed weight + another
)


def as_bytes(words: Array) -> Array:
    """With one more axis, of 4."""
    return np.ascontiguousarray(words, "<u4").view(np.uint8).reshape(*words.shape, 4)


def stretches(is_in: Array) -> list[range]:
    """The unbroken stretches of true values."""
    edges = np.flatnonzero(np.diff(is_in, prepend=False, append=False)).tolist()
    return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


@dataclass(frozen=True)
class BitFields:
    """Numbers of up to 16 bits each, for a bit stream. The first axis counts blocks."""

    values: Array
    lengths: Array

    @classmethod
    def of(cls, values: Array, lengths: Array | int) -> "BitFields":
        blocks = len(values)
        every_length = np.broadcast_to(lengths, values.shape)
        return cls(values.astype(np.uint16).reshape(blocks, -1), every_length.astype(np.uint8).reshape(blocks, -1))

    @classmethod
    def of_words(cls, words: Array, bits: int) -> "BitFields":
        """Numbers of up to 32 bits, each as its high part and its low one."""
        low_bits = min(bits, HALFWORD_BITS)
        parts = np.stack([words >> low_bits, words % (1 << low_bits)], axis=-1)
        return cls.of(parts, np.array([bits - low_bits, low_bits]))

    @classmethod
    def joined(cls, parts: list["BitFields"]) -> "BitFields":
        """Each block has its share of each part in turn."""
        return cls(np.hstack([part.values for part in parts]), np.hstack([part.lengths for part in parts]))

    @property
    def block_bits(self) -> Array:
        return self.lengths.sum(axis=1, dtype=np.int64)

    def stream(self, blocks: slice) -> bytes:
        all_lengths = self.lengths[blocks].ravel()
        all_values = self.values[blocks].ravel()
        count = divide_up(int(all_lengths.sum(dtype=np.int64)), HALFWORD_BITS)
        halfwords = np.zeros(count + 2, "<u2")  # an empty field may lie past the end
        position = 0
        for start in range(0, len(all_lengths), _FIELDS_AT_A_TIME):
            lengths = all_lengths[start : start + _FIELDS_AT_A_TIME].astype(np.int64)
            values = np.where(lengths > 0, all_values[start : start + _FIELDS_AT_A_TIME], 0).astype(np.int64)
            ends = position + np.cumsum(lengths)
            halfword, used_bits = np.divmod(ends - lengths, HALFWORD_BITS)
            # A field reaches into two halfwords at most. No two share a bit, so adding them up puts them together.
            first, second = np.divmod(values << (WORD_BITS - used_bits - lengths), 1 << HALFWORD_BITS)
            np.add.at(halfwords, halfword, first.astype("<u2"))
            np.add.at(halfwords, halfword + 1, second.astype("<u2"))
            position = int(ends[-1])
        return halfwords[:count].tobytes()
