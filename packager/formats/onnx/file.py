"""An ONNX file as a model file."""

import re
from pathlib import Path

from packager.formats.contents import Contents
from packager.formats.model_file import ModelFile
from packager.graph.model import Graph

# A protocol buffer has no signature, but writers put a ModelProto's fields in the order of their numbers. Field 1 is
# a small version number. The next is a producer's name or version, a domain, a model version, a text or the graph.
_START = rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a]"
_SAVED_MODEL = rb"\x08\x01\x12[\x80-\xff]{0,4}.\x0a"  # which starts in the same way


class OnnxFile(ModelFile):
    format = "onnx"
    title = "an ONNX file"
    suffixes = (".onnx",)
    takes = ("input_shapes",)

    @staticmethod
    def recognises(path: Path, head: bytes) -> bool:
        return bool(re.match(_START, head)) and not re.match(_SAVED_MODEL, head, re.DOTALL)

    def graph(self) -> Graph:
        from packager.formats.onnx.reader import read_onnx

        return read_onnx(self.read_bytes(), self.path, self.options.input_shapes)

    @property
    def other_paths(self) -> list[Path]:
        from packager.formats.onnx.constants import external_files
        from packager.formats.onnx.messages import parse_model

        return external_files(parse_model(self.read_bytes()), self.path)

    def contents(self) -> Contents:
        from packager.formats.onnx.reader import describe_onnx

        return describe_onnx(self.read_bytes(), self.path, self.options.input_shapes)
