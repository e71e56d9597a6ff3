"""Whatever a caller plausibly passes gives the right result or an InputError."""

import numpy as np
import pytest

from packager import api
from tests.support.command import KERAS, LABELS, MODEL, SAMPLES, TEST

MISTAKES = {
    "model as bytes": (lambda: api.load(MODEL.read_bytes()), "as a path"),
    "shape of fractions": (lambda: api.load(KERAS, input_shapes=(1, 2.5)), "input_shapes"),
    "open shape": (lambda: api.load(MODEL, input_shapes={0: (None, 24, 24, 1)}), "whole numbers"),
    "several targets": (lambda: api.check(MODEL, ["pico"]), "target's name"),
    "negative size": (lambda: api.check(MODEL, "pico", ram=-1), "not a size"),
    "numbered arrays": (lambda: api.run(MODEL, {0: np.zeros(3)}), "input_0"),
    "no output": (lambda: api.pack(MODEL, "pico", None), "as a path"),
    "few labels": (lambda: api.pack(MODEL, "nrf52840-dk-micropython", "a.romfs", labels=["a"]), "4 scores"),
    "unknown target": (lambda: api.pack(MODEL, "nope", "a.tflite"), "mcupack targets"),
    "margin as text": (lambda: api.gate(MODEL, "a.json", ["pico"], margin="2", update=True), "is a number"),
    "tensor by number": (lambda: api.tensor_values(MODEL, 3), "as text"),
    "no port": (lambda: api.connect(None), "the port"),
    "samples as evaluation": (lambda: api.report(MODEL, "pico", "a.html", evaluation=TEST), "evaluate"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake(name, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    call, remedy = MISTAKES[name]
    with pytest.raises(api.InputError, match=remedy):
        call()
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_labels_as_a_file_a_list_or_an_array(tmp_path):
    names, packed = LABELS.read_text("utf-8").split(), set()
    for labels in (names, np.array(names), LABELS, str(LABELS)):
        api.pack(MODEL, "nrf52840-dk-micropython", tmp_path / "a.romfs", labels=labels)
        packed.add((tmp_path / "a.romfs").read_bytes())
    (content,) = packed
    assert "\0".join(names).encode() in content


def test_a_file_that_went_away(tmp_path):
    api.pack(MODEL, "generic-m4", tmp_path / "a.mpk")
    model = api.load(tmp_path / "a.mpk")
    (tmp_path / "a.mpk").unlink()
    with pytest.raises(api.InputError, match="Cannot read"):
        api.inspect(model)


def test_a_board_checks_its_arguments():
    with api.connect("emu") as board:
        board.flash(MODEL, labels=None)
        for floor in (95, float("nan"), "0.9"):
            with pytest.raises(api.InputError, match="from 0 to 1"):
                board.validate(TEST, min_accuracy=floor)
    with pytest.raises(api.InputError, match="closed"):
        board.run(SAMPLES)
