"""`check` says what `flash` does, images are models, and a command changes no more than it says."""

import numpy as np
import pytest

from packager import api
from tests.support.command import CALIBRATION, KERAS, LABELS, MODEL, SAMPLES, TEST, mcupack
from tests.support.micropython import Board
from tests.support.outside import require_program

EMU = ("--port", "emu")


@pytest.mark.slow
@pytest.mark.parametrize("target", ["generic-m4", "pico-micropython", "esp32-micropython"])
@pytest.mark.parametrize("memory", ["ram", "flash"])
def test_check_and_flash_agree_at_the_limit(target, memory):
    if "micropython" in target:
        require_program("micropython")
    least = mcupack("check", MODEL, "--target", target, "--optimize", "ram", "--json").json[memory]["total"]
    shortfall = 201 if memory == "flash" else 1
    for size, status in ((least, 0), (least - shortfall, 1)):
        flags = (MODEL, "--target", target, "--optimize", "ram", f"--{memory}", size, "--json")
        checked = mcupack("check", *flags, status=status).json
        flashed = mcupack("flash", *flags, *EMU, status=status).json
        if checked["fits"]:
            assert (flashed["weights"], flashed[memory]["total"]) == (checked["weights"], checked[memory]["total"])


def test_check_refuses_the_flags_that_flash_refuses():
    for command in (("check",), ("flash", *EMU), ("run", "--input", SAMPLES, *EMU)):
        assert "for MicroPython" in mcupack(*command, MODEL, "--target", "generic-m4", "--romfs", status=2).err


@pytest.mark.slow
def test_romfs_counts_on_every_board_and_in_run():
    require_program("micropython")
    unix = ("--target", "unix-micropython", "--romfs")
    tight = mcupack("check", MODEL, *unix, "--optimize", "ram", "--json").json["ram"]["total"]
    mcupack("run", MODEL, "--input", SAMPLES, *EMU, *unix, "--ram", tight)
    rows = {row.target: row for row in api.check_boards(MODEL, romfs=True)}
    assert "in-place" in rows["unix-micropython"].note


@pytest.mark.parametrize("suffix", [".bin", ".hex", ".uf2"])
def test_a_container_is_a_model(tmp_path, suffix):
    plain, packed, again = tmp_path / "a.mpk", tmp_path / f"a{suffix}", tmp_path / "b.mpk"
    for model, output in ((MODEL, plain), (MODEL, packed), (packed, again)):
        mcupack("pack", model, "--target", "pico", "-o", output)
    assert again.read_bytes() == plain.read_bytes()
    packed.write_bytes(packed.read_bytes()[:3000])
    mcupack("inspect", packed, status=2)


@pytest.mark.slow
def test_an_image_has_a_report(tmp_path):
    mcupack("pack", MODEL, "--target", "generic-m4", "-o", tmp_path / "a.mpk")
    mcupack("report", tmp_path / "a.mpk", "--target", "generic-m4", "-o", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "What fills flash?" in page
    assert "counted in an emulator" in page


@pytest.mark.slow
def test_an_image_runs_on_its_emulated_micropython_target(tmp_path):
    require_program("micropython")
    mcupack("pack", MODEL, "--target", "pico-micropython", "-o", tmp_path / "a.mpk")
    with api.connect("emu", "pico-micropython") as board:
        board.flash(tmp_path / "a.mpk")
        assert np.array_equal(board.run(SAMPLES), api.run(MODEL, SAMPLES))


def test_firmware_for_the_wrong_models(tmp_path):
    mcupack("pack", MODEL, "--target", "pico", "-o", tmp_path / "a.mpk")
    command = ("firmware", "--target", "nrf52840-dk", "-o", tmp_path / "loader.hex", "--for")
    assert "packed for the core" in mcupack(*command, tmp_path / "a.mpk", status=2).err
    assert "mcupack quantize" in mcupack(*command, KERAS).out


@pytest.mark.parametrize(
    "others",
    [{"output_0": np.zeros((2, 9))}, {"output_0": [0], "output_1": [0]}, {"y": [1]}, {"y": np.array([{}], object)}],
)
def test_run_ignores_other_arrays(tmp_path, others):
    samples = np.load(TEST)["x"][:3]
    np.savez(tmp_path / "in.npz", input_0=samples, **others)
    mcupack("run", MODEL, "--input", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert np.array_equal(np.load(tmp_path / "out.npz")["output_0"], api.run(MODEL, samples)[0])
    mcupack("validate", MODEL, *EMU, "--input", tmp_path / "in.npz", status=2)


@pytest.mark.slow
def test_run_leaves_a_models_name_and_labels():
    with Board() as board:
        port = ("--port", board.port_name)
        named = ("flash", MODEL, *port, "--name", "mine")
        mcupack(*named, "--labels", LABELS)
        mcupack("run", MODEL, *port, "--input", SAMPLES)
        assert [it["name"] for it in mcupack("board", "info", *port, "--json").json["models"]] == ["mine"]
        assert mcupack(*named, "--labels", LABELS, "--json").json["unchanged"]
        assert "has labels" in mcupack(*named, "--optimize", "ram", status=2).err


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        (("run", MODEL, "--input", SAMPLES, "--ram", "1K"), "--ram"),
        (("run", MODEL, "--input", SAMPLES, "--labels", LABELS, "-o", "out.npz"), "--labels"),
        (("pack", MODEL, "-o", "out.tflite", "--flash", "1K"), "--flash"),
        (("pack", MODEL, "--target", "generic-m4", "-o", "out.mpk", "--name", "mine"), "--name"),
        (("validate", MODEL, *EMU, "--tolerance", "1"), "--tolerance"),
        (("quantize", KERAS, "--calibration", CALIBRATION, "--labels", LABELS, "-o", "out.tflite"), "--labels"),
    ],
)
def test_a_flag_without_effect_is_named(tmp_path, monkeypatch, arguments, flag):
    monkeypatch.chdir(tmp_path)
    done = mcupack(*arguments)
    (warning,) = (line for line in (done.out + done.err).splitlines() if "no effect" in line)
    assert flag in warning
