"""Folds constant scalings, such as batch normalization, and activations into the float operators beside them.

An ADD, SUB, MUL or DIV with a constant is an affine map, scale * x + offset. A weighted operator is linear, so it can
take in such a map on either side, provided that the map treats all pixels alike:

    after it    scale * (W x + b) + offset  =  (scale W) x + (scale b + offset)
    before it   W (scale * x + offset) + b  =  (W scale) x + (W offset + b)

Folding backward, into the operator before, is tried first, as it has no conditions about padding or int8.
"""

from dataclasses import dataclass, replace

import numpy as np

from packager.graph.editing import GraphEditor, copy_graph
from packager.graph.fixed_point import ACTIVATION_BOUNDS
from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators import traits
from packager.graph.passes import all_supported, graph_pass, remove_dead_operators
from packager.simplify.channel_orders import fold_channel_orders
from packager.simplify.float_weights import (
    along_input_channels,
    input_channels,
    scale_inputs,
    scale_outputs,
    sees_padding,
    weights_and_bias,
)
from packager.simplify.masks import is_huge
from packager.simplify.reshapes import merge_reshapes

# Scaling an operator's inputs more unevenly than this would leave some of its int8 weights with too few steps.
_MAX_SPREAD = 16
# An offset that weighs more than this would go into the bias only to cancel against the sums, and take their last
# digits with it. A pressure of 101,325 Pa, give or take 10, is such a case.
_MAX_WEIGHTED_OFFSET = 256
_ROUNDINGS = ("FLOOR", "CEIL", "ROUND", "CAST")  # every comparison ends in a CAST


def fuse(prepared: Graph) -> Graph:
    graph = copy_graph(prepared)
    # One bit of difference could take a decision tree to another leaf.
    if any(traits(op).has_thresholds for op in graph.operators):
        return graph
    _keep_exact_quotients(graph)
    fold_channel_orders(graph)
    remove_dead_operators(graph)
    _fold_backward(graph)
    _fold_forward(graph)
    _multiply_in_place_of_dividing(graph)
    merge_reshapes(graph)
    remove_dead_operators(graph)
    return graph


@graph_pass()
def _keep_exact_quotients(graph: Graph) -> None:
    """Marks each DIV whose result is rounded to a whole number or compared, so that it stays a division in float.

    41 / 41 is 1, but in float32 41 * (1 / 41) is just below, and its floor is 0.
    """
    rounded: set[Tensor] = set()
    for op in reversed(graph.operators):
        passes_values_on = traits(op).pointwise or traits(op).keeps_range
        if op.kind in _ROUNDINGS or (passes_values_on and not rounded.isdisjoint(op.outputs)):
            rounded.update(op.variable_operands)
            if op.kind == "DIV" and op.input(1).is_constant:
                op.needs_float = True


@dataclass(frozen=True)
class _Affine:
    """scale * x + offset, with constants that broadcast to the shape of x."""

    x: Tensor
    scale: Array
    offset: Array

    def by_channel(self, channels: int) -> "_Affine | None":
        """With one scale and offset for each channel when x is read in rows of `channels`, if all rows agree."""
        scales = np.broadcast_to(self.scale, self.x.shape).reshape(-1, channels)
        offsets = np.broadcast_to(self.offset, self.x.shape).reshape(-1, channels)
        if (scales != scales[0]).any() or (offsets != offsets[0]).any():
            return None
        return _Affine(self.x, scales[0], offsets[0])


def _stays_finite(values: Array, scale: Array, offset: Array | float = 0.0) -> bool:
    """Whether scale * values + offset surely has room in float32. An infinite offset is a mask, and stays one.

    A map that overflows the constants is not folded, since it may still give finite results for small inputs.
    """
    finite_offset = np.nan_to_num(offset, posinf=0, neginf=0)
    bound = float(np.abs(values).max()) * float(np.abs(scale).max()) + float(np.abs(finite_offset).max())
    return bound <= float(np.finfo(np.float32).max)


def _is_float(op: Operator) -> bool:
    return {tensor.dtype for tensor in op.outputs} == {"float32"}


def is_affine(op: Operator) -> bool:
    """Whether it only scales or shifts one tensor by constants."""
    return op.activation == "NONE" and _as_affine(op) is not None


def _as_affine(op: Operator) -> _Affine | None:
    """What the operator computes before its fused activation, if that is an affine map."""
    if op.kind not in ("ADD", "SUB", "MUL", "DIV") or not _is_float(op) or len(op.variable_operands) != 1:
        return None
    (x,) = op.variable_operands
    if x.shape != op.output.shape or not x.shape:
        return None
    x_is_first = x is op.input(0)
    constant = op.input(1 if x_is_first else 0).values.astype(np.float64)
    ones = np.ones_like(constant)
    zeros = np.zeros_like(constant)
    match op.kind:
        case "ADD":
            return _Affine(x, scale=ones, offset=constant)
        case "SUB" if x_is_first:
            return _Affine(x, scale=ones, offset=-constant)
        case "SUB":
            return _Affine(x, scale=-ones, offset=constant)
        case "MUL":
            return _Affine(x, scale=constant, offset=zeros)
        case "DIV" if x_is_first and constant.all() and not op.needs_float:
            return _Affine(x, scale=1 / constant, offset=zeros)
    return None


def _private_source(tensor: Tensor, editor: GraphEditor) -> Operator | None:
    """The operator that computes these values, behind any reshapes, if nothing else reads them."""
    while editor.is_private(tensor):
        op = editor.producer(tensor)
        if op is None or op.kind != "RESHAPE":
            return op
        tensor = op.input(0)
    return None


@graph_pass(requires=[all_supported])
def _fold_backward(graph: Graph) -> None:
    """Moves activations and affine maps into the operators before them."""
    with GraphEditor(graph) as editor:
        for op in filter(_is_float, editor.operators()):
            if op.kind in ACTIVATION_BOUNDS:
                _fuse_activation(op, editor)
            elif affine := _as_affine(op):
                _fuse_affine(op, affine, editor)


def _fuse_activation(op: Operator, editor: GraphEditor) -> None:
    host = _private_source(op.input(0), editor)
    if host is not None and traits(host).fuses_activation and host.activation == "NONE":
        host.options["fused_activation_function"] = op.kind
        editor.merge_into_producer(op, op.input(0))


def _fuse_affine(op: Operator, affine: _Affine, editor: GraphEditor) -> None:
    host = _private_source(affine.x, editor)
    if host is None:
        return
    # The quantizer leaves a mask in float, and would round it with the operator that took it in.
    if op.needs_float and not host.needs_float and (is_huge(affine.scale) or is_huge(affine.offset)):
        return
    # A positive scaling gives the same before a RELU as after it.
    only_scales_up = op.activation == "NONE" and (affine.scale > 0).all() and not affine.offset.any()
    if host.activation != "NONE" and not (host.activation == "RELU" and only_scales_up):
        return

    if traits(host).weighted:
        by_channel = affine.by_channel(host.output.shape[-1])
        if by_channel is None:
            return
        weights, bias = weights_and_bias(host)
        if not (_stays_finite(weights, affine.scale) and _stays_finite(bias, affine.scale, affine.offset)):
            return
        scale_outputs(host, by_channel.scale, by_channel.offset)
    elif not _compose(host, affine, editor):
        return

    if op.activation != "NONE":
        host.options["fused_activation_function"] = op.activation
    editor.merge_into_producer(op, affine.x)


def _compose(host: Operator, later: _Affine, editor: GraphEditor) -> bool:
    """Makes an affine operator do a later map as well, where the two together are one ADD or one MUL."""
    earlier = _as_affine(host)
    if earlier is None or host.output is not later.x:
        return False
    if not (_stays_finite(earlier.scale, later.scale) and _stays_finite(earlier.offset, later.scale, later.offset)):
        return False
    scale = earlier.scale * later.scale
    offset = earlier.offset * later.scale + later.offset
    if offset.any() and (scale != 1).any():
        return False
    host.kind = "ADD" if offset.any() else "MUL"
    host.options = {"fused_activation_function": host.activation}
    constant = np.asarray(offset if offset.any() else scale, np.float32)
    editor.set_inputs(host, [earlier.x, Tensor.constant(f"{host.name}/constant", constant)])
    return True


@graph_pass()
def _fold_forward(graph: Graph) -> None:
    """Moves the affine maps that remain into the weighted operators after them."""
    with GraphEditor(graph) as editor:
        for op in filter(_is_float, editor.operators()):
            while traits(op).weighted and _take_in_earlier_map(op, editor):
                pass


def _take_in_earlier_map(op: Operator, editor: GraphEditor) -> bool:
    earlier = _private_source(op.input(0), editor)
    is_padded = earlier is not None and _pads_around_channels(earlier, op)
    if earlier is not None and is_padded:
        earlier = _private_source(earlier.input(0), editor)
    if earlier is None or earlier.activation != "NONE":
        return False
    whole = _as_affine(earlier)
    affine = None if whole is None else whole.by_channel(input_channels(op))
    # State may change before the weighted operator runs.
    if affine is None or affine.x.is_state:
        return False
    # Padding would stand for the offset, and no longer for zero.
    if affine.offset.any() and (is_padded or sees_padding(op)):
        return False
    if not (_stays_finite(op.input(1).values, affine.scale) and np.isfinite(affine.offset).all()):
        return False
    # Each filter of a depthwise convolution reads one channel, and has an int8 scale of its own.
    sizes = np.abs(affine.scale)
    if op.kind != "DEPTHWISE_CONV_2D" and sizes.max() > _MAX_SPREAD * np.median(sizes):
        return False

    if np.abs(along_input_channels(op, affine.offset) * op.input(1).values).max() > _MAX_WEIGHTED_OFFSET:
        return False

    scale_inputs(op, affine.scale, affine.offset)
    editor.replace_all_uses(earlier.output, affine.x)
    editor.remove(earlier)
    return True


def _pads_around_channels(earlier: Operator, op: Operator) -> bool:
    """Whether it adds whole pixels of zeros for a convolution, as one from PyTorch often needs."""
    if earlier.kind != "PAD" or earlier.output is not op.input(0) or not traits(op).slides:
        return False
    return earlier.input(0).shape[-1] == earlier.output.shape[-1]


@graph_pass()
def _multiply_in_place_of_dividing(graph: Graph) -> None:
    for op in graph.operators:
        affine = _as_affine(op)
        if op.kind == "DIV" and affine is not None:
            op.kind = "MUL"
            op.inputs[1] = replace(op.input(1), data=np.asarray(affine.scale, np.float32))
