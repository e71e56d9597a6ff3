"""Random convolutions, pools and matrix products."""

import math
from dataclasses import replace

import numpy as np

from packager.graph.model import Graph, Quantization
from tests.support.graphs.builder import GraphBuilder
from tests.support.graphs.cases import generator


def _layer(b, kind, source, shape, zero_point=0, bias_type=None, output_shape=None, **options):
    """Adds a layer with random weights of `shape`, and an output scale that suits its sums."""
    axis = 3 if kind == "DEPTHWISE_CONV_2D" else 0
    channels = shape[axis]
    terms = math.prod(shape) // channels
    if source.dtype == "float32":
        weights = b.constant(b.rng.normal(0, terms**-0.5, shape), "float32")
        bias = b.random_constant([channels], "float32")
        output = None
    else:
        scales = b.spread(1e-4, 0.1) * b.spread(0.2, 1, 1 if zero_point else b.pick(1, channels, channels))
        quantization = Quantization(
            np.array([b.scale(each) for each in scales], np.float32), np.full(len(scales), zero_point), axis
        )
        weights = b.random_constant(shape, "int8", quantization, (-128 if zero_point else -127, 127))
        reach = 32767 if bias_type == "int16" else 3000 * 256 ** (source.itemsize - 1)
        bias_quantization = Quantization(quantization.scales * source.scale, np.zeros(len(scales), np.int64))
        bias_type = bias_type or ("int32" if source.dtype == "int8" else "int64")
        bias = b.random_constant([channels], bias_type, bias_quantization, (-reach, reach))
        output = b.near(source.dtype, source.scale * scales.max() * 150 * terms**0.5)
    operands = [source, weights]
    if (bias_type, source.dtype) == ("int32", "int16") or zero_point or b.between(0, 4):
        operands.append(bias)
    elif output_shape:
        operands.append(None)
    if output_shape:
        operands.append(output_shape)
    return b.add(kind, operands, quantization=output, fused_activation_function=b.activation(), **options)


def _geometry(b, dilated=True):
    """An input's height and width, a kernel that fits it, and the options."""
    kernel = b.pick((1, 1), (3, 3), *[(b.between(1, 5), b.between(1, 5))] * 2)
    options = {"padding": b.pick("SAME", "VALID"), "stride_h": b.pick(1, 1, 2, 3), "stride_w": b.pick(1, 1, 2, 3)}
    dilation = (b.pick(1, 1, 2, 3), b.pick(1, 1, 2, 3)) if dilated else (1, 1)
    if dilated:
        options |= {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1]}
    size = [b.between(1, 9), b.between(1, 9)]
    if options["padding"] == "VALID":
        size = [length + (taps - 1) * step for length, taps, step in zip(size, kernel, dilation, strict=True)]
    return size, kernel, options


def _channels(b):
    return b.pick(1, 3, 4, 8, 16, b.between(1, 19), b.between(1, 19))


def _convolution(b, kind, dtype, groups=1, quantization=None, **settings):
    size, kernel, options = _geometry(b)
    depth = _channels(b) if groups == 1 else b.between(1, 5)
    source = b.source((b.pick(1, 1, 1, 2), *size, depth * groups), dtype, quantization)
    if kind == "CONV_2D":
        shape = (_channels(b) if groups == 1 else groups * b.between(1, 5), *kernel, depth)
    else:
        options["depth_multiplier"] = b.pick(1, 1, 2, 3, 8)
        shape = (1, *kernel, depth * options["depth_multiplier"])
    return _layer(b, kind, source, shape, **options | settings)


generator("CONV_2D DEPTHWISE_CONV_2D")(_convolution)


@generator("CONV_2D", "int16", "int32_bias")
def _narrow_convolution(b, kind, dtype):
    _convolution(b, kind, dtype, bias_type="int32")


@generator("CONV_2D", variant="grouped")
def _grouped(b, kind, dtype):
    _convolution(b, kind, dtype, groups=b.between(2, 4))


@generator("CONV_2D DEPTHWISE_CONV_2D", variant="explicit_padding")
def _explicitly_padded(b, kind, dtype):
    """The oracle runs a PAD and a VALID convolution."""
    output = _convolution(b, kind, dtype)
    op = b.operators.pop()
    twin = GraphBuilder()
    _, height, width, _ = op.input(1).shape
    pads = [b.between(0, 3) for _ in range(4)]
    pads[1] += max(0, (height - 1) * op.options["dilation_h_factor"] + 1 - op.input(0).shape[1])
    pads[3] += max(0, (width - 1) * op.options["dilation_w_factor"] + 1 - op.input(0).shape[2])
    options = op.options | {"quantization": output.quantization}
    b.add(kind, op.inputs, **options | {"padding": "EXPLICIT", "explicit_padding": tuple(pads)})
    padded = twin.add("PAD", [op.input(0), b.constant([[0, 0], pads[:2], pads[2:], [0, 0]])])
    result = twin.add(kind, [padded, *op.inputs[1:]], **options | {"padding": "VALID"})
    b.oracle_graph = Graph(b.inputs, [result], twin.operators)


@generator("CONV_2D DEPTHWISE_CONV_2D", "int8", "asymmetric", litert="int8")
def _asymmetric(b, kind, dtype):
    """Only LiteRT's uint8 kernels subtract a zero point from weights. A power of two multiplies exactly in float32."""
    quantization = b.quantization(dtype, 2.0 ** -b.between(3, 8))
    output = _convolution(b, kind, dtype, quantization=quantization, zero_point=b.between(-128, 127) or 1)
    op = b.operators[-1]
    twin = GraphBuilder()
    source, weights, bias = op.inputs

    def unsigned(tensor):
        return tensor.scale, tensor.zero_point + 128

    operands = [
        twin.add("QUANTIZE", [source], "uint8", unsigned(source)),
        b.constant(weights.data.astype(int) + 128, "uint8", unsigned(weights)),
        bias,
    ]
    result = twin.add(kind, operands, quantization=unsigned(output), **op.options)
    b.oracle_graph = Graph([source], [twin.add("QUANTIZE", [result], "int8", output.quantization)], twin.operators)


@generator("TRANSPOSE_CONV")
def _transposed(b, kind, dtype, **settings):
    (height, width), kernel, options = _geometry(b, dilated=False)
    lost_rows, lost_columns = np.subtract(kernel, 1) if options["padding"] == "VALID" else (0, 0)
    size = [
        math.ceil((height - lost_rows) / options["stride_h"]),
        math.ceil((width - lost_columns) / options["stride_w"]),
    ]
    batch = b.pick(1, 1, 2)
    depth = _channels(b)
    channels = _channels(b)
    source = b.source((batch, *size, depth), dtype)
    shape = b.constant([batch, height, width, channels])
    _layer(b, kind, source, (channels, *kernel, depth), output_shape=shape, **options, **settings)


@generator("TRANSPOSE_CONV", "int16", "int16_bias")
def _transposed_with_short_bias(b, kind, dtype):
    _transposed(b, kind, dtype, bias_type="int16")


@generator("TRANSPOSE_CONV", "int8", "variable_shape")
def _transposed_to_stored_shape(b, kind, dtype):
    _transposed(b, kind, dtype)
    b.operators[-1].inputs[3] = b.source([4], "int32")


@generator("DEPTHWISE_CONV_2D TRANSPOSE_CONV", "int16", "int32_bias")
def _widened_bias(b, kind, dtype):
    """TFLite Micro reads these operators' bias as int64 whatever its type, so the oracle gets one of that type."""
    add_operator = _transposed if kind == "TRANSPOSE_CONV" else _convolution
    add_operator(b, kind, dtype, bias_type="int32")
    op = b.operators[-1]
    source, weights, bias, *others = op.inputs
    twin = replace(op, inputs=[source, weights, b.constant(bias.data, "int64", bias.quantization), *others])
    b.oracle_graph = Graph(b.inputs, op.outputs, [twin])


@generator("FULLY_CONNECTED")
def _dense(b, kind, dtype, **settings):
    depth = b.pick(b.between(1, 70), b.between(1, 70), b.between(200, 700))
    source = b.source((*b.pick((1,), (1,), (3,), (1, 2), (2, 1, 3)), depth), dtype)
    _layer(b, kind, source, (b.between(1, 21), depth), keep_num_dims=b.flag(), **settings)


@generator("FULLY_CONNECTED", "int16", "int32_bias")
def _narrow_dense(b, kind, dtype):
    _dense(b, kind, dtype, bias_type="int32")


@generator("FULLY_CONNECTED", "int8", "asymmetric")
def _asymmetric_dense(b, kind, dtype):
    _dense(b, kind, dtype, zero_point=b.between(-128, 127) or 1)


@generator("AVERAGE_POOL_2D MAX_POOL_2D")
def _pool(b, kind, dtype):
    size, (height, width), options = _geometry(b, dilated=False)
    source = b.source((b.pick(1, 1, 2), *size, _channels(b)), dtype)
    b.add(kind, [source], filter_height=height, filter_width=width, fused_activation_function=b.activation(), **options)


@generator("BATCH_MATMUL")
def _matmul(b, kind, dtype):
    batch = b.shape(0, 3, 3)
    (rows, depth, columns) = b.shape(3, 3, 9)
    options = {"adj_x": b.flag(), "adj_y": b.flag()}

    def shape(matrix, transposed):
        leading = [b.pick(1, size, size) for size in batch[b.pick(0, 0, 1) :]]
        return (*leading, *(matrix[::-1] if transposed else matrix))

    first = b.source(shape((rows, depth), options["adj_x"]), dtype)
    make = b.pick(b.source, b.random_constant)
    second = make(shape((depth, columns), options["adj_y"]), dtype, b.quantization(dtype))
    output = b.near(dtype, first.scale * second.scale * depth**0.5 * 0.6 * 256**first.itemsize)
    b.add(kind, [first, second], quantization=output, **options)
