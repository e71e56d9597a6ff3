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
        common = [self._convolution, self._depthwise, self._pool]
        make = self._pick(*common * 3, self._fully_connected, self._addition, self._global_pool)
        return make()

    def band(self) -> int | None:
        """The rows of one step, as in a streamed chain; None for all."""
        return self._pick(None, None, None, 1, 2, 4)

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
            size, window = self._size_and_window()
            source = (1, *size, self._size(1, 64))
            weights = (self._size(1, 64), *window, source[3])
            if math.prod(size) * math.prod(weights) <= _MOST_PRODUCTS:
                return self._filter("CONV_2D", source, weights, **self._sliding())

    def _depthwise(self) -> Graph:
        while True:
            size, window = self._size_and_window()
            source = (1, *size, self._size(4, 96))
            multiplier = self._pick(2, 4, 8) if self._chance(0.2) else 1
            weights = (1, *window, source[3] * multiplier)
            if math.prod(size) * math.prod(weights) <= _MOST_PRODUCTS:
                options = self._sliding() | {"depth_multiplier": multiplier}
                return self._filter("DEPTHWISE_CONV_2D", source, weights, **options)

    def _fully_connected(self) -> Graph:
        depth = self._size(4, 512)
        return self._filter("FULLY_CONNECTED", (self._pick(1, 1, 4), depth), (self._size(1, 128), depth))

    def _size_and_window(self) -> tuple[Shape, Shape]:
        """Heights and widths. Some layers are 1D, and the planner may turn such a layer into a row or a column."""
        if self._chance(0.65):
            window = self._pick((1, 1), (3, 3), (3, 3), (self._size(1, 7), self._size(1, 7)))
            return (self._size(1, 12), self._size(1, 32)), window
        length = self._size(8, 128)
        taps = self._size(2, 9)
        as_row = (1, length), (1, taps)
        as_column = (length, 1), (taps, 1)
        return self._pick(as_row, as_column, as_column)

    def _sliding(self) -> dict[str, Any]:
        stride = self._pick(1, 1, 2)
        return {"padding": "SAME", "stride_h": stride, "stride_w": stride}

    def _filter(self, kind: str, source_shape: Shape, weight_shape: Shape, **options: Any) -> Graph:
        axis = 3 if kind == "DEPTHWISE_CONV_2D" else 0
        channels = weight_shape[axis]
        depth = math.prod(weight_shape) // channels
        # The input and the output have a scale of 1, so the weights' scale alone sets the spread of the outputs.
        scale = _OUTPUT_SPREAD / (_SPREAD**2 * math.sqrt(depth))
        if self._chance(0.05):  # the sums must then be shifted left, which rules out the quickest layouts
            scale = 1.5
        values = self.values(weight_shape)
        if self._chance(0.15):  # as in a model that was converted from uint8
            quantization = Quantization.per_tensor(scale, self._pick(-9, 5))
        elif self._chance(0.25):
            quantization = Quantization.per_tensor(scale, 0)
        else:
            scales = (scale * self._rng.uniform(0.5, 1.5, channels)).astype(np.float32)
            quantization = Quantization(scales, np.zeros(channels, np.int64), axis)
        if self._chance(0.1):  # so does the lowest weight
            values[self._rng.random(weight_shape) < 0.1] = -128
        source = _activation(source_shape, 1, zero_point=0)
        weights = Tensor.constant("weights", values, quantization)
        bias_quantization = Quantization(quantization.scales, np.zeros_like(quantization.zero_points))
        bias = Tensor.constant("bias", self.values((channels,)).astype(np.int32), bias_quantization)
        return self._activated(kind, [source, weights, bias], **options)

    def _addition(self) -> Graph:
        shape = (1, self._size(1, 16), self._size(1, 16), self._size(1, 64))
        # Scales that are simple fractions of the output's make many ties.
        scales = (0.5, 0.25) if self._chance(0.3) else self._rng.uniform(0.2, 0.7, 2)
        return self._activated("ADD", [_activation(shape, scale, zero_point=0) for scale in scales])

    def _pool(self) -> Graph:
        size, (height, width) = self._size_and_window()
        options = self._pick(self._sliding(), {"padding": "SAME", "stride_h": height, "stride_w": width})
        options |= {"filter_height": height, "filter_width": width}
        options["fused_activation_function"] = "RELU" if self._chance(0.1) else "NONE"
        source = _activation((1, *size, self._size(1, 64)), 1, zero_point=0)
        return _graph_of(self._pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), [source], **options)

    def _global_pool(self) -> Graph:
        size, _ = self._size_and_window()
        source = _activation((1, *size, self._size(1, 128)), 1, zero_point=0)
        axes = Tensor.constant("axes", np.array([1, 2], np.int32))
        return _graph_of(self._pick("MEAN", "REDUCE_MAX"), [source, axes])

    def _activated(self, kind: str, operands: list[Tensor], **options: Any) -> Graph:
        # A converter gives a rectified output the lowest zero point, so that its range is that of an int8.
        rectified = self._chance(0.7)
        zero_point = -128 if rectified and self._chance(0.9) else 0
        activation = "RELU" if rectified else "NONE"
        like = _activation((), 1, zero_point=zero_point)
        return _graph_of(kind, operands, like=like, fused_activation_function=activation, **options)


def _graph_of(kind: str, operands: list[Tensor], **options: Any) -> Graph:
    emitter = Emitter("layer")
    output = emitter.emit(kind, *operands, **options)
    return emitter.graph([tensor for tensor in operands if not tensor.is_constant], [output])


def _activation(shape: Shape, scale: float, *, zero_point: int) -> Tensor:
    return Tensor("activation", shape, "int8", Quantization.per_tensor(scale, zero_point))
