"""The audio kernels give what the reference gives, on the host and on each core, and damaged images do no harm."""

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.target.cores import CORES
from packager.target.instruction_sets import PORTABLE
from tests.audio.graphs import FFT_LENGTHS, microfrontend_case, spectrogram_case, wake_word_case
from tests.support.bare import run_many_in_qemu
from tests.support.graphs import assert_same_outputs
from tests.support.host import fuzz_on_host, run_on_host
from tests.support.plans import random_plan

CASES = [
    *((microfrontend_case, seed) for seed in range(16)),
    *((spectrogram_case, seed) for seed in range(24)),
    *((wake_word_case, seed) for seed in range(4)),
]


@pytest.mark.parametrize(("make", "seed"), CASES)
def test_on_the_host(make, seed):
    graph, inputs = make(seed)
    expected = run(graph, inputs, keep_state=True)
    image = write_image(random_plan(graph, PORTABLE, seed))
    assert_same_outputs(run_on_host(image, inputs, keep_state=True, expected=expected), expected)


@pytest.mark.slow
@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"])
def test_on_each_core(core):
    cases = [make(seed) for make, seed in CASES if seed < 8]
    jobs = [(write_image(Planner(graph, CORES[core].isa).default()), inputs) for graph, inputs in cases]
    expected = [run(graph, inputs, keep_state=True) for graph, inputs in cases]
    for result, wanted in zip(run_many_in_qemu(jobs, core, keep_state=True), expected, strict=True):
        assert_same_outputs(result.outputs, wanted)


@pytest.mark.slow
@pytest.mark.parametrize(("make", "seed"), [(microfrontend_case, 0), (spectrogram_case, 6), (wake_word_case, 2)])
def test_damaged_image_is_refused_or_harmless(make, seed):
    graph, _ = make(seed)
    assert fuzz_on_host(write_image(Planner(graph, PORTABLE).smallest()), seed=1, count=3000) > 0


@pytest.mark.parametrize("seed", range(len(FFT_LENGTHS)))
def test_the_reference_rounds_a_spectrum_as_the_kernel_does(seed):
    graph, inputs = spectrogram_case(seed)
    image = write_image(Planner(graph, PORTABLE).default())
    np.testing.assert_array_equal(run_on_host(image, inputs), run(graph, inputs))


def test_the_wake_word_cases_do_fire():
    graph, inputs = wake_word_case(2)
    _, states = run(graph, inputs, keep_state=True)
    assert 2 < states[-1, 0] <= 60 / 6
