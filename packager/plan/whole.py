"""Running one layer in one step, its output written over the input that it has finished with."""

from collections.abc import Iterator

from packager.graph.model import Tensor
from packager.plan.dataflow import Dataflow
from packager.plan.layer import Variant
from packager.plan.leads import lead_in_one_step
from packager.plan.paces import Pace
from packager.plan.segment import STEP_COST, VISIT_COST, Segment
from packager.sizes import round_up


def whole_segments(flow: Dataflow, index: int, page_bytes: int) -> Iterator[Segment]:
    """One for each of the layer's variants."""
    layer = flow.layers[index]
    outputs = {flow.buffer(view.tensor) for view in layer.outputs}
    new_bytes = sum(flow.buffer_bytes[tensor] for tensor in outputs if flow.born[tensor] == index)
    for variant in layer.variants:
        is_split = variant.block_count > 1 and 0 < page_bytes < layer.constant_bytes(variant)
        # Each page reads the input again, so a layer that is split must leave it alone.
        leads = {} if is_split or variant.makes_passes else _leads(flow, index, variant)
        saving = flow.overlap_saving(index, leads)
        cost = variant.cost(layer.rows) + variant.first_step_cost + VISIT_COST + STEP_COST
        yield Segment(
            start=index,
            variants=(variant,),
            paces=(Pace(layer.rows),),
            costs=(cost,),
            peak=flow.bytes_before[index] + new_bytes + round_up(variant.scratch_bytes, 4) - saving,
            cost=cost,
            leads=leads,
            overlap_saving=saving,
            splittable=is_split,
        )


def _leads(flow: Dataflow, index: int, variant: Variant) -> dict[Tensor, int]:
    """For each input that no later layer needs, and that this one reads only through its window."""
    layer = flow.layers[index]
    if layer.accumulates or not flow.is_sole_writer(index):
        return {}
    leads = {}
    for view in layer.inputs:
        source = flow.buffer(view.tensor)
        # It has more than one read where it is both sides of an ADD, say.
        if reads := flow.last_reads(source, range(index, index + 1)):
            leads[source] = round_up(max(lead_in_one_step(layer, variant, read.view) for read in reads), 4)
    return leads
