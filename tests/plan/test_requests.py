"""Plans that keep their input, and recognising an image whatever it was planned for."""

from dataclasses import replace

import pytest

from packager.image.copies import find_copy
from packager.image.deployable import PackedModel, PlannedModel
from packager.image.writer import write_image
from packager.plan.planner import Planner, planner_for
from packager.plan.request import PlanRequest
from packager.plan.verify import PlanFault, verify
from packager.target.instruction_sets import ARMV7EM, PORTABLE
from tests.support.networks import random_network, tower
from tests.support.plans import ISAS

KEEP_INPUT = PlanRequest(keep_input=True)
ALIGNMENT = 16


@pytest.mark.parametrize("seed", range(10))
def test_no_layer_writes_over_a_kept_input(seed):
    for plan in Planner(random_network(seed)[0], ISAS[seed % len(ISAS)], KEEP_INPUT).candidates():
        assert write_image(plan).keeps_input


def test_verifier_refuses_a_plan_that_loses_a_kept_input():
    plan = Planner(tower([4]), PORTABLE).smallest()
    assert not write_image(plan).keeps_input
    with pytest.raises(PlanFault, match="lost by the end"):
        verify(replace(plan, request=KEEP_INPUT))


@pytest.mark.parametrize("asked", [PlanRequest(), KEEP_INPUT, PlanRequest(page_bytes=256, keep_input=True)])
def test_image_is_recognised_whatever_planned_it(asked):
    graph = tower([32, 2])
    for plan in planner_for(graph, ARMV7EM, asked).trade_off():
        image = write_image(plan, ALIGNMENT)
        stored = {"image_bytes": len(image.data), "checksum": image.checksum, "page_sizes": (0, 256)}
        assert find_copy(graph, ARMV7EM, ALIGNMENT, **stored).image.data == image.data
    assert find_copy(tower([32, 3]), ARMV7EM, ALIGNMENT, **stored) is None


def test_plan_and_its_image_say_the_same():
    planned = PlannedModel(Planner(tower([32, 2]), ARMV7EM).smallest(), ALIGNMENT)
    packed = PackedModel(planned.image)
    for fact in ("isa", "arena_bytes", "page_bytes", "layouts", "streamed", "keeps_input", "size"):
        assert getattr(planned, fact) == getattr(packed, fact)
    assert [layer.constant_bytes for layer in planned.layers] == [layer.constant_bytes for layer in packed.layers]
