"""On each side of a limit of the DSP layouts, the right one is chosen, and gives the reference's bits."""

import functools
from dataclasses import replace

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.lowering.lower import lower
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.simplify.optimize import optimize
from packager.target.instruction_sets import ARMV7EM
from tests.support.bare import run_many_in_qemu
from tests.support.graphs import assert_same_outputs
from tests.support.host import HostFailure, fuzz_on_host, run_on_host
from tests.support.plans import random_plan, variant_count
from tests.support.single_layers import CONV, DEPTHWISE, addition, layer, noise, powers

TILES = {"armv7em_convolution"}
DENSE = {"armv7em_dense"}
TAPS = {"armv7em_depthwise"}


# Each case is its name, the layouts that it must be offered, and a graph with its inputs.


def shift_cases():
    for fraction in (0.5, 0.7, 0.999999):  # a power of two has the most ties
        factors = powers(range(-1, -35, -1), fraction)
        # Sums on both sides of zero, large enough to show through all but the longest shifts.
        bias = np.minimum(40 / factors, 2**30) * (-1) ** np.arange(34)
        small = np.clip(bias, -(2**22), 2**22)
        weights = noise(34, 1, 2, 3)
        yield f"right shifts of {fraction}", TILES, layer(CONV, (2, 4, 3), weights, factors, small)
        yield f"large biases by {fraction}", DENSE, layer(CONV, (2, 4, 3), weights, factors, bias)
        yield f"depthwise by {fraction}", TAPS, layer(DEPTHWISE, (3, 4, 34), noise(1, 3, 3, 34), factors, bias)
        factors = powers(range(-2, 5), fraction)
        yield f"left shifts of {fraction}", DENSE, layer(CONV, (2, 4, 3), noise(7, 1, 2, 3) // 40, factors)
        yield f"depthwise left by {fraction}", TAPS, layer(DEPTHWISE, (3, 4, 7), noise(1, 3, 3, 7) // 40, factors)
    for factor in (0.01, 0.7, 3):
        yield f"one rescale of {factor}", DENSE, layer(CONV, (1, 1, 9), noise(6, 1, 1, 9) // 40, factor)


def weight_cases():
    for depth, layouts in ((516, TILES), (517, DENSE)):  # 128 * 127 * 516 is just under 2^23
        weights = np.array([127, 127, 127, -127, -127, 127, -127, -127], np.int8).repeat(depth).reshape(8, 1, 1, depth)
        yield f"sums of {depth}", layouts, layer(CONV, (1, 6, depth), weights, 2.0**-17, stride_w=2)
    for first, layouts in ((0, TILES), (-1, DENSE)):
        weights = noise(4, 1, 2, 5)
        weights[:, 0, 0, 0] = -128, 127, first, -128
        yield f"-128 paired with {first}", layouts, layer(CONV, (2, 4, 5), weights)
    for bias, layouts in ((2**23 - 1, TILES), (2**23, DENSE)):
        biases = [bias, -bias, -bias, bias]
        yield f"bias of {bias}", layouts, layer(CONV, (2, 4, 5), noise(4, 1, 2, 5), 2.0**-17, biases)


def shape_cases():
    for depth in range(4, 41, 3):  # every way through the unrolled loops
        yield f"depth {depth}", TILES | DENSE, layer(CONV, (2, 4, depth), noise(depth % 8 + 1, 1, 1, depth))
    for width in (1, 2, 3, 4, 5, 14):  # rows shorter than a word, and words that hang over either end
        yield f"rows of {width}", TILES, layer(CONV, (5, width, 1), noise(3, 4, 6, 1), zero_point=-77)
    for channels in (4, 5, 6, 7, 9):
        weights = noise(1, channels - 3, 3, channels)
        yield f"{channels} channels", TAPS, layer(DEPTHWISE, (6, 7, channels), weights, zero_point=55, stride_w=2)
    yield "3 channels", TILES, layer(DEPTHWISE, (4, 5, 3), noise(1, 3, 3, 3))
    for padding in ("SAME", "VALID"):
        options = {"padding": padding, "fused_activation_function": "RELU6", "zero_point": 9}
        yield f"multiplier, {padding}", TAPS, layer(DEPTHWISE, (4, 5, 3), noise(1, 3, 3, 9), **options)
    for scales in ((0.5, 0.5), (0.5, 0.25), (0.3, 0.7), (1e-6, 1.0), (1.0, 1e-12)):
        yield f"sum of {scales}", {"armv7em_add"}, addition(*scales, count=85)
    yield "clamped sum", {"armv7em_add"}, addition(0.1, 0.2, count=2, fused_activation_function="RELU6")


def weight_zero_cases():
    for zero, layouts in ((-128, DENSE), (-127, TILES), (127, TILES)):
        offsets = {"zero_point": 31, "weight_zero": zero}
        yield f"weights around {zero}", layouts, layer(CONV, (4, 9, 3), noise(5, 3, 3, 3), 2.0**-13, **offsets)
        yield f"taps around {zero}", TAPS, layer(DEPTHWISE, (4, 5, 6), noise(1, 3, 3, 6), 2.0**-11, **offsets)
    yield "3 channels around 9", TILES, layer(DEPTHWISE, (4, 5, 3), noise(1, 3, 3, 3), weight_zero=9)
    for depth, layouts in ((1024, TILES), (1025, DENSE)):  # inputs of -128 add up to four halfwords of -32768
        weights = noise(3, 1, 1, depth) // 16 + 100
        yield f"totals of {depth}", layouts, layer(CONV, (1, 6, depth), weights, 2.0**-11, weight_zero=100, stride_w=2)
    for depth, layouts in ((258, TILES), (259, DENSE)):  # 128 * 254 * 258 is just under 2^23
        weights = np.full((2, 1, 1, depth), 127, np.int8)
        graph = layer(CONV, (1, 6, depth), weights, 2.0**-17, weight_zero=-127, stride_w=2)
        yield f"offset sums of {depth}", layouts, graph


CASES = {
    name: (layouts, *case)
    for name, layouts, case in (*shift_cases(), *weight_cases(), *shape_cases(), *weight_zero_cases())
}


@functools.cache
def trials(name):
    """Each is an image, its inputs and the outputs expected."""
    _, graph, inputs = CASES[name]
    plans = [random_plan(graph, ARMV7EM, 0, variant) for variant in range(variant_count(graph, ARMV7EM))]
    return [(write_image(plan), inputs, run(graph, inputs)) for plan in plans]


@pytest.mark.parametrize("name", CASES)
def test_layout_and_portable_twin(name):
    layouts, graph, _ = CASES[name]
    (lowered,) = lower(optimize(graph), ARMV7EM).layers
    assert {variant.layout for variant in lowered.variants} == layouts
    for image, inputs, expected in trials(name):
        assert_same_outputs(run_on_host(image, inputs, expected=expected), expected)


def test_assembly():
    images, inputs, expected = zip(*(trial for name in CASES for trial in trials(name)), strict=True)
    results = run_many_in_qemu(list(zip(images, inputs, strict=True)), "cortex-m4")
    for result, wanted in zip(results, expected, strict=True):
        assert_same_outputs(result.outputs, wanted)


FUZZED = ["rows of 3", "rows of 14", "left shifts of 0.7", "multiplier, VALID", "clamped sum"]


@pytest.mark.parametrize("name", [*FUZZED, "weights around 127", "weights around -128", "taps around 127"])
def test_damage_is_refused_or_harmless(name):
    assert fuzz_on_host(trials(name)[0][0], seed=5, count=3000) > 0


def test_an_output_over_the_list_of_taps_is_refused():
    _, graph, inputs = CASES["multiplier, VALID"]
    plan = Planner(graph, ARMV7EM).default()
    moved = replace(plan.layers[0], scratch=plan.placements[plan.graph.outputs[0]].offset)
    image = write_image(replace(plan, layers=(moved,), arena_bytes=plan.arena_bytes + moved.variant.scratch_bytes))
    with pytest.raises(HostFailure, match="refused"):
        run_on_host(image, inputs)


def test_an_input_right_after_the_scratch_is_not_taken_for_padding():
    graph, inputs = layer(DEPTHWISE, (4, 5, 2), noise(1, 3, 3, 4), padding="VALID")
    plan = Planner(graph, ARMV7EM).default()
    (planned,) = plan.layers
    source = plan.graph.inputs[0]
    start = plan.arena_bytes + planned.variant.scratch_bytes
    plan = replace(
        plan,
        layers=(replace(planned, scratch=plan.arena_bytes),),
        placements={**plan.placements, source: replace(plan.placements[source], offset=start)},
        arena_bytes=start + source.nbytes,
    )
    assert_same_outputs(run_on_host(write_image(plan), inputs), run(graph, inputs))
