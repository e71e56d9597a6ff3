"""The words in which `schema.py` and `option_schemas.py` describe FlatBuffer tables."""

from dataclasses import dataclass, replace
from typing import Any

OFFSET = "UOffsetTRelative"  # how a field is stored that leads to a text, a vector or a table


@dataclass(frozen=True)
class FieldType:
    stored_as: str  # the FlatBuffers builder's name for it, such as "Int32" or OFFSET
    default: Any = 0  # what an absent field means
    element: str | None = None  # the NumPy type of a vector of numbers
    names: tuple[str, ...] = ()  # of an enum's values, from 0

    def defaulting_to(self, default: Any) -> "FieldType":
        return replace(self, default=default)


BOOL = FieldType("Bool", default=False)
INT8 = FieldType("Int8")
UINT8 = FieldType("Uint8")
INT32 = FieldType("Int32")
UINT32 = FieldType("Uint32")
INT64 = FieldType("Int64")
UINT64 = FieldType("Uint64")
FLOAT32 = FieldType("Float32", default=0.0)
TEXT = FieldType(OFFSET, default="")
TABLE = FieldType(OFFSET, default=None)
TABLES = FieldType(OFFSET, default=None)
DEPRECATED = FieldType("")  # it keeps its slot, and is neither read nor written


def vector(element: str) -> FieldType:
    return FieldType(OFFSET, default=(), element=element)


def enum(*names: str) -> FieldType:
    return FieldType("Int8", names=names)


class TableSchema:
    """A table's name and fields, as TFLite's schema.fbs has them. The fields take their slots in order, from 0."""

    def __init__(self, name: str, /, **fields: FieldType) -> None:
        self.name = name
        self.slot_count = len(fields)
        self.slots = {field: slot for slot, field in enumerate(fields)}
        self.fields = {field: kind for field, kind in fields.items() if kind is not DEPRECATED}
