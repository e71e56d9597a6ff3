"""The verifier refuses plans that are wrong by a little."""

from dataclasses import replace

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.plan import CONTEXT_BYTES
from packager.plan.planner import Planner
from packager.plan.verify import PlanFault, verify
from packager.reference.execute import run
from packager.target.instruction_sets import ARMV7EM, PORTABLE
from tests.support.graphs import assert_same_outputs
from tests.support.graphs.builder import GraphBuilder
from tests.support.host import run_on_host
from tests.support.networks import random_network, tower
from tests.support.plans import random_plan


def with_placement(plan, tensor, **changes):
    old = plan.placements[tensor]
    new = replace(old, **changes)
    return replace(plan, placements={key: new if place is old else place for key, place in plan.placements.items()})


def test_overlap_has_no_word_to_spare():
    plan = Planner(tower([4]), PORTABLE).smallest()
    (source,) = plan.graph.inputs
    (output,) = plan.graph.outputs
    assert plan.arena_bytes < source.nbytes + output.nbytes
    with pytest.raises(PlanFault, match="yet to read"):
        verify(with_placement(plan, source, offset=plan.placements[source].offset - 4))


def test_ring_has_no_row_to_spare():
    plan = Planner(tower([32, 2]), PORTABLE).smallest()
    tensor, ring = next(item for item in plan.placements.items() if item[1].ring_rows)
    with pytest.raises(PlanFault, match="where it is not"):
        verify(with_placement(plan, tensor, ring_rows=ring.ring_rows - 1))


def test_layer_may_not_run_ahead_or_stop_short():
    plan = Planner(tower([32, 2]), PORTABLE).smallest()
    first, last = plan.layers
    early = replace(last, pace=last.pace._replace(lag=last.pace.lag - 1))
    with pytest.raises(PlanFault, match="where it is not"):
        verify(replace(plan, layers=(first, early)))
    with pytest.raises(PlanFault, match="does not finish"):
        verify(replace(plan, loops=(replace(plan.loops[0], iterations=plan.loops[0].iterations - 1),)))


def test_moved_buffer_is_caught_or_harmless():
    caught = 0
    for seed in range(80):
        graph, inputs = random_network(seed, layers=5)
        plan = random_plan(graph, ARMV7EM, seed)
        rng = np.random.default_rng(seed)
        tensor = list(plan.placements)[rng.integers(len(plan.placements))]
        offset = max(plan.placements[tensor].offset + 4 * int(rng.choice([-40, -3, -1, 1, 3, 40])), 0)
        moved = with_placement(plan, tensor, offset=offset)
        try:
            verify(moved)
        except PlanFault:
            caught += 1
        else:
            assert_same_outputs(run_on_host(write_image(moved), inputs), run(graph, inputs))
    assert 20 < caught < 80


def test_output_may_not_bury_a_consumed_input():
    b = GraphBuilder()
    b.add("LEAKY_RELU", [b.input((1, 32), "int8", (1.0, 0))], alpha=0.5)
    plan = Planner(b.graph(), PORTABLE).smallest()
    buried = with_placement(plan, plan.graph.inputs[0], offset=plan.placements[plan.graph.outputs[0]].offset)
    with pytest.raises(PlanFault, match="no room for a mark"):
        verify(buried)


@pytest.mark.parametrize("shape", [(1, 4, 6, 1), (1, 4, 1, 8)])
def test_broadcast_input_is_needed_until_its_last_repeat(shape):
    b = GraphBuilder()
    narrow = b.input(shape)
    b.add("MUL", [narrow, b.constant(np.arange(192).reshape(1, 4, 6, 8), "float32")])
    plan = Planner(b.graph(), PORTABLE).smallest()
    (narrow,) = plan.graph.inputs
    (output,) = plan.graph.outputs
    assert plan.arena_bytes < CONTEXT_BYTES + narrow.nbytes + output.nbytes
    with pytest.raises(PlanFault, match="yet to read"):
        verify(with_placement(plan, narrow, offset=plan.placements[output].offset + narrow.nbytes))
