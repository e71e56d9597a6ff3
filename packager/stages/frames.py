"""A picture input: whether its image scale suits it, and --feed-rows. docs/frames.md tells the whole story.

Converting a frame needs no layer, so that a loader of any release takes a model with an image scale.
"""

from dataclasses import replace

import numpy as np

from packager.errors import UnsupportedError
from packager.graph.editing import activation_like, copy_graph, integer_constant
from packager.graph.fixed_point import dequantize, type_range
from packager.graph.model import Graph, Operator, Tensor
from packager.samples.frames import has_planes, picture_input
from packager.samples.pictures import batch_remedy
from packager.simplify.transposes import remove_transposes
from packager.stages.options import StageOptions
from packager.wording import quoted_list

_LEAST_SHARE = 0.5  # of the range of pixels that an input should hold
_LEAST_STEPS = 16  # of the input, from black to white


class CannotFeed(UnsupportedError):
    """The model needs all of its input at once."""


def check_image_scale(graph: Graph, options: StageOptions) -> Graph:
    """A board converts frames without judging them, so a scale that cannot be the model's is pointed out here."""
    scale = graph.meaning.image_scale
    tensor = picture_input(graph.inputs)
    if scale is not None and tensor is None:
        return _warned_of_batches(graph)
    if scale is None or tensor is None or tensor.dtype == "float32":
        return graph
    ends = np.array(type_range(tensor.dtype))
    lowest, highest = (dequantize(ends, tensor) if tensor.is_quantized else ends).tolist()
    held = min(highest, scale.white) - max(lowest, scale.black)
    if held >= _LEAST_SHARE * (scale.white - scale.black) and held >= _LEAST_STEPS * tensor.scale:
        return graph
    warning = (
        f"Warning: The input {tensor.name!r} holds {lowest:.4g} to {highest:.4g}, so pixels scaled to {scale} lose "
        "most of their contrast. Check that --image-scale is the range that pixels had in training."
    )
    return replace(graph, notes=[*graph.notes, warning])


def _warned_of_batches(graph: Graph) -> Graph:
    warnings = [
        f"Warning: No frame can become the input {tensor.name!r}, whose shape is {tensor.shape}. {remedy}"
        for tensor in graph.inputs
        if (remedy := batch_remedy(tensor.shape))
    ]
    return replace(graph, notes=[*graph.notes, *warnings]) if warnings else graph


def add_row_feeding(graph: Graph, options: StageOptions) -> Graph:
    """The planner does the rest, and refuses a model whose first layers cannot take rows."""
    if not options.feed_rows:
        return graph
    if graph.meaning.stream or graph.meaning.audio:
        raise CannotFeed("--feed-rows is for pictures, and this model takes readings or sound. Leave it out.")
    if len(graph.inputs) != 1:
        names = quoted_list([tensor.name for tensor in graph.inputs])
        raise CannotFeed(f"--feed-rows is for a model with one input, and this one has {names}. Leave it out.")
    fed = _from_pixel_rows(graph) if has_planes(graph.inputs[0]) else graph
    return replace(fed, meaning=replace(graph.meaning, feeds_rows=True))


def _from_pixel_rows(graph: Graph) -> Graph:
    """Rows arrive with a pixel's channels side by side, so the network is rewritten to start from such a tensor.

    The input keeps its shape, and a first TRANSPOSE leads from it to that tensor. No kernel runs that one: it is what
    feeding does. `fed_tensor` in plan/lowering/feed.py relies on it.
    """
    result = copy_graph(graph)
    (planes,) = result.inputs
    *batch, channel_axis, row_axis, column_axis = range(len(planes.shape))
    to_pixels = [*batch, row_axis, column_axis, channel_axis]
    pixels = activation_like(planes, "rows", [planes.shape[axis] for axis in to_pixels])
    result.inputs = [pixels]
    result.operators.insert(0, _transpose(pixels, planes, np.argsort(to_pixels).tolist()))
    remove_transposes(result)

    source = replace(graph.inputs[0])
    result.inputs = [source]
    result.operators.insert(0, _transpose(source, pixels, to_pixels))
    return result


def _transpose(source: Tensor, result: Tensor, order: list[int]) -> Operator:
    return Operator("TRANSPOSE", result.name, [source, integer_constant(f"{result.name}/order", order)], [result])
