"""Convolution, pooling and resizing, in one and two dimensions. A sequence becomes an image of one row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.keras.layers.activations import activate
from packager.formats.keras.layers.registry import converts
from packager.formats.keras.topology import Layer
from packager.formats.keras.values import Builder, Value
from packager.graph.model import Array, Tensor

_CONVOLUTION = "filters kernel_size strides padding data_format dilation_rate groups activation use_bias"


def spatial_axes(layer: Layer, x: Value) -> list[int]:
    expected = 3 if "1D" in layer.kind else 4
    if x.rank != expected:
        raise UnsupportedError(f"its input has shape {x.shape}, and should have {expected} dimensions")
    first = 2 if layer.config.get("data_format") == "channels_first" else 1
    return list(range(first, first + x.rank - 2))


def _as_image(build: Builder, layer: Layer, x: Value, compute: Callable[[Tensor], Tensor]) -> Value:
    spatial = spatial_axes(layer, x)
    order = (0, *spatial, *(axis for axis in range(1, x.rank) if axis not in spatial))
    tensor = build.arranged(x, order)
    if x.rank == 4:
        return Value(compute(tensor), order)
    result = compute(build.reshape(tensor, (tensor.shape[0], 1, *tensor.shape[1:])))
    return Value(build.reshape(result, (result.shape[0], *result.shape[2:])), order)


def _pair(layer: Layer, setting: str) -> tuple[int, int]:
    value = layer.config.get(setting) or 1
    sizes = value if isinstance(value, list) else [value] * (1 if "1D" in layer.kind else 2)
    height, width = [1, *sizes][-2:]
    return int(height), int(width)


def _kernel(layer: Layer, name: str, *channels: int, window: tuple[int, int] | None = None) -> Array:
    window = window or _pair(layer, "kernel_size")
    stored_window = window[1:] if "1D" in layer.kind else window
    return layer.weight(name, (*stored_window, *channels)).reshape(*window, *channels)


def bias_of(layer: Layer, channels: int) -> Array:
    return layer.weight("bias", (channels,)) if "bias" in layer.weights else np.zeros(channels, np.float32)


def _stepping(layer: Layer, strides: str = "strides") -> dict[str, Any]:
    stride_h, stride_w = _pair(layer, strides)
    padding = {"same": "SAME", "valid": "VALID", "causal": "VALID"}[layer.config.get("padding", "valid").lower()]
    return {"padding": padding, "stride_h": stride_h, "stride_w": stride_w}


def _convolve(build: Builder, layer: Layer, kind: str, x: Tensor, weights: Array, bias: Array) -> Tensor:
    dilation_h, dilation_w = _pair(layer, "dilation_rate")
    options = {**_stepping(layer), "dilation_h_factor": dilation_h, "dilation_w_factor": dilation_w}
    if layer.config.get("padding") == "causal" and weights.shape[2] > 1:
        history = (weights.shape[2] - 1) * dilation_w
        x = build.emit("PAD", x, np.array([[0, 0], [0, 0], [history, 0], [0, 0]], np.int32))
    if kind == "DEPTHWISE_CONV_2D":
        options["depth_multiplier"] = weights.shape[3] // x.shape[3]
    return build.emit(kind, x, weights, bias, **options)


def _depthwise(build: Builder, layer: Layer, x: Tensor, name: str, biased: bool) -> Tensor:
    kernel = _kernel(layer, name, x.shape[3], layer.config.get("depth_multiplier", 1))
    weights = kernel.reshape(1, *kernel.shape[:2], -1)
    bias = bias_of(layer, weights.shape[3]) if biased else np.zeros(weights.shape[3], np.float32)
    return _convolve(build, layer, "DEPTHWISE_CONV_2D", x, weights, bias)


@converts("Conv1D Conv2D", _CONVOLUTION)
def _convolution(build: Builder, layer: Layer, x: Value) -> Value:
    filters, groups = layer.config["filters"], layer.config.get("groups", 1)

    def compute(image: Tensor) -> Tensor:
        kernel, bias = _kernel(layer, "kernel", image.shape[3] // groups, filters), bias_of(layer, filters)
        if groups == image.shape[3] > 1:
            return _convolve(build, layer, "DEPTHWISE_CONV_2D", image, kernel.transpose(2, 0, 1, 3), bias)
        return _convolve(build, layer, "CONV_2D", image, kernel.transpose(3, 0, 1, 2), bias)

    return activate(build, layer, _as_image(build, layer, x, compute))


@converts("DepthwiseConv1D DepthwiseConv2D", f"{_CONVOLUTION} depth_multiplier")
def _depthwise_convolution(build: Builder, layer: Layer, x: Value) -> Value:
    return activate(build, layer, _as_image(build, layer, x, lambda it: _depthwise(build, layer, it, "kernel", True)))


@converts("SeparableConv1D SeparableConv2D", f"{_CONVOLUTION} depth_multiplier")
def _separable_convolution(build: Builder, layer: Layer, x: Value) -> Value:
    filters = layer.config["filters"]

    def compute(image: Tensor) -> Tensor:
        spread = _depthwise(build, layer, image, "depthwise_kernel", False)
        weights = _kernel(layer, "pointwise_kernel", spread.shape[3], filters, window=(1, 1)).transpose(3, 0, 1, 2)
        options: dict[str, Any] = {"stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1}
        return build.emit("CONV_2D", spread, weights, bias_of(layer, filters), padding="VALID", **options)

    return activate(build, layer, _as_image(build, layer, x, compute))


@converts("Conv1DTranspose Conv2DTranspose", f"{_CONVOLUTION} output_padding")
def _transposed_convolution(build: Builder, layer: Layer, x: Value) -> Value:
    filters, stepping = layer.config["filters"], _stepping(layer)
    if _pair(layer, "dilation_rate") != (1, 1) or layer.config.get("output_padding") is not None:
        raise UnsupportedError("a transposed convolution may have no dilation_rate and no output_padding")

    def compute(image: Tensor) -> Tensor:
        weights = _kernel(layer, "kernel", filters, image.shape[3]).transpose(2, 0, 1, 3)
        sizes = [
            size * stride + (max(window - stride, 0) if stepping["padding"] == "VALID" else 0)
            for size, stride, window in zip(image.shape[1:3], _pair(layer, "strides"), weights.shape[1:3], strict=True)
        ]
        shape = np.array([image.shape[0], *sizes, filters], np.int32)
        return build.emit("TRANSPOSE_CONV", image, weights, bias_of(layer, filters), shape, **stepping)

    return activate(build, layer, _as_image(build, layer, x, compute))


@converts("MaxPooling1D MaxPooling2D AveragePooling1D AveragePooling2D", "pool_size strides padding data_format")
def _pooling(build: Builder, layer: Layer, x: Value) -> Value:
    kind = "MAX_POOL_2D" if layer.kind.startswith("Max") else "AVERAGE_POOL_2D"
    height, width = _pair(layer, "pool_size")
    options = _stepping(layer, "strides" if layer.config.get("strides") else "pool_size")
    return _as_image(
        build, layer, x, lambda it: build.emit(kind, it, filter_height=height, filter_width=width, **options)
    )


@converts("GlobalMaxPooling1D GlobalMaxPooling2D GlobalAveragePooling1D GlobalAveragePooling2D", "data_format keepdims")
def _global_pooling(build: Builder, layer: Layer, x: Value) -> Value:
    kind = "REDUCE_MAX" if "Max" in layer.kind else "MEAN"
    return build.reduce(kind, x, spatial_axes(layer, x), layer.config.get("keepdims", False))


def _resize(build: Builder, image: Tensor, method: str, size: Any) -> Tensor:
    if method not in ("nearest", "bilinear"):
        raise UnsupportedError(f"its interpolation is {method}, and only nearest and bilinear are supported")
    kind = "RESIZE_BILINEAR" if method == "bilinear" else "RESIZE_NEAREST_NEIGHBOR"
    # Enlarging by a whole factor picks the same nearest pixels either way, and TFLite Micro has only this one.
    return build.emit(
        kind, image, np.array(size, np.int32), align_corners=False, half_pixel_centers=method != "nearest"
    )


@converts("UpSampling1D UpSampling2D", "size data_format interpolation")
def _upsampling(build: Builder, layer: Layer, x: Value) -> Value:
    method, factors = layer.config.get("interpolation", "nearest"), _pair(layer, "size")
    return _as_image(build, layer, x, lambda it: _resize(build, it, method, np.multiply(it.shape[1:3], factors)))


@converts("Resizing", "height width interpolation data_format fill_mode fill_value")
def _resizing(build: Builder, layer: Layer, x: Value) -> Value:
    method, size = layer.config.get("interpolation", "bilinear"), (layer.config["height"], layer.config["width"])
    if method != "bilinear":
        raise UnsupportedError(f"its interpolation is {method}, and only bilinear is supported")
    return _as_image(build, layer, x, lambda it: it if it.shape[1:3] == size else _resize(build, it, method, size))
