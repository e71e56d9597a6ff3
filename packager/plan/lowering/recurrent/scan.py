"""SCAN as one layer. Its step is planned as a small model of its own, whose arena is the layer's scratch."""

from collections.abc import Callable
from dataclasses import astuple, replace

import numpy as np

from packager.graph.model import Graph, Operator, Tensor
from packager.graph.operators import macs
from packager.graph.operators.scan import ScanParts
from packager.plan.assemble import assemble
from packager.plan.dataflow import Dataflow
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.layouts import COMPOSITE_LAYOUTS, LAYOUT_IDS
from packager.plan.layouts.recurrent import INNER_LAYER, INNER_OPERAND, INNER_TYPES, ScanLayout
from packager.plan.lowering.copying import copy_layer
from packager.plan.plan import CONTEXT_BYTES, Plan, PlannedLayer
from packager.plan.request import PlanRequest
from packager.plan.search import Schedule
from packager.plan.verify import verify
from packager.plan.whole import whole_segments
from packager.sizes import round_up
from packager.target.instruction_sets import InstructionSet

_COPY_COST = 50  # for each tensor that goes in, out or round in a step
_COPIED_BYTE_COST = 1.5


def scan_layer(op: Operator, isa: InstructionSet, lower: Callable[[Graph, InstructionSet], Dataflow]) -> Layer:
    """`lower` is that of lower.py, which imports this module."""
    parts = ScanParts.of(op)
    steps = op.options["steps"]
    histories = op.options["histories"]
    plan = _plan_step(op, lower(parts.step, isa), isa)

    def by_step(tensor: Tensor) -> View:
        return View(tensor, steps, 1, tensor.size // steps)

    variant = _variant(op, plan)
    layer = Layer(
        op.name,
        op.kind,
        outputs=(*map(by_step, op.outputs[:histories]), *map(View.flat, op.outputs[histories:])),
        inputs=(*map(by_step, parts.sequences), *map(View.flat, parts.initial_states)),
        variants=(variant,),
        exact=all(planned.layer.exact for planned in plan.layers),
        macs=macs(op),
    )
    return _streaming(op, layer) or replace(layer, variants=(variant.in_one_step(steps),))


def _streaming(op: Operator, layer: Layer) -> Layer | None:
    """A layer with one output can take its steps a few at a time, if it takes them in order."""
    parts = ScanParts.of(op)
    if len(op.outputs) > 1 or op.options["go_backwards"]:
        return None
    states = frozenset(range(len(parts.sequences), len(op.inputs)))
    if op.options["histories"]:
        return replace(layer, window=Window(), whole_inputs=states)
    if parts.sequences and not parts.sequences[0].is_constant:
        return replace(layer, window=Window(), whole_inputs=states, accumulates=True)
    return None


def _plan_step(op: Operator, flow: Dataflow, isa: InstructionSet) -> Plan:
    """Each inner layer runs whole, in its fastest variant. The inputs are kept, so the states have fixed places."""
    step = flow.graph
    layers = [_without_composites(layer) for layer in flow.layers]
    outputs = list(step.outputs)
    # The states are replaced one after another, so none may take its next value straight from another's place.
    inputs = {flow.buffer(tensor) for tensor in step.inputs}
    for index, tensor in enumerate(step.outputs):
        if tensor.is_constant or flow.buffer(tensor) in inputs:
            outputs[index] = replace(tensor, data=None)
            layers.append(copy_layer(op, outputs[index], tensor))
    flow = Dataflow(replace(step, outputs=outputs), layers, flow.aliases, keep_input=True)

    by_layer = (whole_segments(flow, index, page_bytes=0) for index in range(len(layers)))
    segments = tuple(min(ways, key=lambda segment: segment.cost) for ways in by_layer)
    peak = max(segment.peak for segment in segments)
    schedule = Schedule(segments, peak, cost=sum(segment.cost for segment in segments))
    plan = assemble(flow, schedule, isa, PlanRequest(keep_input=True))
    verify(plan)
    return plan


def _without_composites(layer: Layer) -> Layer:
    return replace(layer, variants=tuple(each for each in layer.variants if each.layout not in COMPOSITE_LAYOUTS))


def _variant(op: Operator, plan: Plan) -> Variant:
    state_count = len(op.inputs) - op.options["sequences"]
    next_states = plan.graph.outputs[:state_count]
    results = plan.graph.outputs[state_count:]
    copied = [*results, *plan.graph.inputs, *next_states]
    program = [plan.placements[tensor].offset for tensor in copied]
    block_bytes = 0
    for planned in plan.layers:
        program += _inner_layer(plan, planned, constants=block_bytes)
        block_bytes += planned.constant_bytes
    params = ScanLayout(
        steps=op.options["steps"],
        backwards=bool(op.options["go_backwards"]),
        sequence_count=op.options["sequences"],
        program=tuple(program),
    )
    per_step = plan.cost + sum(_COPY_COST + _COPIED_BYTE_COST * tensor.nbytes for tensor in copied)
    return Variant(
        params,
        cost=lambda rows: rows * per_step,
        scratch_bytes=plan.arena_bytes - CONTEXT_BYTES,
        block_bytes=block_bytes,
        block_count=min(block_bytes, 1),
        pack=lambda: b"".join(planned.constants() for planned in plan.layers),
        keeps_scratch=True,
        gathers=True,
        inner_layouts=plan.layouts,
    )


def _inner_layer(plan: Plan, planned: PlannedLayer, constants: int) -> list[int]:
    """Its record, its operands and its params, as words."""
    layer = planned.layer
    variant = planned.variant
    params = variant.params.words()
    blocks = layer.stored_blocks(variant)
    memory = (constants, blocks.block_bytes, blocks.count, planned.scratch, variant.scratch_bytes)
    counts = (len(params), len(layer.outputs), len(layer.inputs))
    window = astuple(layer.window or Window())
    records = INNER_LAYER.pack(*memory, *window, layer.rows, *counts, LAYOUT_IDS[variant.layout])

    next_in_block = variant.block_bytes
    for view in (*layer.outputs, *layer.inputs):
        tensor = view.tensor
        offset = next_in_block if tensor.is_constant else plan.placements[tensor].offset
        sizes = (view.channels, view.height, view.width, view.height)
        records += INNER_OPERAND.pack(offset, *sizes, INNER_TYPES.index(tensor.dtype), tensor.is_constant)
        if tensor.is_constant:
            next_in_block += round_up(tensor.nbytes, 4)
    return [*np.frombuffer(records, "<u4").tolist(), *params]
