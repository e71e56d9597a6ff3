"""Cross-layer equalization: rescales channels so that weak ones get more of their tensor's 256 steps.

An activation has one scale for all its channels, so a channel a hundredth as large as the strongest gets two or three
steps. Multiplying that channel's filter by a gain g, and the weights that read it by 1 / g, leaves the model's result
as it was, provided that everything in between commutes with a positive gain, as RELU and pools do. The operator before
loses nothing, as its weights have a scale for each filter. The one after does: its weights become as uneven as the
gains. So the gains go only half-way, in the logarithm.

The tensors that such commuting operators join form a group, and all its members take the same gains. A group is
pinned, and takes none, if any other operator touches it, or if the model's user does.
"""

from collections.abc import Mapping

import numpy as np

from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators import traits
from packager.graph.passes import graph_pass
from packager.simplify.disjoint_sets import TensorGroups
from packager.simplify.float_weights import input_channels, scale_inputs, scale_outputs

_STRENGTH = 0.5
_WEAKEST = 1 / 64  # a channel that the samples hardly excite may still be excited later
_COMMUTING_ACTIVATIONS = ("NONE", "RELU")


def channel_peaks(stack: Array) -> Array:
    """The largest magnitude in each channel."""
    rows = stack.reshape(len(stack), -1)
    # Down the samples first: NumPy reduces slowly over many short rows.
    by_position = np.maximum(rows.max(axis=0), -rows.min(axis=0))
    return by_position.reshape(-1, stack.shape[-1]).max(axis=0)


@graph_pass()
def equalize(graph: Graph, peaks: Mapping[Tensor, Array]) -> None:
    """`peaks` has the `channel_peaks` of each float activation."""
    groups = TensorGroups()
    pinned = [*graph.inputs, *graph.outputs, *(tensor for tensor in graph.tensors() if tensor.is_state)]
    for op in graph.operators:
        if _passes_gains(op):
            groups.join([*op.variable_operands, op.output])
        else:
            pinned += _pinned_by(op)

    pinned_roots = {groups.root(tensor) for tensor in pinned}
    activations = [tensor for tensor in graph.tensors() if not tensor.is_constant]
    members = groups.members(activations)
    gains = {root: _gains(members[root], peaks) for root in members if root not in pinned_roots}

    for op in graph.operators:
        if not traits(op).weighted:
            continue
        incoming = gains.get(groups.root(op.input(0)))
        if incoming is not None:
            scale_inputs(op, 1 / np.resize(incoming, input_channels(op)))
        outgoing = gains.get(groups.root(op.output))
        if outgoing is not None:
            scale_outputs(op, np.resize(outgoing, op.output.shape[-1]))


def _passes_gains(op: Operator) -> bool:
    if len(op.outputs) != 1 or op.activation not in _COMMUTING_ACTIVATIONS:
        return False
    source = op.input(0)
    if source.is_constant or source.dtype != "float32" or not source.shape or not op.output.shape:
        return False
    return traits(op).passes_gains(op)


def _pinned_by(op: Operator) -> list[Tensor]:
    """For an operator that does not pass gains on: the tensors whose gains it cannot take into weights either."""
    if not traits(op).weighted:
        return [*op.variable_operands, *op.outputs]
    pinned = []
    if op.input(0).shape[-1:] != (input_channels(op),):
        pinned.append(op.input(0))
    if op.activation not in _COMMUTING_ACTIVATIONS:
        pinned.append(op.output)
    return pinned


def _gains(group: list[Tensor], peaks: Mapping[Tensor, Array]) -> Array:
    """One for each channel, from its largest share of the peak in any member."""
    # After flattening, a channel recurs along the last axis with this period.
    period = np.gcd.reduce([tensor.shape[-1] for tensor in group])
    excited = [peaks[tensor] for tensor in group if peaks[tensor].any()]
    if not excited:
        return np.ones(period)
    share = np.max([peak.reshape(-1, period).max(axis=0) / peak.max() for peak in excited], axis=0)
    return np.where(share > 0, np.maximum(share, _WEAKEST), 1) ** -_STRENGTH
