"""Convolutional networks, each built twice with the same weights: channels-first in PyTorch, and as its Keras twin."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

os.environ["KERAS_BACKEND"] = "torch"  # which spares importing TensorFlow

import keras
import torch

layers = keras.layers


@dataclass(frozen=True)
class TwinTensor:
    node: Any  # in PyTorch's graph
    keras: Any

    @property
    def channels(self) -> int:
        return int(self.keras.shape[-1])


class Twins:
    def __init__(self, shape: tuple[int, ...]) -> None:
        """`shape` is that of one sample, with its channels first."""
        torch.manual_seed(0)
        self._shape = shape
        self._kind = f"{len(shape) - 1}D"
        self._modules = torch.nn.Module()
        self._graph = torch.fx.Graph()
        self.input = TwinTensor(self._graph.placeholder("x"), keras.Input((*shape[1:], shape[0]), batch_size=1))

    def save(self, output: TwinTensor, onnx_path: Path, keras_path: Path) -> None:
        self._graph.output(output.node)
        module = torch.fx.GraphModule(self._modules, self._graph).eval()
        torch.onnx.export(module, (torch.zeros(1, *self._shape),), onnx_path, dynamo=False)
        keras.Model(self.input.keras, output.keras).save(keras_path)

    def _in_torch(self, module: Any, x: TwinTensor) -> Any:
        name = f"layer_{len(self._graph.nodes)}"
        self._modules.add_module(name, module)
        return self._graph.call_module(name, (x.node,))

    def _both(self, function: Callable[..., Any], layer: Any, *operands: TwinTensor) -> TwinTensor:
        node = self._graph.call_function(function, tuple(each.node for each in operands))
        inputs = [each.keras for each in operands]
        return TwinTensor(node, layer(inputs if len(inputs) > 1 else inputs[0]))

    def convolution(self, x: TwinTensor, channels: int, size: int = 3, stride: int = 1, groups: int = 1) -> TwinTensor:
        """Padded on all sides alike, as is usual in PyTorch. With groups it is depthwise."""
        make = getattr(torch.nn, f"Conv{self._kind.lower()}")
        module = make(x.channels, channels, size, stride, padding=size // 2, groups=groups)
        torch.nn.init.kaiming_normal_(module.weight)
        weights = np.moveaxis(module.weight.detach().numpy(), (0, 1), (-1, -2))
        padded = x.keras if stride == 1 else getattr(layers, f"ZeroPadding{self._kind}")(size // 2)(x.keras)
        options = {"strides": stride, "padding": "same" if stride == 1 else "valid"}
        if groups == 1:
            layer = getattr(layers, f"Conv{self._kind}")(channels, size, **options)
        else:
            layer = getattr(layers, f"DepthwiseConv{self._kind}")(size, **options)
            weights = weights.swapaxes(-1, -2)
        result = layer(padded)
        layer.set_weights([weights, module.bias.detach().numpy()])
        return TwinTensor(self._in_torch(module, x), result)

    def block(self, x: TwinTensor, channels: int, size: int = 3, stride: int = 1, groups: int = 1) -> TwinTensor:
        return self.relu(self.convolution(x, channels, size, stride, groups))

    def dense(self, x: TwinTensor, units: int) -> TwinTensor:
        """Of all of `x`, which each framework flattens in its own order."""
        flat = TwinTensor(self._in_torch(torch.nn.Flatten(), x), layers.Flatten()(x.keras))
        module = torch.nn.Linear(flat.channels, units)
        by_channel = module.weight.detach().numpy().reshape(units, x.channels, -1)
        layer = layers.Dense(units)
        result = layer(flat.keras)
        layer.set_weights([by_channel.T.reshape(-1, units), module.bias.detach().numpy()])
        return TwinTensor(self._in_torch(module, flat), result)

    def normalized(self, x: TwinTensor) -> TwinTensor:
        """With a mean and a deviation for each channel."""
        module = getattr(torch.nn, f"BatchNorm{self._kind.lower()}")(x.channels, eps=1e-3)
        module.running_mean.uniform_(0.4, 0.5)
        module.running_var.uniform_(0.8, 1.2)
        layer = layers.BatchNormalization()
        result = layer(x.keras)
        layer.set_weights([*layer.get_weights()[:2], module.running_mean.numpy(), module.running_var.numpy()])
        return TwinTensor(self._in_torch(module, x), result)

    def max_pool(self, x: TwinTensor) -> TwinTensor:
        module = getattr(torch.nn, f"MaxPool{self._kind.lower()}")(2)
        return TwinTensor(self._in_torch(module, x), getattr(layers, f"MaxPooling{self._kind}")(2)(x.keras))

    def average(self, x: TwinTensor) -> TwinTensor:
        module = getattr(torch.nn, f"AdaptiveAvgPool{self._kind.lower()}")(1)
        layer = getattr(layers, f"GlobalAveragePooling{self._kind}")(keepdims=True)
        return TwinTensor(self._in_torch(module, x), layer(x.keras))

    def relu(self, x: TwinTensor) -> TwinTensor:
        return self._both(torch.relu, layers.ReLU(), x)

    def sigmoid(self, x: TwinTensor) -> TwinTensor:
        return self._both(torch.sigmoid, layers.Activation("sigmoid"), x)

    def add(self, x: TwinTensor, y: TwinTensor) -> TwinTensor:
        return self._both(torch.add, layers.Add(), x, y)

    def multiply(self, x: TwinTensor, y: TwinTensor) -> TwinTensor:
        return self._both(torch.mul, layers.Multiply(), x, y)

    def join(self, x: TwinTensor, y: TwinTensor) -> TwinTensor:
        node = self._graph.call_function(torch.cat, ([x.node, y.node], 1))
        return TwinTensor(node, layers.Concatenate()([x.keras, y.keras]))

    def enlarged(self, x: TwinTensor) -> TwinTensor:
        return TwinTensor(self._in_torch(torch.nn.Upsample(scale_factor=2), x), layers.UpSampling2D()(x.keras))


def _pooled(net: Twins) -> TwinTensor:
    """A first CNN, as tutorials have it."""
    x = net.max_pool(net.block(net.input, 8))
    x = net.max_pool(net.block(x, 16))
    return net.dense(net.relu(net.dense(x, 32)), 10)


def _separable(net: Twins) -> TwinTensor:
    """A small MobileNetV1, whose input is its largest tensor."""
    x = net.block(net.input, 8, stride=2)
    for stride, channels in ((1, 16), (2, 32), (2, 64), (1, 64)):
        x = net.block(net.block(x, x.channels, stride=stride, groups=x.channels), channels, size=1)
    return net.dense(net.average(x), 4)


def _residual(net: Twins) -> TwinTensor:
    """With a normalized input, and squeeze-and-excitation."""
    x = net.block(net.normalized(net.input), 16)
    for channels in (16, 32):
        x = net.block(x, channels, stride=2)
        branch = net.convolution(net.block(x, channels), channels)
        gates = net.sigmoid(net.convolution(net.block(net.average(branch), 4, size=1), channels, size=1))
        x = net.relu(net.add(x, net.multiply(branch, gates)))
    return net.dense(net.average(x), 10)


def _strided(net: Twins) -> TwinTensor:
    """It does very little for each value of its input, so the edge weighs most here."""
    x = net.block(net.block(net.input, 8, stride=2), 16, stride=2)
    return net.dense(net.block(x, 16, stride=2), 4)


def _unet(net: Twins) -> TwinTensor:
    """Its output is channels-first too."""
    skip = net.block(net.input, 8)
    x = net.enlarged(net.block(net.max_pool(skip), 16))
    return net.convolution(net.block(net.join(x, skip), 8), 3, size=1)


@dataclass(frozen=True)
class TwinCase:
    shape: tuple[int, ...]
    layers: Callable[[Twins], TwinTensor]


TWIN_CASES = {
    "digits": TwinCase((1, 28, 28), _pooled),
    "keywords": TwinCase((1, 49, 10), _separable),
    "cifar": TwinCase((3, 32, 32), _pooled),
    "mobilenet": TwinCase((3, 96, 96), _separable),
    "resnet": TwinCase((3, 32, 32), _residual),
    "strided": TwinCase((3, 64, 64), _strided),
    "unet": TwinCase((3, 32, 32), _unet),
    "accelerometer": TwinCase((3, 128), _pooled),
    "spectra": TwinCase((40, 101), _residual),
}
