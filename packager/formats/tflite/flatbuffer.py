"""Reads FlatBuffer tables by field name, with every offset checked, which the generated bindings do not do.

All numbers are little-endian. An *offset* is a uint32 that counts from its own position.

    file      an offset to the root table, then the identifier
    table     an int32 that is subtracted from its position to find its vtable, then the fields that are present
    vtable    uint16s: its own size in bytes, the table's size, then each slot's distance into the table, 0 if absent
    vector    a uint32 count, then the elements; those of a vector of tables are offsets. A text is a vector of bytes
"""

import mmap
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from packager.errors import InputError
from packager.formats.tflite.fields import TableSchema
from packager.formats.tflite.file import is_tflite
from packager.formats.tflite.schema import MODEL, VERSION
from packager.graph.limits import MAX_TENSORS, check_limit
from packager.graph.model import Array

OFFSET_BYTES = 4
_VTABLE_HEADER_BYTES = 4
_SLOT_BYTES = 2
_MAX_SLOTS = 256
_MAX_TABLES = 2 * MAX_TENSORS  # in one vector
_SCALARS = {
    "Bool": struct.Struct("<?"),
    "Int8": struct.Struct("<b"),
    "Uint8": struct.Struct("<B"),
    "Uint16": struct.Struct("<H"),
    "Int32": struct.Struct("<i"),
    "Uint32": struct.Struct("<I"),
    "Int64": struct.Struct("<q"),
    "Uint64": struct.Struct("<Q"),
    "Float32": struct.Struct("<f"),
}

Item = TypeVar("Item")


def damaged(detail: str) -> InputError:
    return InputError(f"The .tflite model is cut off or damaged: {detail}. Download or export it again.")


def pick(items: Sequence[Item], index: int, what: str) -> Item:
    """The item at an index that comes from the file."""
    if not 0 <= index < len(items):
        raise damaged(f"it refers to {what} {index} of {len(items)}")
    return items[index]


class ByteSpan(NamedTuple):
    start: int
    size: int


NO_BYTES = ByteSpan(0, 0)


class CheckedBytes:
    """A file's bytes, which give no read outside them."""

    def __init__(self, content: bytes | mmap.mmap) -> None:
        self._content = content
        # Tables may share what they point at, so a small file could otherwise ask for unbounded work.
        self._allowance = 8 * len(content) + 2**16

    def check(self, start: int, size: int) -> None:
        if start < 0 or start + size > len(self._content):
            raise damaged(f"it has {len(self._content):,} bytes but refers to byte {start + size:,}")

    def take(self, start: int, size: int) -> bytes:
        self.check(start, size)
        self._allowance -= size
        if self._allowance < 0:
            raise damaged("its tables refer to the same bytes over and over")
        return self._content[start : start + size]

    def scalar(self, stored_as: str, position: int) -> Any:
        form = _SCALARS[stored_as]
        self.check(position, form.size)
        return form.unpack_from(self._content, position)[0]

    def follow(self, position: int) -> int:
        """Where the offset at this position leads."""
        return position + self.scalar("Uint32", position)


class FlatTable:
    def __init__(self, file: CheckedBytes, position: int, schema: TableSchema) -> None:
        self.file = file
        self.position = position
        self._schema = schema
        vtable = position - file.scalar("Int32", position)
        slot_count = (file.scalar("Uint16", vtable) - _VTABLE_HEADER_BYTES) // _SLOT_BYTES
        if not 0 <= slot_count <= _MAX_SLOTS:
            raise damaged(f"a {schema.name} table is malformed")
        slots = file.take(vtable + _VTABLE_HEADER_BYTES, slot_count * _SLOT_BYTES)
        self._distances: tuple[int, ...] = struct.unpack(f"<{slot_count}H", slots)

    def field_position(self, name: str) -> int | None:
        """None where the field is absent."""
        slot = self._schema.slots[name]
        if slot >= len(self._distances) or not self._distances[slot]:
            return None
        return self.position + self._distances[slot]

    def newer_slots(self) -> list[int]:
        """The fields that are present here, and were added to the schema after those that mcupack knows."""
        return [slot for slot in range(self._schema.slot_count, len(self._distances)) if self._distances[slot]]

    def scalar(self, name: str) -> Any:
        field = self._schema.fields[name]
        position = self.field_position(name)
        return field.default if position is None else self.file.scalar(field.stored_as, position)

    def target(self, name: str) -> int | None:
        """Where the table, vector or text in this field lies."""
        position = self.field_position(name)
        return None if position is None else self.file.follow(position)

    def span(self, name: str, itemsize: int = 1) -> ByteSpan:
        """Of a vector's elements."""
        position = self.target(name)
        if position is None:
            return NO_BYTES
        span = ByteSpan(position + OFFSET_BYTES, self.file.scalar("Uint32", position) * itemsize)
        self.file.check(*span)
        return span

    def array(self, name: str) -> Array:
        dtype = np.dtype(self._schema.fields[name].element).newbyteorder("<")
        return np.frombuffer(self.file.take(*self.span(name, dtype.itemsize)), dtype)

    def numbers(self, name: str) -> tuple[Any, ...]:
        values = self.array(name)
        check_limit(f"entries in a list of {name}", len(values), MAX_TENSORS)
        return tuple(values.tolist())

    def text(self, name: str) -> str:
        return self.file.take(*self.span(name)).decode(errors="replace")

    def table(self, name: str, schema: TableSchema) -> "FlatTable | None":
        position = self.target(name)
        return None if position is None else FlatTable(self.file, position, schema)

    def count(self, name: str) -> int:
        """The length of a vector of tables."""
        return self.span(name, OFFSET_BYTES).size // OFFSET_BYTES

    def tables(self, name: str, schema: TableSchema) -> list["FlatTable"]:
        check_limit(name.replace("_", " "), self.count(name), _MAX_TABLES)
        start, size = self.span(name, OFFSET_BYTES)
        entries = range(start, start + size, OFFSET_BYTES)
        return [FlatTable(self.file, self.file.follow(entry), schema) for entry in entries]


def model_table(content: bytes | mmap.mmap) -> FlatTable:
    if not is_tflite(content[:8]):
        raise damaged("it lacks the identifier TFL3")
    file = CheckedBytes(content)
    model = FlatTable(file, file.follow(0), MODEL)
    if model.scalar("version") != VERSION:
        raise damaged(f"its schema version is {model.scalar('version')}, not {VERSION}")
    return model
