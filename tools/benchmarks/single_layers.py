"""Graphs of one layer, with seeded random weights, and with scales under which few outputs vanish or saturate."""

import math
from typing import Any

import numpy as np

from packager.graph.cells import run_cell, zero_state
from packager.graph.emitter import Emitter
from packager.graph.model import Array, Graph, Quantization, Shape, Tensor

_WEIGHT_DEVIATION = 40  # in steps
_DEVIATIONS = {"int8": 35, "int16": 6000, "float32": 1}  # of an activation, in steps
_ZERO_POINTS = {"int8": -7, "int16": 0}
_BIAS_TYPES = {"int8": "int32", "int16": "int64"}


def sample(tensor: Tensor, seed: int = 0) -> Array:
    """Values whose real standard deviation is about 1."""
    values = np.random.default_rng(seed).normal(tensor.zero_point, _DEVIATIONS[tensor.dtype], tensor.shape)
    if tensor.dtype != "float32":
        limits = np.iinfo(tensor.dtype)
        values = np.rint(values).clip(limits.min, limits.max)
    return values.astype(tensor.dtype)


def _activation(dtype: str, shape: Shape = (), deviation: float = 1) -> Tensor:
    if dtype == "float32":
        return Tensor("activation", shape, dtype)
    quantization = Quantization.per_tensor(deviation / _DEVIATIONS[dtype], _ZERO_POINTS[dtype])
    return Tensor("activation", shape, dtype, quantization)


def _graph(kind: str, operands: list[Tensor], like: Tensor, **options: Any) -> Graph:
    emitter = Emitter("layer")
    output = emitter.emit(kind, *operands, like=like, **options)
    return emitter.graph([tensor for tensor in operands if not tensor.is_constant], [output])


def _weights_and_bias(source: Tensor, shape: Shape, channel_axis: int = 0) -> list[Tensor]:
    channels = shape[channel_axis]
    random = np.random.default_rng(shape)
    steps = np.rint(random.normal(0, _WEIGHT_DEVIATION, shape)).clip(-127, 127)
    usual_scale = 1 / (_WEIGHT_DEVIATION * math.sqrt(math.prod(shape) / channels))
    scales = (usual_scale * random.uniform(0.5, 1.5, channels)).astype(np.float32)
    bias = random.normal(0, 0.3, channels)
    if source.dtype == "float32":
        weights = (steps * usual_scale).astype(np.float32)
        return [Tensor.constant("weights", weights), Tensor.constant("bias", bias.astype(np.float32))]
    zeros = np.zeros(channels, np.int64)
    bias_scales = scales * np.float32(source.scale)
    bias_steps = np.rint(bias / bias_scales).astype(_BIAS_TYPES[source.dtype])
    return [
        Tensor.constant("weights", steps.astype(np.int8), Quantization(scales, zeros, channel_axis)),
        Tensor.constant("bias", bias_steps, Quantization(bias_scales, zeros)),
    ]


def _sliding(stride: int) -> dict[str, Any]:
    return {"padding": "SAME", "stride_h": stride, "stride_w": stride}


def convolution(dtype: str, shape: Shape, window: Shape, outputs: int, *, stride: int = 1, dilation: int = 1) -> Graph:
    source = _activation(dtype, (1, *shape))
    operands = [source, *_weights_and_bias(source, (outputs, *window, shape[-1]))]
    options = _sliding(stride) | {"dilation_h_factor": dilation, "dilation_w_factor": dilation}
    return _graph("CONV_2D", operands, _activation(dtype), **options)


def depthwise(dtype: str, shape: Shape, window: Shape, *, multiplier: int = 1) -> Graph:
    source = _activation(dtype, (1, *shape))
    operands = [source, *_weights_and_bias(source, (1, *window, shape[-1] * multiplier), channel_axis=3)]
    return _graph("DEPTHWISE_CONV_2D", operands, _activation(dtype), depth_multiplier=multiplier, **_sliding(1))


def dense(dtype: str, inputs: int, outputs: int) -> Graph:
    source = _activation(dtype, (1, inputs))
    return _graph("FULLY_CONNECTED", [source, *_weights_and_bias(source, (outputs, inputs))], _activation(dtype))


def transposed_convolution(dtype: str, shape: Shape, window: Shape, outputs: int) -> Graph:
    """It doubles the height and the width."""
    height, width, channels = shape
    source = _activation(dtype, (1, *shape))
    output_shape = np.array([1, 2 * height, 2 * width, outputs], np.int32)
    constants = [*_weights_and_bias(source, (outputs, *window, channels)), Tensor.constant("shape", output_shape)]
    return _graph("TRANSPOSE_CONV", [source, *constants], _activation(dtype), **_sliding(2))


def pool(kind: str, dtype: str, shape: Shape, size: int) -> Graph:
    source = _activation(dtype, (1, *shape))
    return _graph(kind, [source], source, filter_height=size, filter_width=size, **_sliding(2))


def binary(kind: str, dtype: str, shape: Shape, second_shape: Shape) -> Graph:
    operands = [_activation(dtype, (1, *shape)), _activation(dtype, (1, *second_shape), deviation=0.71)]
    return _graph(kind, operands, _activation(dtype, deviation=1.3))


def prelu(dtype: str, shape: Shape) -> Graph:
    slopes = _activation(dtype, (1, 1, shape[-1]), deviation=0.3)
    constant = Tensor.constant("slopes", sample(slopes), slopes.quantization)
    return _graph("PRELU", [_activation(dtype, (1, *shape)), constant], _activation(dtype, deviation=0.8))


def unary(kind: str, dtype: str, shape: Shape, result_type: str, **options: Any) -> Graph:
    return _graph(kind, [_activation(dtype, (1, *shape))], _activation(result_type, deviation=0.9), **options)


def softmax(shape: Shape) -> Graph:
    shares = Tensor("shares", (), "int8", Quantization.per_tensor(1 / 256, -128))
    return _graph("SOFTMAX", [_activation("int8", (1, *shape), deviation=3)], shares, beta=1.0)


def transpose(dtype: str, shape: Shape, order: Shape) -> Graph:
    source = _activation(dtype, (1, *shape))
    return _graph("TRANSPOSE", [source, Tensor.constant("order", np.array(order, np.int32))], source)


def gru(steps: int, features: int, units: int) -> Graph:
    source = _activation("float32", (1, steps, features))
    kernel, bias = _weights_and_bias(source, (3 * units, features))
    feedback, feedback_bias = _weights_and_bias(source, (3 * units, units))
    options = {"cell": "gru", "reset_after": True, "return_sequences": False, "go_backwards": False}
    activations = {"activation": "tanh", "recurrent_activation": "sigmoid"}
    return _graph("RECURRENT", [source, kernel, feedback, bias, feedback_bias], source, **options, **activations)


def gated_scan(steps: int, features: int, units: int) -> Graph:
    """A loop over a cell that no recurrent kernel knows: it has one gate, which blends its state with a new value."""
    source = _activation("float32", (1, steps, features))
    emitter = Emitter("layer")

    def cell(x: Tensor, states: list[Tensor]) -> list[Tensor]:
        (state,) = states
        gate = emitter.emit("FULLY_CONNECTED", state, *_weights_and_bias(state, (units, units)))
        candidate = emitter.emit("FULLY_CONNECTED", x, *_weights_and_bias(x, (units, features)))
        change = emitter.emit("SUB", emitter.emit("TANH", candidate), state)
        return [emitter.emit("ADD", state, emitter.emit("MUL", emitter.emit("LOGISTIC", gate), change))]

    results = run_cell(emitter, cell, source, [zero_state("state", (1, units))])
    return emitter.graph([source], results[:1])


def matrix_product(dtype: str, rows: int, depth: int, columns: int) -> Graph:
    operands = [_activation(dtype, (1, rows, depth)), _activation(dtype, (1, depth, columns))]
    return _graph("BATCH_MATMUL", operands, _activation(dtype, deviation=math.sqrt(depth)))
