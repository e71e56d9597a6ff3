"""An int8 convolution, depthwise convolution or fully connected layer, in the one form that all layouts start from."""

from dataclasses import dataclass, replace

import numpy as np

from packager.graph.fixed_point import activation_range, channel_rescales
from packager.graph.model import Array, Operator
from packager.plan.layer import Variant
from packager.plan.layouts.int8 import ConvolutionLayout, FilterParams
from packager.plan.lowering.blocks import in_blocks, join_blocks
from packager.plan.lowering.geometry import Geometry, geometry
from packager.sizes import divide_up

_LANES = 4  # the channels in a block of the plain layout
_HEADER_BYTES = 9 * _LANES  # a bias, a multiplier and a shift for each


@dataclass(frozen=True, eq=False)
class Filter(Geometry):
    weights: Array  # int8: output channel, window row, window column, input channel within the group
    weight_zero_point: int
    bias: Array  # int64, like the multipliers and shifts: one for each output channel
    multipliers: Array
    shifts: Array  # negative ones go right
    low: int
    high: int

    @classmethod
    def of(cls, op: Operator) -> "Filter":
        assert not op.input(0).is_constant, "lowering copies such an input to the arena first"
        views = geometry(op)
        rescales = channel_rescales(op)
        low, high = activation_range(op)
        return cls(
            output=views.output,
            source=views.source,
            window=views.window,
            weights=filter_weights(op),
            weight_zero_point=op.input(1).zero_point,
            bias=filter_bias(op, views.output.channels).astype(np.int64),
            multipliers=rescales.multiplier,
            shifts=rescales.shift,
            low=low,
            high=high,
        )

    @property
    def group_inputs(self) -> int:
        """The input channels that one output channel reads."""
        return self.weights.shape[3]

    @property
    def groups(self) -> int:
        return self.source.channels // self.group_inputs

    @property
    def depth_multiplier(self) -> int:
        """Of a depthwise layer."""
        return self.output.channels // self.source.channels

    @property
    def depth(self) -> int:
        """The weights of one output channel."""
        return self.weights[0].size

    @property
    def pixels(self) -> int:
        """Of the output."""
        return self.output.height * self.output.width

    @property
    def flat_weights(self) -> Array:
        """By output channel and depth."""
        return self.weights.reshape(-1, self.depth)

    @property
    def has_one_rescale(self) -> bool:
        return not np.ptp(self.multipliers) and not np.ptp(self.shifts)

    @property
    def runs_in_a_row(self) -> int:
        """The unbroken runs of input bytes in one row of the window. A dilation parts its taps."""
        return self.window.width if self.window.dilation_x > 1 else 1

    @property
    def is_rectified(self) -> bool:
        """Whether every negative sum ends as the lowest output. Some kernels then round in fewer instructions."""
        return self.low >= self.output.tensor.zero_point

    @property
    def params(self) -> FilterParams:
        return FilterParams(
            input_zero=self.source.tensor.zero_point,
            output_zero=self.output.tensor.zero_point,
            low=self.low,
            high=self.high,
        )

    def folded_bias(self) -> Array:
        """The bias for a kernel that multiplies raw inputs, and pads with the input's zero point.

        The sum of (x - zero) * w is that of x * w, less zero times the sum of w, which is known beforehand.
        """
        weight_sums = self.centred_weights().sum(axis=(1, 2, 3), dtype=np.int64)
        return self.bias - self.source.tensor.zero_point * weight_sums

    def centred_weights(self) -> Array:
        """Less their zero point, which takes nine bits."""
        return self.weights.astype(np.int16) - self.weight_zero_point

    def without_groups(self) -> "Filter":
        """The same layer, with weights that stand for zero for the channels of other groups."""
        outputs = self.output.channels
        output_groups = np.arange(outputs) // (outputs // self.groups)
        input_groups = np.arange(self.source.channels) // self.group_inputs
        same_group = np.equal.outer(output_groups, input_groups)[:, np.newaxis, np.newaxis, :]
        spread = np.where(same_group, np.tile(self.weights, self.groups), np.int8(self.weight_zero_point))
        return replace(self, weights=spread)


def filter_weights(op: Operator) -> Array:
    """By output channel, window row, window column, and input channel within the group."""
    values = op.input(1).values
    if op.kind == "DEPTHWISE_CONV_2D":
        return values.transpose(3, 1, 2, 0)
    if op.kind == "FULLY_CONNECTED":
        return values[:, np.newaxis, np.newaxis, :]
    return values


def filter_bias(op: Operator, channels: int) -> Array:
    bias = op.optional_input(2)
    return np.zeros(channels) if bias is None or bias.data is None else bias.data.ravel()


def plain_variant(layer: Filter) -> Variant:
    def pack() -> bytes:
        return join_blocks(
            in_blocks(layer.bias.astype("<i4"), _LANES),
            in_blocks(layer.multipliers.astype("<i4"), _LANES),
            in_blocks(layer.shifts.astype("i1"), _LANES),
            in_blocks(layer.flat_weights, _LANES).swapaxes(1, 2),
        )

    params = ConvolutionLayout(
        filter=layer.params,
        weight_zero=layer.weight_zero_point,
        group_inputs=layer.group_inputs,
        group_outputs=layer.output.channels // layer.groups,
    )
    blocks = divide_up(layer.output.channels, _LANES)
    per_block = 300 + layer.window.height * (15 + 20 * layer.window.width) + 16 * layer.depth
    return Variant(
        params,
        cost=lambda rows: 40 + rows * layer.output.width * (150 + blocks * per_block),
        block_bytes=_HEADER_BYTES + _LANES * layer.depth,
        block_count=blocks,
        pack=pack,
    )
