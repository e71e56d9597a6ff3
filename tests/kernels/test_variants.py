"""Every variant that a core offers gives the reference's bits: in portable C, in Unicorn and in QEMU.

Plans are random, so that each kernel meets rings, partial tiles and outputs that overlap their inputs.
"""

import functools

import pytest

from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.cores import CORES
from tests.support.bare import run_in_unicorn
from tests.support.graphs import assert_same_outputs, random_case
from tests.support.host import fuzz_on_host
from tests.support.networks import random_network
from tests.support.plans import random_plan, variant_count
from tests.support.trials import TUNED_CORES, Trial, assert_right_in_qemu, assert_right_on_host

pytestmark = pytest.mark.slow

SINGLE_LAYERS = [
    *("CONV_2D-int8", "CONV_2D-int8-explicit_padding", "CONV_2D-int8-grouped"),
    *("DEPTHWISE_CONV_2D-int8", "DEPTHWISE_CONV_2D-int8-explicit_padding"),
    *("CONV_2D-int8-asymmetric", "DEPTHWISE_CONV_2D-int8-asymmetric"),
    *("FULLY_CONNECTED-int8", "ADD-int8", "MAX_POOL_2D-int8"),
]


def graphs():
    for name in SINGLE_LAYERS:
        for seed in range(12):
            case = random_case(name, seed, samples=2)
            yield prepare(case.graph), case.inputs
    yield from (random_network(1000 + seed) for seed in range(30))


@functools.cache
def trials(core):
    isa = CORES[core].isa
    found = []
    for seed, (graph, inputs) in enumerate(graphs()):
        expected = run(graph, inputs)
        for variant in range(variant_count(graph, isa)):
            plan = random_plan(graph, isa, seed, variant, page_bytes=32 if seed % 4 == 3 else 0)
            found.append(Trial.of(plan, inputs, expected))
    return found


@pytest.mark.parametrize("core", TUNED_CORES)
def test_portable_twin(core):
    assert_right_on_host(trials(core))


@pytest.mark.parametrize("core", [core for core in TUNED_CORES if CORES[core].unicorn_model])
def test_in_unicorn(core):
    for trial in trials(core):
        result = run_in_unicorn(trial.image, core, trial.inputs, expected=trial.expected)
        assert_same_outputs(result.outputs, trial.expected)


@pytest.mark.parametrize("core", TUNED_CORES)
def test_in_qemu(core):
    assert_right_in_qemu(trials(core), core)


@pytest.mark.parametrize("core", TUNED_CORES)
def test_damaged_images_are_refused_or_harmless(core):
    """The quickest images of each layout, and of each kind of schedule."""
    chosen = {}
    for trial in sorted(trials(core), key=lambda trial: trial.plan.cost):
        plan = trial.plan
        for layout in plan.layouts:
            group = chosen.setdefault((layout, plan.streamed, plan.page_bytes > 0), [])
            if len(group) < 2:
                group.append(trial.image)
    for image in dict.fromkeys(image for group in chosen.values() for image in group):
        assert fuzz_on_host(image, seed=2, count=400) > 0
