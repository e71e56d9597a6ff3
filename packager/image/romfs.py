"""MicroPython's ROMFS, written with every file aligned so that an image in it runs in place.

A record is a kind, a length and a payload. Kinds and lengths are numbers of 7 bits a byte, most significant first, with
the top bit set on all bytes but the last, so leading 0x80 bytes widen a number without changing it.

    Kind        Payload
    D2 CD 31    records: the whole filesystem, whose size must be even
    1           padding
    2           a file's data
    4           a folder: the name's length, the name, and records
    5           a file: the name's length, the name, and records, of which the first with data counts
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from packager.sizes import round_up

# Gives `count` bytes from `start` on, or fewer at the end.
Reader = Callable[[int, int], bytes]

MAGIC = b"\xd2\xcd\x31"
ALIGNMENT = 16
_PADDING = b"\x01"
_DATA = b"\x02"
_FOLDER = b"\x04"
_FILE = b"\x05"
_MORE_DIGITS = 0x80
_LENGTH_BYTES = 5  # of every length that we write around data, so that positions are known before lengths
_RECORD_HEADER_BYTES = 1 + _LENGTH_BYTES
_OUTER_HEADER_BYTES = len(MAGIC) + _LENGTH_BYTES
_LONGEST_HEADER_BYTES = 64


@dataclass(frozen=True)
class _Record:
    kind: int
    payload: range


# Reading


def find_payload(read: Reader) -> range | None:
    """Where the filesystem's records lie; None where the bytes are no ROMFS."""
    if read(0, len(MAGIC)) != MAGIC:
        return None
    record = _record_at(read, 0)
    return record.payload if record else None


def list_entries(read: Reader, payload: range) -> dict[str, range | None]:
    """The files and folders among these records. For a file that holds its data itself, says where."""
    entries: dict[str, range | None] = {}
    for record in _records(read, payload):
        if encode_number(record.kind) not in (_FILE, _FOLDER):
            continue
        name_bytes, width = _read_number(read(record.payload.start, _LONGEST_HEADER_BYTES))
        name_start = record.payload.start + width
        name = read(name_start, min(name_bytes, 255)).decode(errors="replace")
        entries[name] = None
        if encode_number(record.kind) == _FILE:
            inner = _records(read, range(name_start + name_bytes, record.payload.stop))
            entries[name] = next((each.payload for each in inner if encode_number(each.kind) == _DATA), None)
    return entries


def _records(read: Reader, within: range) -> Iterator[_Record]:
    """Ends early at one that is damaged. Kind 0 is never valid."""
    position = within.start
    while position < within.stop:
        record = _record_at(read, position)
        if record is None or record.kind == 0 or record.payload.stop > within.stop:
            return
        yield record
        position = record.payload.stop


def _record_at(read: Reader, position: int) -> _Record | None:
    header = read(position, _LONGEST_HEADER_BYTES)
    kind, kind_width = _read_number(header)
    length, length_width = _read_number(header[kind_width:])
    if not kind_width or not length_width:
        return None
    start = position + kind_width + length_width
    return _Record(kind, range(start, start + length))


def _read_number(data: bytes) -> tuple[int, int]:
    """Its value and its width, which is 0 where it does not end."""
    value = 0
    for width, byte in enumerate(data, 1):
        value = value * _MORE_DIGITS + byte % _MORE_DIGITS
        if byte < _MORE_DIGITS:
            return value, width
    return 0, 0


# Writing


def encode_number(value: int, width: int = 1) -> bytes:
    """In at least `width` bytes. .mpy files use this encoding too."""
    value, last_digit = divmod(value, _MORE_DIGITS)
    encoded = [last_digit]
    while value or len(encoded) < width:
        value, digit = divmod(value, _MORE_DIGITS)
        encoded.insert(0, _MORE_DIGITS + digit)
    return bytes(encoded)


def outer_header(total: int, header_bytes: int = _OUTER_HEADER_BYTES) -> bytes:
    return MAGIC + encode_number(total - header_bytes, header_bytes - len(MAGIC))


def file_header(name: str, position: int, data: range) -> bytes:
    """All that comes before the data in the record of a file, for a record at `position`."""
    gap = data.start - position - _least_file_header_bytes(name)
    body = _named(name) + _record(_PADDING, bytes(gap)) + _DATA + encode_number(len(data), _LENGTH_BYTES)
    return _FILE + encode_number(len(body) + len(data), _LENGTH_BYTES) + body


def first_data_position(name: str, position: int, alignment: int) -> int:
    """Where the data can start in the record of a file, for a record at `position`."""
    return round_up(position + _least_file_header_bytes(name), alignment)


def write_romfs(folder: str, files: Mapping[str, bytes]) -> bytes:
    """A filesystem with these files in one folder."""
    content = _named(folder)
    for name, data in files.items():
        position = _OUTER_HEADER_BYTES + _RECORD_HEADER_BYTES + len(content)
        start = first_data_position(name, position, ALIGNMENT)
        content += file_header(name, position, range(start, start + len(data))) + data
    payload = _record(_FOLDER, content)
    if len(payload) % 2:
        payload += _PADDING + encode_number(0, 2)
    return outer_header(_OUTER_HEADER_BYTES + len(payload)) + payload


def _least_file_header_bytes(name: str) -> int:
    """The name, and the headers of the file's, the padding's and the data's records."""
    return len(_named(name)) + 3 * _RECORD_HEADER_BYTES


def _named(name: str) -> bytes:
    return encode_number(len(name.encode())) + name.encode()


def _record(kind: bytes, payload: bytes) -> bytes:
    return kind + encode_number(len(payload), _LENGTH_BYTES) + payload
