"""Finds the parts of a new image that the board holds already, wherever they lie in its active one."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

SUM_BYTES = 256
_STEP = 4  # everything in an image moves by whole words


@dataclass(frozen=True)
class Piece:
    start: int
    end: int
    source: int | None  # where it lies in the active image; None where it must be sent


def plan_pieces(data: bytes, sums: list[tuple[int, int]], unit: int) -> list[Piece]:
    """Covers `data` from front to back in whole program units. `sums` has two for each block of the active image."""
    pieces, done = [], 0
    for start, end, source in _shared_runs(data, sums):
        first, last = start + -start % unit, end - end % unit
        if first < last:
            pieces += [Piece(done, first, None), Piece(first, last, source + first - start)]
            done = last
    pieces.append(Piece(done, len(data), None))
    return [piece for piece in pieces if piece.start < piece.end]


def _shared_runs(data: bytes, sums: list[tuple[int, int]]) -> Iterator[tuple[int, int, int]]:
    blocks = {pair: index for index, pair in reversed(list(enumerate(sums)))}
    checksums = {checksum for checksum, _ in sums}
    at = 0
    while sums and at + SUM_BYTES <= len(data):
        if zlib.crc32(data[at : at + SUM_BYTES]) not in checksums or (pair := _sums(data, at)) not in blocks:
            at += _STEP
            continue
        start, index = at, blocks[pair]
        while index < len(sums) and at + SUM_BYTES <= len(data) and _sums(data, at) == sums[index]:
            at, index = at + SUM_BYTES, index + 1
        yield start, at, blocks[pair] * SUM_BYTES


def _sums(data: bytes, at: int) -> tuple[int, int]:
    """As sum_blocks in loader.c."""
    mix = 0
    for word in struct.unpack_from(f"<{SUM_BYTES // 4}I", data, at):
        mix = (mix ^ word) * 0x9E3779B1 & 0xFFFFFFFF
        mix ^= mix >> 15
    return zlib.crc32(data[at : at + SUM_BYTES]), mix
