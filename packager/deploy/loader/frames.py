"""Frames on the serial line. firmware_stubs/loader/frames.c is the other end.

    | 0 | COBS( FrameHead | payload | CRC-32 of both ) | 0 |

Consistent Overhead Byte Stuffing leaves no zero inside a frame, so after any noise the next zero restores the framing.
"""

import zlib
from ctypes import sizeof
from dataclasses import dataclass

from cobs import cobs

from packager.deploy.loader.protocol import REPLY, FrameHead

DELIMITER = b"\0"
_HEAD_BYTES = sizeof(FrameHead)
_CRC_BYTES = 4
# What a frame adds to a payload of under 246 bytes. COBS adds one more byte for each further 254.
OVERHEAD_BYTES = 2 * len(DELIMITER) + 1 + _HEAD_BYTES + _CRC_BYTES


@dataclass(frozen=True)
class SerialFrame:
    command: int
    status: int = 0
    sequence: int = 0
    payload: bytes = b""

    @classmethod
    def from_content(cls, content: bytes) -> "SerialFrame":
        head = FrameHead.parse(content)
        return cls(head.command, head.status, head.sequence, content[_HEAD_BYTES:])

    def encode(self) -> bytes:
        content = bytes(FrameHead(self.command, self.status, self.sequence)) + self.payload
        return DELIMITER + cobs.encode(content + _crc(content)) + DELIMITER

    def answers(self, request: "SerialFrame") -> bool:
        return self.command == request.command | REPLY and self.sequence == request.sequence


# Encoded, with its checksum, this is a printable Python comment with no line ending: harmless in a REPL.
HELLO = SerialFrame.from_content(b"mcupack loader, answer me 0183")


def decode(encoded: bytes) -> SerialFrame | None:
    """The frame in these bytes, with or without its delimiters. None where they are damaged or something else."""
    try:
        data = cobs.decode(encoded.strip(DELIMITER))
    except cobs.DecodeError:
        return None
    content = data[:-_CRC_BYTES]
    if len(content) < _HEAD_BYTES or data[-_CRC_BYTES:] != _crc(content):
        return None
    return SerialFrame.from_content(content)


def _crc(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CRC_BYTES, "little")
