"""Frames, commands and statuses, as firmware_stubs/loader/ has them."""

import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum

from cobs import cobs

VERSION = 1
BLOCK_BYTES = 512
REPLY = 0x80
_HEAD = struct.Struct("<BBH")


class Command(IntEnum):
    DESCRIBE = 1
    MODELS = 2
    SUMS = 3
    READ = 4
    WRITE = 16
    RESET = 17
    RUN = 18
    STEP = 19
    RELEASE = 20
    EXAMINE = 21
    BEGIN = 32
    ERASE = 33
    PROGRAM = 34
    COPY = 35
    COMMIT = 36
    DISCARD = 37
    HELLO = ord("m")


class Status(IntEnum):
    OK = 0
    NOT_AN_IMAGE = 1
    WRONG_VERSION = 2
    BAD_CHECKSUM = 3
    WRONG_CORE = 4
    MISSING_FEATURE = 5
    MISSING_LAYOUT = 6
    MALFORMED = 7
    MISALIGNED = 8
    ARENA_TOO_SMALL = 9
    SELF_TEST_FAILED = 10
    BAD_REQUEST = 32
    NOT_GREETED = 33
    NO_MODEL = 34
    NO_ROOM = 35
    NO_FALLBACK = 36
    FLASH_FAILED = 37


@dataclass(frozen=True)
class Frame:
    command: int
    status: int
    sequence: int
    payload: bytes

    @classmethod
    def of(cls, content: bytes) -> "Frame":
        command, status, sequence = _HEAD.unpack_from(content)
        return cls(command, status, sequence, content[_HEAD.size :])

    def encode(self) -> bytes:
        """The leading zero ends whatever noise came before."""
        content = _HEAD.pack(self.command, self.status, self.sequence) + self.payload
        return b"\0" + cobs.encode(content + struct.pack("<I", zlib.crc32(content))) + b"\0"

    def answers(self, request: "Frame") -> bool:
        return (self.command, self.sequence) == (request.command | REPLY, request.sequence)


# Encoded, with its checksum, this is a printable Python comment with no line ending: harmless in a REPL.
HELLO = Frame.of(b"mcupack loader, answer me 0183")


def decode(stuffed: bytes) -> Frame | None:
    """The frame in the bytes between two zeros, unless they are damaged or something else."""
    try:
        data = cobs.decode(stuffed)
    except cobs.DecodeError:
        return None
    content, checksum = data[:-4], int.from_bytes(data[-4:], "little")
    return Frame.of(content) if len(content) >= _HEAD.size and zlib.crc32(content) == checksum else None


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)
