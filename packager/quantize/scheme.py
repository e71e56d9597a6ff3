"""Which type each operator of a float graph will compute in, and how its activations are then encoded."""

from collections.abc import Mapping
from dataclasses import dataclass

from packager.graph.model import Array, Graph, Operator, Tensor
from packager.quantize.encodings import Encodings
from packager.quantize.interface import float_interface
from packager.quantize.precision import floats
from packager.quantize.ranges import rounded


@dataclass(frozen=True)
class Scheme:
    operators: Mapping[Operator, str]  # "int8" or "int16"; those that are left out stay as they are
    interface: Mapping[Tensor, str]  # the same for the graph's float inputs and outputs
    encodings: Mapping[str, Encodings]  # by type; a tensor between operators of both types has one in each
    raised_to_float: frozenset[Operator] = frozenset()  # those that are left out though they have an int8 form

    def rounded(self, values: Array, tensor: Tensor, dtype: str) -> Array:
        """The real values that come back, once `tensor` has held them in that type."""
        return rounded(values, self.encodings[dtype][tensor], dtype)

    def finest_type(self, tensor: Tensor) -> str | None:
        """Of the integer types that it is encoded in."""
        return next((dtype for dtype in ("int16", "int8") if tensor in self.encodings.get(dtype, {})), None)


def int8_scheme(graph: Graph, integer: set[Operator], encodings: Encodings) -> Scheme:
    stay_float = float_interface(graph)
    interface = [tensor for tensor in floats(graph.inputs + graph.outputs) if tensor not in stay_float]
    return Scheme(dict.fromkeys(integer, "int8"), dict.fromkeys(interface, "int8"), {"int8": encodings})
