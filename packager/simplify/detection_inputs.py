"""Lets detection post-processing read quantized values, so that their far larger float copy is never made."""

from packager.graph.model import Graph
from packager.graph.operators.detection import SSD
from packager.graph.passes import all_supported, graph_pass


@graph_pass(requires=[all_supported])
def skip_dequantizing(graph: Graph) -> None:
    """Leaves the conversions in place for any other reader."""
    for op in graph.operators:
        if op.kind == SSD:
            producers = graph.producers()
            for position, tensor in enumerate(op.operands):
                conversion = producers.get(tensor)
                if conversion and conversion.kind == "DEQUANTIZE" and not conversion.input(0).is_state:
                    op.inputs[position] = conversion.input(0)
