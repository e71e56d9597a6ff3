"""An int8 convolution, depthwise convolution or fully connected layer, in the one form that all layouts start from."""

from dataclasses import dataclass, replace

import numpy as np

from packager.graph.fixed_point import activation_range, channel_rescales
from packager.graph.model import Array, Operator
from packager.plan.layer import Variant, View, Window
from packager.plan.lowering.geometry import geometry


@dataclass(frozen=True, eq=False)
class Filter:
    output: View
    source: View
    window: Window
    weights: Array  # int8: output channel, window row, window column, input channel within the group
    weight_zero_point: int
    bias: Array  # int64, like the multipliers and shifts: one for each output channel
    multipliers: Array
    shifts: Array  # negative ones go right
    low: int
    high: int

    @classmethod
    def of(cls, op: Operator) -> "Filter":
        weights = op.input(1)
        bias = op.optional_input(2)
        values = filter_weights(op)
        offsets = np.zeros(len(values)) if bias is None or bias.data is None else bias.data.ravel()
        rescales = channel_rescales(op)
        return cls(
            *geometry(op), values, weights.zero_point, offsets.astype(np.int64), *rescales, *activation_range(op)
        )

    @property
    def groups(self) -> int:
        return self.source.channels // self.weights.shape[3]

    @property
    def is_depthwise(self) -> bool:
        """Each output channel reads the input channel of the same number, and there are several."""
        return 1 < self.groups == self.source.channels == self.output.channels

    @property
    def depth(self) -> int:
        """The weights of one output channel."""
        return self.weights[0].size

    @property
    def range_params(self) -> tuple[int, int, int, int]:
        return self.source.tensor.zero_point, self.output.tensor.zero_point, self.low, self.high

    def folded_bias(self) -> Array:
        """The bias for a kernel that multiplies raw inputs, and pads with the input's zero point."""
        return self.bias - self.source.tensor.zero_point * self.centred_weights().sum(axis=(1, 2, 3), dtype=np.int64)

    def centred_weights(self) -> Array:
        """Less their zero point, which takes nine bits."""
        return self.weights.astype(np.int16) - self.weight_zero_point

    def without_groups(self) -> "Filter":
        """The same layer, with weights that stand for zero for the channels of other groups."""
        outputs, _, _, depth = self.weights.shape
        own = np.arange(outputs)[:, None] // (outputs // self.groups) == np.arange(self.source.channels) // depth
        spread = np.where(own[:, None, None, :], np.tile(self.weights, self.groups), np.int8(self.weight_zero_point))
        return replace(self, weights=spread)


def filter_weights(op: Operator) -> Array:
    """By output channel, window row, window column, and input channel within the group."""
    values = op.input(1).data
    assert values is not None
    if op.kind == "DEPTHWISE_CONV_2D":
        return values.transpose(3, 1, 2, 0)
    return values[:, np.newaxis, np.newaxis, :] if op.kind == "FULLY_CONNECTED" else values


def in_blocks(values: Array, channels: int) -> Array:
    """Splits the first axis into blocks of this many channels, filling the last with zeros."""
    filling = np.zeros((-len(values) % channels, *values.shape[1:]), values.dtype)
    return np.concatenate([values, filling]).reshape(-1, channels, *values.shape[1:])


def join_blocks(*parts: Array) -> bytes:
    """Each part has blocks on its first axis; a block of the result holds its share of each part in turn."""
    rows = [np.ascontiguousarray(part).reshape(len(part), -1).view(np.uint8) for part in parts]
    return np.concatenate(rows, axis=1).tobytes()


def plain_variant(layer: Filter) -> Variant:
    def pack() -> bytes:
        header = layer.bias.astype("<i4"), layer.multipliers.astype("<i4"), layer.shifts.astype("i1")
        weights = in_blocks(layer.weights.reshape(-1, layer.depth), 4).swapaxes(1, 2)
        return join_blocks(*(in_blocks(values, 4) for values in header), weights)

    channels, group_depth = layer.output.channels, layer.weights.shape[3]
    blocks = -(-channels // 4)
    per_block = 300 + layer.window.height * (15 + 20 * layer.window.width) + 16 * layer.depth
    return Variant(
        layout="convolution",
        cost=lambda rows: 40 + rows * layer.output.width * (150 + blocks * per_block),
        params=(*layer.range_params, layer.weight_zero_point, group_depth, channels // layer.groups),
        block_bytes=36 + 4 * layer.depth,
        block_count=blocks,
        pack=pack,
    )
