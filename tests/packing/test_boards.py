"""Packed models as users deploy them: on the loader, on MicroPython, as a stream and fed by rows."""

from unittest import mock

import numpy as np
import pytest

from packager import api
from packager.formats.tflite.writer import write_tflite
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.target.instruction_sets import ARMV7EM
from tests.packing.models import FLOAT_KINDS, INTEGER_KINDS, classifier, float_classifier, with_weights
from tests.stream.models import gesture_case
from tests.support.boards import need_emulator
from tests.support.command import mcupack
from tests.support.host import push_on_host


def saved(graph, folder):
    path = folder / "model.tflite"
    path.write_bytes(write_tflite(graph))
    return path


@pytest.fixture
def model(tmp_path):
    return saved(classifier(INTEGER_KINDS["3 bits"]), tmp_path)


def is_packed(fit):
    return any("are packed" in note for note in fit.notes)


def assert_runs_from_its_copy(board, path, **options):
    """With no budget, so that the copy must be recognised."""
    used = board.use(api.load(path, **options))
    assert used.stored_as
    assert board.validate().passed


@pytest.mark.slow
@pytest.mark.parametrize("target", ["generic-m4", "generic-m0plus"])
def test_on_the_loader(model, target):
    flash = api.check(model, target).flash.total - 9000
    assert is_packed(api.check(model, target, flash=flash).require())
    with api.connect("emu", target) as board:
        board.flash(api.load(model, flash=flash))
        assert_runs_from_its_copy(board, model)


@pytest.mark.slow
def test_floats_on_the_loader(tmp_path):
    model = saved(float_classifier(FLOAT_KINDS["dynamic range by channel"]), tmp_path)
    flash = api.check(model, "generic-m4").flash.image // 2
    with api.connect("emu", "generic-m4") as board:
        board.flash(api.load(model, flash=flash))
        assert_runs_from_its_copy(board, model)


@pytest.mark.slow
def test_fed_by_rows(model):
    assert is_packed(api.check(model, "generic-m4", feed_rows=True, optimize="flash").require())
    with api.connect("emu", "generic-m4") as board:
        board.flash(api.load(model, feed_rows=True, optimize="flash"))
        assert_runs_from_its_copy(board, model, feed_rows=True)


@pytest.mark.slow
@pytest.mark.parametrize("weights", ["in-place", "copied", "paged"])
def test_on_micropython(model, weights):
    target = "unix-micropython"
    need_emulator(target)
    options = {"flash": api.check(model, target).flash.total - 9000, "romfs": weights == "in-place"}
    if weights == "paged":
        options["optimize"] = "ram"
    fit = api.check(model, target, **options).require()
    assert fit.weights == weights and is_packed(fit)
    with api.connect("emu", target, romfs=options["romfs"]) as board:
        board.flash(api.load(model, **options))
        assert_runs_from_its_copy(board, model)


def test_a_stream():
    case = gesture_case(6, padding="SAME", channels=16)
    with_weights(case.stream, INTEGER_KINDS["3 bits"])
    plain = Planner(case.stream, ARMV7EM)
    readings = case.recording(4)
    expected = push_on_host(write_image(plain.default()), list(readings))
    assert sum(count for count, _ in expected) == 4
    for ladder in plain.ladders():
        plan = Planner(case.stream, ARMV7EM, PlanRequest(packing=ladder[-1].packing)).default()
        assert any(planned.variant.packs for planned in plan.layers)
        np.testing.assert_equal(push_on_host(write_image(plan), list(readings)), expected)


def test_an_image_and_a_report_show_what_is_packed(model, tmp_path):
    flags = ("--target", "generic-m4", "--optimize", "flash")
    mcupack("pack", model, *flags, "-o", tmp_path / "model.mpk")
    assert "armv7em_convolution" in mcupack("inspect", tmp_path / "model.mpk").out
    assert mcupack("check", tmp_path / "model.mpk", "--target", "generic-m4", "--json").json["fits"]
    with mock.patch("packager.report.page.builtin_targets", list):
        mcupack("report", model, *flags, "-o", tmp_path / "report.html")
    assert "packed_bits" in (tmp_path / "report.html").read_text("utf-8")
