"""What files take of a MicroPython board's filesystem and ROMFS."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from packager.target.model import MicroPython

ROMFS_RESERVE = 8192  # the largest erase unit of a stock ROMFS: ours begins with a header that is never rewritten
_FOLDER_BLOCKS = 2
_FAT_SECTOR = 512
_FAT_FIXED_BYTES = 18 * 1024
_FAT_BYTES_PER_LOST_BYTE = 64
_LITTLEFS_LINK_BYTES = 8  # in each block of a file, on average


@dataclass(frozen=True)
class FilesystemSpace:
    block_bytes: int
    total_bytes: int
    free_bytes: int


def is_fat(facts: MicroPython) -> bool:
    return facts.block_bytes == _FAT_SECTOR


def stored_bytes(sizes: Iterable[int], block_bytes: int) -> int:
    """The room that files of these sizes take."""
    payload = block_bytes if block_bytes <= _FAT_SECTOR else block_bytes - _LITTLEFS_LINK_BYTES
    return sum(math.ceil(size / payload) for size in sizes) * block_bytes


def formatting_bytes(filesystem_bytes: int, block_bytes: int) -> int:
    """At least what an empty filesystem keeps for itself: FAT's root folder, table and clusters, or a superblock."""
    if block_bytes == _FAT_SECTOR:
        return _FAT_FIXED_BYTES + filesystem_bytes // _FAT_BYTES_PER_LOST_BYTE
    return _FOLDER_BLOCKS * block_bytes


def filesystem_with_room(room: int, block_bytes: int) -> int:
    """The size of an empty filesystem in which `room` bytes are free."""
    size = room
    while size - formatting_bytes(size, block_bytes) < room:
        size = room + formatting_bytes(size, block_bytes)
    return size


def folders_bytes(block_bytes: int) -> int:
    """Our folder, and the one above it."""
    return 2 * _FOLDER_BLOCKS * block_bytes


def bookkeeping_bytes(block_bytes: int) -> int:
    """The folders, and a manifest, which is there twice during a commit."""
    return folders_bytes(block_bytes) + 2 * block_bytes
