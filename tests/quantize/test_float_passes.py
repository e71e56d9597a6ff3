"""Whatever is done to a float graph before rounding must keep its results."""

import numpy as np
import pytest

from packager.quantize.batched import trace
from packager.quantize.equalize import channel_peaks, equalize
from packager.quantize.restate import restate
from packager.reference.execute import run
from packager.simplify.fuse import fuse
from tests.quantize.nets import Net, random_net
from tests.support.speed import mostly_slow


def assert_close(actual, expected):
    for got, want in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got.reshape(want.shape), want, atol=2e-5 * max(1, abs(want).max()))


@pytest.mark.parametrize("seed", mostly_slow(range(150)))
def test_fusing_equalizing_and_batching_keep_the_results(seed):
    net, graph = random_net(seed)
    inputs = net.arrays(3)
    expected = run(graph, inputs)
    assert_close(run(fuse(graph), inputs), expected)
    restated = restate(graph)
    stacks = dict(trace(restated, inputs))
    assert_close([stacks[tensor] for tensor in restated.outputs], expected)
    equalize(restated, {tensor: channel_peaks(stack) for tensor, stack in stacks.items()})
    assert_close(run(restated, inputs), expected)
    assert_close(run(graph, inputs), expected)


def test_normalization_on_both_sides_and_the_activation_become_one_layer():
    net = Net((5, 5, 2))

    def normalized(x):
        return net.op("ADD", net.op("MUL", x, net.random.uniform(1, 2, x.shape[-1])), net.normal(x.shape[-1]))

    graph = net.done(net.op("RELU6", normalized(net.conv(normalized(net.x), padding="VALID"))))
    (layer,) = fuse(graph).operators
    assert (layer.name, layer.options["fused_activation_function"]) == ("conv_2d", "RELU6")


@pytest.mark.parametrize("divisor", [41.0, 55.0, 49.0])
@pytest.mark.parametrize("rounding", ["FLOOR", "CEIL", "ROUND", "CAST"])
def test_a_quotient_that_is_rounded_stays_exact(rounding, divisor):
    net = Net((1000,))
    quotient = net.op("DIV", net.op("MUL", net.x, 3.0), divisor)
    graph = net.done(net.op(rounding, net.op("NEG", quotient), dtype="int32" if rounding == "CAST" else None))
    halves = [np.arange(-500, 500, dtype=np.float32)[None] / 2]
    np.testing.assert_array_equal(run(fuse(graph), halves), run(graph, halves))
