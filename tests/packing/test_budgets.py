"""Flash as a budget and as a goal: what gets packed, what the verdict says, and what a refusal does."""

import functools
import re
from dataclasses import replace

import numpy as np
import pytest

from packager import api
from packager.deploy.loader.way import LoaderWay
from packager.fit.verdict import Budget
from packager.formats.tflite.writer import write_tflite
from packager.image.copies import find_copy
from packager.image.writer import write_image
from packager.plan.layouts import LAYOUT_IDS
from packager.plan.layouts.packed import PACKED_LAYOUTS
from packager.plan.packing import ladder
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.target.catalog import load_target
from tests.packing.models import INTEGER_KINDS, classifier, with_weights
from tests.samples.models import Tiny
from tests.support.bare import run_in_unicorn
from tests.support.command import mcupack
from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import add_filter, tower

M4 = load_target("generic-m4")


@functools.cache
def graph():
    return classifier(lambda rng, shape: INTEGER_KINDS["bell"](rng, shape).clip(-100, 100) // 16)


def verdict(**budget):
    return LoaderWay(M4).assess(graph(), Budget(**budget))


def codecs(found):
    return [layer.codec for layer in found.deployable.layers]


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "four_bits.tflite"
    path.write_bytes(write_tflite(graph()))
    return path


def test_a_budget_that_does_not_bind_changes_no_byte_and_looks_at_no_weight(model, monkeypatch):
    plain = verdict()
    monkeypatch.delattr(ladder, "ladders")
    assert verdict(flash=plain.flash_bytes).deployable.image.data == plain.deployable.image.data
    assert list(api.check(model, "generic-m4", flash=plain.flash_bytes + 100).plans) == ["speed", "ram"]


def test_a_falling_budget_packs_more_and_more():
    plain = verdict()
    smallest = verdict(optimize="flash")
    assert smallest.flash_bytes < plain.flash_bytes - 9000
    budgets = range(plain.flash_bytes - 2000, smallest.flash_bytes, -1500)
    found = [verdict(flash=budget) for budget in (*budgets, smallest.flash_bytes)]
    assert all(each.fits for each in found)
    assert codecs(found[0]).count(None) == len(codecs(plain)) - 1
    assert found[0].deployable.cost < 1.1 * plain.deployable.cost < found[-1].deployable.cost
    assert not verdict(flash=smallest.flash_bytes - 1).fits


def test_the_scratch_counts_and_a_ram_budget_makes_it_smaller():
    flash = verdict().flash_bytes - 6000
    roomy = verdict(flash=flash)
    least = verdict(flash=flash, optimize="ram")
    assert least.fits and least.ram_bytes < roomy.ram_bytes
    assert verdict(flash=flash, ram=least.ram_bytes).fits
    within = verdict(optimize="flash", ram=least.ram_bytes)
    assert within.fits and within.flash_bytes <= flash


def two_kinds_of_depthwise():
    b = RandomBuilder(np.random.default_rng(0))
    x = b.source((1, 5, 5, 32), "int8", (0.05, 3))
    for padding in ("SAME", "VALID"):  # the first is quicker sliding, and the second is not
        x = add_filter(b, "DEPTHWISE_CONV_2D", x, (1, 3, 3, 32), padding=padding, stride_h=1, stride_w=1)
    return b.graph()


def test_a_second_depthwise_kernel_is_left_out_where_code_takes_ram_that_is_short():
    def ram_bytes(plan):
        return plan.arena_bytes + 2000 * len(plan.layouts)

    planner = Planner(two_kinds_of_depthwise(), M4.core.isa)
    assert len(planner.choose("speed", ram_bytes, lambda plan: True).layouts) == 2
    assert planner.choose("speed", ram_bytes, lambda plan: ram_bytes(plan) < 4000).layouts == {"armv7em_sliding"}
    assert planner.choose("ram", ram_bytes, lambda plan: True).layouts == {"armv7em_sliding"}


def test_a_second_depthwise_kernel_is_left_out_where_flash_is_short():
    both = two_kinds_of_depthwise()
    roomy = LoaderWay(M4).assess(both, Budget())
    assert roomy.deployable.layouts == {"armv7em_sliding", "armv7em_depthwise"}
    for budget in (Budget(flash=roomy.flash_bytes - 1000), Budget(optimize="flash")):
        tight = LoaderWay(M4).assess(both, budget)
        assert tight.fits and tight.deployable.layouts == {"armv7em_sliding"}
        image = tight.deployable.image
        copy = find_copy(both, M4.core.isa, M4.alignment, image_bytes=len(image.data), checksum=image.checksum)
        assert copy.image.data == image.data


@pytest.mark.slow
def test_a_chain_unpacks_each_block_once():
    """Its 24 rows take 24 steps, which would each add as much again."""
    chained = with_weights(tower([32, 8]), INTEGER_KINDS["bell"])
    plain = Planner(chained, M4.core.isa)
    (most,) = [rungs[-1] for rungs in plain.ladders() if rungs[-1].packing.codecs == ("packed_codes",)]
    planner = Planner(chained, M4.core.isa, PlanRequest(packing=most.packing))
    plans = [planner.fastest(), planner.smallest()]
    assert plans[1].streamed and all(planned.variant.packs for planned in plans[1].layers)
    inputs = [np.zeros((1, 24, 8, 4), np.int8)]
    whole, streamed = (run_in_unicorn(write_image(plan), M4.core, inputs, count=True).count for plan in plans)
    allowed = plans[1].cost - plans[0].cost + most.instructions
    assert streamed.instructions - whole.instructions < allowed < 6 * most.instructions


@pytest.mark.parametrize("saving", [2000, 8000, None])
def test_a_packed_copy_is_recognised(saving):
    found = verdict(flash=verdict().flash_bytes - saving) if saving else verdict(optimize="flash")
    image = found.deployable.image
    stored = {"image_bytes": len(image.data), "checksum": image.checksum}
    for known in (None, image.layouts & PACKED_LAYOUTS):
        assert find_copy(graph(), M4.core.isa, M4.alignment, **stored, codecs=known).image.data == image.data
    assert find_copy(graph(), M4.core.isa, M4.alignment, **stored, codecs=frozenset()) is None


def test_a_loader_without_decoders_gets_an_unpacked_plan_or_the_remedy():
    old = LoaderWay(M4, layouts=frozenset(LAYOUT_IDS) - PACKED_LAYOUTS)
    smallest = old.assess(graph(), Budget(optimize="flash"))
    assert smallest.fits and not any(codecs(smallest))
    refused = old.assess(graph(), Budget(flash=verdict().flash_bytes - 6000))
    assert not refused.fits
    assert "unpack them. Export again with `--with-loader`" in refused.binding("flash").remedy


def test_a_slot_binds_without_a_flag():
    image_bytes = verdict().image_bytes
    memory = M4.memory
    slots = tuple(replace(slot, size=image_bytes - 4096) for slot in memory.slots)
    found = LoaderWay(replace(M4, bare_metal=replace(memory, slots=slots))).assess(graph(), Budget())
    assert found.fits and "packed" in found.remarks


def test_the_goal_is_a_flag_a_key_and_a_keyword(model):
    recipe = model.with_name("recipe.toml")
    recipe.write_text(f'version = 1\nmodel = "{model.name}"\noptimize = "flash"\n')
    by_flag = mcupack("check", model, "--target", "generic-m4", "--optimize", "flash", "--json").json
    assert by_flag["flash"]["total"] == by_flag["plans"]["flash"]["flash_total"]
    assert by_flag["flash"]["total"] < by_flag["plans"]["speed"]["flash_total"] - 9000
    assert api.check(recipe, "generic-m4").flash.total == by_flag["flash"]["total"]
    assert api.check(model, "generic-m4", optimize="flash").flash.total == by_flag["flash"]["total"]


def test_a_refusal_names_the_heaviest_layers_and_a_budget_that_does(model):
    smallest = api.check(model, "generic-m4", optimize="flash").flash.total
    refusal = api.check(model, "generic-m4", flash=smallest - 500).refusal
    names = [op.name for op in api.load(model).source.graph.operators]
    assert re.findall(r"'([^']+)' \([\d,]+ bytes\)", refusal) == [names[3], names[2], names[1]]
    assert f"Allow --flash {smallest} or more." in refusal
    assert re.search(r"--shrink, with --calibration, could make it fit, with about [23]\.\d bits", refusal)
    assert "--shrink cannot make it fit" in api.check(model, "generic-m4", flash=smallest - 6000).refusal


@pytest.mark.slow
def test_a_refusal_for_both_memories_gives_its_advice_once(tmp_path):
    net = Tiny(5000)
    weights = np.random.default_rng(0).normal(size=(20, 5000))
    refusal = api.check(net.save(tmp_path / "wide.tflite", net.dense(net.x, weights)), "microbit-v1").refusal
    assert "bytes of RAM" in refusal and "bytes of flash" in refusal
    assert refusal.count("lists the boards that it fits") == 1
