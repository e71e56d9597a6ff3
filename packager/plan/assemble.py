"""From a schedule to a plan: every buffer gets its lifetime and its place."""

from itertools import accumulate

from packager.graph.model import Tensor
from packager.plan.arena import Buffer, lay_out
from packager.plan.dataflow import Dataflow, padded_bytes
from packager.plan.layer import CONTEXT_BYTES, round_up
from packager.plan.plan import Loop, Placement, Plan, PlannedLayer
from packager.plan.request import PlanRequest
from packager.plan.search import Schedule
from packager.plan.segment import Segment, overlap_saving
from packager.target.instruction_sets import InstructionSet


def assemble(flow: Dataflow, schedule: Schedule, isa: InstructionSet, request: PlanRequest) -> Plan:
    segment_of = [segment for segment in schedule.segments for _ in segment.variants]
    tensors = {tensor: _tensor_buffer(flow, segment_of, tensor) for tensor in flow.born}
    for segment in schedule.segments:
        output = tensors[flow.buffer(flow.layers[segment.end - 1].outputs[0].tensor)]
        output.leads.update({tensors[source]: lead for source, lead in segment.leads.items()})
    scratches = [_scratch_buffer(flow, segment, index) for index, segment in enumerate(segment_of)]
    buffers = [buffer for buffer in (*tensors.values(), *scratches) if buffer.nbytes]
    offsets, span = lay_out(buffers, schedule.peak)

    ring_rows = {tensor: ring.rows for segment in schedule.segments for tensor, ring in segment.rings.items()}
    placements = {
        tensor: Placement(CONTEXT_BYTES + offsets[buffer], buffer.nbytes, _span(buffer, flow), ring_rows.get(tensor, 0))
        for tensor, buffer in tensors.items()
    }
    placements.update({alias: placements[source] for alias, source in flow.aliases.items()})
    live = _live_bytes(buffers, len(flow.layers))
    layers = tuple(
        PlannedLayer(
            layer=flow.layers[index],
            variant=segment.variants[index - segment.start],
            pace=segment.paces[index - segment.start],
            scratch=CONTEXT_BYTES + offsets.get(scratches[index], 0),
            splittable=segment.splittable,
            live_bytes=CONTEXT_BYTES + live[index] - _saving(flow, segment),
            cost=segment.costs[index - segment.start],
        )
        for index, segment in enumerate(segment_of)
    )
    loops = tuple(Loop(range(segment.start, segment.end), segment.iterations) for segment in schedule.segments)
    page_bytes = max([4, *(_page_bytes(flow, segment) for segment in schedule.segments)]) if request.page_bytes else 0
    return Plan(flow.graph, isa, request, layers, loops, placements, CONTEXT_BYTES + span, page_bytes)


def _tensor_buffer(flow: Dataflow, segment_of: list[Segment], tensor: Tensor) -> Buffer:
    born, dies = flow.born[tensor], flow.dies[tensor]
    ring = segment_of[born].rings.get(tensor) if born >= 0 else None
    if ring and ring.transient:
        return Buffer(ring.nbytes, born, dies)
    # A loop comes back to its first layer, so what any of its layers touches is live in all of them.
    first = segment_of[born].start if born >= 0 else born
    last = segment_of[dies].end - 1 if 0 <= dies < len(segment_of) else dies
    return Buffer(ring.nbytes if ring else padded_bytes(tensor), first, last)


def _span(buffer: Buffer, flow: Dataflow) -> range:
    return range(max(buffer.first, 0), min(buffer.last + 1, len(flow.layers)))


def _scratch_buffer(flow: Dataflow, segment: Segment, index: int) -> Buffer:
    variant = segment.variants[index - segment.start]
    kept = flow.layers[index].keeps_scratch(variant)
    return Buffer(round_up(variant.scratch_bytes, 4), *((segment.start, segment.end - 1) if kept else (index, index)))


def _live_bytes(buffers: list[Buffer], layer_count: int) -> list[int]:
    changes = [0] * (layer_count + 2)
    for buffer in buffers:
        changes[max(buffer.first, 0)] += buffer.nbytes
        changes[buffer.last + 1] -= buffer.nbytes
    return list(accumulate(changes))


def _saving(flow: Dataflow, segment: Segment) -> int:
    return overlap_saving(padded_bytes(flow.layers[segment.end - 1].outputs[0].tensor), segment.leads)


def _page_bytes(flow: Dataflow, segment: Segment) -> int:
    if segment.splittable:
        return segment.variants[0].block_bytes
    layers = flow.layers[segment.start : segment.end]
    return sum(layer.constant_bytes(variant) for layer, variant in zip(layers, segment.variants, strict=True))
