"""Rewrites for the device alone. Outputs stay the same to the bit, but the result is no longer standard TFLite."""

from packager.graph.editing import copy_graph
from packager.graph.model import Graph
from packager.graph.passes import remove_dead_operators
from packager.simplify.dead_channels import remove_dead_channels
from packager.simplify.detection_inputs import skip_dequantizing
from packager.simplify.padding import fold_padding


def optimize(prepared: Graph) -> Graph:
    """Tensors and operators keep their names, though inner tensors may lose channels."""
    graph = copy_graph(prepared)
    fold_padding(graph)
    skip_dequantizing(graph)
    remove_dead_operators(graph)
    remove_dead_channels(graph)
    return graph
