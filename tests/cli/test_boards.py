"""run, flash, validate, profile, board and emulate."""

import numpy as np
import pytest

from packager.formats.tflite.reader import read_tflite
from packager.formats.tflite.writer import write_tflite
from packager.reference.execute import Reference
from packager.simplify.optimize import optimize as pruned
from packager.simplify.prepare import prepare
from tests.support import corpus
from tests.support.boards import need_emulator, served
from tests.support.broken_runtime import break_pooling
from tests.support.command import CALIBRATION, KERAS, LABELS, MODEL, SAMPLES, TEST, mcupack
from tests.support.oracles import run_in_tflite_micro
from tests.support.outside import require_program
from tests.support.speed import slow

EMU = ("--port", "emu")


@pytest.fixture
def vectors(tmp_path):
    inputs = [(np.load(SAMPLES)["x"].astype(int) - 128).astype(np.int8)]
    np.savez(tmp_path / "vectors.npz", input_0=inputs[0], output_0=run_in_tflite_micro(MODEL.read_bytes(), inputs)[0])
    return tmp_path / "vectors.npz"


@pytest.fixture
def retrained(tmp_path):
    graph = read_tflite(MODEL)
    weights = graph.operators[-2].input(1)
    weights.data = -weights.data
    (tmp_path / "retrained.tflite").write_bytes(write_tflite(graph))
    return tmp_path / "retrained.tflite"


@pytest.mark.parametrize(
    "target", ["generic-m0plus", "generic-m4", slow("generic-m55"), "generic-rv32", "pico-micropython"]
)
def test_board_gives_tflite_micros_outputs(tmp_path, vectors, target):
    need_emulator(target)
    mcupack("run", MODEL, *EMU, "--target", target, "--input", vectors, "--output", tmp_path / "out.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["output_0"], np.load(vectors)["output_0"], strict=True)
    assert mcupack("validate", MODEL, *EMU, "--target", target, "--json").json["passed"]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["generic-m4", "unix-micropython"])
@pytest.mark.parametrize("case", ["kws_int8", "micro_speech", "cnn_float_io", "lstm_int8", "seanet_sub", "gru_keras"])
def test_corpus_through_the_protocol(case, target):
    need_emulator(target)
    flags = ("--target", target, "--input", corpus.case_dir(case) / "vectors.npz", "--json")
    found = mcupack("validate", corpus.model_path(case), *EMU, *flags).json
    assert found["compared_with"] == ["reference", "expected"]


def test_run_prints_real_values_and_labels():
    done = mcupack("run", MODEL, "--input", SAMPLES, "--labels", LABELS)
    rows = [line.split() for line in done.out.splitlines()[1:]]
    assert [row[1] for row in rows] == LABELS.read_text().split() * 2
    assert all(sum(map(float, row[2:])) == pytest.approx(1, abs=0.02) for row in rows)
    assert done.err == ""


def test_served_board_takes_updates_and_rolls_back(retrained):
    with served("nrf52840-dk") as port:
        first = mcupack("flash", MODEL, *port, "--json").json
        assert first["verified"]
        assert first["flash"]["image"] < first["bytes_sent"] <= 1.1 * first["flash"]["image"] + 1024
        assert mcupack("flash", MODEL, *port, "--json").json["bytes_sent"] <= 512
        mcupack("flash", retrained, *port)
        assert "does not fit" in mcupack("flash", MODEL, *port, "--ram", "1K", status=1).err

        def held(action):
            return [(it["name"], it["active"]) for it in mcupack("board", action, *port, "--json").json["models"]]

        assert held("info") == [("retrained", True), ("shapes", False)]
        assert held("rollback") == [("shapes", True)]
        timed = mcupack("profile", MODEL, *port, "--json").json
        assert timed["instructions"] is None
        assert timed["seconds"] > 0
        assert not timed["seconds_is_estimate"]
        assert held("remove") == []


def test_keras_file_reaches_micropython_in_one_command():
    require_program("micropython")
    done = mcupack(
        "flash", KERAS, "--calibration", CALIBRATION, "--labels", LABELS, *EMU, "--target", "pico-micropython", "-v"
    )
    assert "mcupack.load(" in done.out
    assert "x64" in done.err


def test_validate_tells_a_changed_model_from_a_wrong_board(vectors, retrained):
    assert "the expected outputs" in mcupack("validate", MODEL, *EMU, "--input", vectors).out
    failed = mcupack("validate", retrained, *EMU, "--input", vectors, "--json", status=1)
    assert "agrees with the reference" in failed.err
    difference = failed.json["difference"]
    assert difference["wanted"] == np.load(vectors)["output_0"][0, difference["element"][1]] != difference["actual"]


@pytest.mark.slow
def test_accuracy_floor(retrained):
    assert mcupack("validate", MODEL, *EMU, "--input", TEST, "--min-accuracy", 0.95, "--json").json["accuracy"] >= 0.95
    assert (
        "under the floor"
        in mcupack("validate", retrained, *EMU, "--input", SAMPLES, "--min-accuracy", 0.5, status=1).err
    )
    assert "labelled" in mcupack("validate", MODEL, *EMU, "--min-accuracy", 0.5, status=2).err


def pooled_sums(samples):
    graph = pruned(prepare(read_tflite(MODEL)))
    pool = next(op for op in graph.operators if op.name == "pool")
    return [(Reference(graph).trace([sample])[pool.input(0)][..., 5].astype(int) + 128).sum() for sample in samples]


@pytest.mark.slow
@pytest.mark.parametrize("optimize", ["speed", "ram"])
def test_validate_names_the_first_wrong_layer(tmp_path, monkeypatch, vectors, optimize):
    """The fault shows on one sample alone, so the self-test misses it."""
    sums = pooled_sums(np.load(vectors)["input_0"][:, np.newaxis])
    sample = int(np.argmax(sums))
    break_pooling(tmp_path, monkeypatch, f"totals[5] == {sums[sample]}")
    failed = mcupack("validate", MODEL, *EMU, "--input", vectors, "--optimize", optimize, "--json", status=1)
    difference = failed.json["difference"]
    assert (difference["sample"], difference["layer"], difference["element"][-1]) == (sample, "pool", 5)
    assert "'pool'" in failed.err


@pytest.mark.slow
def test_broken_kernel_fails_the_self_test_and_is_named(tmp_path, monkeypatch):
    break_pooling(tmp_path, monkeypatch, "true")
    for command in ("flash", "validate"):
        message = mcupack(command, MODEL, *EMU, status=1).err
        assert "self-test" in message
        assert "'pool'" in message


@pytest.mark.slow
@pytest.mark.parametrize("optimize", ["speed", "ram"])
def test_profile_adds_up_under_the_models_names(optimize):
    flags = (*EMU, "--target", "nrf52840-dk", "--optimize", optimize, "--json")
    found = mcupack("profile", MODEL, *flags).json
    assert [layer["name"] for layer in found["layers"]][:4] == ["edges", "corners", "spread", "parts"]
    assert sum(layer["instructions"] for layer in found["layers"]) == pytest.approx(found["instructions"], rel=0.03)
    assert found["instructions"] == pytest.approx(
        mcupack("run", MODEL, "--input", SAMPLES, *flags).json["instructions"], rel=0.01
    )
    assert found["seconds_is_estimate"]


def test_packed_image_runs_only_on_its_core(tmp_path, vectors):
    image = tmp_path / "model.mpk"
    mcupack("pack", MODEL, "--target", "generic-m4", "-o", image)
    assert mcupack("validate", image, *EMU, "--input", vectors, "--json").json["compared_with"] == ["expected"]
    assert "--port emu" in mcupack("run", image, "--input", vectors, status=2).err
    assert "core" in mcupack("flash", image, *EMU, "--target", "generic-rv32", status=2).err


def test_flash_says_that_an_emulated_board_is_gone():
    printed = mcupack("flash", MODEL, *EMU).out
    assert "thrown away" in printed
    assert "is now on" not in printed
