"""On each side of a limit of the Helium layouts, the right one is chosen, and gives the reference's bits."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.target.instruction_sets import ARMV81M
from tests.support.bare import run_many_in_qemu
from tests.support.graphs import assert_same_outputs
from tests.support.host import HostFailure, fuzz_on_host, run_on_host
from tests.support.plans import random_plan, variant_count
from tests.support.single_layers import CONV, DEPTHWISE, addition, layer, noise, powers

POINTWISE = "helium_pointwise"
GATHERED = "helium_convolution"
TAPS = "helium_depthwise"
PLAIN = "convolution"


# Each case is its name, the layout that it must get, and a graph with its inputs.


def shift_cases():
    for fraction in (0.5, 0.7, 0.999999):  # a power of two has the most ties
        # A ReLU takes the short way through the rounding, unless a shift goes left.
        for activation, highest in (("NONE", 4), ("RELU", 0), ("RELU", 4)):
            factors = powers(range(highest, highest - 38, -1), fraction)
            bias = np.minimum(40 / factors, 2**30) * (-1) ** np.arange(38)
            name = f"{fraction} from {highest}, {activation}"
            options = {"factors": factors, "bias": bias, "fused_activation_function": activation}
            yield f"shifts of {name}", POINTWISE, layer(CONV, (3, 5, 3), noise(38, 1, 1, 3) // 40, **options)
            yield f"depthwise {name}", TAPS, layer(DEPTHWISE, (3, 4, 38), noise(1, 1, 3, 38) // 40, **options)
    for factor in (2.0**-4, 0.01, 0.7, 3):
        yield f"one rescale of {factor}", POINTWISE, layer(CONV, (1, 1, 9), noise(22, 1, 1, 9) // 40, factor)
    yield "one rescale, gathered", GATHERED, layer(CONV, (2, 3, 4), noise(6, 2, 3, 4), 0.001, padding="VALID")


def extreme_cases():
    yield "lowest weights", POINTWISE, layer(CONV, (1, 3, 700), np.full((5, 1, 1, 700), -128), 2.0**-17)
    for second, channels, layout in ((-127, 33, TAPS), (-128, 33, PLAIN), (-128, 32, GATHERED)):
        weights = np.tile(np.array([-128, -128, second]).reshape(1, 1, 3, 1), channels)
        weights[..., 1::2] = 127
        yield f"-128 paired with {second} in {channels}", layout, layer(DEPTHWISE, (2, 4, channels), weights, 2.0**-9)
    for excess, layout in ((0, TAPS), (1, PLAIN)):
        bias = (2**31 - 1 - 128 * 2 + excess) * (-1) ** (np.arange(33) // 3)
        weights = np.ones((1, 1, 2, 33))
        yield f"sums {excess} past 32 bits", layout, layer(DEPTHWISE, (1, 3, 33), weights, 2.0**-25, bias)


def shape_cases():
    for depth in (1, 15, 16, 17, 32, 33, 48, 55, 65, 96):  # every way through the loop, and tails of each extreme
        yield f"depth {depth}", POINTWISE, layer(CONV, (3, 3, depth), noise(depth % 7 + 1, 1, 1, depth))
    for columns, channels in ((4, 4), (1, 17), (3, 11), (6, 1)):  # rows on both sides of one vector
        for dilation in (1, 2):
            options = {"zero_point": -77, "dilation_w_factor": dilation, "dilation_h_factor": dilation}
            weights = noise(5, 3, columns, channels)
            yield (
                f"rows of {columns}x{channels} by {dilation}",
                GATHERED,
                layer(CONV, (5, 9, channels), weights, **options),
            )
    for channels in (2, 3, 5, 8, 9, 16, 17):  # up to 8, pixels share a vector
        for stride in (1, 2):
            weights = noise(1, channels % 3 + 1, 3, channels)
            options = {"zero_point": 55, "stride_w": stride}
            yield f"{channels} channels by {stride}", TAPS, layer(DEPTHWISE, (4, 21, channels), weights, **options)
    for channels, multiplier, layout in ((3, 2, TAPS), (18, 3, TAPS), (17, 16, TAPS), (2, 17, GATHERED)):
        weights = noise(1, 2, 3, channels * multiplier)
        options = {"fused_activation_function": "RELU6"}
        yield f"{channels} times {multiplier}", layout, layer(DEPTHWISE, (3, 6, channels), weights, **options)
    for scales in ((0.5, 0.5), (0.5, 0.25), (0.3, 0.7), (1e-6, 1.0), (1.0, 1e-12)):
        yield f"sum of {scales}", "helium_add", addition(*scales, count=85)
    yield "clamped sum", "helium_add", addition(0.1, 0.2, count=1, fused_activation_function="RELU6")


def weight_zero_cases():
    for depth, zero in ((5, -128), (16, 127), (17, 1), (50, -9)):
        offsets = {"zero_point": 31, "weight_zero": zero}
        yield f"weights around {zero}", POINTWISE, layer(CONV, (3, 3, depth), noise(9, 1, 1, depth), **offsets)
        yield f"taps around {zero}", TAPS, layer(DEPTHWISE, (4, 9, depth), noise(1, 3, 3, depth), 2.0**-11, **offsets)
    for taps, layout in ((256, TAPS), (257, GATHERED)):  # inputs of -128 add up to -32768
        weights = noise(1, 1, taps, 2)
        options = {"weight_zero": 50, "padding": "VALID"}
        yield f"totals of {taps}", layout, layer(DEPTHWISE, (1, taps + 1, 2), weights, 2.0**-15, **options)


CASES = {
    name: (layout, *case)
    for name, layout, case in (*shift_cases(), *extreme_cases(), *shape_cases(), *weight_zero_cases())
}


@functools.cache
def images(name):
    """With the largest tile, and with the smallest and split by blocks."""
    _, graph, _ = CASES[name]
    largest = random_plan(graph, ARMV81M, seed=0, variant=0)
    smallest = random_plan(graph, ARMV81M, seed=0, variant=variant_count(graph, ARMV81M) - 1, page_bytes=32)
    return [write_image(largest), write_image(smallest)]


@functools.cache
def expected(name):
    _, graph, inputs = CASES[name]
    return run(graph, inputs)


@pytest.mark.parametrize("name", CASES)
def test_layout_and_portable_twin(name):
    layout, _, inputs = CASES[name]
    for image in images(name):
        assert image.layouts == {layout}
        assert_same_outputs(run_on_host(image, inputs, page_bytes=image.page_bytes), expected(name))


@pytest.mark.slow
def test_assembly():
    trials = [(name, image) for name in CASES for image in images(name)]
    results = run_many_in_qemu([(image, CASES[name][2]) for name, image in trials], "cortex-m55")
    for (name, _), result in zip(trials, results, strict=True):
        assert_same_outputs(result.outputs, expected(name))


@pytest.mark.slow
def test_sums_of_every_pair_of_bytes():
    """How the finer input rounds its ties shows only at some scales, such as the last two."""
    pairs = np.resize(np.indices((256, 256), np.int16).reshape(2, -1).T - 128, (3 * 21846, 2)).astype(np.int8)
    inputs = list(pairs.T.reshape(2, 1, 3, 1, 21846))
    scales = [(0.5, 0.5), (0.75, 0.25), (0.31, 0.97), (1.0, 0.2), (1.0, 0.44)]
    graphs = [addition(*pair, count=21846)[0] for pair in scales]
    cases = [(write_image(Planner(graph, ARMV81M).default()), inputs) for graph in graphs]
    for graph, result in zip(graphs, run_many_in_qemu(cases, "cortex-m55"), strict=True):
        assert_same_outputs(result.outputs, run(graph, inputs))


FUZZED = ["depth 17", "one rescale, gathered", "rows of 6x1 by 2", "3 channels by 1", "3 times 2", "clamped sum"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*FUZZED, "weights around 1", "taps around 1"])
def test_damage_is_refused_or_harmless(name):
    assert fuzz_on_host(images(name)[0], seed=5, count=3000) > 0


def test_a_list_of_taps_under_the_output_is_refused():
    _, graph, inputs = CASES["5 channels by 1"]
    plan = Planner(graph, ARMV81M).default()
    under = replace(plan.layers[0], scratch=plan.placements[plan.graph.outputs[0]].offset + 4)
    with pytest.raises(HostFailure, match="refused"):
        run_on_host(write_image(replace(plan, layers=(under,))), inputs)
