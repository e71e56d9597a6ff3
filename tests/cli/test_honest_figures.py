"""Figures say what they are."""

import json
import re

import pytest

from packager import api
from packager.formats.tflite.writer import write_tflite
from tests.support.boards import need_emulator
from tests.support.command import MODEL, mcupack
from tests.support.micropython import dense_model


@pytest.mark.slow
@pytest.mark.parametrize("target", ["microbit-v1", "nucleo-f401re-micropython"])
def test_a_refusal_gives_the_totals_of_its_table(target, tmp_path):
    """The board's own limits count only a part of each total: a slot holds no runtime."""
    (tmp_path / "large.tflite").write_bytes(write_tflite(dense_model(sizes=(12, 500, 500))))
    fit = api.check(tmp_path / "large.tflite", target)
    figures = re.findall(r"It needs ([\d,]+) bytes of (\w+), .* \((-?[\d,]+)\)\.", fit.refusal)
    assert figures
    for needed, memory, allowed in figures:
        use = getattr(fit, memory.lower())
        assert (needed, allowed) == (f"{use.total:,}", f"{use.budget:,}")


@pytest.mark.slow
def test_emulated_micropython_does_not_give_this_computers_time_as_the_boards():
    need_emulator("pico-micropython")
    profile = mcupack("profile", MODEL, "--port", "emu", "--target", "pico-micropython", "--json").json
    estimate = api.check(MODEL, "pico-micropython").plans["speed"].estimated_instructions
    assert profile["estimated_instructions"] == estimate
    assert profile["seconds_is_estimate"]
    assert all(layer["seconds"] is None for layer in profile["layers"])


@pytest.fixture
def baseline(tmp_path):
    path = tmp_path / "figures.json"
    api.gate(MODEL, path, ["pico-micropython"], update=True)
    return path


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_as_windows_saves_it(encoding, baseline):
    clean = api.gate(MODEL, baseline)
    baseline.write_bytes(baseline.read_text().replace("\n", "\r\n").encode(encoding))
    assert api.gate(MODEL, baseline) == clean


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ('"ram":', '"ram": 1, "ram":', "'ram' twice"),
        ('"targets": {', '"targets": {"pico-micropython": {},', "twice"),
        ('"ram":', '"RAM":', "whole numbers called ram"),
        ('"ram": ', '"ram": -', "whole numbers"),
    ],
)
def test_an_ambiguous_baseline_is_refused(before, after, cause, baseline):
    baseline.write_text(json.dumps(json.loads(baseline.read_text())).replace(before, after))
    with pytest.raises(api.InputError, match=cause):
        api.gate(MODEL, baseline)
