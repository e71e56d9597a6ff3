"""The size that a float model would have in int8, for when there are no calibration samples."""

from dataclasses import dataclass

from packager.graph.model import Graph, Quantization
from packager.graph.operators import traits
from packager.quantize.assemble import Assembly
from packager.quantize.encodings import assign_encodings, scale_of
from packager.quantize.precision import integer_operators
from packager.quantize.restate import restate
from packager.quantize.rounding import round_to_nearest
from packager.quantize.scheme import int8_scheme

LABEL = "This is an estimate of size only: the model is not calibrated, and its results mean nothing."
# Wide and signed, so that no channel seems dead or saturated to the passes that remove such channels.
_PLACEHOLDER = Quantization.per_tensor(1 / 16, 0)


@dataclass(frozen=True)
class SizeEstimate:
    """Not a Graph, so that nothing packs, runs or exports it by mistake."""

    uncalibrated: Graph  # has the operators, shapes and types of the real int8 graph, and LABEL among its notes


def estimate_int8(prepared: Graph) -> SizeEstimate:
    graph = restate(prepared)
    integer = integer_operators(graph, unsafe=set())
    encodings = assign_encodings(graph, integer, lambda members: _PLACEHOLDER, spans={})
    weights = {}
    for op in integer:
        if traits(op).weighted:
            input_scale = scale_of(encodings[op.input(0)])
            output_scale = scale_of(encodings[op.output])
            weights[op] = round_to_nearest(op, input_scale=input_scale, output_scale=output_scale)
    result = Assembly(graph, int8_scheme(graph, integer, encodings), weights).graph
    result.notes.append(LABEL)
    return SizeEstimate(result)
