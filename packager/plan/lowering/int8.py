"""The int8 layers that have tuned kernels: convolutions, fully connected layers, and sums that do not broadcast."""

from packager.graph.model import Operator
from packager.graph.operators import macs
from packager.plan.layer import Layer, Window
from packager.plan.lowering import addition, filter, tuned
from packager.target.instruction_sets import InstructionSet


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED") and op.output.dtype == "int8":
        return [_filter(op, isa)]
    if op.kind == "ADD" and op.output.dtype == "int8" and op.input(0).size == op.input(1).size == op.output.size:
        return [_addition(op, isa)]
    return None


def _filter(op: Operator, isa: InstructionSet) -> Layer:
    layer = filter.Filter.of(op)
    variants = tuned.filter_variants(layer, isa) or [filter.plain_variant(layer)]
    return Layer(
        op.name,
        op.kind,
        outputs=(layer.output,),
        inputs=(layer.source,),
        variants=tuple(variants),
        window=layer.window,
        macs=macs(op),
    )


def _addition(op: Operator, isa: InstructionSet) -> Layer:
    layer = addition.Addition.of(op)
    variants = tuned.addition_variants(layer, isa) or [addition.plain_variant(layer)]
    inputs = (layer.first, layer.second)
    return Layer(op.name, op.kind, outputs=(layer.output,), inputs=inputs, variants=tuple(variants), window=Window())
