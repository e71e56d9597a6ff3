"""Seeded random networks of any number format, with joins, slices, padding, resizing and transposed convolutions."""

import math

import numpy as np

from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import random_window

_QUANTIZATIONS = {"int8": (0.03, -7), "int16": (1e-4, 0), "float32": None}
_LARGEST = 6000  # elements


def mixed_network(seed, dtype):
    """A graph whose activations are all quantized alike, and two samples for it."""
    b = RandomBuilder(np.random.default_rng([0x6D6978, seed]))
    shape = (1, b.between(4, 14), b.between(1, 9), b.pick(4, 8, b.between(1, 9)))
    tensors = [b.source(shape, dtype, _QUANTIZATIONS[dtype])]
    for _ in range(b.between(2, 7)):
        source = b.pick(*[tensors[-1]] * 5, b.pick(*tensors))
        growing = (_join, _join, _pad, _resize, _transposed, _tile) if source.size < _LARGEST // 4 else ()
        tensors.append(b.pick(_convolution, _depthwise, _pool, _slice, _shuffle, *growing)(b, source))
    if b.flag():
        tensors.append(_classifier(b, tensors[-1]))
    read = {tensor for op in b.operators for tensor in op.inputs}
    return b.graph([tensor for tensor in tensors if tensor not in read]), [b.values((2, *shape[1:]), dtype)]


def _filter(b, kind, source, shape, after=(), **options):
    channels = shape[3 if kind == "DEPTHWISE_CONV_2D" else 0]
    spread = (channels / math.prod(shape)) ** 0.5
    if source.dtype == "float32":
        weights = b.constant(b.rng.normal(0, spread, shape), "float32")
        bias = b.random_constant([channels], "float32")
    else:
        weights = b.random_constant(shape, "int8", (spread / 70, 0), (-127, 127))
        bias_type = "int32" if source.dtype == "int8" else b.pick("int32", "int64")
        bias = b.random_constant([channels], bias_type, (weights.scale * source.scale, 0), (-900, 900))
    operands = [source, weights, bias, *after]
    return b.add(kind, operands, fused_activation_function=b.pick("NONE", "NONE", "RELU6"), **options)


def _convolution(b, source, keep_shape=False):
    kernel, options = random_window(b, source, keep_shape)
    groups = b.pick(1, 1, math.gcd(source.shape[3], 6))
    return _filter(b, "CONV_2D", source, (groups * b.between(1, 9), *kernel, source.shape[3] // groups), **options)


def _depthwise(b, source):
    kernel, options = random_window(b, source, keep_shape=False)
    multiplier = b.pick(1, 1, 1, 2)
    shape = (1, *kernel, source.shape[3] * multiplier)
    return _filter(b, "DEPTHWISE_CONV_2D", source, shape, depth_multiplier=multiplier, **options)


def _transposed(b, source):
    _, height, width, depth = source.shape
    strides = b.shape(2, 2, 3)
    channels = b.between(1, 7)
    shape = b.constant([1, height * strides[0], width * strides[1], channels])
    options = {"padding": "SAME", "stride_h": strides[0], "stride_w": strides[1]}
    return _filter(b, "TRANSPOSE_CONV", source, (channels, *b.shape(2, 2, 4), depth), [shape], **options)


def _pool(b, source, **options):
    height, width = b.shape(2, 2, 3)
    usual = {"padding": "SAME", "stride_h": b.pick(1, 2), "stride_w": 1, "filter_height": height, "filter_width": width}
    return b.add(b.pick("AVERAGE_POOL_2D", "MAX_POOL_2D"), [source], **usual | options)


def _join(b, source):
    axis = b.pick(3, 3, 3, 2, 1)
    others = [source, b.random_constant(source.shape, source.dtype, source.quantization)]
    if axis == 3:
        others += [_convolution(b, source, keep_shape=True)] * 3
    return b.add("CONCATENATION", b.pick(list, lambda parts: parts[::-1])([source, b.pick(*others)]), axis=axis)


def _pad(b, source):
    kind = b.pick("PAD", "PADV2", "MIRROR_PAD")
    pads = [[0, 0], *([b.between(0, min(size, 2)) * b.flag() for _ in range(2)] for size in source.shape[1:])]
    filling = b.random_constant([1], source.dtype, source.quantization)
    operands = [source, b.constant(pads)]
    if kind == "PADV2":
        operands.append(filling)
    options = {"mode": "SYMMETRIC"} if kind == "MIRROR_PAD" else {}
    return b.add(kind, operands, **options)


def _slice(b, source):
    begins = [b.between(0, size // 2) * b.flag() for size in source.shape]
    steps = [b.pick(1, 1, 1, 2) for _ in source.shape]
    return b.add("STRIDED_SLICE", [source, *map(b.constant, (begins, source.shape, steps))])


def _shuffle(b, source):
    _, height, width, depth = source.shape
    if depth % 4 == 0 and b.flag():
        return b.add("DEPTH_TO_SPACE", [source], block_size=2)
    if height % 2 == width % 2 == 0:
        return b.add("SPACE_TO_DEPTH", [source], block_size=2)
    if b.flag():
        return b.add("REVERSE_V2", [source, b.constant([b.between(1, 3)])])
    return b.add("TRANSPOSE", [source, b.constant([0, *b.pick((1, 3, 2), (2, 1, 3))])])


def _tile(b, source):
    return b.add("TILE", [source, b.constant([1, *b.shape(3, 3, 2)])])


def _resize(b, source):
    size = b.constant([b.between(1, 2 * size) for size in source.shape[1:3]])
    return b.add(b.pick("RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"), [source, size], half_pixel_centers=b.flag())


def _classifier(b, source):
    if b.flag():
        source = _pool(b, source, padding="VALID", filter_height=source.shape[1], filter_width=source.shape[2])
    return _filter(b, "FULLY_CONNECTED", source, (b.between(1, 10), source.size))
