"""Quantization-aware models: float operators between pairs of QUANTIZE and DEQUANTIZE, whose scales were learned."""

from packager.graph.model import Graph, Tensor
from packager.graph.operators import selects, traits


def simulates_integers(prepared: Graph) -> bool:
    """Whether it rounds floats to int8 only to go on in floats. An integer model with some float layers does not."""
    weighted = [op for op in prepared.operators if traits(op).weighted]
    if not weighted or any(op.output.dtype != "float32" for op in weighted):
        return False
    just_rounded: set[Tensor] = set()
    for op in prepared.operators:
        if op.kind == "DEQUANTIZE" and op.input(0) in just_rounded:
            return True
        rounds = op.kind == "QUANTIZE" and op.input(0).dtype == "float32" and op.output.dtype == "int8"
        if rounds or (selects(op) and op.input(0) in just_rounded):
            just_rounded.update(op.outputs)
    return False
