"""Writes a graph as a standard .tflite file. The same graph gives the same bytes."""

from dataclasses import replace

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.tflite.custom_options import has_custom_options, write_custom_options
from packager.formats.tflite.feature_names import METADATA_NAME, encode_feature_names
from packager.formats.tflite.operand_order import in_file_order
from packager.formats.tflite.options import WHILE_SUBGRAPHS, build_options
from packager.formats.tflite.schema import (
    ABSENT,
    METADATA,
    OPERATOR,
    OPERATOR_CODE,
    OPERATOR_CODES,
    QUANTIZATION,
    SUBGRAPH,
    TENSOR,
    TYPE_CODES,
    VERSION,
)
from packager.formats.tflite.table_builder import FlatTableBuilder
from packager.formats.tflite.variables import VARIABLE_ACCESSES
from packager.formats.tflite.versions import operator_version
from packager.graph.model import DYNAMIC, Graph, Operator, Tensor

_LARGEST_OLD_CODE = 127  # the old field is one byte, in which this stands for "see the new field"


def write_tflite(graph: Graph) -> bytes:
    for op in graph.operators:
        if op.kind.partition(":")[0] not in OPERATOR_CODES:
            raise UnsupportedError(f"The layer {op.name!r} is {op.kind}, which a .tflite file cannot hold.")
    return _ModelWriter().write(_with_loop_subgraphs(_with_variable_handles(graph)))


def _with_loop_subgraphs(subgraphs: dict[str, Graph]) -> dict[str, Graph]:
    """Each loop of the main subgraph adds its condition and its body, and names them by their positions."""
    result = dict(subgraphs)
    operators = []
    for op in subgraphs["main"].operators:
        positions = {}
        for option, subgraph in zip(WHILE_SUBGRAPHS, op.subgraphs, strict=False):
            positions[option] = len(result)
            result[f"loop_{len(result)}"] = subgraph
        operators.append(replace(op, options=op.options | positions))
    result["main"] = replace(subgraphs["main"], operators=operators)
    return result


def _with_variable_handles(graph: Graph) -> dict[str, Graph]:
    """By name, the main subgraph and, where there are resource variables, the one that initializes them."""
    states = list(dict.fromkeys(op.input(0) for op in graph.operators if op.kind in VARIABLE_ACCESSES))
    if not states:
        return {"main": graph}
    openers = {state: _open_variable(state, index) for index, state in enumerate(states)}
    main = [Operator("CALL_ONCE", "", [], [], {"init_subgraph_index": 1}), *openers.values()]
    for op in graph.operators:
        if op.kind in VARIABLE_ACCESSES:
            handle = openers[op.input(0)].output
            main.append(replace(op, inputs=[handle, *op.inputs[1:]]))
        else:
            main.append(op)
    initializer = []
    for state, opener in openers.items():
        value = Tensor(f"{state.name}/initial", state.shape, state.dtype, state.quantization, state.fresh_state())
        initializer += [opener, Operator("ASSIGN_VARIABLE", "", [opener.output, value], [])]
    return {"main": replace(graph, operators=main), "initializer": Graph([], [], initializer)}


def _open_variable(state: Tensor, index: int) -> Operator:
    # The index keeps apart variables that have one name.
    options = {"container": "", "shared_name": f"{state.name}:{index}"}
    return Operator("VAR_HANDLE", "", [], [Tensor(state.name, (), "resource")], options)


class _ModelWriter:
    def __init__(self) -> None:
        self._builder = FlatTableBuilder()
        self._buffers = {b"": 0}  # the index of each by its content, so that equal constants are stored once
        self._codes: dict[tuple[str, int], int] = {}  # the index of each by its kind and version

    def write(self, subgraphs: dict[str, Graph]) -> bytes:
        tables = [self._subgraph(graph, name) for name, graph in subgraphs.items()]
        metadata = self._metadata(subgraphs["main"])
        return self._builder.finish(
            {
                "version": VERSION,
                "description": "Written by mcupack.",
                "subgraphs": tables,
                "operator_codes": [self._operator_code(*code) for code in self._codes],
                "buffers": [self._builder.buffer(content) for content in self._buffers],
                "metadata": metadata,
            }
        )

    def _metadata(self, main: Graph) -> list[int] | None:
        if not main.inputs or not main.inputs[0].feature_names:
            return None
        buffer = self._buffer_index(encode_feature_names(main.inputs[0].feature_names))
        return [self._builder.table(METADATA, {"name": METADATA_NAME, "buffer": buffer})]

    def _buffer_index(self, content: bytes) -> int:
        return self._buffers.setdefault(content, len(self._buffers))

    def _subgraph(self, graph: Graph, name: str) -> int:
        # Tensors are numbered in the order in which the file's operators use them.
        as_stored = [replace(op, inputs=in_file_order(op.kind, op.inputs)) for op in graph.operators]
        used = replace(graph, operators=as_stored).tensors()
        tensors = dict.fromkeys([*used, *(tensor for op in graph.operators for tensor in op.intermediates)])
        indexes = {tensor: index for index, tensor in enumerate(tensors)}
        values = {
            "name": name,
            "tensors": [self._tensor(tensor) for tensor in tensors],
            "inputs": [indexes[tensor] for tensor in graph.inputs],
            "outputs": [indexes[tensor] for tensor in graph.outputs],
            "operators": [self._operator(op, indexes) for op in graph.operators],
        }
        return self._builder.table(SUBGRAPH, values)

    def _tensor(self, tensor: Tensor) -> int:
        assert tensor.initial is None, "only a resource variable can have an initial value in a .tflite file"
        content = b""
        if tensor.data is not None:
            content = np.asarray(tensor.data, np.dtype(tensor.dtype).newbyteorder("<")).tobytes()
        values = {
            "name": tensor.name,
            "shape": [1 if size == DYNAMIC else size for size in tensor.shape],
            "shape_signature": tensor.shape if DYNAMIC in tensor.shape else None,
            "has_rank": True,
            "type": TYPE_CODES[tensor.dtype],
            "buffer": self._buffer_index(content),
            "is_variable": tensor.is_state,
        }
        if given := tensor.quantization:
            parameters = {"scale": given.scales, "zero_point": given.zero_points, "quantized_dimension": given.axis}
            values["quantization"] = self._builder.table(QUANTIZATION, parameters)
        return self._builder.table(TENSOR, values)

    def _operator(self, op: Operator, indexes: dict[Tensor, int]) -> int:
        options = op.options
        if op.kind == "RESHAPE" and len(op.inputs) == 1:
            options = {"new_shape": op.output.shape}
        values = {
            "opcode_index": self._codes.setdefault((op.kind, operator_version(op)), len(self._codes)),
            "inputs": [ABSENT if tensor is None else indexes[tensor] for tensor in in_file_order(op.kind, op.inputs)],
            "outputs": [indexes[tensor] for tensor in op.outputs],
            "intermediates": [indexes[tensor] for tensor in op.intermediates] or None,
            "custom_options": list(write_custom_options(options)) if has_custom_options(op.kind) else None,
        }
        return self._builder.table(OPERATOR, {**values, **build_options(self._builder, op.kind, options)})

    def _operator_code(self, kind: str, version: int) -> int:
        builtin, _, custom = kind.partition(":")
        code = OPERATOR_CODES[builtin]
        values = {
            "deprecated_builtin_code": min(code, _LARGEST_OLD_CODE),
            "builtin_code": code,
            "version": version,
            "custom_code": custom or None,
        }
        return self._builder.table(OPERATOR_CODE, values)
