"""Activations."""

from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.node import OnnxNode
from packager.formats.onnx.operators.registry import converts
from packager.graph.model import Tensor


@converts("Relu")
def _relu(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    return build.emit("RELU", node.float_input())
