"""What the commands say of a flash cache and of milliseconds, against the emulator's counts."""

import numpy as np
import pytest

from packager import api
from packager.image.writer import write_image
from packager.target.catalog import load_target
from tests.caching.models import heavy_case, saved_heavy_model
from tests.export.gcc import Sampled, build_with, export_images, run_exported
from tests.support.boards import need_emulator
from tests.support.command import mcupack
from tests.support.graphs import assert_same_outputs
from tests.support.plans import random_plan


@pytest.fixture
def model(tmp_path):
    return saved_heavy_model(tmp_path)


@pytest.mark.slow
def test_check_estimates_each_plan_by_the_targets_clock(model):
    fit = mcupack("check", model, "--target", "pico2", "--json").json
    fastest, smallest = fit["plans"]["speed"], fit["plans"]["ram"]
    assert fit["milliseconds"] == fastest["milliseconds"] < smallest["milliseconds"]
    assert fit["milliseconds"] == pytest.approx(fit["estimated_cycles"] / 150_000, rel=0.01)
    shown = mcupack("check", model, "--target", "pico2").out
    assert f" {fit['milliseconds']:g}  " in shown and "milliseconds are estimates" in shown


def test_there_is_no_time_without_a_clock_or_for_a_packed_image(model, tmp_path):
    generic = api.check(model, "generic-m4")
    assert generic.milliseconds is None and generic.estimated_cycles
    api.pack(model, "pico2", tmp_path / "heavy.mpk")
    assert api.check(tmp_path / "heavy.mpk", "pico2").milliseconds is None


def test_paging_counts_in_the_time(model):
    fit = api.check(model, "pico2-micropython")
    assert fit.weights == "copied" and api.check(model, "pico2-micropython", optimize="ram").weights == "paged"
    paged = fit.plans["ram"]
    pages = 20
    assert paged.estimated_cycles > 1.5 * paged.estimated_instructions + pages * 20_000


@pytest.mark.slow
@pytest.mark.parametrize("goal", ["speed", "ram"])
def test_the_emulator_counts_the_misses_that_check_expects(model, tmp_path, goal):
    options = ("--target", "pico2", "--optimize", goal, "--json")
    fit = mcupack("check", model, *options).json
    profile = mcupack("profile", model, "--port", "emu", *options).json
    assert profile["cycles"] == pytest.approx(fit["estimated_cycles"], rel=0.15)
    assert sum(layer["flash_misses"] for layer in profile["layers"]) == profile["flash_misses"]
    per_line = profile["flash_misses"] / (fit["flash"]["total"] / 8)
    if goal == "speed":
        assert 0.5 < per_line < 2
    else:
        assert per_line > 5

    np.save(tmp_path / "input.npy", heavy_case().inputs[0])
    ran = mcupack("run", model, "--input", tmp_path / "input.npy", "--port", "emu", *options).json
    assert ran["flash_misses"] == pytest.approx(profile["flash_misses"], rel=0.02)


@pytest.mark.slow
def test_a_core_that_only_qemu_has_gets_estimated_cycles(model):
    need_emulator("esp32-s3")
    with api.connect("emu", "esp32-s3") as board:
        board.flash(model)
        profile = board.profile()
    assert profile.flash_misses is None
    assert profile.cycles == pytest.approx(api.check(model, "esp32-s3").estimated_cycles, rel=0.15)


@pytest.mark.slow
def test_gcc_builds_both_layouts_and_they_match_the_reference(tmp_path):
    target = load_target("generic-m4")
    case = heavy_case()
    images = {
        wrapper: write_image(random_plan(case.graph, target.core.isa, seed=1, wrapper=wrapper))
        for wrapper in ("in_passes", "in_ram")
    }
    assert all(wrapper in image.layouts for wrapper, image in images.items())
    export_images(images, target, tmp_path / "out")
    built = build_with("flat-makefile", tmp_path / "out", target.core, tmp_path)
    models = {name: Sampled(image, case.inputs) for name, image in images.items()}
    for outputs in run_exported(tmp_path / "out", built, models, target.core, tmp_path).values():
        assert_same_outputs(outputs, case.expected)
