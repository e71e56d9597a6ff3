"""Parses the protocol buffer that an ONNX file is. onnx.proto, in the `onnx` package, is its specification."""

from google.protobuf.message import DecodeError
from onnx import ModelProto

from packager.errors import InputError


def damaged(cause: str) -> InputError:
    return InputError(f"The ONNX file is damaged: {cause}. Export or download it again.")


def text(field: str | bytes) -> str:
    """The protobuf library gives bytes in place of a string that is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def parse_model(content: bytes) -> ModelProto:
    try:
        model = ModelProto.FromString(content)
    except DecodeError as error:
        raise damaged("it is cut off, or is no valid protocol buffer") from error
    # The opsets follow the graph, so a file that is cut off between two fields lacks them.
    if not model.HasField("graph") or not model.opset_import:
        raise damaged("it has no graph or names no opset")
    return model
