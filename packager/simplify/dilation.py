"""Turns SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND around a convolution back into dilation.

TensorFlow writes a convolution with the dilation r as three steps. SPACE_TO_BATCH_ND pads the image and deals its
pixels out to r x r smaller images, a plain convolution runs on each, and BATCH_TO_SPACE_ND interleaves the results and
crops them. Neighbours in a small image were r apart in the large one, so this equals: pad, convolve with the dilation
r, crop. Cells that are padded only to be cropped again are left out, and the rest is often just SAME padding.

Converters may also leave pointwise operators, such as the bias, and further convolutions between the pair. A 1D
convolution has reshapes around it, which make it a 2D one with a spare axis of size 1.
"""

import math

import numpy as np

from packager.errors import UnsupportedError
from packager.graph.editing import GraphEditor, reshape
from packager.graph.emitter import Emitter
from packager.graph.model import Array, Graph, Operator, Shape, Tensor
from packager.graph.operators import has_valid_shapes, traits
from packager.graph.passes import graph_pass
from packager.reference.departures import PADDED_BLOCKS

_LONGEST_CHAIN = 12


@graph_pass()
def restore_dilation(graph: Graph) -> None:
    """Leaves the replaced operators in place, since several convolutions may share them. They are dead if none does."""
    with GraphEditor(graph) as editor:
        for gather in editor.operators():
            if gather.kind != "BATCH_TO_SPACE_ND" or not has_valid_shapes(gather):
                continue
            found = _chain_before(gather, editor)
            if not found:
                continue
            spread, *chain = found
            if not _is_dilation(spread, chain, gather):
                continue
            try:
                editor.replace(gather, _dilated(spread, chain, gather))
            except UnsupportedError:
                continue  # an operator of the chain is unsupported, and will be refused under its own name
            if spread.output.quantization is not None and np.any(_margins(spread) > _margins(gather)):
                PADDED_BLOCKS.record(graph, spread)


def _is_convolution(op: Operator) -> bool:
    return traits(op).weighted and traits(op).slides


def _chain_before(gather: Operator, editor: GraphEditor) -> list[Operator]:
    """The operators from SPACE_TO_BATCH_ND on, without the reshapes that only add or drop dimensions of 1.

    Empty where anything else lies between the two.
    """
    chain: list[Operator] = []
    tensor = gather.input(0)
    for _ in range(_LONGEST_CHAIN):
        op = editor.producer(tensor)
        if op is None or len(op.variable_operands) != 1 or not has_valid_shapes(op):
            break
        (tensor,) = op.variable_operands
        if op.kind == "SPACE_TO_BATCH_ND":
            return [op, *reversed(chain)]
        if _is_convolution(op) or _treats_all_pixels_alike(op, tensor):
            chain.append(op)
        elif op.kind != "RESHAPE" or not _only_moves_ones(tensor, op.output):
            break
    return []


def _only_moves_ones(source: Tensor, result: Tensor) -> bool:
    def outline(shape: Shape) -> Shape:
        return (*shape[:1], *(size for size in shape[1:-1] if size != 1), *shape[-1:])

    return outline(source.shape) == outline(result.shape) and source.has_encoding_of(result)


def _treats_all_pixels_alike(op: Operator, source: Tensor) -> bool:
    constants = [tensor for tensor in op.operands if tensor.is_constant]
    per_channel = all(len(tensor.shape) <= 4 and math.prod(tensor.shape[:-1]) == 1 for tensor in constants)
    return traits(op).pointwise and per_channel and op.output.shape == source.shape


def _is_dilation(spread: Operator, chain: list[Operator], gather: Operator) -> bool:
    convolutions = [op for op in chain if _is_convolution(op)]
    if not convolutions or not all(map(_is_plain, convolutions)):
        return False
    blocks = _blocks(spread)
    if len(blocks) > 2 or blocks != _blocks(gather):
        return False
    for op in (spread, gather):
        if len(op.output.shape) != len(blocks) + 2 or not op.input(0).has_encoding_of(op.output):
            return False
    # Each step must take the images as the one before left them, which shows that no reshape has turned them.
    spare = _spare_axis(spread, chain)
    given = [_widened(spread.output.shape, spare), *(op.output.shape for op in convolutions)]
    taken = [*(op.input(0).shape for op in convolutions), _widened(gather.input(0).shape, spare)]
    return given == taken


def _is_plain(convolution: Operator) -> bool:
    weights = convolution.input(1)
    unpadded = convolution.options.get("padding") == "VALID" or weights.shape[1:3] == (1, 1)
    factors = ("stride_w", "stride_h", "dilation_w_factor", "dilation_h_factor")
    return unpadded and weights.is_constant and all(convolution.options.get(name, 1) == 1 for name in factors)


def _blocks(op: Operator) -> list[int]:
    return op.input(1).values.ravel().tolist()


def _margins(op: Operator) -> Array:
    """The cells padded or cropped before and after each spatial axis."""
    return op.input(2).values.reshape(-1, 2)


def _spare_axis(spread: Operator, chain: list[Operator]) -> int | None:
    """A 1D convolution runs along the width or the height of a 2D one. This is the other axis."""
    if len(_blocks(spread)) == 2:
        return None
    convolution = next(filter(_is_convolution, chain))
    return 1 if convolution.input(0).shape[1] == 1 else 2


def _widened(shape: Shape, spare: int | None) -> Shape:
    return shape if spare is None else (*shape[:spare], 1, *shape[spare:])


def _dilated(spread: Operator, chain: list[Operator], gather: Operator) -> list[Operator]:
    rates = np.array(_blocks(spread))
    in_vain = np.minimum(_margins(spread), _margins(gather))
    pads = _margins(spread) - in_vain
    crops = _margins(gather) - in_vain
    spare = _spare_axis(spread, chain)
    if spare is not None:
        rates = np.insert(rates, spare - 1, 1)
        pads = np.insert(pads, spare - 1, 0, axis=0)
        crops = np.insert(crops, spare - 1, 0, axis=0)

    emitter = Emitter(spread.name)
    x = emitter.reshape(spread.input(0), _widened(spread.input(0).shape, spare))
    pads_itself = _is_same_padding(chain[0], rates, pads)
    if pads.any() and not pads_itself:
        x = emitter.emit("PAD", x, [(0, 0), *pads.tolist(), (0, 0)])

    for op in chain:
        operands = [tensor if tensor is None or tensor.is_constant else x for tensor in op.inputs]
        if _is_convolution(op):
            # Along an axis with a single tap, dilation means nothing.
            height, width = np.where(_reach(op, rates) > 0, rates, 1).tolist()
            padding = "SAME" if pads_itself and op is chain[0] else "VALID"
            x = emitter.emit_like(op, *operands, padding=padding, dilation_h_factor=height, dilation_w_factor=width)
        else:
            x = emitter.emit_like(op, *operands)

    if crops.any():
        batch, height, width, channels = x.shape
        (top, bottom), (left, right) = crops.tolist()
        x = emitter.emit("SLICE", x, [0, top, left, 0], [batch, height - top - bottom, width - left - right, channels])
    return [*emitter.operators, reshape(gather.name, x, gather.output)]


def _is_same_padding(op: Operator, rates: Array, pads: Array) -> bool:
    if not _is_convolution(op) or not pads.any():
        return False
    reach = _reach(op, rates)
    before = reach // 2
    return np.array_equal(pads.T, [before, reach - before])


def _reach(convolution: Operator, rates: Array) -> Array:
    """From the first tap to the last, in rows and in columns."""
    return (np.array(convolution.input(1).shape[1:3]) - 1) * rates
