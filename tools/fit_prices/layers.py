"""Random graphs of one int8 layer, with sizes and scales like those in real networks.

Some kernels take longer over some values, so the outputs must neither vanish nor all saturate.
"""

import math
from typing import Any, TypeVar

import numpy as np

from packager.graph.emitter import Emitter
from packager.graph.model import Array, Graph, Quantization, Shape, Tensor

_MOST_PRODUCTS = 400_000  # in one layer, so that a run is quick
_SPREAD = 74  # the standard deviation of a random int8
_OUTPUT_SPREAD = 40

Choice = TypeVar("Choice")


class RandomLayers:
    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def graph(self) -> Graph:
        make = self._pick(*[self._convolution] * 3, *[self._depthwise] * 3, self._fully_connected, self._addition)
        return make()

    def values(self, shape: Shape) -> Array:
        return self._rng.integers(-127, 128, shape).astype(np.int8)

    def _pick(self, *choices: Choice) -> Choice:
        return choices[self._rng.integers(len(choices))]

    def _chance(self, share: float) -> bool:
        return self._rng.random() < share

    def _size(self, low: int, high: int) -> int:
        """As likely to double as to halve. Small layers show the overheads, and large ones the inner loops."""
        return int(math.exp(self._rng.uniform(math.log(low), math.log(high + 1))))

    def _convolution(self) -> Graph:
        while True:
            source = (1, self._size(1, 12), self._size(1, 32), self._size(1, 64))
            weights = (self._size(1, 64), *self._window(), source[3])
            if math.prod(source[:3]) * math.prod(weights) <= _MOST_PRODUCTS:
                return self._filter("CONV_2D", source, weights, **self._sliding())

    def _depthwise(self) -> Graph:
        while True:
            source = (1, self._size(1, 12), self._size(1, 32), self._size(4, 96))
            multiplier = self._pick(2, 4, 8) if self._chance(0.2) else 1
            weights = (1, *self._window(), source[3] * multiplier)
            if math.prod(source[:3]) * math.prod(weights) <= _MOST_PRODUCTS:
                options = self._sliding() | {"depth_multiplier": multiplier}
                return self._filter("DEPTHWISE_CONV_2D", source, weights, **options)

    def _fully_connected(self) -> Graph:
        depth = self._size(4, 512)
        return self._filter("FULLY_CONNECTED", (self._pick(1, 1, 4), depth), (self._size(1, 128), depth))

    def _window(self) -> tuple[int, int]:
        return self._pick((1, 1), (3, 3), (3, 3), (self._size(1, 7), self._size(1, 7)))

    def _sliding(self) -> dict[str, Any]:
        stride = self._pick(1, 1, 2)
        return {"padding": "SAME", "stride_h": stride, "stride_w": stride}

    def _filter(self, kind: str, source_shape: Shape, weight_shape: Shape, **options: Any) -> Graph:
        axis = 3 if kind == "DEPTHWISE_CONV_2D" else 0
        channels = weight_shape[axis]
        depth = math.prod(weight_shape) // channels
        # The input and the output have a scale of 1, so the weights' scale alone sets the spread of the outputs.
        scale = _OUTPUT_SPREAD / (_SPREAD**2 * math.sqrt(depth))
        values = self.values(weight_shape)
        if self._chance(0.15):  # as in a model that was converted from uint8
            quantization = Quantization.per_tensor(scale, self._pick(-9, 5))
        elif self._chance(0.25):
            quantization = Quantization.per_tensor(scale, 0)
        else:
            scales = (scale * self._rng.uniform(0.5, 1.5, channels)).astype(np.float32)
            quantization = Quantization(scales, np.zeros(channels, np.int64), axis)
        if self._chance(0.1):  # the lowest weight rules out the quickest layouts
            values[self._rng.random(weight_shape) < 0.1] = -128
        source = _activation(source_shape, 1, zero_point=0)
        weights = Tensor.constant("weights", values, quantization)
        bias_quantization = Quantization(quantization.scales, np.zeros_like(quantization.zero_points))
        bias = Tensor.constant("bias", self.values((channels,)).astype(np.int32), bias_quantization)
        return self._one_layer(kind, [source, weights, bias], **options)

    def _addition(self) -> Graph:
        shape = (1, self._size(1, 16), self._size(1, 16), self._size(1, 64))
        # Scales that are simple fractions of the output's make many ties.
        scales = (0.5, 0.25) if self._chance(0.3) else self._rng.uniform(0.2, 0.7, 2)
        return self._one_layer("ADD", [_activation(shape, scale, zero_point=0) for scale in scales])

    def _one_layer(self, kind: str, operands: list[Tensor], **options: Any) -> Graph:
        # A converter gives a rectified output the lowest zero point, so that its range is that of an int8.
        rectified = self._chance(0.7)
        zero_point = -128 if rectified and self._chance(0.9) else 0
        activation = "RELU" if rectified else "NONE"
        emitter = Emitter("layer")
        like = _activation((), 1, zero_point=zero_point)
        output = emitter.emit(kind, *operands, like=like, fused_activation_function=activation, **options)
        return emitter.graph([tensor for tensor in operands if not tensor.is_constant], [output])


def _activation(shape: Shape, scale: float, *, zero_point: int) -> Tensor:
    return Tensor("activation", shape, "int8", Quantization.per_tensor(scale, zero_point))
