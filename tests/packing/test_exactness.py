"""Packed equals unpacked: for any weights, layout, schedule and core, and to the bit for floats too."""

import functools

import pytest

from packager.image.writer import image_size, write_image
from packager.plan.layouts.packed import PACKED_LAYOUTS
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.catalog import load_target
from packager.target.cores import CORES
from tests.micropython.native import run_native
from tests.packing.models import FLOAT_KINDS, INTEGER_KINDS, scanned, with_weights
from tests.support.graphs import assert_same_outputs, random_case
from tests.support.host import fuzz_on_host, run_on_host
from tests.support.mixed_networks import mixed_network
from tests.support.networks import random_network
from tests.support.plans import random_plan
from tests.support.trials import TUNED_CORES, Trial, assert_right_in_qemu

pytestmark = pytest.mark.slow

OTHER_LAYERS = ["UNIDIRECTIONAL_SEQUENCE_LSTM", "SVDF", "TRANSPOSE_CONV", "BATCH_MATMUL"]


def graphs():
    """Each with its inputs and a codec."""
    integer_kinds = list(INTEGER_KINDS.values())
    float_kinds = list(FLOAT_KINDS.values())
    for seed in range(36):
        graph, inputs = mixed_network(seed, "int16") if seed % 5 == 4 else random_network(2000 + seed)
        codec = "packed_codes" if seed % 3 == 2 or seed % 12 >= 9 else "packed_bits"
        yield with_weights(graph, integer_kinds[seed % 12], seed), inputs, codec
    for seed in range(21):
        graph, inputs = mixed_network(seed, "float32")
        yield with_weights(graph, float_kinds[seed % 7], seed), inputs, "packed_floats"
    for seed in range(3):
        yield *scanned(float_kinds[2 * seed], seed), "packed_floats"
    for seed in range(16):
        kind = OTHER_LAYERS[seed % 4]
        is_float = seed >= 8
        case = random_case(f"{kind}-float32" if is_float else f"{kind}-int8", seed)
        make = float_kinds[seed % 7] if is_float else INTEGER_KINDS["2 bits"]
        codec = "packed_floats" if is_float else "packed_codes"
        yield with_weights(case.graph, make, seed), [each[:2] for each in case.inputs], codec


@functools.cache
def graphs_by_trial(core):
    found = {}
    for seed, (graph, inputs, codec) in enumerate(graphs()):
        prepared = prepare(graph)
        plan = random_plan(prepared, CORES[core].isa, seed, page_bytes=128 if seed % 7 in (3, 5) else 0, codec=codec)
        if plan.layouts & PACKED_LAYOUTS:
            found[Trial.of(plan, inputs, run(prepared, inputs))] = prepared
    return found


def trials(core):
    return list(graphs_by_trial(core))


def packed_layers(core):
    return [planned for trial in trials(core) for planned in trial.plan.layers if planned.variant.packs]


@pytest.mark.parametrize("core", TUNED_CORES)
def test_the_trials_reach_every_way_of_unpacking(core):
    layers = packed_layers(core)
    for layout in PACKED_LAYOUTS:
        own = [planned for planned in layers if planned.variant.layout == layout]
        assert any(planned.splittable for planned in own), layout
        assert any(planned.variant.makes_passes and not planned.splittable for planned in own), layout
        assert any(planned.pace.rate < planned.layer.rows for planned in own), layout
    assert any(planned.variant.packs.layout == "scan" for planned in layers)
    assert any(view.tensor.is_constant for planned in layers for view in planned.layer.inputs)


@pytest.mark.parametrize("core", TUNED_CORES)
def test_under_the_sanitizers(core):
    for seed, (trial, graph) in enumerate(graphs_by_trial(core).items()):
        plan = trial.plan
        outputs = run_on_host(trial.image, trial.inputs, page_bytes=plan.page_bytes, expected=trial.expected)
        assert_same_outputs(outputs, trial.expected)
        assert image_size(plan).total == len(trial.image.data)
        if "packed_floats" in plan.layouts:
            unpacked = run_on_host(write_image(random_plan(graph, plan.isa, seed)), trial.inputs)
            assert [each.tobytes() for each in outputs] == [each.tobytes() for each in unpacked]


@pytest.mark.parametrize("core", TUNED_CORES)
def test_in_qemu_and_within_the_stack_bound(core):
    assert_right_in_qemu(trials(core), core, checks_stack=True)


@pytest.mark.parametrize("layout", sorted(PACKED_LAYOUTS))
def test_on_xtensa(layout):
    own = [trial for trial in trials("xtensa") if layout in trial.plan.layouts]
    for is_paged in (False, True):
        trial = next(trial for trial in own if bool(trial.plan.page_bytes) == is_paged)
        outputs = run_native(load_target("esp32-micropython"), trial.image, trial.inputs)[0]
        assert_same_outputs(outputs, trial.expected)


@pytest.mark.parametrize("layout", sorted(PACKED_LAYOUTS))
def test_damaged_images_are_refused_or_harmless(layout):
    own = [trial for trial in trials("cortex-m4") if layout in trial.plan.layouts]
    quickest = sorted(own, key=lambda trial: trial.plan.cost)
    for is_paged in (False, True):
        for trial in [trial for trial in quickest if bool(trial.plan.page_bytes) == is_paged][:2]:
            assert fuzz_on_host(trial.image, seed=3, count=1500) > 0
