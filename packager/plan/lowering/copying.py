"""Plain copies, and the operators that need some around them."""

from collections.abc import Callable
from dataclasses import replace

from packager.graph.model import Operator, Tensor
from packager.plan.layer import Layer, Variant, View
from packager.plan.layouts.int8 import CopyLayout

Lowering = Callable[[Operator], list[Layer]]


def copy_layer(
    op: Operator, output: Tensor, source: Tensor, *, output_offset: int = 0, source_offset: int = 0
) -> Layer:
    """Copies as many bytes as the smaller of the two has."""
    count = min(output.nbytes, source.nbytes)
    params = CopyLayout(byte_count=count, offsets=(output_offset, source_offset))
    variant = Variant(params, cost=lambda rows: 60 + 1.25 * count)
    return Layer(op.name, op.kind, outputs=(View.flat(output),), inputs=(View.flat(source),), variants=(variant,))


def from_arena(op: Operator, lower: Lowering) -> list[Layer]:
    """Lowers an operator with a constant input that its kernel cannot read from a block, by copying that first."""
    copy = replace(op.input(0), data=None)
    return [copy_layer(op, copy, op.input(0)), *lower(replace(op, inputs=[copy, *op.inputs[1:]]))]


def entry_by_entry(op: Operator, lower: Lowering) -> list[Layer]:
    """Lowers an operator whose kernel knows no batch axis. The image stores the layers' equal constants once."""
    layers = []
    batch = op.input(0)
    for entry in range(batch.shape[0]):
        source = _one_entry(batch)
        output = _one_entry(op.output)
        layers.append(copy_layer(op, source, batch, source_offset=entry * source.nbytes))
        layers += lower(replace(op, inputs=[source, *op.inputs[1:]], outputs=[output]))
        layers.append(copy_layer(op, op.output, output, output_offset=entry * output.nbytes))
    return layers


def _one_entry(batch: Tensor) -> Tensor:
    return replace(batch, shape=(1, *batch.shape[1:]), data=None)
