"""`optimize` drops weights and padding, and changes no output."""

import numpy as np
import pytest

from packager.formats.tflite.writer import write_tflite
from packager.graph.fixed_point import channel_axis
from packager.graph.model import Tensor
from packager.graph.operators import infer_shapes, macs, problems
from packager.reference.execute import run
from packager.simplify.optimize import optimize
from packager.simplify.prepare import prepare
from tests.simplify import networks
from tests.simplify.networks import Network, assert_same
from tests.support.oracles import run_in_tflite_micro
from tests.support.speed import mostly_slow


def weight_count(graph):
    return sum(op.input(1).size for op in graph.operators if macs(op))


def weaken(net):
    """Does to a network what weight decay does: some channels lose their weights, their scale or their readers."""
    for op in filter(macs, net.operators):
        weights = op.input(1)
        bias = op.input(2)
        by_output = np.moveaxis(weights.data, channel_axis(op), 0)
        by_output[net.random.random(len(by_output)) < 0.3] = 0
        if op.kind != "DEPTHWISE_CONV_2D":
            weights.data[..., net.random.random(weights.shape[-1]) < 0.2] = 0
        bias.data[net.random.random(bias.size) < 0.2] = net.choose(0, 10**6, -(10**6))
        if weights.quantization.per_channel:
            faint = net.random.random(bias.size) < 0.2
            factor = net.choose(1e-2, 3e-3, 1e-9)
            weights.quantization.scales[faint] *= factor
            bias.quantization.scales[faint] *= factor
        if net.random.random() < 0.2:
            del op.inputs[2]


def check_exact(net, graph, keep_state=False):
    prepared = prepare(graph)
    before = write_tflite(prepared)
    samples = net.samples(8)
    if net.dtype == "int8":
        samples[0][:4] = np.where(samples[0][:4] < 0, -128, 127)
    optimized = optimize(prepared)
    assert write_tflite(prepared) == before
    for op in optimized.operators:
        assert (problems(op), infer_shapes(op)) == ([], [tensor.shape for tensor in op.outputs])
    assert {op.name for op in optimized.operators} <= {op.name for op in prepared.operators}
    tolerance = 1e-4 if net.dtype == "float32" else 0
    assert_same(run(optimized, samples, keep_state), run(prepared, samples, keep_state), tolerance)
    return optimized, samples


@pytest.mark.slow
def test_random_networks_lose_weights_and_keep_their_outputs():
    shrunk = 0
    for seed in range(200):
        net, graph = networks.branching(seed, depth=1 + seed % 7)
        weaken(net)
        shrunk += weight_count(check_exact(net, graph)[0]) < weight_count(prepare(graph))
    assert shrunk > 120


@pytest.mark.parametrize("seed", mostly_slow(range(20)))
def test_optimized_networks_match_tflite_micro(seed):
    net, graph = networks.branching(1000 + seed)
    optimized, samples = check_exact(net, graph)
    assert_same(run(optimized, samples), run_in_tflite_micro(write_tflite(graph), samples))


@pytest.mark.parametrize("seed", range(10))
def test_state_and_asymmetric_weights_are_respected(seed):
    net, graph = networks.streaming(seed)
    weaken(net)
    check_exact(net, graph, keep_state=True)
    net, graph = networks.branching(seed, "uint8")
    weaken(net)
    for op in filter(macs, net.operators):
        op.input(1).data[op.input(1).data == 0] = op.input(1).zero_point
    check_exact(net, graph)


@pytest.mark.parametrize(
    ("padding", "is_zero", "channels"), [("VALID", False, 3), ("SAME", True, 3), ("SAME", False, 4)]
)
def test_a_constant_channel_stays_where_padding_makes_it_matter(padding, is_zero, channels):
    net = Network(0, (1, 5, 5, 2))
    graph = net.graph(net.conv(net.conv(net.input, 4), 2, padding=padding))
    first = graph.operators[0]
    first.input(1).data[1] = 0
    first.input(2).data[1] = 0 if is_zero else 50_000
    assert check_exact(net, graph)[0].operators[0].output.shape[3] == channels


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_causal_padding_folds_through_a_reshape(dtype):
    net = Network(0, (1, 9, 2), dtype)
    x = net.move("EXPAND_DIMS", net.move("PAD", net.input, [[0, 0], [2, 0], [0, 0]]), 1)
    optimized, _ = check_exact(net, net.graph(net.conv(x, 3, (1, 3), padding="VALID")))
    assert [op.kind for op in optimized.operators] == ["RESHAPE", "CONV_2D"]
    assert optimized.operators[1].options["explicit_padding"] == (0, 0, 2, 0)


@pytest.mark.parametrize(
    ("channels", "offset", "reader", "folds"),
    [(0, 0, "conv", True), (0, 1, "conv", False), (1, 0, "conv", False), (0, 0, "pool", False)],
)
def test_only_zeros_around_a_convolution_fold(channels, offset, reader, folds):
    net = Network(0, (1, 5, 6, 2))
    fill = Tensor("fill", (), "int8", net.input.quantization, np.array(net.input.zero_point + offset, np.int8))
    x = net.move("PADV2", net.input, [[0, 0], [0, 1], [1, 0], [0, channels]], fill)
    optimized, _ = check_exact(net, net.graph(net.conv(x, 3) if reader == "conv" else net.pool("AVERAGE_POOL_2D", x)))
    assert len(optimized.operators) == (1 if folds else 2)
