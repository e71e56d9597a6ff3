"""Models whose weights have the kinds of values that packing serves."""

import numpy as np

from packager.graph.cells import emit_scan
from packager.graph.emitter import Emitter
from packager.graph.model import Tensor
from packager.simplify.prepare import prepare
from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import add_filter


def low_bits(bits):
    return lambda rng, shape: rng.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), shape)


def bits_by_channel(rng, shape):
    limits = 2 ** rng.integers(1, 8, (shape[0], *[1] * (len(shape) - 1)))
    return np.maximum(rng.integers(-limits, limits, shape), -127)


def bell(rng, shape):
    return np.clip(np.rint(rng.normal(0, 25, shape)), -127, 127)


def pruned(make, share=0.8):
    """As a mask does it, which leaves negative zeros among floats."""
    return lambda rng, shape: make(rng, shape) * (rng.random(shape) >= share)


def clustered(make, clusters=16):
    return lambda rng, shape: rng.choice(make(rng, (clusters,)), shape)


def floats(rng, shape):
    return rng.normal(0, 0.1, shape).astype(np.float32)


def halves(rng, shape):
    """A few are small enough to be subnormal."""
    return (floats(rng, shape) * rng.choice([1, 1, 1, 1e-4], shape)).astype(np.float16)


def dynamic_range(largest=127, by_channel=False):
    def make(rng, shape):
        weights = floats(rng, shape)
        axes = None
        if by_channel:  # those of a depthwise layer come last
            axes = (0, 1, 2) if len(shape) == 4 and shape[0] == 1 else tuple(range(1, len(shape)))
        scales = np.abs(weights).max(axis=axes, keepdims=True) / np.float32(largest)
        return np.rint(weights / scales).astype(np.int8) * scales.astype(np.float64)

    return make


INTEGER_KINDS = {
    **{f"{bits} bits": low_bits(bits) for bits in range(1, 8)},
    "from 0 to 15": lambda rng, shape: rng.integers(0, 16, shape),
    "bits by channel": bits_by_channel,
    "bell": bell,
    "pruned": pruned(bell),
    "clustered": clustered(bell),
}
FLOAT_KINDS = {
    "float16": halves,
    "pruned float16": pruned(halves),
    "dynamic range": dynamic_range(),
    "dynamic range by channel": dynamic_range(by_channel=True),
    "4-bit dynamic range": dynamic_range(largest=7, by_channel=True),
    "pruned": pruned(floats),
    "clustered": clustered(floats),
}


def with_weights(graph, make, seed=0):
    """Replaces every matrix and filter, in place. Integers that are smaller get a larger scale, to keep the signal."""
    rng = np.random.default_rng(seed)
    for op in graph.operators:
        for tensor in op.operands:
            if tensor.is_constant and len(tensor.shape) > 1 and tensor.dtype in ("int8", "float32"):
                _replace_values(tensor, np.asarray(make(rng, tensor.shape)).astype(tensor.dtype))
    return graph


def _replace_values(tensor: Tensor, values):
    if tensor.quantization:
        gain = (tensor.values.std() + 1) / (values.std() + 1)
        tensor.quantization.scales[...] *= np.float32(gain)
    tensor.data = values


def classifier(make, seed=0):
    """About 21,000 weights, in layers of very different cost for each weight."""
    b = RandomBuilder(np.random.default_rng(seed))
    tensor = b.source((1, 12, 12, 3), "int8", (0.03, 0))
    for channels, stride in ((16, 1), (24, 2), (32, 2)):
        shape = (channels, 3, 3, tensor.shape[3])
        tensor = add_filter(b, "CONV_2D", tensor, shape, stride_h=stride, stride_w=stride, padding="SAME")
    tensor = add_filter(b, "FULLY_CONNECTED", tensor, (32, tensor.size))
    add_filter(b, "FULLY_CONNECTED", tensor, (8, tensor.size))
    graph = with_weights(b.graph(), make, seed)
    for op in graph.operators:  # a file's biases state the product of the scales
        op.input(2).quantization.scales[...] = op.input(1).quantization.scales * np.float32(op.input(0).scale)
    return prepare(graph)


def float_classifier(make, seed=0):
    b = RandomBuilder(np.random.default_rng(seed))
    tensor = b.source((1, 8, 8, 4), "float32")
    options = {"stride_h": 2, "stride_w": 2, "padding": "SAME"}
    for kind, shape in (("CONV_2D", (32, 3, 3, 4)), ("CONV_2D", (30, 3, 3, 32)), ("FULLY_CONNECTED", (40, 120))):
        constants = [b.random_constant(shape, "float32"), b.random_constant(shape[:1], "float32")]
        tensor = b.add(kind, [tensor, *constants], **(options if kind == "CONV_2D" else {}))
    return prepare(with_weights(b.graph(), make, seed))


def scanned(make, seed=0):
    """A SCAN whose step has two matrices, and whose state starts from a constant."""
    b = RandomBuilder(np.random.default_rng(seed))
    row = b.source((1, 24), "float32")
    state = b.source((1, 20), "float32")
    products = [b.add("FULLY_CONNECTED", [x, b.random_constant((20, x.size), "float32")]) for x in (row, state)]
    next_state = b.add("TANH", [b.add("ADD", products)])
    step = with_weights(b.graph([next_state, b.add("ABS", [next_state])]), make, seed)
    emitter = Emitter("scan")
    sequence = Tensor("sequence", (1, 5, 24), "float32")
    start = b.random_constant((1, 20), "float32")
    results = emit_scan(emitter, step, steps=5, sequences=[sequence], states=[start], histories=1)
    return emitter.graph([sequence], results[:1]), [b.values((2, 5, 24), "float32")]
