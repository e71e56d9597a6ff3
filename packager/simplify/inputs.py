"""Static shapes for a model's inputs."""

from collections.abc import Mapping

from packager.graph.input_shapes import apply_input_shapes, open_shape_sentence
from packager.graph.model import DYNAMIC, Graph, Shape


def fix_input_shapes(graph: Graph, input_shapes: Mapping[str | int, Shape]) -> list[str]:
    """Applies the given shapes and makes a dynamic batch 1. Returns a sentence for each input that is still dynamic."""
    apply_input_shapes(graph, input_shapes)
    for tensor in graph.inputs:
        if tensor.shape[:1] == (DYNAMIC,):
            tensor.shape = (1, *tensor.shape[1:])
    return [open_shape_sentence(tensor) for tensor in graph.inputs if DYNAMIC in tensor.shape]
