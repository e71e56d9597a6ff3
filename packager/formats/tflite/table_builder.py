"""Builds FlatBuffer tables by field name."""

from collections.abc import Mapping
from typing import Any

import flatbuffers
import numpy as np

from packager.formats.tflite.fields import OFFSET, FieldType, TableSchema
from packager.formats.tflite.file import IDENTIFIER
from packager.formats.tflite.flatbuffer import OFFSET_BYTES
from packager.formats.tflite.schema import BUFFER, BUFFER_ALIGNMENT, MODEL


class FlatTableBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """It works from the end of the file to the start, and knows what it has built by its distance from the end."""

    def table(self, schema: TableSchema, values: Mapping[str, Any]) -> int:
        """Builds a table from numbers, texts, vectors and tables that are built already. None leaves a field out."""
        # What a table leads to must be built before the table is begun.
        stored = {name: self._stored(value, schema.fields[name]) for name, value in values.items() if value is not None}
        self.StartObject(schema.slot_count)
        for name, field in schema.fields.items():
            if name in stored:
                prepend = getattr(self, f"Prepend{field.stored_as}Slot")
                default = 0 if field.stored_as == OFFSET else field.default
                prepend(schema.slots[name], stored[name], default)
        return self.EndObject()

    def buffer(self, content: bytes) -> int:
        if not content:
            return self.table(BUFFER, {})
        self.Prep(BUFFER_ALIGNMENT, len(content))
        return self.table(BUFFER, {"data": self.CreateByteVector(content)})

    def finish(self, model: Mapping[str, Any]) -> bytes:
        self.Finish(self.table(MODEL, model), IDENTIFIER)
        return bytes(self.Output())

    def _stored(self, value: Any, field: FieldType) -> Any:
        is_built = isinstance(value, int)
        if field.stored_as != OFFSET or is_built:
            return value
        if isinstance(value, str):
            return self.CreateString(value)
        if field.element:
            return self.CreateNumpyVector(np.array(value, field.element))
        self.StartVector(OFFSET_BYTES, len(value), OFFSET_BYTES)
        for table in reversed(value):
            self.PrependUOffsetTRelative(table)
        return self.EndVector()
