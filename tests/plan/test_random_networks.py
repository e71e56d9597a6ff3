"""Planned networks give the reference's outputs, in arenas of noise with the sanitizers as their fence."""

import random

import pytest

from packager.image.writer import write_image
from packager.plan.planner import SPEED_TOLERANCE, Planner
from packager.target.instruction_sets import ARMV7EM
from tests.support.networks import random_network
from tests.support.plans import ISAS, assert_runs_like_reference, random_plan
from tests.support.speed import mostly_slow


def within(planner, budget, goal="speed"):
    return planner.choose(goal, lambda plan: plan.arena_bytes, lambda plan: plan.arena_bytes <= budget)


@pytest.mark.parametrize("seed", mostly_slow(range(60)))
def test_random_budget(seed):
    graph, inputs = random_network(seed)
    planner = Planner(graph, ISAS[seed % len(ISAS)])
    lowest = planner.smallest().arena_bytes
    highest = planner.fastest().arena_bytes
    budget = random.Random(seed).randint(lowest, max(lowest, highest))
    plan = within(planner, budget)
    assert plan.arena_bytes <= budget
    assert_runs_like_reference(plan, graph, inputs)


@pytest.mark.parametrize("seed", mostly_slow(range(100, 250)))
def test_random_schedule(seed):
    graph, inputs = random_network(seed)
    page_bytes = random.Random(seed).choice([0, 0, 64, 1024])
    assert_runs_like_reference(random_plan(graph, ISAS[seed % len(ISAS)], seed, page_bytes=page_bytes), graph, inputs)


@pytest.mark.parametrize("seed", mostly_slow(range(30)))
def test_choices_are_consistent(seed):
    planner = Planner(random_network(seed)[0], ARMV7EM)
    fastest = planner.fastest()
    default = planner.default()
    smallest = planner.smallest()
    assert smallest.arena_bytes <= default.arena_bytes <= fastest.arena_bytes
    assert default.cost <= fastest.cost * SPEED_TOLERANCE + 1
    assert within(planner, 10**9, "ram").arena_bytes == smallest.arena_bytes
    for plan in planner.trade_off():
        assert within(planner, plan.arena_bytes).arena_bytes <= plan.arena_bytes
    assert within(planner, smallest.arena_bytes - 1).arena_bytes == smallest.arena_bytes


def test_same_model_gives_same_bytes():
    first, second = (write_image(Planner(random_network(3)[0], ARMV7EM).smallest()).data for _ in range(2))
    assert first == second
