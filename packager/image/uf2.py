"""UF2, the format of bootloaders that appear as a USB drive.

A file is a row of 512-byte blocks, each of which stands alone, since a computer may write them in any order:

    u32  "UF2\\n"
    u32  a second magic number
    u32  flags
    u32  the address of the payload
    u32  its size
    u32  this block's number
    u32  the number of blocks
    u32  with the flag 0x2000, the chip's family
    476  bytes that start with the payload
    u32  a last magic number
"""

import numpy as np

from packager.sizes import pad_bytes

FIRST_BYTES = b"UF2\n"

_BLOCK = np.dtype(
    [
        ("first_magic", "S4"),
        ("second_magic", "<u4"),
        ("flags", "<u4"),
        ("address", "<u4"),
        ("payload_bytes", "<u4"),
        ("number", "<u4"),
        ("count", "<u4"),
        ("family", "<u4"),
        ("data", "u1", (476,)),
        ("last_magic", "<u4"),
    ]
)
_SECOND_MAGIC = 0x9E5D5157
_LAST_MAGIC = 0x0AB16F30
_HAS_FAMILY = 0x2000
_PAYLOAD_BYTES = 256  # the RP2040, RP2350 and SAMD bootloaders drop other blocks without a word

_RP2040 = 0xE48BFF56
_RP2350_ABSOLUTE = 0xE48BFF57
_RP2350_RELOCATED = range(0xE48BFF58, 0xE48BFF5C)
_RP_SECTOR_BYTES = 4096


def payloads(content: bytes) -> bytes:
    """Those of a file's whole blocks, in the file's order."""
    records = np.frombuffer(content, _BLOCK, count=len(content) // _BLOCK.itemsize)
    return b"".join(record["data"][: record["payload_bytes"]].tobytes() for record in records)


def is_raspberry_pi(family: int | None) -> bool:
    """Whether it is the RP2040's, or one of the RP2350's."""
    return family in (_RP2040, _RP2350_ABSOLUTE, *_RP2350_RELOCATED)


def boundary(family: int) -> int:
    """A file must start on a multiple of this.

    RP2040-E14: the boot ROM erases by block number, so each run of 16 blocks must be one sector.
    """
    return _RP_SECTOR_BYTES if _written_family(family) in (_RP2040, _RP2350_ABSOLUTE) else _PAYLOAD_BYTES


def blocks(content: bytes, address: int, family: int) -> bytes:
    """The file that puts `content` at `address`."""
    padded = pad_bytes(content, _PAYLOAD_BYTES, b"\xff")
    count = len(padded) // _PAYLOAD_BYTES
    records = np.zeros(count, _BLOCK)
    records["first_magic"] = FIRST_BYTES
    records["second_magic"] = _SECOND_MAGIC
    records["flags"] = _HAS_FAMILY
    records["address"] = range(address, address + len(padded), _PAYLOAD_BYTES)
    records["payload_bytes"] = _PAYLOAD_BYTES
    records["number"] = range(count)
    records["count"] = count
    records["family"] = _written_family(family)
    records["data"][:, :_PAYLOAD_BYTES] = np.frombuffer(padded, np.uint8).reshape(count, _PAYLOAD_BYTES)
    records["last_magic"] = _LAST_MAGIC
    return records.tobytes()


def _written_family(family: int) -> int:
    """A partition table would move the RP2350's other families, and A2 silicon fails on them (RP2350-E10).

    The usual cure for that erases the last sector; absolute blocks need none.
    """
    return _RP2350_ABSOLUTE if family in _RP2350_RELOCATED else family
