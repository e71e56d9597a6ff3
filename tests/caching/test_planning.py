"""The planner arranges layers for the flash cache, and foresees their misses."""

from dataclasses import replace

import numpy as np
import pytest

from packager.deploy.loader.way import LoaderWay
from packager.deploy.ways import serial_way
from packager.emulator.cache import CacheSimulation
from packager.fit.duration import estimated_duration
from packager.fit.verdict import Budget
from packager.image.copies import find_copy
from packager.plan.caching.misses import plan_rereads, repeated_misses
from packager.plan.planner import Planner
from packager.plan.request import MissPrice, PlanRequest
from packager.simplify.prepare import prepare
from packager.target.cache import FlashCache
from packager.target.catalog import load_target
from packager.target.instruction_sets import ARMV6M, ARMV7EM
from packager.toolchain.loader_kernels import FIRST_LAYOUTS
from tests.caching.models import heavy_case
from tests.support.micropython import dense_model
from tests.support.networks import random_network
from tests.support.plans import assert_runs_like_reference

PICO2 = load_target("pico2")
FOR_CACHES = {"in_passes", "in_ram"}


def verdict(target=PICO2, **budget):
    return serial_way(target).assess(heavy_case().graph, Budget(**budget))


def blind_verdict(target=PICO2, **budget):
    return verdict(replace(target, cache=None), **budget)


def cycles(found, target=PICO2):
    return estimated_duration(found.deployable, target, found.weights).cycles


@pytest.mark.parametrize("ways", [1, 2, 8])
@pytest.mark.parametrize("sizes", [(1024,), (1104,), (4096,), (600, 320), (904, 200, 96), (400, 400, 400)])
def test_the_expected_misses_are_the_mean_of_simulated_ones(ways, sizes):
    cache = FlashCache(size=1024, ways=ways, line_bytes=8, miss_cycles=1, holds_code=True)
    rng = np.random.default_rng(0)
    simulated = []
    for _ in range(300):
        starts = 8192 * np.arange(len(sizes)) + 8 * rng.integers(0, 128, len(sizes))
        simulation = CacheSimulation(cache)
        simulation.misses(starts, np.array(sizes))
        simulated.append(simulation.misses(starts, np.array(sizes)))
    assert repeated_misses(cache, sizes) == pytest.approx(np.mean(simulated), abs=4)


def test_a_layer_that_overflows_the_cache_is_arranged_for_it():
    assert verdict().deployable.layouts & FOR_CACHES
    assert cycles(verdict()) < 0.6 * cycles(blind_verdict())


def test_passes_serve_where_there_is_no_room_for_a_copy():
    found = verdict(ram=blind_verdict().ram_bytes + 2000)
    assert found.fits and "in_passes" in found.deployable.layouts
    assert cycles(found) < 0.65 * cycles(blind_verdict())


@pytest.mark.parametrize("name", ["nrf52840-dk", "nucleo-f411re", "pico2-micropython"])
def test_wait_states_and_copied_weights_change_no_plan(name):
    target = load_target(name)
    assert verdict(target).deployable.image.data == blind_verdict(target).deployable.image.data


def test_micropython_plans_for_the_cache_where_the_weights_stay_in_flash():
    found = verdict(load_target("feather-m4-micropython"))
    assert found.weights == "in-place" and found.deployable.layouts & FOR_CACHES


def test_a_page_is_as_large_as_repays_its_ram():
    target = load_target("pico-micropython")
    graph = dense_model(0, (100, 100, 500, 500))
    timed, blind = (serial_way(each).assess(graph, Budget()) for each in (target, replace(target, cache=None)))
    assert timed.weights == blind.weights == "paged"
    assert cycles(timed, target) < 0.7 * cycles(blind, target)
    assert serial_way(target).assess(graph, Budget(ram=blind.ram_bytes)).fits


@pytest.mark.parametrize("goal", ["ram", "flash"])
def test_the_cache_takes_no_byte_from_the_smallest_plans(goal):
    smallest = blind_verdict(optimize=goal)
    assert verdict(optimize=goal).deployable.image.data == smallest.deployable.image.data
    assert verdict(**{goal: smallest.total(goal)}).fits


def test_the_first_loader_gets_a_plan_that_it_can_run():
    found = LoaderWay(PICO2, FIRST_LAYOUTS).assess(heavy_case().graph, Budget())
    assert found.fits and found.deployable.layouts <= FIRST_LAYOUTS
    assert "lacks some kernels" in found.notes[-1]


@pytest.mark.parametrize("assess", [verdict, blind_verdict])
def test_a_copy_is_recognised_whether_or_not_it_was_planned_for_the_cache(assess):
    image = assess().deployable.image
    stored = {"image_bytes": len(image.data), "checksum": image.checksum, "codecs": frozenset()}
    found = find_copy(heavy_case().graph, PICO2.core.isa, PICO2.alignment, **stored, miss_price=MissPrice.on(PICO2))
    assert found.image.data == image.data


@pytest.mark.slow
@pytest.mark.parametrize("isa", [ARMV6M, ARMV7EM], ids=lambda isa: isa.name)
def test_every_plan_for_a_tiny_cache_is_right(isa):
    price = MissPrice(FlashCache(size=512, ways=2, line_bytes=8, miss_cycles=56, holds_code=False), 40)
    used = set()
    for seed in range(20):
        graph, inputs = random_network(4000 + seed)
        graph = prepare(graph)
        planner = Planner(graph, isa, PlanRequest(keep_input=seed % 4 == 0, miss_price=price))
        for plan in planner.trade_off():
            if plan.layouts & FOR_CACHES:
                used |= plan.layouts
                assert_runs_like_reference(plan, graph, inputs)
        blind = Planner(graph, isa).fastest()
        assert plan_rereads(price.cache, planner.fastest()) <= plan_rereads(price.cache, blind)
    assert used >= FOR_CACHES
