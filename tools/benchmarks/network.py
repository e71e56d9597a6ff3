"""Builds an int8 network with seeded random weights, layer by layer, as a stand-in for a trained one.

Random weights alone would make the activations saturate or vanish after a few layers, and the kernels' clamps would
then branch unlike those of a real model. So the builder runs one sample along, and does what batch normalization does:
each filter's bias centres its sums, and its scales give them a standard deviation near 1.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from packager.graph.emitter import Emitter
from packager.graph.model import Array, Graph, Quantization, Shape, Tensor
from packager.reference.execute import evaluate

_WEIGHT_DEVIATION = 40  # in steps, so that the largest weights reach the limits of int8
_SIGNED = Quantization.per_tensor(8 / 255, -5)  # four standard deviations either way
_ENCODINGS = {
    "NONE": _SIGNED,
    "RELU": Quantization.per_tensor(4 / 255, -128),
    "RELU6": Quantization.per_tensor(6 / 255, -128),
}
_PROBABILITY = Quantization.per_tensor(1 / 256, -128)


class RandomNetwork:
    def __init__(self, input_shape: Shape) -> None:
        self._random = np.random.RandomState(0)  # unlike a Generator's, its stream is the same in every NumPy
        self._emitter = Emitter("network")
        self.input = Tensor("input", input_shape, "int8", _SIGNED)
        self.sample = self._random_steps(input_shape)
        self._values = {self.input: self.sample}
        self._live_channels: dict[Tensor, int] = {}

    def graph(self, output: Tensor) -> Graph:
        return self._emitter.graph([self.input], [output])

    def convolution(
        self,
        x: Tensor,
        channels: int,
        size: tuple[int, int] = (1, 1),
        *,
        stride: int = 1,
        padding: str = "SAME",
        activation: str = "RELU",
    ) -> Tensor:
        weights = self._weights_that_read(x, (channels, *size, x.shape[-1]))
        options = {"padding": padding, "stride_h": stride, "stride_w": stride}
        return self._filter("CONV_2D", x, weights, channel_axis=0, activation=activation, **options)

    def depthwise(
        self,
        x: Tensor,
        size: tuple[int, int],
        *,
        multiplier: int = 1,
        stride: int = 1,
        padding: str = "SAME",
        activation: str = "RELU",
    ) -> Tensor:
        weights = self._random_steps((1, *size, x.shape[-1] * multiplier))
        options = {"padding": padding, "stride_h": stride, "stride_w": stride, "depth_multiplier": multiplier}
        return self._filter("DEPTHWISE_CONV_2D", x, weights, channel_axis=3, activation=activation, **options)

    def dense(self, x: Tensor, units: int, activation: str = "RELU") -> Tensor:
        """It reads all of `x`. Its weights have one scale, as in the trained models."""
        weights = self._weights_that_read(x, (units, x.size))
        return self._filter("FULLY_CONNECTED", x, weights, channel_axis=None, activation=activation)

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        """With a ReLU, as at the end of a residual block."""
        result = Tensor("", (), "int8", _ENCODINGS["RELU6"])
        return self._run(self._emitter.emit("ADD", a, b, like=result, fused_activation_function="RELU"))

    def average(self, x: Tensor) -> Tensor:
        """Over all pixels."""
        _, height, width, _ = x.shape
        options: dict[str, Any] = {
            "filter_height": height,
            "filter_width": width,
            "stride_h": height,
            "stride_w": width,
        }
        return self._run(self._emitter.emit("AVERAGE_POOL_2D", x, padding="VALID", **options))

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        return self._run(self._emitter.copy(x, shape))

    def softmax(self, x: Tensor) -> Tensor:
        return self._run(self._emitter.emit("SOFTMAX", x, like=Tensor("", (), "int8", _PROBABILITY), beta=1.0))

    def leave_unread(self, x: Tensor, live_channels: int) -> None:
        """A later layer gets weights of zero for the other channels of `x`, as weight decay leaves them."""
        self._live_channels[x] = live_channels

    def _random_steps(self, shape: Shape) -> Array:
        return np.rint(self._random.normal(0, _WEIGHT_DEVIATION, shape)).clip(-127, 127).astype(np.int8)

    def _weights_that_read(self, x: Tensor, shape: Shape) -> Array:
        weights = self._random_steps(shape)
        if x in self._live_channels:
            assert shape[-1] == x.shape[-1]
            weights[..., self._live_channels[x] :] = 0
        return weights

    def _filter(
        self, kind: str, x: Tensor, weights: Array, channel_axis: int | None, activation: str, **options: Any
    ) -> Tensor:
        """`channel_axis` is that of the output channels in the weights, or None for one scale on axis 0."""
        by_channel = np.moveaxis(weights, channel_axis or 0, 0).astype(np.int64)
        by_channel = by_channel.reshape(len(by_channel), -1)
        steps = self._values[x].astype(np.int64) - x.zero_point
        bias = np.rint(-steps.mean() * by_channel.sum(axis=1)).astype(np.int32)

        sum_deviation = steps.std() * math.sqrt((by_channel**2).sum(axis=1).mean())
        # Trained channels differ in their scales, and so in their shifts.
        spread = self._random.uniform(0.5, 1.5, 1 if channel_axis is None else len(by_channel))
        scales = (spread / (sum_deviation * x.scale)).astype(np.float32)
        zeros = np.zeros(len(scales), np.int64)

        name = f"layer_{len(self._emitter.operators)}"
        output = self._emitter.emit(
            kind,
            x,
            Tensor.constant(f"{name}/weights", weights, Quantization(scales, zeros, channel_axis or 0)),
            Tensor.constant(f"{name}/bias", bias, Quantization(scales * np.float32(x.scale), zeros)),
            like=Tensor("", (), "int8", _ENCODINGS[activation]),
            fused_activation_function=activation,
            **options,
        )
        return self._run(output)

    def _run(self, output: Tensor) -> Tensor:
        """Takes the sample through the operator that was just emitted."""
        op = self._emitter.operators[-1]
        operands = [self._values.get(tensor, tensor.data) for tensor in op.operands]
        (self._values[output],) = evaluate(op, operands)
        return output


# Adds a model's layers to a network, from its input on, and returns the output.
Layers = Callable[[RandomNetwork], Tensor]
