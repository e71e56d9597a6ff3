"""Finds the parts of a new image that the board holds already, wherever they lie in its active one.

This is the rsync algorithm. The board sums each block of its image. The host slides a window over the new image, and
where the window's sums are those of a block, the board can copy that block instead of receiving it. A false match
cannot become active, because the image's own checksums are verified before it runs.
"""

import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from packager.deploy.loader.protocol import SUM_MULTIPLIER, SUMMED_BYTES
from packager.sizes import round_up

_WORD_BYTES = 4  # everything in an image moves by whole words


class Fingerprint(NamedTuple):
    """A block's two sums, as in the protocol's BlockSums."""

    crc: int
    hash: int


@dataclass(frozen=True)
class ImagePiece:
    start: int
    end: int
    source: int | None = None  # where it lies in the active image; None where it must be sent


def fingerprint(block: bytes) -> Fingerprint:
    """As sum_blocks in the loader's queries.c."""
    mixed = 0
    for (word,) in struct.iter_unpack("<I", block):
        mixed = (mixed ^ word) * SUM_MULTIPLIER % 2**32
        mixed ^= mixed >> 15
    return Fingerprint(zlib.crc32(block), mixed)


def plan_pieces(data: bytes, held: Sequence[Fingerprint], unit: int) -> list[ImagePiece]:
    """Covers `data` from front to back in whole program units. `held` has each block of the active image."""
    pieces = []
    covered = 0
    for shared in _shared_pieces(data, held):
        assert shared.source is not None
        start = round_up(shared.start, unit)
        end = shared.end - shared.end % unit
        if start < end:
            pieces.append(ImagePiece(covered, start))
            pieces.append(ImagePiece(start, end, shared.source + start - shared.start))
            covered = end
    pieces.append(ImagePiece(covered, len(data)))
    return [piece for piece in pieces if piece.start < piece.end]


def _shared_pieces(data: bytes, held: Sequence[Fingerprint]) -> Iterator[ImagePiece]:
    """Runs of consecutive blocks of the active image that `data` holds too."""
    first_block_with: dict[Fingerprint, int] = {}
    for index, sums in enumerate(held):
        first_block_with.setdefault(sums, index)
    crcs = {sums.crc for sums in held}

    def block_at(offset: int) -> int | None:
        window = data[offset : offset + SUMMED_BYTES]
        if zlib.crc32(window) not in crcs:  # far quicker than the second sum
            return None
        return first_block_with.get(fingerprint(window))

    def continues(offset: int, block: int) -> bool:
        window = data[offset : offset + SUMMED_BYTES]
        return block < len(held) and len(window) == SUMMED_BYTES and fingerprint(window) == held[block]

    start = 0
    while held and start + SUMMED_BYTES <= len(data):
        first = block_at(start)
        if first is None:
            start += _WORD_BYTES
            continue
        blocks = 1
        while continues(start + blocks * SUMMED_BYTES, first + blocks):
            blocks += 1
        end = start + blocks * SUMMED_BYTES
        yield ImagePiece(start, end, first * SUMMED_BYTES)
        start = end
