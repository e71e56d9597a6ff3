"""The limits of the scalar layouts' fast paths: rounding at ties, half-word products, estimates and reused notes."""

import itertools

import numpy as np
import pytest

from packager.graph.model import Quantization
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.instruction_sets import ARMV6M, RV32, XTENSA
from tests.support.bare import run_many_in_qemu
from tests.support.graphs import GraphBuilder, assert_same_outputs
from tests.support.host import fuzz_on_host, run_on_host
from tests.support.plans import assert_runs_like_reference, random_plan, variant_count
from tests.support.single_layers import middle_tap_layer, short_sliding_layers

CORES = ("cortex-m0plus", "rv32imc")
EVERY_INT8 = np.arange(-128, 128).astype(np.int8)


def check_everywhere(cases):
    """Runs each variant of each (graph, inputs) in portable C and on both cores. Returns the layouts that ran."""
    layouts = set()
    expected = [run(graph, inputs) for graph, inputs in cases]
    for core, isa in zip((*CORES, None), (ARMV6M, RV32, XTENSA), strict=True):
        jobs = []
        wanted = []
        for (graph, inputs), outputs in zip(cases, expected, strict=True):
            for variant in range(variant_count(graph, isa)):
                jobs.append((write_image(random_plan(graph, isa, len(jobs), variant)), inputs))
                wanted.append(outputs)
        if core:
            results = [result.outputs for result in run_many_in_qemu(jobs, core, expected=wanted)]
        else:
            results = [run_on_host(image, inputs) for image, inputs in jobs]
        for (image, _), result, outputs in zip(jobs, results, wanted, strict=True):
            assert_same_outputs(result, outputs)
            layouts |= image.layouts
    return layouts


def filter_graph(kind, shape, weights, factors, bias, zero_points=(0, 0), **options):
    """The input and output have a scale of 1, so each channel's weight scale is its whole factor."""
    b = GraphBuilder()
    scales = np.array(factors, np.float32)
    zeros = np.zeros(len(factors), np.int64)
    operands = [
        b.input(shape, "int8", (1.0, zero_points[0])),
        b.constant(weights, "int8", Quantization(scales, zeros, 3 if kind == "DEPTHWISE_CONV_2D" else 0)),
        b.constant(bias, "int32", Quantization(scales, zeros)),
    ]
    if kind != "FULLY_CONNECTED":
        options = {"padding": "SAME", "stride_h": 1, "stride_w": 1} | options
    b.add(kind, operands, quantization=(1.0, zero_points[1]), **options)
    return prepare(b.graph())


def biases_at_ties(rng, factors):
    """With a weight of 1, the inputs take each sum across the point where its output steps."""
    steps = np.where(rng.random(len(factors)) < 0.85, rng.integers(-130, 260, len(factors)), 700)
    return np.clip((steps + 0.5) / factors * rng.choice([1, 1, 1, -1], len(factors)), -(2**30), 2**30).astype(np.int64)


@pytest.mark.slow
@pytest.mark.parametrize(("activation", "zero_point"), [("NONE", -128), ("NONE", 5), ("NONE", 127), ("RELU6", -20)])
def test_every_shift_rounds_as_the_reference_does(activation, zero_point):
    rng = np.random.default_rng(zero_point + 128)
    powers = np.tile(2.0 ** np.arange(-28, 3), 7)
    factors = (powers * np.where(rng.random(len(powers)) < 0.3, 1, rng.uniform(1, 2, len(powers)))).astype(np.float32)
    settings = {"zero_points": (0, zero_point), "fused_activation_function": activation}
    weights = np.ones((len(factors), 1, 1, 1))
    inputs = [EVERY_INT8.reshape(1, 1, 16, 16, 1)]
    graph = filter_graph("CONV_2D", (1, 16, 16, 1), weights, factors, biases_at_ties(rng, factors), **settings)
    cases = [(graph, inputs)]
    for factor in factors[1::19]:
        bias = biases_at_ties(rng, np.full(7, factor))
        graph = filter_graph("FULLY_CONNECTED", (256, 1), np.ones((7, 1)), [factor], bias, **settings)
        cases.append((graph, [EVERY_INT8.reshape(1, 256, 1)]))
    options = {"output_zero": zero_point, "fused_activation_function": activation}
    graph, inputs = middle_tap_layer(factors, biases_at_ties(rng, factors), **options)
    cases.append((prepare(graph), inputs))
    assert check_everywhere(cases) >= {"scalar_convolution", "scalar_dense", "scalar_sliding"}


def extreme_convolution(pairs, depth):
    """Each channel repeats one pair of weights, and neighbouring pixels hold every mix of the extreme inputs."""
    weights = np.tile(pairs, depth)[:, :depth].reshape(-1, 1, 1, depth)
    graph = filter_graph("CONV_2D", (1, 1, 32, depth), weights, [1 / 131 / depth] * len(pairs), [0] * len(pairs))
    mixes = np.array(list(itertools.product([-128, 127], repeat=4))).reshape(32, 2)
    return graph, [np.tile(mixes, depth)[:, :depth].astype(np.int8).reshape(1, 1, 1, 32, depth)]


@pytest.mark.slow
def test_extreme_products_keep_to_their_halves():
    pairs = [(127, 127), (-127, -127), (-128, -127), (-127, -128), (127, -128), (-128, 127), (1, -1)]
    cases = [extreme_convolution(pairs, depth) for depth in (2, 3, 4, 6, 8, 9, 1500)]
    assert check_everywhere(cases) == {"scalar_convolution", "scalar_dense"}


def test_two_lowest_weights_in_a_row_are_not_paired():
    assert check_everywhere([extreme_convolution([(-128, -128), (3, 4)], 6)]) == {"scalar_dense"}


@pytest.mark.slow
def test_the_largest_sums_of_a_chunk_keep_to_their_24_bits():
    """Neighbouring lanes hold every mix of the extreme weights, over depths about the ends of chunks."""
    lanes = np.array(list(itertools.product([-128, 127], repeat=4))).reshape(-1, 1)
    cases = []
    for depth in (1, 7, 8, 255, 256, 257, 512, 777):
        weights = np.tile(lanes, depth)
        # Each bias cancels one input's sum, so that the outputs show that sum's lowest bits.
        for value in (-128, 127):
            graph = filter_graph("FULLY_CONNECTED", (1, depth), weights, [0.99], 5 - value * weights.sum(axis=1))
            cases.append((graph, [np.full((1, 1, depth), value, np.int8)]))
    assert check_everywhere(cases) == {"scalar_dense"}


def wide_layer(kind, seed):
    rng = np.random.default_rng(seed)
    channels = int(rng.integers(2, 14))
    multiplier = int(rng.choice([1, 1, 3]))
    shape = (1, 7, int(rng.integers(17, 50)), channels)
    kernel = rng.integers(1, 5, 2)
    options = {"stride_w": int(rng.integers(1, 4)), "dilation_w_factor": int(rng.choice([1, 1, 2]))}
    outputs = channels * multiplier
    if kind == "CONV_2D":
        weights = rng.integers(-127, 128, (outputs, *kernel, channels))
    else:
        weights = rng.integers(-128, 128, (1, *kernel, outputs))
        options["depth_multiplier"] = multiplier
    factors = rng.uniform(0.005, 0.01, outputs) / (weights.size / outputs) ** 0.5
    graph = filter_graph(kind, shape, weights, factors, rng.integers(-999, 999, outputs), (17, -3), **options)
    return graph, [rng.integers(-128, 128, (1, *shape), np.int8)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["CONV_2D", "DEPTHWISE_CONV_2D"])
def test_rows_of_many_tiles(kind):
    cases = [wide_layer(kind, seed) for seed in range(10)]
    assert all(layout.startswith("scalar_") for layout in check_everywhere(cases))
    assert fuzz_on_host(write_image(Planner(cases[0][0], ARMV6M).default()), seed=3, count=600) > 0


@pytest.mark.slow
def test_a_window_slides_along_rows_of_every_short_length():
    cases = [(prepare(graph), inputs) for graph, inputs in short_sliding_layers()]
    assert check_everywhere(cases) == {"scalar_sliding", "scalar_depthwise"}
    for graph, _ in cases[4:8]:
        image = write_image(random_plan(graph, ARMV6M, seed=0, variant=0))
        assert image.layouts == {"scalar_sliding"}
        assert fuzz_on_host(image, seed=3, count=300) > 0


def test_a_page_of_sliding_channels_may_start_among_one_inputs_multiples():
    """A page holds three channels."""
    split = 0
    for graph, inputs in short_sliding_layers():
        plan = random_plan(prepare(graph), ARMV6M, seed=0, variant=0, page_bytes=64)
        (planned,) = plan.layers
        split += planned.splittable and planned.variant.params.depth_multiplier > 1
        assert_runs_like_reference(plan, graph, inputs)
    assert split > 3


def addition(first, second, output, activation="NONE"):
    """On every pair of inputs."""
    b = GraphBuilder()
    inputs = [b.input((1, 16, 16, 256), "int8", quantization) for quantization in (first, second)]
    b.add("ADD", inputs, quantization=output, fused_activation_function=activation)
    return prepare(b.graph()), [grid.reshape(1, 1, 16, 16, 256) for grid in np.meshgrid(EVERY_INT8, EVERY_INT8)]


@pytest.mark.slow
def test_sums_are_exact_on_every_pair_of_inputs():
    cases = [
        addition((0.039, -128), (0.104, 4), (0.051, -128), "RELU"),
        addition((0.5, 3), (0.5, -7), (1.0, 0)),  # half of these are ties
        addition((0.3, 127), (0.0001, -128), (0.02, 9)),
        addition((0.01, 0), (0.02, 1), (0.031, -50), "RELU_N1_TO_1"),
    ]
    assert check_everywhere(cases) == {"scalar_add"}


def test_a_sum_too_steep_for_the_estimate_stays_plain():
    assert check_everywhere([addition((1.0, 0), (1.01, 0), (0.004, 0))]) == {"add"}
