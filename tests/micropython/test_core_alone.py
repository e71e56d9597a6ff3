"""`--port emu` for a MicroPython target, on a computer without MicroPython."""

import pytest

from packager.formats.tflite.writer import write_tflite
from tests.stream.models import gesture_case
from tests.support.command import MODEL, SAMPLES, mcupack
from tests.support.micropython import dense_model


@pytest.fixture(autouse=True)
def no_micropython(monkeypatch):
    monkeypatch.setenv("PATH", "")


@pytest.mark.slow
@pytest.mark.parametrize("target", ["pico-micropython", "openmv-h7-micropython", "esp32-c3-micropython"])
def test_the_model_runs_on_the_core(target):
    outcome = mcupack("validate", MODEL, "--port", "emu", "--target", target, "--input", SAMPLES, "--min-accuracy", 1)
    assert "All 8 samples match the reference" in outcome.out
    assert "emulated core alone" in outcome.err


@pytest.mark.slow
def test_the_verdict_is_the_targets_own(tmp_path):
    path = tmp_path / "large.tflite"
    path.write_bytes(write_tflite(dense_model(sizes=(200, 200, 4))))
    board = ("--target", "pico-micropython", "--ram", "48K", "--json")
    flashed = mcupack("flash", path, "--port", "emu", *board).json
    checked = mcupack("check", path, *board).json
    assert flashed["weights"] == "paged"
    assert (flashed["ram"], flashed["flash"]) == (checked["ram"], checked["flash"])
    mcupack("flash", path, "--port", "emu", "--target", "pico-micropython", "--ram", "8K", status=1)


def test_a_stream_is_pushed_to(tmp_path):
    path = tmp_path / "gesture.tflite"
    path.write_bytes(write_tflite(gesture_case(dtype="float32", steps=100).network))
    assert mcupack("validate", path, "--hop", 25, "--port", "emu", "--target", "pico-micropython", "--json").json[
        "passed"
    ]


def test_instructions_are_counted():
    assert mcupack("profile", MODEL, "--port", "emu", "--target", "pico-micropython", "--json").json["instructions"] > 0


@pytest.mark.parametrize(
    "command",
    [("emulate", "--target", "pico-micropython"), ("flash", MODEL, "--port", "emu", "--target", "unix-micropython")],
)
def test_what_needs_micropython_says_how_to_get_it(command):
    assert "conda install" in mcupack(*command, status=3).err
