"""Bounds on each channel of the int8 activations, whatever the inputs. A channel is an index on the last axis.

This is interval arithmetic. A filter's sum is least where its positive weights meet the lowest inputs and its negative
weights the highest, and greatest the other way round. What the bounds are for is to show which channels are constant.
"""

import math
from dataclasses import dataclass

import numpy as np

from packager.graph.fixed_point import channel_rescales, type_range
from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators import keeps_apart, traits
from packager.graph.window import window
from packager.reference.execute import evaluate
from packager.reference.integer import activate, rescale


@dataclass(frozen=True)
class ChannelRange:
    """Stored values, one pair for each channel."""

    low: Array
    high: Array

    @property
    def constant(self) -> Array:
        return self.low == self.high


class FilterBank:
    """An int8 convolution or fully connected operator whose channels can be taken out one by one."""

    def __init__(self, op: Operator) -> None:
        self.op = op
        self.source = op.input(0)
        self.weights = op.input(1)
        self.is_depthwise = op.kind == "DEPTHWISE_CONV_2D"
        self.is_padded = traits(op).slides and any(window(op).pads)

        centred = self.weights.values.astype(np.int16) - self.weights.zero_point
        # Indexed by output channel, tap and input channel. A depthwise operator has one row for all its channels.
        self.taps = centred.reshape(len(centred), -1, self.source.shape[-1])
        # The sums of the positive and of the negative weights, by output channel and input channel.
        self.positive = np.maximum(self.taps, 0).sum(axis=1, dtype=np.int64)
        self.negative = np.minimum(self.taps, 0).sum(axis=1, dtype=np.int64)

        bias = op.optional_input(2)
        self.bias = bias.values.ravel().astype(np.int64) if bias else np.zeros(op.output.shape[-1], np.int64)

    @classmethod
    def of(cls, op: Operator) -> "FilterBank | None":
        """None for any other operator, and for those with groups or a depth multiplier."""
        if not traits(op).weighted or not _is_int8_activation(op.input(0)):
            return None
        depth = op.input(1).shape[-1]
        channels = op.input(0).shape[-1]
        reads_whole_pixels = op.kind == "FULLY_CONNECTED" and depth % channels == 0
        reads_all_channels = traits(op).slides and depth == channels
        if not (reads_whole_pixels or reads_all_channels):
            return None
        bank = cls(op)
        return None if bank._may_overflow() else bank

    def output_range(self, given: ChannelRange) -> ChannelRange:
        low = given.low - self.source.zero_point
        high = given.high - self.source.zero_point
        if self.is_padded:
            low = np.minimum(low, 0)
            high = np.maximum(high, 0)
        least = self._sum(self.positive, low) + self._sum(self.negative, high)
        greatest = self._sum(self.positive, high) + self._sum(self.negative, low)
        # Rescaling never decreases, so the extreme sums give the extreme outputs.
        sums = np.stack([least, greatest]) + self.bias
        return ChannelRange(*activate(self.op, rescale(sums, channel_rescales(self.op))).astype(int))

    def _may_overflow(self) -> bool:
        """A sum that wraps around is no longer bounded by its extremes."""
        widest_inputs = np.full(self.source.shape[-1], 255)
        largest = self._sum(self.positive - self.negative, widest_inputs) + np.abs(self.bias)
        left_shifts = np.maximum(channel_rescales(self.op).shift, 0)
        return bool(np.any(largest * 2.0**left_shifts >= 2**31))

    def _sum(self, weights: Array, inputs: Array) -> Array:
        return weights[0] * inputs if self.is_depthwise else weights @ inputs


def _is_int8_activation(tensor: Tensor) -> bool:
    return tensor.dtype == "int8" and bool(tensor.shape) and not (tensor.is_constant or tensor.is_state)


def is_int8_reshape(op: Operator) -> bool:
    return op.kind == "RESHAPE" and _is_int8_activation(op.input(0)) and _is_int8_activation(op.output)


def is_channelwise(op: Operator) -> bool:
    """Whether each output channel comes from the same channel of the int8 inputs, and from no other."""
    activations = [*op.variable_operands, *op.outputs]
    if not op.variable_operands or not all(map(_is_int8_activation, activations)):
        return False
    return len({tensor.shape[-1] for tensor in activations}) == 1 and keeps_apart(op, axis=-1)


def regroup(per_channel: Array, channels: int, combine: np.ufunc) -> Array:
    """Carries one value for each channel across a reshape, combining those that land in the same channel.

    A value at the flat position p lies in the channel p mod n before, and p mod m after. So two channels share values
    exactly where they are equal modulo gcd(n, m).
    """
    period = math.gcd(len(per_channel), channels)
    return np.tile(combine.reduce(per_channel.reshape(-1, period)), channels // period)


def channel_ranges(graph: Graph, banks: dict[Operator, FilterBank]) -> dict[Tensor, ChannelRange]:
    """For every int8 activation. Where nothing is known, the range is the whole type's."""
    lowest, highest = type_range("int8")
    ranges = {
        tensor: ChannelRange(np.full(tensor.shape[-1], lowest), np.full(tensor.shape[-1], highest))
        for tensor in filter(_is_int8_activation, graph.tensors())
    }
    for op in graph.operators:
        if op in banks:
            ranges[op.output] = banks[op].output_range(ranges[op.input(0)])
        elif is_int8_reshape(op):
            given = ranges[op.input(0)]
            channels = op.output.shape[-1]
            ranges[op.output] = ChannelRange(
                regroup(given.low, channels, np.minimum), regroup(given.high, channels, np.maximum)
            )
        elif is_channelwise(op):
            _carry_constants(op, ranges)
    return ranges


def _carry_constants(op: Operator, ranges: dict[Tensor, ChannelRange]) -> None:
    """A channel that is constant in every input has only one set of results, which the reference computes."""
    constant = np.all([ranges[tensor].constant for tensor in op.variable_operands], axis=0)
    if not constant.any():
        return

    def example(tensor: Tensor | None) -> Array | None:
        if tensor is None:
            return None
        if tensor.is_constant:
            return tensor.values
        return np.broadcast_to(ranges[tensor].low.astype(np.int8), tensor.shape)

    (result,) = evaluate(op, [example(tensor) for tensor in op.inputs])
    rows = result.reshape(-1, len(constant))
    ranges[op.output].low[constant] = rows.min(axis=0)[constant]
    ranges[op.output].high[constant] = rows.max(axis=0)[constant]
