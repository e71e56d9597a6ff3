"""Random arithmetic, activations, reductions and conversions."""

import itertools
import math

import numpy as np

from packager.graph.activation_parameters import RELU_BOUNDS
from packager.graph.fixed_point import quantize
from packager.graph.model import Graph
from tests.support.graphs.builder import GraphBuilder
from tests.support.graphs.cases import generator

NO_INT16 = "int8 float32"


def _broadcast(b, shape):
    """A shape that broadcasts to `shape`."""
    return b.pick(shape, shape, shape[-1:], (), tuple(b.pick(1, size) for size in shape))


def _pair(b, dtype, same_quantization=False):
    """Two operands of which one may be a constant, in either order."""
    shape = b.shape(1, 5, 5)
    first = b.source(b.pick(shape, shape, tuple(b.pick(1, size) for size in shape)), dtype)
    quantization = first.quantization if same_quantization else b.near(dtype, first.scale)
    other = _broadcast(b, shape)
    second = (b.pick(b.source, b.random_constant) if other else b.random_constant)(other, dtype, quantization)
    return b.pick([first, second], [second, first])


def _steps(tensor):
    return 256**tensor.itemsize


def _elements(b, dtype, quantization=None, limits=None):
    """An input with enough values to meet most of an int8 tensor's."""
    return b.source((1, *b.shape(0, 2, 3), b.between(1, 90)), dtype, quantization, limits)


def _unipolar(b, dtype):
    """An input with no value below zero."""
    quantization = b.quantization(dtype)
    return _elements(b, dtype, quantization, (quantization[1], np.iinfo(dtype).max) if quantization else (1e-3, 50))


@generator("ADD SUB MUL")
def _arithmetic(b, kind, dtype):
    first, second = operands = _pair(b, dtype)
    scale = first.scale * second.scale * _steps(first) / 2 if kind == "MUL" else first.scale + second.scale
    b.add(kind, operands, quantization=b.near(dtype, scale), fused_activation_function=b.activation())


@generator("SQUARED_DIFFERENCE")
def _squared_difference(b, kind, dtype):
    first, second = operands = _pair(b, dtype)
    b.add(kind, operands, quantization=b.near(dtype, (first.scale + second.scale) ** 2 * _steps(first) / 2))


@generator("MINIMUM MAXIMUM")
def _extreme(b, kind, dtype):
    b.add(kind, _pair(b, dtype, same_quantization=True))


@generator("DIV", NO_INT16)
def _div(b, kind, dtype):
    """No divisor is zero. TFLite Micro shifts by more than 31 bits, which C leaves undefined, for small factors."""
    first = b.source(b.shape(), dtype)
    zero_point = b.between(-100, 100)
    limits = b.pick((zero_point + 1, 127), (-128, zero_point - 1)) if dtype == "int8" else b.pick((0.1, 9), (-9, -0.1))
    quantization = (b.scale(b.spread(0.01, 1)), zero_point) if dtype == "int8" else None
    second = b.source(_broadcast(b, first.shape) or (1,), dtype, quantization, limits)
    output = b.quantization(dtype, first.scale / second.scale / b.spread(100, 200))
    b.add(kind, [first, second], quantization=output, fused_activation_function=b.activation())


@generator("ADD_N", "float32")
def _add_n(b, kind, dtype):
    shape = b.shape()
    b.add(kind, [b.source(shape, dtype) for _ in range(b.between(2, 4))])


@generator("RELU ABS")
@generator("RELU_N1_TO_1 RELU_0_TO_1", NO_INT16, litert=NO_INT16)
@generator("RELU6", "int8", "rescaling", litert="int8")
@generator("ELU HARD_SWISH", NO_INT16)
@generator("NEG SQUARE FLOOR CEIL ROUND", "float32")
def _unary(b, kind, dtype, **options):
    source = _elements(b, dtype)
    b.add(kind, [source], quantization=b.near(dtype, source.scale), **options)


@generator("NEG", "int8", litert="int8")
def _neg(b, kind, dtype):
    """LiteRT negates the stored value, which is right only for mirrored zero points."""
    scale = b.spread(1e-3, 1)
    zero_point = b.between(-127, 127)
    b.add(kind, [_elements(b, dtype, (scale, zero_point), (-127, 127))], quantization=(scale, -zero_point))


@generator("RELU_N1_TO_1 RELU_0_TO_1", "int16")
def _clamp(b, kind, dtype):
    """Neither interpreter has these for int16, so the oracle runs a MAXIMUM and a MINIMUM."""
    source = _elements(b, dtype)
    twin = GraphBuilder()
    b.add(kind, [source])
    low, high = (b.constant([bound], dtype, source.quantization) for bound in quantize(RELU_BOUNDS[kind], source))
    result = twin.add("MINIMUM", [twin.add("MAXIMUM", [source, low]), high])
    b.oracle_graph = Graph([source], [result], twin.operators)


@generator("RELU6")
def _relu6(b, kind, dtype):
    b.add(kind, [_elements(b, dtype)])


@generator("LEAKY_RELU")
def _leaky_relu(b, kind, dtype):
    _unary(b, kind, dtype, alpha=b.pick(0.2, 0.01, 0.0, b.rng.uniform(-2, 2)))


@generator("GELU", NO_INT16, litert=NO_INT16)
def _gelu(b, kind, dtype):
    _unary(b, kind, dtype, approximate=b.flag())


@generator("PRELU")
def _prelu(b, kind, dtype):
    source = b.source(b.shape(), dtype)
    alpha_type = "float32" if dtype == "float32" else "int8"
    alpha_quantization = b.quantization(alpha_type, b.spread(1e-4, 0.01))
    alpha = b.random_constant(_broadcast(b, source.shape), alpha_type, alpha_quantization)
    b.add(kind, [source, alpha], quantization=b.near(dtype, source.scale))


@generator("EXP", NO_INT16, litert="int8")
def _exp(b, kind, dtype):
    source = _elements(b, dtype, b.quantization(dtype, b.spread(1e-3, 0.04)))
    b.add(kind, [source], quantization=b.quantization(dtype))


@generator("SQRT LOG", NO_INT16, litert="int8")
@generator("RSQRT")
def _of_positive(b, kind, dtype):
    source = _unipolar(b, dtype)
    scale = {"SQRT": source.scale**0.5 / 16, "RSQRT": source.scale**-0.5 / _steps(source), "LOG": 0.05}[kind]
    b.add(kind, [source], quantization=b.near(dtype, scale))


@generator("LOGISTIC TANH")
def _sigmoid(b, kind, dtype):
    scale = b.pick(None, None, 2.0 ** -b.between(10, 13)) if dtype == "int16" else None
    outputs = {"int8": (1 / 256, -128) if kind == "LOGISTIC" else (1 / 128, 0), "int16": (1 / 32768, 0)}
    b.add(kind, [_elements(b, dtype, b.quantization(dtype, scale))], quantization=outputs.get(dtype))


@generator("SOFTMAX")
def _softmax(b, kind, dtype):
    output = {"int8": (1 / 256, -128), "int16": (1 / 32768, 0)}.get(dtype)
    b.add(kind, [_elements(b, dtype)], quantization=output, beta=b.pick(1.0, 1.0, b.spread(0.1, 4)))


@generator("SOFTMAX", "int8", "int16_output")
def _wide_softmax(b, kind, dtype):
    b.add(kind, [_elements(b, dtype)], "int16", (1 / 65536, -32768), beta=1.0)


@generator("LOG_SOFTMAX L2_NORMALIZATION", NO_INT16)
def _normalization(b, kind, dtype):
    output = (1 / 16, 127) if kind == "LOG_SOFTMAX" else (1 / 128, 0)
    b.add(kind, [_elements(b, dtype)], quantization=output if dtype == "int8" else None)


@generator("MEAN SUM")
@generator("REDUCE_MAX REDUCE_MIN", litert="int16")
def _reduction(b, kind, dtype):
    source = b.source(b.shape(1, 5, 7 if dtype == "int8" else 5), dtype)
    rank = len(source.shape)
    axes = [1, 2] if rank == 4 and b.flag() else [b.axis(rank) for _ in range(b.between(1, min(rank, 3)))]
    count = math.prod(source.shape[axis] for axis in {axis % rank for axis in axes})
    scales = {"MEAN": source.scale, "SUM": source.scale * count}
    output = b.pick(None, *[b.near(dtype, scales[kind])] * 3) if kind in scales else None
    b.add(kind, [source, b.constant(axes)], quantization=output, keep_dims=b.flag())


@generator("ARG_MAX ARG_MIN", NO_INT16)
def _position(b, kind, dtype):
    source = b.source(b.shape(), dtype, limits=b.pick(None, (-2, 2)))
    b.add(kind, [source, b.constant(b.axis(len(source.shape)))], "int32", output_type="INT32")


@generator("ARG_MAX ARG_MIN", "int8", "int64_output", litert="int8")
def _wide_position(b, kind, dtype):
    b.add(kind, [b.source(b.shape(), dtype), b.constant(-1)], "int64", output_type="INT64")


@generator("DEQUANTIZE", "int8 uint8 int16")
def _dequantize(b, kind, dtype):
    b.add(kind, [_elements(b, dtype)], "float32")


def _register_quantize(source_type, output_type, oracle_lacks):
    @generator("QUANTIZE", source_type, f"to_{output_type}", litert=source_type if oracle_lacks else "")
    def _quantize(b, kind, dtype):
        if dtype == "int32":
            source = _elements(b, dtype, (b.spread(1e-6, 1e-3), 0), (-(2**22), 2**22))
            b.add(kind, [source], output_type, b.near(output_type, source.scale * 2**23 / np.iinfo(output_type).max))
            return
        source = _elements(b, dtype)
        span = 12 if dtype == "float32" else source.scale * _steps(source)
        if output_type == "int32":
            output = source.scale * b.spread(1e-3, 10), 0
        else:
            output = b.near(output_type, b.pick(span / 256 ** np.dtype(output_type).itemsize, source.scale))
        b.add(kind, [source], output_type, output)


def _register_cast(source_type, output_type):
    wheel_lacks_it = bool({"uint8", "int64"} & {source_type, output_type})

    @generator("CAST", source_type, f"to_{output_type}", litert=source_type if wheel_lacks_it else "")
    def _cast(b, kind, dtype):
        """C leaves a float that its integer type cannot hold undefined."""
        source = b.input(b.shape(), dtype)
        b.limits[source] = (0 if output_type == "uint8" else -120, 120) if dtype == "float32" else None
        b.add(kind, [source], output_type)


for _types in itertools.product(("int8", "int16", "int32", "float32"), ("int8", "int16")):
    _register_quantize(*_types, oracle_lacks=False)
for _types in ("int8", "uint8"), ("uint8", "int8"), ("int8", "int32"), ("int16", "int32"):
    _register_quantize(*_types, oracle_lacks=False)
for _types in ("float32", "uint8"), ("uint8", "uint8"):
    _register_quantize(*_types, oracle_lacks=True)
for _types in itertools.permutations(("int8", "uint8", "int16", "int32", "int64", "float32", "bool"), 2):
    _register_cast(*_types)
