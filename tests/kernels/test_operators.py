"""Every operator and type that the reference runs gives the same on the device's portable kernels."""

import pytest

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.instruction_sets import PORTABLE
from tests.support.graphs import GENERATORS, assert_same_outputs, random_case
from tests.support.host import fuzz_on_host, run_on_host
from tests.support.speed import slow


def planned(name, seed):
    case = random_case(name, seed)
    graph = prepare(case.graph)
    return case, graph, write_image(Planner(graph, PORTABLE).smallest())


@pytest.mark.parametrize("seeds", [range(2), slow(range(2, 6))], ids=["first", "more"])
@pytest.mark.parametrize("name", sorted(GENERATORS))
def test_matches_reference(name, seeds):
    for seed in seeds:
        case, graph, image = planned(name, seed)
        expected = run(graph, case.inputs, case.keep_state)
        assert_same_outputs(run_on_host(image, case.inputs, case.keep_state, expected=expected), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(GENERATORS))
def test_damaged_image_is_refused_or_harmless(name):
    assert fuzz_on_host(planned(name, 0)[2], seed=1, count=500) > 0
