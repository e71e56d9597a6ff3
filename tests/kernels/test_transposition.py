"""The layout `transpose`, in each of its forms, and what the planner makes of them at a model's edge."""

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.instruction_sets import ARMV7EM, PORTABLE
from tests.support.channels_first import ChannelsFirst
from tests.support.graphs.builder import GraphBuilder
from tests.support.host import fuzz_on_host, run_on_host
from tests.support.plans import random_plan, variant_count
from tests.support.trials import Trial, assert_right_in_qemu

MATRICES = [(3, 96), (96, 3), (3, 25), (40, 13), (13, 40), (7, 11), (16, 32)]


def every_variant(shape, dtype):
    builder = GraphBuilder()
    builder.add("TRANSPOSE", [builder.input((1, *shape), dtype), builder.constant([0, 2, 1])])
    graph = prepare(builder.graph())
    samples = np.random.default_rng(0).integers(-128, 128, (2, *shape)).astype(dtype)
    for variant in range(variant_count(graph, PORTABLE)):
        yield Trial.of(random_plan(graph, PORTABLE, 0, variant), [samples], [samples.transpose(0, 2, 1)])


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
@pytest.mark.parametrize("shape", MATRICES)
def test_every_variant_transposes(shape, dtype):
    for trial in every_variant(shape, dtype):
        np.testing.assert_array_equal(run_on_host(trial.image, trial.inputs, expected=trial.expected), trial.expected)


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "rv32imc"])
def test_every_variant_transposes_on_the_cores(core):
    trials = [each for shape in MATRICES for dtype in ("int8", "int16") for each in every_variant(shape, dtype)]
    assert_right_in_qemu(trials, core)


@pytest.mark.parametrize(("shape", "dtype"), [((3, 48), "int8"), ((25, 3), "int16")])
def test_a_damaged_image_is_refused_or_harmless(shape, dtype):
    for trial in every_variant(shape, dtype):
        assert fuzz_on_host(trial.image, seed=1, count=400) > 0


def picture_network(*, channels_first):
    net = ChannelsFirst((1, 3, 32, 32) if channels_first else (1, 32, 32, 3), "int8")
    x = net.input if channels_first else net.transpose(net.input, (0, 3, 1, 2))
    return net, prepare(net.graph(net.emit("MEAN", net.convolution(net.convolution(x, 8), 8), [2, 3])))


@pytest.mark.parametrize(("keep_input", "most_ratio"), [(False, 1.02), (True, 1.1)])
def test_planes_take_little_more_ram_than_pixels(keep_input, most_ratio):
    request = PlanRequest(keep_input=keep_input)
    _, twin = picture_network(channels_first=False)
    net, graph = picture_network(channels_first=True)
    plan = Planner(graph, ARMV7EM, request).smallest()
    assert plan.arena_bytes <= most_ratio * Planner(twin, ARMV7EM, request).smallest().arena_bytes
    samples = net.samples()
    np.testing.assert_array_equal(run_on_host(write_image(plan), samples), run(graph, samples))
    assert fuzz_on_host(write_image(plan), seed=2, count=100) > 0
