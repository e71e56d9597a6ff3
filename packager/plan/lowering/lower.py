"""Turns a graph's operators into layers."""

from collections.abc import Callable
from dataclasses import replace

from packager.errors import UnsupportedError
from packager.graph.model import Graph, Operator
from packager.graph.operators import traits
from packager.plan.dataflow import Dataflow
from packager.plan.layer import Layer
from packager.plan.lowering import (
    audio,
    detection,
    int8,
    lookups,
    matmul,
    movement,
    pools,
    resize,
    stream,
    tabular,
    transposition,
    wide,
)
from packager.plan.lowering.copying import entry_by_entry, from_arena
from packager.plan.lowering.elementwise import arithmetic, normalization, reduction, unary
from packager.plan.lowering.feed import fed_tensor, feed_layer
from packager.plan.lowering.lookups import with_lookups
from packager.plan.lowering.recurrent import keras, lstm, svdf
from packager.plan.lowering.sharing import COPIES, copy_unless_shared, shared_buffers
from packager.target.instruction_sets import InstructionSet

# Each is asked in turn, and returns None for an operator that is not its own. Special cases stand before general ones.
FAMILIES: tuple[Callable[[Operator, InstructionSet], list[Layer] | None], ...] = (
    stream.lower,
    int8.lower,
    pools.lower,
    transposition.lower,
    movement.lower,
    resize.lower,
    wide.lower,
    matmul.lower,
    keras.lower,
    lstm.lower,
    svdf.lower,
    tabular.lower,
    audio.lower,
    detection.lower,
    lookups.lower,
    unary.lower,
    arithmetic.lower,
    normalization.lower,
    reduction.lower,
)


def lower(graph: Graph, isa: InstructionSet, layouts: frozenset[str] | None = None) -> Dataflow:
    """With `layouts`, it keeps to those wherever it can."""
    merged = with_lookups(graph)
    aliases = shared_buffers(merged)
    operators = merged.operators
    layers: list[Layer] = []
    if graph.meaning.feeds_rows:
        layers.append(feed_layer(graph))
        if fed_tensor(graph) is not graph.inputs[0]:  # feeding stands in for the first operator
            aliases[graph.inputs[0]] = fed_tensor(graph)
            operators = operators[1:]
    for op in operators:
        if op.kind in COPIES:
            layers += copy_unless_shared(op, aliases)
        else:
            layers += map(_without_superseded, _lower_within(matmul.as_fully_connected(op), isa, layouts))
    return Dataflow(graph, layers, aliases)


def _lower_within(op: Operator, isa: InstructionSet, layouts: frozenset[str] | None) -> list[Layer]:
    """The variants that these layouts allow, or else the plain ones. If neither do, the board refuses by name."""
    layers = _lower_operator(op, isa)
    if layouts is None:
        return layers
    return _keeping_to(layers, layouts) or _keeping_to(_lower_operator(op, replace(isa, tuned=None)), layouts) or layers


def _keeping_to(layers: list[Layer], layouts: frozenset[str]) -> list[Layer]:
    """Empty where that leaves a layer with no variant."""
    allowed = [tuple(variant for variant in layer.variants if variant.layouts <= layouts) for layer in layers]
    if not all(allowed):
        return []
    return [replace(layer, variants=variants) for layer, variants in zip(layers, allowed, strict=True)]


def _without_superseded(layer: Layer) -> Layer:
    """Unless it has no other variants."""
    current = tuple(variant for variant in layer.variants if not variant.superseded)
    return replace(layer, variants=current) if current else layer


def _lower_operator(op: Operator, isa: InstructionSet) -> list[Layer]:
    if op.kind == "SCAN":
        from packager.plan.lowering.recurrent.scan import scan_layer  # seldom needed

        return [scan_layer(op, isa, lower)]
    # A constant input is left where a state or a computed shape has kept the operator from being folded. It cannot lie
    # in the layer's blocks, since the weights do.
    has_own_weights = traits(op).weighted or any(tensor.is_state for tensor in op.operands)
    if has_own_weights and op.input(0).is_constant:
        return from_arena(op, lambda copied: _lower_operator(copied, isa))
    if traits(op).slides and op.output.shape[0] > 1:
        return entry_by_entry(op, lambda single: _lower_operator(single, isa))
    for family in FAMILIES:
        layers = family(op, isa)
        if layers is not None:
            return layers
    types = ", ".join(tensor.dtype for tensor in op.operands)
    raise UnsupportedError(f"{op.name}: no kernel runs {op.kind} on {types}.")
