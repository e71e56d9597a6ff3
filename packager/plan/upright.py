"""Turns a model's 1D layers on end, so that they can stream.

Converters write a 1D layer as one long row, [1, 1, length, channels], and a chain streams only by rows. The same bytes
are also a column of short rows, [1, length, 1, channels], so turning a tensor is a reshape, which costs nothing. An
operator that is turned gets its weights turned too, and its options for height and width swapped. It then computes the
same values.
"""

from dataclasses import replace
from typing import Any

from packager.graph.editing import integer_constant, reshape
from packager.graph.model import Graph, Operator, Tensor
from packager.graph.operators import traits
from packager.graph.window import window

_WEIGHTS = 1  # the position of a convolution's weights among its inputs
_BATCH_AXIS = 0
_CHANNEL_AXIS = 3
_MIRRORED_OPTIONS = (
    ("stride_h", "stride_w"),
    ("dilation_h_factor", "dilation_w_factor"),
    ("filter_height", "filter_width"),
)


def stand_upright(graph: Graph) -> Graph | None:
    """The graph with its one-row layers turned into columns, or None where it has no such convolution or pool."""
    if not any(traits(op).slides and _can_turn(op) for op in graph.operators):
        return None
    operators = []
    for op in graph.operators:
        operators += _turned(op) if _can_turn(op) else [op]
    return replace(graph, operators=operators)


def _is_row(tensor: Tensor) -> bool:
    return len(tensor.shape) == 4 and tensor.shape[:2] == (1, 1) and tensor.shape[2] > 1 and not tensor.is_state


def _is_one_pixel(tensor: Tensor) -> bool:
    """Such a tensor broadcasts to a row and to a column alike."""
    return not tensor.shape or tensor.shape[-1] == tensor.size


def _can_turn(op: Operator) -> bool:
    if traits(op).slides:
        return _is_row(op.input(0)) and _slides_along_one_row(op)
    if op.kind == "MEAN":
        return _is_row(op.input(0)) and _averages_the_row(op)
    joins_channels = op.kind == "CONCATENATION" and op.options.get("axis", 0) in (_CHANNEL_AXIS, -1)
    if traits(op).pointwise or joins_channels:
        return _is_row(op.output) and all(_is_row(tensor) or _is_one_pixel(tensor) for tensor in op.operands)
    return False


def _slides_along_one_row(op: Operator) -> bool:
    geometry = window(op)
    kernel_height, _ = geometry.kernel
    pad_top, *_ = geometry.pads
    return op.output.shape[1] == 1 and kernel_height == 1 and pad_top == 0


def _averages_the_row(mean: Operator) -> bool:
    axes = set((mean.input(1).values.ravel() % 4).tolist())
    channels = mean.input(0).shape[_CHANNEL_AXIS]
    return mean.output.size == channels and axes.isdisjoint({_BATCH_AXIS, _CHANNEL_AXIS})


def _column(tensor: Tensor) -> Tensor:
    """With the two middle axes swapped, one of which is 1."""
    first, height, width, last = tensor.shape
    shape = first, width, height, last
    return replace(tensor, shape=shape, data=None if tensor.data is None else tensor.data.reshape(shape))


def _turned(op: Operator) -> list[Operator]:
    """The operator on columns, between reshapes, so that the rest of the graph still sees rows."""
    inputs = list(op.inputs)
    reshapes = []
    for position, tensor in enumerate(op.inputs):
        is_weights = traits(op).slides and position == _WEIGHTS
        if tensor and (is_weights or _is_row(tensor)):
            column = _column(tensor)
            inputs[position] = column
            if not tensor.is_constant:
                reshapes.append(reshape(op.name, tensor, column))
    options = _mirrored(op.options)
    if op.kind == "MEAN":
        inputs[1] = integer_constant(f"{op.name}/axes", [1, 2])
        options["keep_dims"] = True
        result = replace(op.output, shape=(1, 1, 1, op.output.size))
    else:
        result = _column(op.output)
    turned = replace(op, inputs=inputs, outputs=[result], options=options)
    return [*reshapes, turned, reshape(op.name, result, op.output)]


def _mirrored(options: dict[str, Any]) -> dict[str, Any]:
    mirrored = dict(options)
    for vertical, horizontal in _MIRRORED_OPTIONS:
        if vertical in options or horizontal in options:
            mirrored[vertical] = options.get(horizontal, 1)
            mirrored[horizontal] = options.get(vertical, 1)
    if options.get("explicit_padding"):
        top, bottom, left, right = options["explicit_padding"]
        mirrored["explicit_padding"] = (left, right, top, bottom)
    return mirrored
