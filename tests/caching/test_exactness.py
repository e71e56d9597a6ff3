"""A layer gives the same results in passes and from RAM: for any layout, schedule and core."""

import functools

import pytest

from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.cores import CORES
from tests.packing.models import FLOAT_KINDS, scanned
from tests.support.graphs import random_case
from tests.support.host import fuzz_on_host
from tests.support.mixed_networks import mixed_network
from tests.support.networks import random_network
from tests.support.plans import random_plan
from tests.support.trials import TUNED_CORES, Trial, assert_right_in_qemu, assert_right_on_host

pytestmark = pytest.mark.slow

WRAPPERS = ["in_passes", "in_ram"]


@functools.cache
def graphs():
    """Each with its inputs and outputs."""
    found = [random_network(3000 + seed) for seed in range(10)]
    found += [mixed_network(seed, dtype) for seed in range(2) for dtype in ("int16", "float32")]
    found.append(scanned(next(iter(FLOAT_KINDS.values())), 0))
    for kind in ("UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF", "TRANSPOSE_CONV", "BATCH_MATMUL"):
        case = random_case(f"{kind}-int8", 1)
        found.append((case.graph, [each[:2] for each in case.inputs]))
    prepared = [(prepare(graph), inputs) for graph, inputs in found]
    return [(graph, inputs, run(graph, inputs)) for graph, inputs in prepared]


@functools.cache
def trials(core):
    found = []
    for seed, (graph, inputs, expected) in enumerate(graphs()):
        for wrapper in WRAPPERS:
            plan = random_plan(graph, CORES[core].isa, seed, wrapper=wrapper)
            if wrapper in plan.layouts:
                found.append(Trial.of(plan, inputs, expected))
    return found


@pytest.mark.parametrize("core", TUNED_CORES)
def test_the_trials_reach_every_way_of_wrapping(core):
    layers = [planned for trial in trials(core) for planned in trial.plan.layers]
    for wrapper in WRAPPERS:
        own = [planned for planned in layers if planned.variant.layout == wrapper]
        assert any(planned.variant.makes_passes for planned in own), wrapper
        assert any(planned.pace.rate < planned.layer.rows for planned in own), wrapper
    assert any(planned.variant.is_copy and planned.variant.packs.layout == "scan" for planned in layers)


@pytest.mark.parametrize("core", TUNED_CORES)
def test_under_the_sanitizers(core):
    assert_right_on_host(trials(core))


@pytest.mark.parametrize("core", TUNED_CORES)
def test_in_qemu_and_within_the_stack_bound(core):
    assert_right_in_qemu(trials(core), core, checks_stack=True)


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_damaged_images_are_refused_or_harmless(wrapper):
    own = [trial for trial in trials("cortex-m4") if wrapper in trial.plan.layouts]
    for trial in sorted(own, key=lambda trial: trial.plan.cost)[:3]:
        assert fuzz_on_host(trial.image, seed=3, count=1500) > 0
