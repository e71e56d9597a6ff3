"""The names of the first input's features, which mcupack keeps in a .tflite file's metadata.

The entry's buffer holds a JSON list of strings, in UTF-8. Interpreters ignore entries that they do not know.
"""

import json
from collections.abc import Sequence

from packager.formats.tflite.flatbuffer import FlatTable, damaged, pick
from packager.formats.tflite.schema import BUFFER, METADATA

METADATA_NAME = "mcupack_feature_names"


def encode_feature_names(names: Sequence[str]) -> bytes:
    return json.dumps(list(names)).encode()


def read_feature_names(model: FlatTable) -> tuple[str, ...]:
    for entry in model.tables("metadata", METADATA):
        if entry.text("name") == METADATA_NAME:
            buffer = pick(model.tables("buffers", BUFFER), entry.scalar("buffer"), "buffer")
            return _decode(buffer.array("data").tobytes())
    return ()


def _decode(content: bytes) -> tuple[str, ...]:
    try:
        names = json.loads(content)
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise damaged("the names of its features cannot be read")
    return tuple(names)
