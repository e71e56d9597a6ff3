"""Builds networks as a converter from PyTorch does: channels-first, with transposes around each image operator."""

import math

import numpy as np

from packager.graph.emitter import Emitter
from packager.graph.model import Quantization, Tensor


class ChannelsFirst:
    """In float, weights and samples are small whole numbers, so most sums are exact in any order."""

    def __init__(self, shape, dtype="float32", seed=0):
        self.random = np.random.default_rng(seed)
        self.emitter = Emitter("net")
        self.emit = self.emitter.emit
        self.dtype = dtype
        self.input = Tensor("input", shape, dtype, self._scales(0.05, 3))

    def graph(self, *outputs):
        return self.emitter.graph([self.input], list(outputs))

    def samples(self, count=3):
        limit = 128 if self.dtype == "int8" else 4
        return [self.random.integers(-limit, limit, (count, *self.input.shape[1:])).astype(self.dtype)]

    def choose(self, *choices):
        return choices[self.random.integers(len(choices))]

    def _scales(self, scale, zero_point):
        return Quantization.per_tensor(scale, zero_point) if self.dtype == "int8" else None

    def constant(self, shape):
        limit = 100 if self.dtype == "int8" else 3
        values = self.random.integers(-limit, limit + 1, shape).astype(self.dtype)
        return Tensor.constant("constant", values, self._scales(0.02, 0))

    def _weights_and_bias(self, shape, x):
        weights = self.constant(shape)
        bias = self.random.integers(-3, 4, shape[0])
        if self.dtype == "float32":
            return weights, Tensor.constant("bias", bias.astype(np.float32))
        scales = self.random.uniform(0.01, 0.03, shape[0]).astype(np.float32) / np.float32(math.prod(shape[1:]) ** 0.5)
        weights.quantization = Quantization(scales, np.zeros(shape[0], np.int64))
        for_bias = Quantization(scales * np.float32(x.scale), np.zeros(shape[0], np.int64))
        return weights, Tensor.constant("bias", (bias * 300).astype(np.int32), for_bias)

    def transpose(self, x, order):
        return self.emit("TRANSPOSE", x, order)

    def reshape(self, x, *shape):
        return self.emit("RESHAPE", x, shape)

    def on_image(self, x, compute):
        if len(x.shape) == 4:
            return self.transpose(compute(self.transpose(x, (0, 2, 3, 1))), (0, 3, 1, 2))
        _, channels, length = x.shape
        row = compute(self.reshape(self.transpose(x, (0, 2, 1)), 1, 1, length, channels))
        return self.transpose(self.reshape(row, 1, *row.shape[2:]), (0, 2, 1))

    def convolution(self, x, channels, padding="SAME"):
        constants = self._weights_and_bias((channels, 3 if len(x.shape) == 4 else 1, 3, x.shape[1]), x)
        options = {"padding": padding, "stride_h": 1, "stride_w": 1}
        return self.on_image(x, lambda image: self.emit("CONV_2D", image, *constants, **options))

    def dense(self, x, units):
        row = self.reshape(x, 1, x.size)
        return self.emit("FULLY_CONNECTED", row, *self._weights_and_bias((units, x.size), x))

    def softmax(self, x, axis):
        order = list(range(len(x.shape)))
        order[axis], order[-1] = order[-1], order[axis]
        like = Tensor("", (), self.dtype, self._scales(1 / 256, -128))
        probabilities = self.emit("SOFTMAX", self.transpose(x, order), like=like, beta=1.0)
        return self.emitter.convert(self.transpose(probabilities, order), x)

    def per_channel(self, x):
        return self.constant((x.shape[1], *[1] * (len(x.shape) - 2)))


def _spatial(x):
    return list(range(2, len(x.shape)))


def _squeeze_and_excite(net, x):
    means = net.emit("MEAN", x, _spatial(x), keep_dims=True)
    return net.emit("MUL", x, net.emit("RELU6", net.convolution(means, x.shape[1])))


def _spatial_attention(net, x):
    maps = [net.emit(kind, x, [1], keep_dims=True) for kind in ("MEAN", "REDUCE_MAX")]
    return net.emit("MUL", net.convolution(net.emit("CONCATENATION", *maps, axis=1), 1), x)


def _group_normalization(net, x):
    groups = net.reshape(x, 1, 2, x.size // 2)
    return net.reshape(net.emit("SUB", groups, net.emit("MEAN", groups, [2], keep_dims=True)), *x.shape)


def _gated_halves(net, x):
    return net.emit("MUL", *net.emitter.emit_many("SPLIT", x, 1, count=2))


def _margins(x):
    return [(0, 0), (0, 0), *[(1, 2)] * (len(x.shape) - 2)]


def _resize(net, x):
    return net.on_image(x, lambda image: net.emit("RESIZE_NEAREST_NEIGHBOR", image, [image.shape[1], 9]))


def _through_float(net, x):
    if net.dtype == "float32":
        return net.emit("NEG", x)
    return net.emitter.convert(net.emit("FLOOR", net.emitter.real(x)), x)


def _bottleneck(net, x):
    code = net.dense(net.emit("ADD", net.reshape(x, 1, x.size), net.constant((x.size,))), 3)
    return net.emit("MUL", net.reshape(net.dense(code, x.size), *x.shape), net.per_channel(x))


def _two_flattened_branches(net, x):
    rows = [net.reshape(each, 1, each.size) for each in (x, net.convolution(x, 3))]
    joined = net.emit("CONCATENATION", *rows, axis=-1)
    scaled = net.emit("MUL", joined, net.constant((joined.size,)))
    return net.reshape(net.dense(net.emit("RELU", scaled), x.size), *x.shape)


# What networks do between two convolutions, to a tensor with 4 channels. None of it needs a TRANSPOSE.
BETWEEN_LAYERS = {
    "activation": lambda net, x: net.emit("RELU", x),
    "prelu": lambda net, x: net.emit("PRELU", x, net.per_channel(x)),
    "batch_normalization": lambda net, x: net.emit("ADD", net.emit("MUL", x, net.per_channel(x)), net.per_channel(x)),
    "position_embedding": lambda net, x: net.emit("ADD", net.constant(x.shape[1:]), x),
    "column_weights": lambda net, x: net.emit("MUL", x, net.constant(x.shape[-1:])),
    "residual": lambda net, x: net.emit("ADD", x, net.convolution(x, x.shape[1])),
    "join_channels": lambda net, x: net.emit("CONCATENATION", net.convolution(x, 1), x, axis=1),
    "join_columns": lambda net, x: net.emit("CONCATENATION", x, net.convolution(x, x.shape[1]), axis=-1),
    "split": _gated_halves,
    "uneven_split": lambda net, x: net.emitter.emit_many(
        "SPLIT_V", x, [1, -1], -3 if len(x.shape) == 4 else 1, count=2
    )[1],
    "slice": lambda net, x: net.emit("SLICE", x, [0, 1, 1, 0][: len(x.shape)], [1, 2, -1, 3][: len(x.shape)]),
    "backward_slice": lambda net, x: net.emit("STRIDED_SLICE", x, [0, 3, 0], [1, 0, 4], [1, -1, 2], end_mask=2),
    "pad": lambda net, x: net.emit("PAD", x, _margins(x)),
    "pad_channels": lambda net, x: net.emit("PAD", x, [(0, 0), (2, 1), *_margins(x)[2:]]),
    "mirror_pad": lambda net, x: net.emit("MIRROR_PAD", x, _margins(x), mode="REFLECT"),
    "tile": lambda net, x: net.emit("TILE", x, [1, 2, 3, 1][: len(x.shape)]),
    "reverse": lambda net, x: net.emit("REVERSE_V2", x, [1, -1]),
    "pick_channels": lambda net, x: net.emit("GATHER", x, [2, 0, 1], axis=1),
    "resize": _resize,
    "squeeze_and_excite": _squeeze_and_excite,
    "spatial_attention": _spatial_attention,
    "group_normalization": _group_normalization,
    "softmax_of_channels": lambda net, x: net.softmax(x, 1),
    "conversions": _through_float,
    "unit_axes": lambda net, x: net.reshape(net.emit("RELU", net.emit("EXPAND_DIMS", x, [2])), *x.shape),
    "bottleneck": _bottleneck,
    "two_flattened_branches": _two_flattened_branches,
}


def _any_shape(net, size):
    """With up to five axes, some of size 1."""
    shape = []
    for _ in range(net.random.integers(5)):
        shape.append(net.choose(*(divisor for divisor in range(1, size + 1) if size % divisor == 0)))
        size //= shape[-1]
    return [*shape, size]


def _random_step(net, x, earlier):
    rank = len(x.shape)
    axis = int(net.random.integers(-rank, rank))
    size = x.shape[axis]
    some_axes = net.random.permutation(rank)[: net.random.integers(1, rank + 1)]
    thin_shape = [net.choose(1, each) for each in x.shape][net.random.integers(rank) :]
    other = net.choose(*(each for each in earlier if each.size == x.size))
    same_size = net.emitter.convert(net.reshape(other, *x.shape), x)
    parts = [net.choose(slice(None), slice(None), slice(None, None, -1), slice(each // 2, None, 2)) for each in x.shape]
    margins = net.random.integers(0, 2, (rank, 2)) * net.random.integers(0, 2, (rank, 1))
    steps = [
        *[lambda: net.transpose(x, net.random.permutation(rank))] * 6,
        *[lambda: net.reshape(x, *_any_shape(net, x.size))] * 3,
        lambda: net.emit("RELU", x),
        lambda: net.emit("SUB", net.constant(thin_shape), x),
        lambda: net.emit("ADD", x, same_size),
        lambda: net.emit("MAXIMUM", net.emit("REDUCE_MIN", same_size, some_axes, keep_dims=True), x),
        lambda: net.emit(net.choose("SUM", "MEAN", "REDUCE_MAX"), x, [axis], keep_dims=net.choose(True, rank == 1)),
        lambda: net.emit("CONCATENATION", same_size, x, axis=axis),
        lambda: net.emitter.emit_many("SPLIT_V", x, [size], axis, count=1)[0],
        lambda: net.emitter.emit_many("UNPACK", x, count=size, axis=axis)[-1],
        lambda: net.emitter.strided_slice(x, parts),
        lambda: net.emit("STRIDED_SLICE", x, [0, 0, -1], [0] * 3, [1] * 3, **_LAST_COLUMN),
        lambda: net.emit("PAD", x, margins),
        lambda: net.emit("REVERSE_V2", x, some_axes),
        lambda: net.emit("GATHER", x, net.random.integers(0, size, net.choose((), (3,))), axis=axis),
        lambda: net.softmax(x, axis),
        lambda: net.dense(x, 24),
        lambda: net.convolution(net.reshape(x, 1, size, x.size // size), 4),
    ]
    return net.choose(*steps)()


_LAST_COLUMN = {"new_axis_mask": 1, "ellipsis_mask": 2, "shrink_axis_mask": 4}  # x[None, ..., -1]


def tangle(seed, dtype):
    """Transposes, reshapes and operators with axes in any order, branching, and with several outputs."""
    net = ChannelsFirst((1, 4, 6, 2), dtype, seed)
    tensors = [net.input]
    for _ in range(net.random.integers(3, 14)):
        result = _random_step(net, net.choose(*tensors[-2:]), tensors)
        if result.shape and 1 < result.size < 500:
            tensors.append(result)
    outputs = [tensors[-1], net.choose(*tensors)]
    return net, net.graph(*(net.reshape(each, 1, each.size) for each in outputs))
