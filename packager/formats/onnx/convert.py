"""Walks the nodes of an ONNX model, and builds the graph.

There is no control flow on the device. A call of one of the file's own functions becomes that function's nodes, and an
If whose condition is a constant becomes the nodes of one branch.
"""

from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, OperatorSetIdProto

from packager.errors import UnsupportedError
from packager.formats.contents import ListedLayer
from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.constants import ConstantReader
from packager.formats.onnx.messages import damaged, text
from packager.formats.onnx.node import NodeValue, OnnxNode, require
from packager.formats.onnx.operators.registry import CONVERTERS, objection
from packager.formats.onnx.ordering import names, names_read, needed_nodes
from packager.graph.limits import MAX_CONSTANT_USE_BYTES, MAX_OPERATORS, MAX_TENSORS, MIB, check_limit
from packager.graph.model import Array, Tensor

MAX_NESTING = 32
MAX_EXPANDED_BYTES = 32 * MIB  # of the functions in the file, counting each call
_MOST_FOLDED_WEIGHTS = 100  # that are listed for one constant
_LONGEST_LABEL = 300  # every operator that a node becomes repeats it


class NotComputed:
    """What a refused node gives, and so every node after it."""


NOT_COMPUTED = NotComputed()
Known = NodeValue | NotComputed | None  # None is an optional input that the caller of a function has left out


@dataclass(frozen=True)
class _Scope:
    """What the nodes of one graph or one call of a function can see."""

    values: ChainMap[str, Known]
    opsets: Mapping[str, int]
    prefix: str = ""  # for the names of its nodes
    arguments: Mapping[str, AttributeProto] = field(default_factory=dict)  # the attributes of a function's call
    depth: int = 0


@dataclass(frozen=True)
class NodeRefusal:
    kind: str
    reason: str


class OnnxConversion:
    """Carries on past a refused node, so that one message can name them all."""

    def __init__(self, model: ModelProto, constants: ConstantReader) -> None:
        self.build = OnnxBuilder()
        self.layers: list[ListedLayer] = []
        self.stored: dict[str, Tensor] = {}  # the file's constants
        self.refusals: dict[NodeRefusal, list[str]] = {}  # with the names of the nodes
        self._model = model
        self._constants = constants
        self._functions = {_function_key(each.domain, each.name, each.overload): each for each in model.functions}
        self._folded_from: dict[Tensor, list[Tensor]] = {}  # the weights that each computed constant was made of
        self._node_count = 0
        self._tensor_count = 0
        self._expanded_bytes = 0
        self._constant_bytes = 0
        self._label_counts: Counter[str] = Counter()

    def run(self, inputs: Mapping[str, Known]) -> list[Known]:
        """The values of the model's outputs."""
        self.build.inputs = [tensor for tensor in inputs.values() if isinstance(tensor, Tensor)]
        scope = _Scope(ChainMap(dict(inputs)), _opsets(self._model.opset_import))
        # Infinities and NaN pass through constants as they would through the model.
        with np.errstate(all="ignore"):
            return self._run_graph(self._model.graph, scope)

    def _run_graph(self, graph: GraphProto, scope: _Scope) -> list[Known]:
        self._count_tensors(len(graph.initializer) + len(graph.sparse_initializer))
        for dense in graph.initializer:
            self._store(text(dense.name), partial(self._constants.read, dense), scope)
        for sparse in graph.sparse_initializer:
            self._store(text(sparse.values.name), partial(self._constants.read_sparse, sparse), scope)
        return self._run_nodes(graph.node, [text(output.name) for output in graph.output], scope)

    def _store(self, name: str, read: Callable[[], Array], scope: _Scope) -> None:
        try:
            scope.values[name] = self.stored[name] = Tensor.constant(name, read())
        except UnsupportedError as error:
            scope.values[name] = NOT_COMPUTED
            self._refuse("Constant", name, str(error))

    def _run_nodes(self, nodes: Sequence[NodeProto], outputs: list[str], scope: _Scope) -> list[Known]:
        self._node_count += len(nodes)
        check_limit("nodes", self._node_count, MAX_OPERATORS)
        check_limit("levels of functions and branches", scope.depth, MAX_NESTING)
        self._count_tensors(len(outputs) + sum(len(node.input) + len(node.output) for node in nodes))
        needed = needed_nodes(nodes, outputs)
        used = {*outputs, *(name for node in needed for name in names_read(node))} - {""}
        for node in needed:
            self._run_node(node, [name in used for name in names(node.output)], scope)
        return [_look_up(name, scope) for name in outputs]

    def _count_tensors(self, count: int) -> None:
        self._tensor_count += count
        check_limit("tensors, counting each use", self._tensor_count, MAX_TENSORS)

    def _run_node(self, proto: NodeProto, used_outputs: list[bool], scope: _Scope) -> None:
        domain = _domain(proto.domain)
        kind = f"{domain}.{text(proto.op_type)}" if domain else text(proto.op_type)
        label = self._label(proto, scope)
        inputs = [_look_up(name, scope) if name else None for name in names(proto.input)]
        node = OnnxNode(
            kind=kind,
            opset=scope.opsets.get(domain, 0),
            inputs=[None if isinstance(value, NotComputed) else value for value in inputs],
            used_outputs=used_outputs,
            attributes=_attributes(proto, scope),
            constants=self._constants,
        )
        function = self._functions.get(_function_key(proto.domain, proto.op_type, proto.overload))
        results: Sequence[Known] = [NOT_COMPUTED] * len(used_outputs)
        try:
            if function is not None and kind not in CONVERTERS:
                results = self._call(function, node, inputs, replace(scope, prefix=f"{label}/"))
            elif reason := objection(node):
                raise UnsupportedError(reason)
            elif NOT_COMPUTED not in inputs:
                results = self._branch(node, scope) if kind == "If" else self._convert(node, label)
            missing = [index for index, used in enumerate(used_outputs) if used and index >= len(results)]
            require(not missing, f"its output {min(missing, default=0)} is not supported")
        except UnsupportedError as error:
            self._refuse(kind, label, str(error))
            results = [NOT_COMPUTED] * len(used_outputs)

        scope.values.update(zip(names(proto.output), results, strict=False))
        if kind == "Constant" and isinstance(results[0], Tensor):
            results[0].name = text(proto.output[0])
            self.stored[results[0].name] = results[0]
        elif function is None:
            self._list(kind, label, inputs, results)

    def _convert(self, node: OnnxNode, label: str) -> Sequence[Known]:
        # A converter may look through a constant without making anything of it.
        self._constant_bytes += sum(
            each.nbytes for each in node.inputs if isinstance(each, Tensor) and each.is_constant
        )
        check_limit("bytes of constants, counting each use", self._constant_bytes, MAX_CONSTANT_USE_BYTES)
        with self.build.named(label):
            results = CONVERTERS[node.kind].convert(self.build, node)
        return [results] if isinstance(results, Tensor) else results

    def _call(self, function: FunctionProto, node: OnnxNode, inputs: list[Known], caller: _Scope) -> list[Known]:
        parameters = names(function.input)
        self._expanded_bytes += function.ByteSize()
        check_limit("bytes of functions, counting each call", self._expanded_bytes, MAX_EXPANDED_BYTES)
        values: dict[str, Known] = dict.fromkeys(parameters) | dict(zip(parameters, inputs, strict=False))
        defaults = {text(attribute.name): attribute for attribute in function.attribute_proto}
        scope = _Scope(
            values=ChainMap(values),
            opsets=_opsets(function.opset_import),
            prefix=caller.prefix,
            arguments={**defaults, **node.attributes},
            depth=caller.depth + 1,
        )
        return self._run_nodes(function.node, names(function.output), scope)

    def _branch(self, node: OnnxNode, outer: _Scope) -> list[Known]:
        condition = node.constant(0, "condition")
        require(condition.size == 1, "its condition must be one value")
        branch = node.attribute("then_branch" if condition.item() else "else_branch", "GRAPH")
        return self._run_graph(branch, replace(outer, values=outer.values.new_child(), depth=outer.depth + 1))

    def _label(self, proto: NodeProto, scope: _Scope) -> str:
        """A node need not have a name, nor one of its own."""
        name = text(proto.name) or next(filter(None, names(proto.output)))
        label = (scope.prefix + name)[-_LONGEST_LABEL:]
        self._label_counts[label] += 1
        count = self._label_counts[label]
        return label if count == 1 else f"{label}#{count}"

    def _refuse(self, kind: str, label: str, reason: str) -> None:
        self.refusals.setdefault(NodeRefusal(kind, reason), []).append(label)

    def _list(self, kind: str, label: str, inputs: Sequence[Known], results: Sequence[Known]) -> None:
        """A node that is folded away is no layer. Its weights are listed where its result is used."""
        is_conversion = kind.endswith(("QuantizeLinear", "DequantizeLinear"))
        operands = [each for each in inputs[: 1 if is_conversion else None] if isinstance(each, Tensor)]
        weights = list(dict.fromkeys(weight for operand in operands for weight in self._weights_behind(operand)))
        tensors = [each for each in results if isinstance(each, Tensor)]
        if tensors and all(tensor.is_constant for tensor in tensors):
            if kind != "Shape":
                self._folded_from |= dict.fromkeys(tensors, weights[:_MOST_FOLDED_WEIGHTS])
        elif not is_conversion:
            weights.sort(key=lambda weight: weight.size, reverse=True)
            self.layers.append(ListedLayer(label, kind, tensors[0].shape if tensors else None, weights))

    def _weights_behind(self, tensor: Tensor) -> list[Tensor]:
        """Shapes and axes are constants too, but they are int64."""
        if self.stored.get(tensor.name) is tensor:
            return [] if tensor.dtype == "int64" else [tensor]
        return self._folded_from.get(tensor, [])


def _domain(stated: str) -> str:
    """The standard domain has two names."""
    return "" if stated == "ai.onnx" else text(stated)


def _function_key(domain: str, name: str, overload: str) -> tuple[str, str, str]:
    return _domain(domain), text(name), text(overload)


def _opsets(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    """Of a domain that is imported twice, the higher version counts."""
    return {_domain(each.domain): each.version for each in sorted(imports, key=lambda each: each.version)}


def _look_up(name: str, scope: _Scope) -> Known:
    if name not in scope.values:
        raise damaged(f"nothing gives the tensor {name!r}")
    return scope.values[name]


def _attributes(proto: NodeProto, scope: _Scope) -> dict[str, AttributeProto]:
    """Within a function, an attribute may stand for one of the call's."""
    found = {}
    for attribute in proto.attribute:
        reference = text(attribute.ref_attr_name)
        if not reference:
            found[text(attribute.name)] = attribute
        elif reference in scope.arguments:
            found[text(attribute.name)] = scope.arguments[reference]
    return found
