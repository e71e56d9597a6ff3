"""Running one layer in one step, its output written over the input that it has finished with.

A windowed kernel goes through its output's pixels in raster order, and so moves up through its input too. The output
can therefore share the input's memory, if it starts far enough below that the writes never catch up with the reads.
That distance is the *lead*:

    input            |  finished with  |  yet to be read  |
    output   |          written        |
             |<lead >|

Before each write, the lowest input byte that is yet to be read is known, and so is the highest output byte that the
write reaches. The lead is the largest difference between the two. It is negative where the output can even start
inside the input. The method is known as *diagonal memory optimisation*.
"""

from collections.abc import Iterator

import numpy as np

from packager.graph.model import Tensor
from packager.plan.dataflow import Dataflow
from packager.plan.layer import Layer, Variant, View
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
    for view in layer.windowed_inputs():
        source = flow.buffer(view.tensor)
        if flow.dies[source] != index:
            continue
        reads = flow.reads_from(source, index)  # more than one where it is both sides of an ADD, say
        if all(read.windowed for read in reads):
            leads[source] = round_up(max(_lead(layer, variant, read.view) for read in reads), 4)
    return leads


def _lead(layer: Layer, variant: Variant, source: View) -> int:
    """How far below its input the output must start, so that no write reaches a byte that is yet to be read."""
    output = layer.outputs[0]
    window = layer.window
    assert window is not None, "only a windowed layer overlaps its input"
    if variant.elementwise:
        return max(output.tensor.nbytes - source.tensor.nbytes, 0)

    # For each output pixel, the first input byte that it reads.
    top = np.maximum(np.arange(output.height) * window.stride_y - window.pad_top, 0)
    left = np.maximum(np.arange(output.width) * window.stride_x - window.pad_left, 0)
    first_read = (top[:, None] * source.row_bytes + left * source.pixel_bytes).ravel()
    # A later pixel can read lower, where padding makes the first rows' windows start alike: hence a suffix minimum.
    lowest_from_here = np.minimum.accumulate(first_read[::-1])[::-1]

    # For each tile, the lowest byte that it or a later one reads, and the bytes that are written once it is done.
    still_needed = lowest_from_here[:: variant.tile]
    tiles_done = np.arange(1, len(still_needed) + 1)
    written = np.minimum(tiles_done * variant.tile, len(first_read)) * output.pixel_bytes
    # A kernel that gathers has read its own tile's input before it writes, so only later tiles count.
    ahead = written[:-1] - still_needed[1:] if variant.gathers else written - still_needed
    return int(ahead.max(initial=-source.tensor.nbytes))
