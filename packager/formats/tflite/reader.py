"""Reads any valid .tflite file into a graph, whether or not mcupack can run it."""

import mmap
from pathlib import Path

import numpy as np

from packager.errors import InputError, UnsupportedError
from packager.formats.tflite.names import name_layers
from packager.formats.tflite.operand_order import in_graph_order
from packager.formats.tflite.options import read_options
from packager.formats.tflite.schema import OPERATORS
from packager.formats.tflite.tables import Source, Table, damaged, pick
from packager.formats.tflite.tensors import TensorReader
from packager.formats.tflite.variables import resolve_variables
from packager.graph.limits import MAX_TENSORS, check_file_size, check_limit, check_operator_count
from packager.graph.model import Graph, Operator, Tensor

_ABSENT = -1


def read_tflite(path: Path) -> Graph:
    try:
        size = path.stat().st_size
        check_file_size(size)
        if not size:
            raise damaged("it is empty")
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return parse_tflite(content)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def parse_tflite(content: bytes | mmap.mmap) -> Graph:
    """The model's main subgraph. It keeps no reference to `content`."""
    model = Source(content).model()
    if any(entry.text("name") == "COMPRESSION_METADATA" for entry in model.tables("metadata", "Metadata")):
        raise UnsupportedError(
            "The model's weights are compressed for TFLite Micro (it has COMPRESSION_METADATA). "
            "Use the .tflite file from before the compression step."
        )
    reader = _ModelReader(model)
    graph = resolve_variables(reader.subgraph(0), reader.subgraph)
    name_layers(graph.operators)
    graph.notes.extend(reader.tensors.notes)
    if model.count("signature_defs") > 1:
        graph.notes.append("The model has several signatures; mcupack uses its first subgraph.")
    return graph


class _ModelReader:
    def __init__(self, model: Table) -> None:
        self._subgraphs = model.tables("subgraphs", "SubGraph")
        self._operator_count = self._tensor_count = 0
        for subgraph in self._subgraphs:
            self._admit(subgraph)
        self._operator_count = self._tensor_count = 0
        self._kinds = [operator_kind(code) for code in model.tables("operator_codes", "OperatorCode")]
        self.tensors = TensorReader(model)

    def _admit(self, subgraph: Table) -> None:
        self._operator_count += subgraph.count("operators")
        self._tensor_count += subgraph.count("tensors")
        check_operator_count(self._operator_count)
        check_limit("tensors", self._tensor_count, MAX_TENSORS)

    def subgraph(self, index: int) -> Graph:
        table = pick(self._subgraphs, index, "subgraph")
        self._admit(table)
        tensors = [self.tensors.read(tensor) for tensor in table.tables("tensors", "Tensor")]
        for position, tensor in enumerate(tensors):
            tensor.name = tensor.name or f"tensor_{position}"
        operators = [self._operator(operator, tensors) for operator in table.tables("operators", "Operator")]
        graph = Graph(_listed(table, "inputs", tensors), _listed(table, "outputs", tensors), operators)
        self._check_order(graph)
        _drop_densify(graph)
        return graph

    def _operator(self, table: Table, tensors: list[Tensor]) -> Operator:
        kind = pick(self._kinds, table.scalar("opcode_index"), "operator code")
        inputs = [None if index == _ABSENT else pick(tensors, index, "tensor") for index in table.numbers("inputs")]
        outputs, intermediates = _listed(table, "outputs", tensors), _listed(table, "intermediates", tensors)
        return Operator(kind, "", in_graph_order(kind, inputs), outputs, read_options(table, kind), intermediates)

    def _check_order(self, graph: Graph) -> None:
        """Every tensor is written once, before it is read."""
        written = set(graph.inputs)
        for tensor in graph.inputs:
            tensor.data = None
        for op in graph.operators:
            # Operators for an accelerator list their scratch memory as inputs.
            if not op.kind.startswith("CUSTOM:"):
                self._require_values(op.inputs, written)
            for tensor in op.outputs:
                if tensor in written:
                    raise damaged(f"the tensor {tensor.name!r} is written twice")
                tensor.data = None
                written.add(tensor)
        self._require_values(list(graph.outputs), written)

    def _require_values(self, tensors: list[Tensor | None], written: set[Tensor]) -> None:
        for tensor in tensors:
            if tensor is None or tensor in written or tensor in self.tensors.opaque:
                continue
            if tensor.size == 0:
                tensor.shape = tuple(max(size, 0) for size in tensor.shape)
                tensor.data = np.zeros(tensor.shape, tensor.dtype)
            elif not (tensor.is_constant or tensor.is_state):
                raise damaged(f"the tensor {tensor.name!r} is read but has no values")


def operator_kind(code: Table) -> str:
    # Old files fill only the deprecated field, and new ones cap it at 127.
    number = max(code.scalar("deprecated_builtin_code"), code.scalar("builtin_code"))
    name = OPERATORS.get(number, f"BUILTIN_{number}")
    return f"CUSTOM:{code.text('custom_code')}" if name == "CUSTOM" else name


def _listed(table: Table, name: str, tensors: list[Tensor]) -> list[Tensor]:
    return [pick(tensors, index, "tensor") for index in table.numbers(name)]


def _drop_densify(graph: Graph) -> None:
    """Sparse tensors are dense by now, so DENSIFY's output is a constant."""
    kept = []
    for op in graph.operators:
        sparse = op.optional_input(0) if op.kind == "DENSIFY" and len(op.outputs) == 1 else None
        if sparse is not None and sparse.is_constant:
            op.output.data, op.output.shape, op.output.dtype = sparse.data, sparse.shape, sparse.dtype
            op.output.quantization = sparse.quantization
        else:
            kept.append(op)
    graph.operators = kept
