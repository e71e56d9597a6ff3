"""Converters write a 1D layer as one long row, which cannot stream. The same bytes are also a column of short rows."""

from dataclasses import replace

from packager.graph.editing import integer_constant, reshape
from packager.graph.model import Graph, Operator, Tensor
from packager.graph.operators import traits
from packager.graph.window import window

_MIRRORED_OPTIONS = (
    ("stride_h", "stride_w"),
    ("dilation_h_factor", "dilation_w_factor"),
    ("filter_height", "filter_width"),
)


def stand_upright(graph: Graph) -> Graph | None:
    """The graph with its one-row layers turned into columns, or None where it has no such convolution or pool."""
    if not any(traits(op).slides and _can_turn(op) for op in graph.operators):
        return None
    operators = [part for op in graph.operators for part in (_turned(op) if _can_turn(op) else [op])]
    return replace(graph, operators=operators)


def _is_row(tensor: Tensor) -> bool:
    return len(tensor.shape) == 4 and tensor.shape[:2] == (1, 1) and tensor.shape[2] > 1 and not tensor.is_state


def _can_turn(op: Operator) -> bool:
    if traits(op).slides:
        return _is_row(op.input(0)) and op.output.shape[1] == window(op).kernel[0] == 1 and not window(op).pads[0]
    if op.kind == "MEAN":
        return _is_row(op.input(0)) and op.output.size == op.input(0).shape[3] and not _axes(op) & {0, 3}
    if traits(op).pointwise or (op.kind == "CONCATENATION" and op.options.get("axis", 0) in (3, -1)):
        return _is_row(op.output) and all(_is_row(it) or it.shape[-1:] in ((it.size,), ()) for it in op.operands)
    return False


def _axes(mean: Operator) -> set[int]:
    axes = mean.input(1).data
    assert axes is not None
    return set((axes.ravel() % 4).tolist())


def _column(tensor: Tensor) -> Tensor:
    """With the two middle axes swapped, one of which is 1."""
    first, height, width, last = tensor.shape
    shape = first, width, height, last
    return replace(tensor, shape=shape, data=None if tensor.data is None else tensor.data.reshape(shape))


def _turned(op: Operator) -> list[Operator]:
    inputs, before = list(op.inputs), []
    for index, tensor in enumerate(op.inputs):
        is_weights = traits(op).slides and index == 1
        if tensor and (is_weights or _is_row(tensor)):
            inputs[index] = column = _column(tensor)
            before += [] if tensor.is_constant else [reshape(op.name, tensor, column)]
    options = dict(op.options)
    for vertical, horizontal in _MIRRORED_OPTIONS:
        if vertical in options or horizontal in options:
            options[vertical], options[horizontal] = options.get(horizontal, 1), options.get(vertical, 1)
    if pads := options.get("explicit_padding"):
        options["explicit_padding"] = (*pads[2:], *pads[:2])
    if op.kind == "MEAN":
        inputs[1], options["keep_dims"] = integer_constant(f"{op.name}/axes", [1, 2]), True
        result = replace(op.output, shape=(1, 1, 1, op.output.size))
    else:
        result = _column(op.output)
    turned = replace(op, inputs=inputs, outputs=[result], options=options)
    return [*before, turned, reshape(op.name, result, op.output)]
