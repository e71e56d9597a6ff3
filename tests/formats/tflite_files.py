"""Edits .tflite files with LiteRT's own bindings, to get the forms that our writer never produces."""

import flatbuffers
import numpy as np

from packager.formats.tflite.writer import write_tflite
from tests.support.outside import require_module

schema = require_module("ai_edge_litert.schema_py_generated")


def unpack(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


def editable(graph):
    return unpack(write_tflite(graph))


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def made(kind, **fields):
    table = getattr(schema, f"{kind}T")()
    vars(table).update(fields)
    return table


def weights_of(model):
    """The first operator's weights, and their buffer."""
    tensor = model.subgraphs[0].tensors[model.subgraphs[0].operators[0].inputs[1]]
    return tensor, model.buffers[tensor.buffer]


def pack_with_weights_outside(model):
    _, buffer = weights_of(model)
    data = np.asarray(buffer.data).tobytes()
    buffer.data = None
    buffer.size = len(data)
    buffer.offset = 2**14
    return pack(model).ljust(buffer.offset, b"\0") + data
