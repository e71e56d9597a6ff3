"""The plugin, found by its entry point, in a project outside the checkout."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from packager import api
from packager.formats.tflite.reader import read_tflite
from packager.formats.tflite.writer import write_tflite
from tests.support.boards import served
from tests.support.broken_runtime import break_pooling
from tests.support.command import CALIBRATION, KERAS, MODEL, SAMPLES, TEST, mcupack

pytestmark = pytest.mark.slow

ON_BOARDS = ("-k", "fits_and_answers")
USERS_TEST = """
def test_fits_and_answers_as_before(mcupack_board):
    mcupack_board.flash("model.tflite", ram="12K", flash="32K")
    mcupack_board.validate("vectors.npz", min_accuracy=0.8)
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    (folder / "tests").mkdir(parents=True)
    (folder / "tests" / "test_model.py").write_text(USERS_TEST)
    (folder / "pytest.ini").write_text("[pytest]\nmcupack_targets = generic-m0plus generic-m4 generic-rv32\n")
    shutil.copy(MODEL, folder / "model.tflite")
    samples = np.load(SAMPLES)
    # A sure answer saturates the softmax and hides small changes, so half of the samples are faint.
    pixels = np.concatenate([samples["x"], samples["x"] // 3 * 2])
    np.savez(folder / "vectors.npz", input_0=pixels, output_0=api.run(MODEL, pixels)[0], y=np.tile(samples["y"], 2))
    return folder


def run_pytest(project, *arguments, **variables):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST")} | variables
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True, timeout=600).stdout


def test_passes_on_each_target_of_the_project(project):
    output = run_pytest(project, *ON_BOARDS)
    assert "3 passed" in output
    assert all(f"[generic-{core}]" in output for core in ("m0plus", "m4", "rv32"))


def test_passes_with_workers_and_a_cold_cache(project, tmp_path):
    """Both boards have the same core, so the workers want the same files of the cache at the same time."""
    boards = ("--mcupack-target", "generic-m4", "--mcupack-target", "nrf52840-dk")
    assert "2 passed" in run_pytest(project, "-n", "2", *ON_BOARDS, *boards, MCUPACK_CACHE=str(tmp_path / "cache"))


def test_fails_for_a_larger_model(project):
    mcupack("pack", KERAS, "-o", project / "model.tflite")
    output = run_pytest(project, *ON_BOARDS)
    assert "3 failed" in output
    assert "over the limit of --" in output
    assert "packager/" not in output, "the traceback ends at the user's own line"


def test_flash_takes_a_models_options(project):
    (project / "tests" / "test_float.py").write_text(
        "def test_quantized(mcupack_board):\n"
        f"    mcupack_board.flash({str(KERAS)!r}, calibration={str(CALIBRATION)!r}, ram='12K', flash='32K')\n"
        f"    mcupack_board.validate({str(TEST)!r}, min_accuracy=0.8)\n"
    )
    assert "1 passed" in run_pytest(project, "-k", "quantized", "--mcupack-target", "generic-m4")


def test_fails_for_a_changed_weight(project):
    graph = read_tflite(project / "model.tflite")
    weights = graph.operators[0].input(1)
    weights.data = weights.data.copy()
    weights.data[5, 1, 1, 0] ^= 0x40
    (project / "model.tflite").write_bytes(write_tflite(graph))
    output = run_pytest(project, *ON_BOARDS)
    assert "3 failed" in output
    assert "differs from its expected output" in output


def test_fails_for_a_broken_kernel(project, tmp_path, monkeypatch):
    break_pooling(tmp_path, monkeypatch, "true")
    output = run_pytest(project, *ON_BOARDS, "--mcupack-target", "generic-m4")
    assert "1 failed" in output
    assert "self-test" in output


def test_one_option_points_the_tests_at_a_port(project):
    with served("nucleo-l476rg") as (_, port):
        assert "1 passed" in run_pytest(project, *ON_BOARDS, f"--mcupack-port={port}")
        assert mcupack("board", "info", "--port", port, "--json").json["models"][0]["name"] == "model"


def test_a_failed_gate_ends_at_the_users_line(project):
    (project / "figures.json").write_text('{"version": 1, "targets": {"pico-micropython": {"ram": 1, "flash": 1}}}')
    (project / "tests" / "test_gate.py").write_text(
        "from packager import api\ndef test_gate():\n    api.gate('model.tflite', 'figures.json')\n"
    )
    output = run_pytest(project, "tests/test_gate.py")
    assert "flash grew from 1 to" in output
    assert "packager/" not in output
