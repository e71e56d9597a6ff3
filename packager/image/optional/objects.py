"""Where a detector's objects lie, in the image."""

from collections.abc import Mapping
from dataclasses import astuple, fields

from packager.graph.model import Array
from packager.graph.objects import ObjectColumn, ObjectTable
from packager.image.optional.field import OptionalField, Record, Writing
from packager.image.schema import ImageField


def _write(table: ObjectTable, writing: Writing) -> list[Record]:
    record = {field.name: getattr(table, field.name) for field in fields(table)}
    return [record | {"columns": [astuple(column) for column in table.columns]}]


def _read(rows: Array, records: Mapping[str, Array]) -> ObjectTable:
    record = rows[0]
    columns = tuple(ObjectColumn(*column) for column in record["columns"].tolist())
    if any(column.output >= len(records["outputs"]) or column.stride == 0 for column in columns):
        raise ValueError("the objects lie in no output")
    return ObjectTable(
        columns=columns,
        rows=int(record["rows"]),
        min_score=float(str(record["min_score"])),  # the shortest decimal that gives it
        width=int(record["width"]),
        height=int(record["height"]),
        classes=int(record["classes"]),
        has_background=bool(record["has_background"]),
        is_added=bool(record["is_added"]),
    )


OBJECTS = OptionalField(ImageField.OBJECTS, "objects", _write, _read)
