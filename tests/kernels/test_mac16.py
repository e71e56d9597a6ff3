"""The limits of the kernels for Xtensa's MAC16 and FPU: ties, the largest sums, and every shape of window."""

from itertools import pairwise

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.cores import CORES
from packager.toolchain.bits import bit_field
from packager.toolchain.xtensa_sections import read_sections
from tests.support.bare import run_many_in_qemu
from tests.support.graphs import GENERATORS, assert_same_outputs, random_case
from tests.support.host import run_on_host
from tests.support.plans import random_plan, variant_count
from tests.support.single_layers import CONV, DEPTHWISE, layer, middle_tap_layer, noise, short_sliding_layers

CORE = CORES["xtensa-mac16"]
EVERY_INT8 = np.arange(-128, 128).astype(np.int8)


def check(cases, isa=CORE.isa):
    """Runs each variant of each (graph, inputs) in QEMU and in the C twins. Returns the layouts that ran."""
    jobs = []
    expected = []
    for graph, inputs in cases:
        outputs = run(graph, inputs)
        for variant in range(variant_count(graph, isa)):
            jobs.append((write_image(random_plan(graph, isa, len(jobs), variant)), inputs))
            expected.append(outputs)
    run_many_in_qemu(jobs, CORE, expected=expected)
    for (image, inputs), outputs in zip(jobs, expected, strict=True):
        assert_same_outputs(run_on_host(image, inputs), outputs)
    return {layout for image, _ in jobs for layout in image.layouts}


@pytest.mark.slow
@pytest.mark.parametrize("activation", ["NONE", "RELU", "RELU6"])
def test_every_shift_rounds_as_the_reference_does(activation):
    """With a weight of 1, the inputs take each sum across the point where its output steps."""
    rng = np.random.default_rng(0)
    powers = np.tile(2.0 ** np.arange(-24, 2), 12)
    factors = powers * np.where(rng.random(len(powers)) < 0.3, 1, rng.uniform(1, 2, len(powers)))
    steps = rng.choice([*range(-130, 135), *[700, -700] * 20], len(factors))
    bias = np.clip((steps + 0.5) / factors.astype(np.float32), -(2**29) + 2**16, 2**29 - 2**16).astype(np.int64)
    weights = np.ones((len(factors), 1, 1, 1))
    graph, _ = layer(CONV, (16, 16, 1), weights, factors, bias, fused_activation_function=activation)
    sliding = middle_tap_layer(factors[::7], bias[::7], fused_activation_function=activation)
    layouts = check([(graph, [EVERY_INT8.reshape(1, 16, 16, 1)]), sliding])
    assert layouts >= {"mac16_convolution", "mac16_dense", "scalar_sliding"}


@pytest.mark.slow
@pytest.mark.parametrize("depth", [1, 2, 3, 4, 5, 15, 16, 17, 36, 64, 65, 3000])
def test_extreme_products_keep_to_the_accumulator(depth):
    """The deepest sums pass 2^24, and so 32 bits of the accumulator."""
    pairs = [(127, 127), (-128, -128), (127, -128), (-128, 127), (1, -1), (0, 0)]
    weights = np.tile(pairs, depth)[:, :depth].reshape(-1, 1, 1, depth)
    layouts = check([layer(CONV, (1, 5, depth), weights, 1 / 131 / depth, zero_point=-128)])
    assert layouts >= {"mac16_convolution", "mac16_dense"}


def test_batches_of_channels_meet_chunks_of_inputs():
    cases = [layer(CONV, (1, 2, depth), noise(channels, 1, 1, depth)) for depth in (64, 132) for channels in (32, 65)]
    assert "mac16_dense" in check(cases)


@pytest.mark.slow
def test_a_window_slides_along_rows_of_every_short_length():
    """The images are the base core's, which slide even where the weights have a zero point."""
    assert "scalar_sliding" in check(short_sliding_layers(), isa=CORES["xtensa"].isa)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [CONV, DEPTHWISE])
def test_windows_of_every_shape(kind):
    rng = np.random.default_rng(1)
    cases = []
    for _ in range(24):
        channels = int(rng.choice([2, 3, 4, 8, 12]))
        outputs = channels * int(rng.choice([1, 1, 3]))
        window = rng.integers(1, 6, 2).tolist()
        weights = noise(outputs, *window, channels) if kind == CONV else noise(1, *window, outputs)
        options = {f"stride_{axis}": int(rng.integers(1, 4)) for axis in "hw"}
        options |= {f"dilation_{axis}_factor": int(rng.choice([1, 1, 2])) for axis in "hw"}
        shape = (int(rng.integers(1, 9)), int(rng.integers(1, 24)), channels)
        cases.append(layer(kind, shape, weights, zero_point=int(rng.integers(-128, 128)), **options))
    assert ("mac16_convolution" if kind == CONV else "mac16_depthwise") in check(cases)


@pytest.mark.slow
def test_the_fpu_gives_the_bits_that_software_does():
    images = []
    for name in sorted(GENERATORS):
        case = random_case(name, 1, samples=2)
        graph = prepare(case.graph)
        if any(tensor.dtype == "float32" for tensor in (*graph.inputs, *graph.outputs)):
            images.append((write_image(Planner(graph, CORE.isa).default()), case.inputs))
    assert len(images) > 40
    for hard, soft in zip(run_many_in_qemu(images, CORE), run_many_in_qemu(images, "xtensa"), strict=True):
        for got, wanted in zip(hard.outputs, soft.outputs, strict=True):
            assert got.tobytes() == wanted.tobytes()


def instructions(section):
    """Each one's position and bytes. The lowest four bits tell its length."""
    position = section.start
    while position < len(section.content):
        length = 2 if bit_field(section.content[position], 3, 0) >= 8 else 3
        yield position, section.content[position : position + length]
        position += length


def test_each_loop_starts_within_one_fetched_word():
    """Otherwise every round loses a cycle. GNU as sees to it, but for clang the source must."""
    straddling = []
    loops = 0
    for name, section in read_sections(CORE.name).items():
        code = [] if section.is_constant else list(instructions(section))
        for (_, instruction), (position, first) in pairwise(code):
            if instruction[0] == 0x76 and bit_field(instruction[1], 7, 4) in (8, 9):  # loop and loopnez
                loops += 1
                if position % 4 + len(first) > 4:
                    straddling.append((name, position))
    assert loops > 10
    assert straddling == []
