"""From a schedule to a plan: every buffer gets its lifetime and its place."""

from itertools import accumulate

from packager.graph.model import Tensor
from packager.plan.arena import Buffer, place_buffers
from packager.plan.dataflow import BEFORE_THE_RUN, Dataflow, written_inputs
from packager.plan.layer import Layer
from packager.plan.marks import possible_marks
from packager.plan.plan import CONTEXT_BYTES, Loop, Placement, Plan, PlannedLayer
from packager.plan.request import PlanRequest
from packager.plan.search import Schedule
from packager.plan.segment import Segment
from packager.sizes import round_up
from packager.target.instruction_sets import InstructionSet

SMALLEST_PAGE_BYTES = 4  # even a model without constants has a page, since 0 means that it is not paged


def assemble(flow: Dataflow, schedule: Schedule, isa: InstructionSet, request: PlanRequest) -> Plan:
    segment_of = [segment for segment in schedule.segments for _ in segment.variants]  # by layer
    tensors = _tensor_buffers(flow, schedule, segment_of)
    scratches = [_scratch_buffer(flow, segment, index) for index, segment in enumerate(segment_of)]
    buffers = [buffer for buffer in (*tensors.values(), *scratches) if buffer.nbytes]
    offsets = place_buffers(buffers, goal=schedule.peak)
    # Few plans bury an input, and sparing it can cost a few bytes, so it is asked for only where it is needed.
    while _spare_buried_inputs(flow, tensors, offsets):
        offsets = place_buffers(buffers, goal=schedule.peak)

    live_bytes = _live_bytes(buffers, len(flow.layers))
    layers = tuple(
        PlannedLayer(
            layer=flow.layers[index],
            variant=segment.variants[index - segment.start],
            pace=segment.paces[index - segment.start].counted_from(segment.iterations.start),
            scratch=CONTEXT_BYTES + offsets.get(scratches[index], 0),
            splittable=segment.splittable,
            live_bytes=CONTEXT_BYTES + live_bytes[index] - segment.overlap_saving,
            cost=segment.costs[index - segment.start],
        )
        for index, segment in enumerate(segment_of)
    )
    return Plan(
        graph=flow.graph,
        isa=isa,
        request=request,
        layers=layers,
        loops=tuple(Loop(segment.layers, len(segment.iterations)) for segment in schedule.segments),
        placements=_placements(flow, schedule, tensors, offsets),
        arena_bytes=CONTEXT_BYTES + max((offsets[buffer] + buffer.nbytes for buffer in buffers), default=0),
        page_bytes=_smallest_page(flow, schedule) if request.page_bytes else 0,
    )


def _tensor_buffers(flow: Dataflow, schedule: Schedule, segment_of: list[Segment]) -> dict[Tensor, Buffer]:
    buffers = {tensor: _tensor_buffer(flow, segment_of, tensor) for tensor in flow.born}
    for segment in schedule.segments:
        output = buffers[flow.output_buffer(segment.end - 1)]
        for source, lead in segment.leads.items():
            output.leads[buffers[source]] = lead
    return buffers


def _tensor_buffer(flow: Dataflow, segment_of: list[Segment], tensor: Tensor) -> Buffer:
    born = flow.born[tensor]
    dies = flow.dies[tensor]
    ring = None if born == BEFORE_THE_RUN else segment_of[born].rings.get(tensor)
    if ring and ring.transient:
        return Buffer(ring.nbytes, born, dies)
    # A loop comes back to its first layer, so what any of its layers touches is live in all of them.
    during_the_run = range(len(segment_of))
    first = segment_of[born].start if born in during_the_run else born
    last = segment_of[dies].end - 1 if dies in during_the_run else dies
    return Buffer(ring.nbytes if ring else flow.buffer_bytes[tensor], first, last)


def _scratch_buffer(flow: Dataflow, segment: Segment, index: int) -> Buffer:
    variant = segment.variants[index - segment.start]
    nbytes = round_up(variant.scratch_bytes, 4)
    if flow.layers[index].keeps_scratch(variant):
        return Buffer(nbytes, first=segment.start, last=segment.end - 1)
    return Buffer(nbytes, first=index, last=index)


def _spare_buried_inputs(flow: Dataflow, tensors: dict[Tensor, Buffer], offsets: dict[Buffer, int]) -> bool:
    """Makes the outputs spare the back of each input that has both its ends under them. Returns whether any has."""
    outputs = [tensors[flow.buffer(tensor)] for tensor in flow.graph.outputs]

    def is_covered(source: Buffer, mark: range) -> bool:
        start = offsets[source] + mark.start
        end = start + len(mark)
        return any(offsets[output] < end and start < offsets[output] + output.nbytes for output in outputs)

    found = False
    for position, tensor in enumerate(written_inputs(flow.graph)):
        if not flow.may_consume(tensor):
            continue
        source = tensors[flow.buffer(tensor)]
        front, back = possible_marks(tensor, position)
        if is_covered(source, front) and is_covered(source, back):
            found = True
            assert source not in outputs[0].spared, "an input that is spared is not buried again"
            for output in outputs:
                output.spared[source] = back
    return found


def _placements(
    flow: Dataflow, schedule: Schedule, tensors: dict[Tensor, Buffer], offsets: dict[Buffer, int]
) -> dict[Tensor, Placement]:
    ring_rows = {tensor: ring.rows for segment in schedule.segments for tensor, ring in segment.rings.items()}
    placements = {
        tensor: Placement(
            offset=CONTEXT_BYTES + offsets[buffer],
            nbytes=buffer.nbytes,
            layers=range(max(buffer.first, 0), min(buffer.last + 1, len(flow.layers))),
            ring_rows=ring_rows.get(tensor, 0),
        )
        for tensor, buffer in tensors.items()
    }
    return placements | {alias: placements[owner] for alias, owner in flow.aliases.items()}


def _live_bytes(buffers: list[Buffer], layer_count: int) -> list[int]:
    """For each layer, as a running sum over births and deaths. It takes no account of overlap."""
    changes = [0] * (layer_count + 2)
    for buffer in buffers:
        changes[max(buffer.first, 0)] += buffer.nbytes
        changes[buffer.last + 1] -= buffer.nbytes
    return list(accumulate(changes))


def _smallest_page(flow: Dataflow, schedule: Schedule) -> int:
    """A page holds one block of a layer that is split, and all the constants of any other loop."""
    smallest = SMALLEST_PAGE_BYTES
    for segment in schedule.segments:
        if segment.splittable:
            needed = segment.variants[0].block_bytes
        else:
            needed = sum(map(Layer.constant_bytes, flow.layers[segment.start : segment.end], segment.variants))
        smallest = max(smallest, needed)
    return smallest
