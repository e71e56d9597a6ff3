"""What an operator's constants take in each codec, for whoever chooses its weights' bits against a budget."""

from dataclasses import dataclass

from packager.graph.model import Graph, Operator
from packager.plan.lowering.lower import lower
from packager.plan.packing.variants import CODECS, Packable
from packager.target.instruction_sets import InstructionSet


@dataclass(frozen=True)
class PackedSize:
    image_bytes: int  # of its constants and the params of packing, before the image aligns them
    instructions: float  # that unpacking adds to an inference, estimated


def packed_sizes(op: Operator, isa: InstructionSet) -> dict[str | None, PackedSize]:
    """By each codec that makes it smaller, and under None unpacked. They hold for its fastest variant."""
    inputs = [tensor for tensor in op.operands if not tensor.is_constant and not tensor.is_state]
    layers = lower(Graph(inputs, list(op.outputs), [op]), isa).layers
    plain_bytes = sum(layer.constant_bytes(layer.fastest_variant) for layer in layers)
    sizes: dict[str | None, PackedSize] = {None: PackedSize(plain_bytes, instructions=0)}
    for codec in CODECS:
        found = (Packable.of(layer, layer.fastest_variant, codec) for layer in layers)
        packable = [each for each in found if each]
        if packable:
            saved_bytes = sum(each.saved_bytes for each in packable)
            sizes[codec] = PackedSize(plain_bytes - saved_bytes, sum(each.instructions for each in packable))
    return sizes
