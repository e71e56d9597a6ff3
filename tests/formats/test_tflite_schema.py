"""Our tables of the schema, against the bindings that the `tflite` package generated from it."""

import numpy as np
import pytest
import tflite

from packager.formats.tflite import schema
from packager.formats.tflite.fields import OFFSET, TEXT, TableSchema
from packager.formats.tflite.option_schemas import OPTIONS_SCHEMAS
from packager.formats.tflite.table_builder import FlatTableBuilder

TABLES = {
    *(value for value in vars(schema).values() if isinstance(value, TableSchema)),
    *schema.SPARSE_INDICES.values(),
    *(options.table for options in OPTIONS_SCHEMAS.values()),
}
# The package stops at version 2.18 of the schema. test_tflite_reader.py tries these with LiteRT's bindings.
NEWER_FIELDS = {"external_buffer", "external_buffers", "external_buffer_groups"}
ENUMS = {
    "padding": tflite.Padding,
    "fused_activation_function": tflite.ActivationFunctionType,
    "weights_format": tflite.FullyConnectedOptionsWeightsFormat,
    "kernel_type": tflite.LSTMKernelType,
    "combiner": tflite.CombinerType,
    "mode": tflite.MirrorPadMode,
    "type": tflite.LSHProjectionType,
}
each_table = pytest.mark.parametrize(
    "table", sorted(TABLES, key=lambda table: table.name), ids=lambda table: table.name
)


def names_of(enum):
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


def accessor(field):
    return "".join(word.capitalize() for word in field.split("_"))


def known_fields(table):
    return {name: field for name, field in table.fields.items() if name not in NEWER_FIELDS}


def as_the_bindings_see(table, values):
    builder = FlatTableBuilder()
    builder.Finish(builder.table(table, values))
    return getattr(tflite, table.name).GetRootAs(builder.Output())


def extreme_value(stored_as):
    """One that no narrower type holds, nor one of the other sign."""
    if stored_as.lower() in ("bool", "float32"):
        return np.dtype(stored_as.lower()).type(1.5).item()
    limits = np.iinfo(stored_as.lower())
    return limits.min + 1 if limits.min else limits.max - 1


@each_table
def test_no_field_is_missing(table):
    prefix = f"{table.name}Add"
    adders = {name.removeprefix(prefix) for name in vars(tflite) if name.startswith(prefix)}
    assert adders == set(map(accessor, known_fields(table)))


@each_table
def test_each_field_has_the_right_slot_type_and_default(table):
    for name, field in known_fields(table).items():
        if field.element:
            values = [extreme_value(field.element)] * 2
            seen = getattr(as_the_bindings_see(table, {name: values}), f"{accessor(name)}AsNumpy")()
            assert (seen.dtype, seen.tolist()) == (field.element, values)
        elif field is TEXT:
            assert getattr(as_the_bindings_see(table, {name: "text"}), accessor(name))() == b"text"
        elif field.stored_as != OFFSET:
            value = not field.default if field.stored_as == "Bool" else extreme_value(field.stored_as)
            if name == "builtin_code":  # below 127, the bindings answer with the deprecated field
                value = abs(value)
            assert getattr(as_the_bindings_see(table, {name: value}), accessor(name))() == value
            assert getattr(as_the_bindings_see(table, {}), accessor(name))() == field.default


def test_operators_and_types_have_their_codes():
    assert names_of(tflite.BuiltinOperator).items() <= schema.OPERATORS.items()
    assert names_of(tflite.TensorType).items() <= schema.TYPES.items()


def test_options_have_their_codes_and_the_names_of_their_values():
    ours = {options.code: options.table.name for options in OPTIONS_SCHEMAS.values()}
    assert {0: "NONE", **ours} == names_of(tflite.BuiltinOptions)
    assert OPTIONS_SCHEMAS.keys() <= schema.OPERATOR_CODES.keys()
    for options in OPTIONS_SCHEMAS.values():
        for name, field in options.table.fields.items():
            if field.stored_as == "Int8" and field.names != schema.TENSOR_TYPE.names:
                assert dict(enumerate(field.names)) == names_of(ENUMS[name])
