"""What an instruction set's file says is what planning and the runtime go by."""

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.cores import CORES, M4_WITHOUT_FPU
from packager.target.instruction_sets import INSTRUCTION_SETS
from tests.support.bare import run_in_unicorn
from tests.support.graphs import GraphBuilder, assert_same_outputs
from tests.support.host import run_on_host
from tests.support.single_layers import CONV, layer, noise
from tools.bare.jobs import BareFailure


def float_layer():
    rng = np.random.default_rng(0)
    b = GraphBuilder()
    b.add("FULLY_CONNECTED", [b.input((1, 64)), b.constant(rng.standard_normal((32, 64)), "float32")])
    return prepare(b.graph()), [rng.standard_normal((1, 64)).astype(np.float32)]


@pytest.mark.slow
@pytest.mark.parametrize("core", [CORES["cortex-m4"], M4_WITHOUT_FPU], ids=lambda core: core.name)
def test_floats_are_priced_by_whether_there_is_an_fpu(core):
    """The two differ more than tenfold, so neither would pass at the other's price."""
    graph, inputs = float_layer()
    plan = Planner(graph, core.isa).default()
    result = run_in_unicorn(write_image(plan), core, inputs, count=True, expected=run(graph, inputs), trimmed=True)
    assert 0.5 < plan.cost / result.count.instructions < 2


@pytest.mark.parametrize("planned_for", INSTRUCTION_SETS)
def test_the_host_and_the_runtime_agree_on_which_images_a_core_runs(planned_for):
    graph, inputs = layer(CONV, (3, 4, 5), noise(6, 3, 3, 5))
    image = write_image(Planner(graph, INSTRUCTION_SETS[planned_for]).default())
    expected = run(graph, inputs)
    assert CORES["x64"].isa.runs(image.isa)
    assert_same_outputs(run_on_host(image, inputs), expected)
    for name in ("cortex-m0plus", "cortex-m4", "rv32imc"):
        if CORES[name].isa.runs(image.isa):
            run_in_unicorn(image, name, inputs, expected=expected)
        else:
            with pytest.raises(BareFailure, match="was refused"):
                run_in_unicorn(image, name, inputs)
