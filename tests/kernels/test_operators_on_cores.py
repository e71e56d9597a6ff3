"""Every operator and type gives the reference's results in QEMU, within the stack that the verdict promises."""

import functools

import pytest

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.cores import CORES
from packager.toolchain.footprint import stack_bytes
from tests.support.bare import run_many_in_qemu
from tests.support.graphs import GENERATORS, assert_same_outputs, random_case

pytestmark = pytest.mark.slow

MOST_SPARE_STACK = 128


@functools.cache
def trials():
    """By name: a graph, inputs and expected outputs. The seeds are not those that run on the host."""
    cases = {f"{name}, seed {seed}": random_case(name, seed, samples=1) for name in GENERATORS for seed in (100, 101)}
    graphs = {name: prepare(case.graph) for name, case in cases.items()}
    return {name: (graphs[name], case.inputs, run(graphs[name], case.inputs, True)) for name, case in cases.items()}


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "rv32imc"])
def test_results_and_stack(core):
    images = [write_image(Planner(graph, CORES[core].isa).default()) for graph, _, _ in trials().values()]
    _, inputs, expected = zip(*trials().values(), strict=True)
    jobs = list(zip(images, inputs, strict=True))
    results = run_many_in_qemu(jobs, core, count=True, keep_state=True, expected=expected)
    bound = functools.cache(lambda layouts: stack_bytes(CORES[core], layouts))
    spare = {}
    for name, image, result, wanted in zip(trials(), images, results, expected, strict=True):
        assert_same_outputs(result.outputs, wanted)
        spare[name] = bound(frozenset(image.layouts)) - result.count.stack_used
    assert {name: left for name, left in spare.items() if not 0 <= left <= MOST_SPARE_STACK} == {}
