"""An operator's options, between its table in the file and a dictionary. In that, an enum's value is its name."""

from typing import TYPE_CHECKING, Any

import numpy as np

from packager.formats.tflite.fields import OFFSET, FieldType
from packager.formats.tflite.flatbuffer import FlatTable
from packager.formats.tflite.option_schemas import OPTIONS_SCHEMAS

if TYPE_CHECKING:
    from packager.formats.tflite.table_builder import FlatTableBuilder

# The key under which an operator lists the slots of options that are newer than `option_schemas.py`.
UNKNOWN_OPTIONS = "unknown_option_slots"
# What an enum's value starts with when it has no name there.
UNKNOWN_VALUE = "UNKNOWN_"
# The options that give the numbers of a WHILE's `subgraphs` in the file.
WHILE_SUBGRAPHS = ("cond_subgraph_index", "body_subgraph_index")


def default_options(kind: str) -> dict[str, Any]:
    fields = OPTIONS_SCHEMAS[kind].table.fields if kind in OPTIONS_SCHEMAS else {}
    return {name: _named(field.default, field) for name, field in fields.items()}


def read_options(operator: FlatTable, kind: str) -> dict[str, Any]:
    """Every option that this kind of operator has, with its default where the file leaves it out."""
    if kind not in OPTIONS_SCHEMAS:
        return {}
    schema = OPTIONS_SCHEMAS[kind]
    fields = schema.table.fields
    # Interpreters take a table of another operator's type for an absent one.
    has_own_type = operator.scalar("builtin_options_type") == schema.code
    table = operator.table("builtin_options", schema.table) if has_own_type else None
    if table is None:
        return default_options(kind)
    options = {name: _named(_read(table, name, field), field) for name, field in fields.items()}
    if unknown := table.newer_slots():
        options[UNKNOWN_OPTIONS] = tuple(unknown)
    return options


def build_options(builder: "FlatTableBuilder", kind: str, options: dict[str, Any]) -> dict[str, int]:
    """The fields of an operator's table that hold these options."""
    if kind not in OPTIONS_SCHEMAS:
        return {}
    schema = OPTIONS_SCHEMAS[kind]
    # In sorted order, so that equal options give equal bytes. An empty vector is left out.
    stored = {
        name: _numbered(value, schema.table.fields[name]) for name, value in sorted(options.items()) if np.size(value)
    }
    return {"builtin_options_type": schema.code, "builtin_options": builder.table(schema.table, stored)}


def _read(table: FlatTable, name: str, field: FieldType) -> Any:
    if field.stored_as != OFFSET:
        return table.scalar(name)
    return table.numbers(name) if field.element else table.text(name)


def _named(value: Any, field: FieldType) -> Any:
    if not field.names:
        return value
    return field.names[value] if value in range(len(field.names)) else f"{UNKNOWN_VALUE}{value}"


def _numbered(value: Any, field: FieldType) -> Any:
    return field.names.index(value) if field.names else value
