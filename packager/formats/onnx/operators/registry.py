"""The converter of each ONNX operator. An attribute that a converter does not declare is refused by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.node import NodeValue, OnnxNode
from packager.graph.model import Tensor

# A converter returns its only output, or a list of its outputs. It may leave out the last ones: they are then refused
# if anything reads them.
NodeResults = Tensor | Sequence[NodeValue]
ConvertNode = Callable[[OnnxBuilder, OnnxNode], NodeResults]
Function = TypeVar("Function", bound=ConvertNode)

# By domain, the versions whose operators the converters follow. A later one may change what an operator means.
OPSETS = {"": range(7, 30), "com.microsoft": range(1, 2), "ai.onnx.ml": range(1, 6)}


@dataclass(frozen=True)
class NodeConverter:
    convert: ConvertNode
    attributes: frozenset[str]
    limits: str  # for the manual: whole sentences on what is refused, or on what a user would not expect


CONVERTERS: dict[str, NodeConverter] = {}


def converts(kinds: str, attributes: str = "", *, limits: str = "") -> Callable[[Function], Function]:
    """Registers a function for the operators in `kinds`. Both that and `attributes` are names separated by spaces."""

    def register(function: Function) -> Function:
        for kind in kinds.split():
            assert kind not in CONVERTERS, f"{kind} has a converter already"
            CONVERTERS[kind] = NodeConverter(function, frozenset(attributes.split()), limits)
        return function

    return register


_CONTROL_FLOW = "loops are not supported. Export the model so that they are unrolled, or use LSTM, GRU or RNN"
_DYNAMIC_RANGE = (
    "dynamic quantization is not supported. Give mcupack the float model with --calibration, or quantize it with "
    "onnxruntime's quantize_static"
)
_RANDOM = "random numbers are not supported. Call model.eval() before the export, or make them an input"
_OPEN_SHAPE = "the size of its result depends on the values. End the model before it, and do that step in your code"
_ADVICE = {
    **dict.fromkeys(["Loop", "Scan"], _CONTROL_FLOW),
    **dict.fromkeys(["DynamicQuantizeLinear", "ConvInteger", "MatMulInteger"], _DYNAMIC_RANGE),
    **dict.fromkeys(["com.microsoft.DynamicQuantizeLSTM", "com.microsoft.DynamicQuantizeMatMul"], _DYNAMIC_RANGE),
    **dict.fromkeys(["RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"], _RANDOM),
    **dict.fromkeys(["NonMaxSuppression", "NonZero", "Unique", "Compress"], _OPEN_SHAPE),
}
_NO_CONVERTER = "this operator is not supported. Replace it, or end the model before it and do that step in your code"


def objection(node: OnnxNode) -> str | None:
    """The reason for refusing a node, as far as it can be told without its inputs."""
    if node.kind == "If":  # which the walk itself follows
        return None
    if node.kind not in CONVERTERS:
        return _ADVICE.get(node.kind, _NO_CONVERTER)
    domain, _, _ = node.kind.rpartition(".")
    versions = OPSETS[domain]
    if node.opset not in versions:
        return f"its opset is {node.opset}. Export the model with one from {versions[0]} to {versions[-1]}"
    if unknown := sorted(node.attributes.keys() - CONVERTERS[node.kind].attributes):
        return f"its attribute {', '.join(unknown)} is not supported"
    return None
