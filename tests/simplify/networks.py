"""Small seeded networks in the forms that converters write, built layer by layer."""

import numpy as np

from packager.graph.editing import integer_constant
from packager.graph.model import DYNAMIC, Graph, Operator, Quantization, Tensor
from packager.graph.operators import infer_shapes


class Network:
    def __init__(self, seed, shape, dtype="int8"):
        self.random = np.random.default_rng(seed)
        self.dtype = dtype
        self.operators = []
        self.input = Tensor("input", shape, dtype, self.encoding())

    def choose(self, *choices):
        return choices[self.random.integers(len(choices))]

    def encoding(self):
        if self.dtype == "float32":
            return None
        low = np.iinfo(self.dtype).min
        return Quantization.per_tensor(self.random.uniform(0.03, 0.06), low + self.choose(0, 0, 100, 128, 150))

    def constant(self, shape):
        return Tensor("constant", shape, self.dtype, self.encoding(), self.values(shape))

    def values(self, shape):
        if self.dtype == "float32":
            return self.random.normal(size=shape).astype(np.float32)
        return self.random.integers(0, 256, shape).astype(self.dtype)

    def samples(self, count=4):
        return [self.values((count, *self.input.shape[1:]))]

    def add(self, kind, *inputs, like=None, **options):
        """Appends an operator. Lists become constants, and the output is encoded as `like` or at random."""
        name = f"{kind.lower()}_{len(self.operators)}"
        operands = [
            integer_constant(f"{name}/operand", each) if isinstance(each, list | int) else each for each in inputs
        ]
        output = Tensor(name, (), like.dtype if like else self.dtype, like.quantization if like else self.encoding())
        self.operators.append(Operator(kind, name, operands, [output], options))
        (output.shape,) = infer_shapes(self.operators[-1])
        return output

    def move(self, kind, source, *operands, **options):
        return self.add(kind, source, *operands, like=source, **options)

    def layer(self, kind, source, shape, **options):
        axis = 3 if kind == "DEPTHWISE_CONV_2D" else 0
        channels = shape[axis]
        weights = Tensor("weights", shape, self.dtype, data=self.values(shape))
        bias = Tensor("bias", (channels,), "float32", data=self.random.normal(size=channels).astype(np.float32))
        if self.dtype != "float32":
            is_legacy = self.dtype == "uint8"
            count = 1 if is_legacy else self.choose(1, channels, channels)
            scales = np.float32(self.random.uniform(0.004, 0.01, count) / np.sqrt(weights.size / channels))
            zero_point = self.random.integers(110, 146) if is_legacy else 0
            weights.quantization = Quantization(scales, np.full(count, zero_point), axis if count > 1 else 0)
            bias.quantization = Quantization(scales * np.float32(source.scale), np.zeros(count, np.int64))
            bias.dtype = "int32"
            bias.data = (bias.data * 3000).astype(np.int32)
        return self.add(kind, source, weights, bias, **options)

    def conv(self, source, channels=None, kernel=(3, 3), stride=1, padding="SAME", **options):
        """Depthwise where `channels` is None."""
        options |= {"stride_w": stride, "stride_h": stride, "padding": padding}
        if channels is None:
            return self.layer("DEPTHWISE_CONV_2D", source, (1, *kernel, source.shape[3]), depth_multiplier=1, **options)
        return self.layer("CONV_2D", source, (channels, *kernel, source.shape[3]), **options)

    def dense(self, source, units):
        return self.layer("FULLY_CONNECTED", source, (units, source.size // source.shape[0]))

    def pool(self, kind, source):
        return self.move(kind, source, filter_width=2, filter_height=2, stride_w=1, stride_h=1, padding="SAME")

    def flatten(self, source):
        """As Keras does with a dynamic batch."""
        index = Tensor("index", (), "int32")
        shape = self.add("SHAPE", source, like=index, out_type="INT32")
        batch = self.move("STRIDED_SLICE", shape, [0], [1], [1], shrink_axis_mask=1)
        target = self.move("PACK", batch, source.size, values_count=2)
        result = Tensor("flat", (1, source.size), source.dtype, source.quantization)
        self.operators.append(Operator("RESHAPE", "flatten", [source, target], [result]))
        return result

    def remember(self, source, rows=2):
        """Joins `source` to its last rows from earlier inferences, which a resource variable keeps."""
        shape = (1, rows, *source.shape[2:])
        state = Tensor("history", shape, self.dtype, source.quantization, is_state=True, initial=self.values(shape))
        joined = self.move("CONCATENATION", self.move("READ_VARIABLE", state), source, axis=1)
        latest = self.move("SLICE", joined, [0, source.shape[1], 0, 0], list(shape))
        self.operators.append(Operator("ASSIGN_VARIABLE", "assign", [state, latest], []))
        return joined

    def graph(self, *outputs, dynamic_batch=False):
        graph = Graph([self.input], list(outputs), self.operators)
        for tensor in graph.tensors():
            if dynamic_batch and tensor.dtype == self.dtype and not (tensor.is_constant or tensor.is_state):
                tensor.shape = (DYNAMIC, *tensor.shape[1:])
        return graph


def branching(seed, dtype="int8", depth=6):
    """Convolutions, pools, residual sums and gates at random, under one of three heads."""
    net = Network(seed, (1, 6, 7, 3), dtype)
    tensors = [net.conv(net.input, net.choose(4, 6))]
    for _ in range(depth):
        source = net.choose(tensors[-1], tensors[-1], net.choose(*tensors))
        tensors.append(_random_step(net, source))
    last = tensors[-1]
    match net.choose("flat", "mean", "raw"):
        case "flat":
            last = net.dense(net.dense(net.move("RESHAPE", last, [1, -1]), 6), 3)
        case "mean":
            last = net.dense(net.add("MEAN", last, [1, 2]), 3)
    return net, net.graph(*dict.fromkeys([last, net.choose(last, last, *tensors[-3:])]))


def _random_step(net, source):
    activation = {"fused_activation_function": net.choose("NONE", "RELU", "RELU6")}
    kernel = net.choose((1, 1), (1, 1), (3, 3), (2, 1))
    match net.choose("conv", "conv", "depthwise", "pool", "residual", "scale", "gate", "pad", "join", "spread"):
        case "conv":
            return net.conv(source, net.choose(1, 3, 5, 8), kernel, net.choose(1, 1, 2), **activation)
        case "depthwise":
            return net.conv(source, None, kernel, **activation)
        case "pool":
            return net.pool(net.choose("MAX_POOL_2D", "AVERAGE_POOL_2D"), source)
        case "residual":
            return net.add("ADD", source, net.conv(source, source.shape[3], kernel), **activation)
        case "scale":
            return net.add(net.choose("ADD", "MUL"), source, net.constant(net.choose((1,), source.shape[3:])))
        case "gate":
            return net.add("MUL", source, net.add("MEAN", source, [1, 2], keep_dims=True))
        case "pad":
            margins = [[0, 0], *net.random.integers(1, 4, (2, 2)).tolist(), [0, 0]]
            padded = net.move("PAD", source, margins)
            return net.conv(padded, net.choose(None, 4), (3, 3), net.choose(1, 2), net.choose("SAME", "VALID", "VALID"))
        case "join":
            return net.move("CONCATENATION", source, net.pool("MAX_POOL_2D", source), axis=3)
    return net.move("RESHAPE", source, [1, source.shape[1], source.shape[3], source.shape[2]])


def dilated(seed, dtype="int8"):
    """A 1D or 2D convolution between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND, with any padding."""
    rank = 1 + seed % 2
    net = Network(seed, (1, *(13, 14)[:rank], 3), dtype)
    rates = net.random.integers(2, 5, rank)
    kernel = net.random.integers(2, 4, rank)
    reach = (kernel - 1) * rates
    pads = np.stack(net.choose((0 * reach,) * 2, (reach // 2, reach - reach // 2), (reach, 0 * reach)), axis=1)
    crops = np.zeros_like(pads)
    crops[:, 1] = -(net.input.shape[1:-1] + pads.sum(axis=1)) % rates
    pads += crops
    crops[0] += net.choose((0, 0), (0, 0), (1, 1))
    blocks = net.move("SPACE_TO_BATCH_ND", net.input, rates.tolist(), pads.tolist())
    outputs = []
    for _ in range(net.choose(1, 2)):
        axis = net.choose(1, 2)
        x = net.move("EXPAND_DIMS", blocks, axis) if rank == 1 else blocks
        size = np.insert(kernel, axis - 1, 1) if rank == 1 else kernel
        x = net.conv(x, net.choose(None, 4), tuple(size.tolist()), padding="VALID")
        x = net.conv(x, 5, (1, 1)) if net.choose(False, False, True) else x
        x = net.move("SQUEEZE", x, squeeze_dims=(axis,)) if rank == 1 else x
        x = net.add("ADD", x, net.constant(x.shape[-1:]), fused_activation_function="RELU") if net.choose(0, 1) else x
        outputs.append(net.move("BATCH_TO_SPACE_ND", x, rates.tolist(), crops.tolist()))
    return net, net.graph(*outputs)


def streaming(seed, dtype="int8"):
    net = Network(seed, (1, 1, 1, 4), dtype)
    x = net.conv(net.remember(net.input), 5, (3, 1), padding="VALID")
    x = net.conv(net.remember(x, rows=3), None, (4, 1), padding="VALID")
    return net, net.graph(net.dense(x, 3))


def classifier(seed, dtype="int8"):
    net = Network(seed, (1, 6, 6, 2), dtype)
    x = net.pool("MAX_POOL_2D", net.conv(net.input, 4, fused_activation_function="RELU"))
    return net, net.graph(net.dense(net.flatten(x), 3), dynamic_batch=True)


def assert_same(actual, expected, tolerance=0):
    """A tolerance below 1 leaves integers exact."""
    assert [(each.dtype, each.shape) for each in actual] == [(each.dtype, each.shape) for each in expected]
    for got, want in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got.astype(float), want.astype(float), atol=tolerance, rtol=0)
