"""Parses the protocol buffer that an ONNX file is. onnx.proto, in the `onnx` package, is its specification."""

import re

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError
from onnx import ModelProto

from packager.errors import InputError
from packager.graph.limits import check_limit

MAX_FIELDS = 1_000_000  # a run of numbers counts as one
_SMALLEST_FIELD_BYTES = 2
_NO_PROTOCOL_BUFFER = "it is cut off, or is no valid protocol buffer"


def damaged(cause: str) -> InputError:
    return InputError(f"The ONNX file is damaged: {cause}. Export or download it again.")


def text(field: str | bytes) -> str:
    """The protobuf library gives bytes in place of a string that is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def parse_model(content: bytes) -> ModelProto:
    if len(content) > MAX_FIELDS * _SMALLEST_FIELD_BYTES:
        _check_field_count(content)
    try:
        model = ModelProto.FromString(content)
    except DecodeError as error:
        raise damaged(_NO_PROTOCOL_BUFFER) from error
    # The opsets follow the graph, so a file that is cut off between two fields lacks them.
    if not model.HasField("graph") or not model.opset_import:
        raise damaged("it has no graph or names no opset")
    return model


# A message is a run of fields. Each starts with a varint: its number times 8, plus its wire type. Type 0 is followed by
# a varint, 1 by eight bytes, 5 by four, and 2 by a varint with a length and then that many bytes, which may be a
# message themselves. A varint has seven bits in each byte, the lowest first, and the top bit set in all but its last.
_VARINT = 0
_WITH_LENGTH = 2
_FIXED_BYTES = {1: 8, 5: 4}
_LONGEST_VARINT = 10
_HIGHEST_FIELD_NUMBER = 2**29 - 1
# The fields 7 and 8 of an attribute, its floats and its integers. A forest of trees has millions of them.
_LISTED_NUMBERS = re.compile(rb"(?:\x3d....|\x40[\x80-\xff]{0,9}[\x00-\x7f])++", re.DOTALL)


def _check_field_count(content: bytes) -> None:
    """An empty message takes two bytes in the file and a hundred times as many once parsed, so it counts first."""
    count = 0
    pending: list[tuple[Descriptor, int, int]] = [(ModelProto.DESCRIPTOR, 0, len(content))]
    while pending:
        message, position, end = pending.pop()
        while position < end:
            count += 1
            check_limit("fields in its file", count, MAX_FIELDS)
            if numbers := _LISTED_NUMBERS.match(content, position, end):
                position = numbers.end()
                continue
            key, position = _varint(content, position)
            number, wire_type = divmod(key, 8)
            if wire_type in _FIXED_BYTES:
                position += _FIXED_BYTES[wire_type]
            elif wire_type == _VARINT:
                _, position = _varint(content, position)
            elif wire_type == _WITH_LENGTH:
                length, position = _varint(content, position)
                field = message.fields_by_number.get(number) if number <= _HIGHEST_FIELD_NUMBER else None
                if field and field.message_type:
                    pending.append((field.message_type, position, min(position + length, end)))
                position += length
            else:
                raise damaged(_NO_PROTOCOL_BUFFER)


def _varint(content: bytes, start: int) -> tuple[int, int]:
    """Its value, and the position after it."""
    if start < len(content) and content[start] < 128:
        return content[start], start + 1
    value = 0
    for index, byte in enumerate(content[start : start + _LONGEST_VARINT]):
        value += (byte % 128) << (7 * index)
        if byte < 128:
            return value, start + index + 1
    raise damaged(_NO_PROTOCOL_BUFFER)
