"""The usual mistakes get an exit status and a message that leads to the remedy."""

import os
import subprocess
import sys

import pytest

from packager.cli.app import mcupack as group
from packager.formats.tflite.reader import read_tflite
from packager.formats.tflite.writer import write_tflite
from tests.support.command import CALIBRATION, KERAS, MODEL, SAMPLES, mcupack

FILES = {
    "empty": (b"", "empty"),
    "cut": (MODEL.read_bytes()[:3000], "cut"),
    "page": (b"<!DOCTYPE html><html><body>Sign in</body></html>", "web page"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs"),
    "image": (b"\x20\0\0\0MPK1" + bytes(40), "image"),
}


@pytest.mark.parametrize("command", [("inspect",), ("check", "--target", "generic-m4"), ("flash", "--port", "emu")])
@pytest.mark.parametrize("kind", FILES)
def test_bad_model_file(tmp_path, kind, command):
    content, cause = FILES[kind]
    (tmp_path / "model.tflite").write_bytes(content)
    done = mcupack(*command, tmp_path / "model.tflite", "--json", status=2)
    assert cause in done.err.lower()
    assert done.json["error"] in done.err


@pytest.mark.parametrize(
    ("arguments", "status", "remedy"),
    [
        (("check", MODEL, "--target", "nrf52840"), 2, "nrf52840-dk"),
        (("check", MODEL, "--target", "ESP32-S3-PSRAM"), 2, "mean esp32-s3-psram-micropython?"),
        (("check", MODEL, "--target", "Raspberry Pi Pico W"), 2, "mean pico-w?"),
        (("check", MODEL, "--target", "RP2040"), 2, "mean pico or pico-w?"),
        (("check", MODEL, "--target", "Arduino Uno"), 2, "need a 32-bit core"),
        (("check", MODEL.parent), 2, "Give a recipe's .toml file"),
        (("validate", MODEL, "--port", "emu", "--min-accuracy", "95"), 2, "0.95 for 95%"),
        (("validate", MODEL, "--port", "emu", "--min-accuracy", "95%"), 2, "0.95 for 95%"),
        (("check", MODEL, "--target", "pico", "--ram", "64"), 1, "mean 64K?"),
        (("flash", KERAS, "--port", "emu", "--verbose"), 0, "--calibration"),
        (("check", MODEL, "--target", "pico", "--ram", "lots"), 2, "64K"),
        (("check", MODEL, "--calibration", CALIBRATION), 2, "quantized already"),
        (("check", MODEL, "--input-shape", "wide"), 2, "1,96,96,3"),
        (("check", MODEL, "--architecture", KERAS), 2, "not a Keras file"),
        (("inspect", KERAS, "--tensor", "kernel"), 2, "edges/kernel"),
        (("pack", MODEL, "-o", "model.hex"), 2, "--target"),
        (("pack", MODEL, "--target", "pico", "-o", "model.elf"), 2, ".uf2"),
        (("pack", MODEL, "--target", "pico", "-o", "missing/model.uf2"), 2, "no folder missing"),
        (("pack", MODEL, "-o", MODEL), 2, "another name"),
        (("export", MODEL, "--target", "pico-micropython", "-o", "out"), 2, "Use pico"),
        (("quantize", KERAS, "-o", "model.tflite"), 2, "--calibration"),
        (("run", MODEL, "--input", "missing.npz"), 2, "missing.npz"),
        (("run", MODEL, "--input", SAMPLES, "-o", SAMPLES), 2, "another name"),
        (("run", MODEL, "--input", SAMPLES, CALIBRATION), 2, "repeat the flag or give their folder"),
        (("validate", MODEL), 2, "--port emu is an emulated board"),
        (("flash", MODEL, "--port", "no-such-port"), 3, "mcupack ports"),
        (("board", "rollback", "--port", "emu"), 3, "no previous model"),
    ],
)
def test_mistake(tmp_path, monkeypatch, arguments, status, remedy):
    monkeypatch.chdir(tmp_path)
    assert remedy in mcupack(*arguments, status=status).err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("train.py", "import keras\n", "is a Python script"),
        ("train.py", 'import os\nos.environ["KERAS_BACKEND"] = "jax"\n', "is a Python script"),
        ("test.CSV", "x,y,z\n1,2,3\n", "samples with --input"),
    ],
)
def test_another_file_of_the_project_in_place_of_the_model(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    assert cause in mcupack("check", tmp_path / name, status=2).err


def test_large_figures_say_what_they_are(tmp_path):
    assert "Other RAM is" in mcupack("check", MODEL, "--target", "pico-micropython").out
    assert "Other RAM is" not in mcupack("check", MODEL, "--target", "pico").out
    assert "and no program" in mcupack("pack", MODEL, "--target", "pico", "-o", tmp_path / "model.uf2").out
    assert "bytes of source code" in mcupack("export", MODEL, "--target", "pico", "-o", tmp_path / "out").out


def test_a_size_with_its_unit_is_not_taken_for_a_slip():
    assert "did you mean" not in mcupack("check", MODEL, "--target", "pico", "--ram", "1K", status=1).err


def test_names_cannot_steer_the_terminal(tmp_path):
    graph = read_tflite(MODEL)
    graph.inputs[0].name = "[bold]in\x1b[2Jput"
    (tmp_path / "model.tflite").write_bytes(write_tflite(graph))
    assert "[bold]in?[2Jput" in mcupack("inspect", tmp_path / "model.tflite").out


def test_every_command_has_an_example():
    names = [[name] for name in group.commands] + [["board", name] for name in group.commands["board"].commands]
    for name in names:
        assert f"mcupack {' '.join(name)}" in mcupack(*name, "--help").out.partition("Example")[2]


def test_help_imports_nothing_heavy():
    code = "import sys, packager.cli, packager.pytest_plugin; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "rich", "h5py", "unicorn", "serial"} & set(loaded)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_output_suits_a_narrow_terminal_without_colour():
    import pty

    leader, follower = pty.openpty()
    environment = os.environ | {"COLUMNS": "50", "NO_COLOR": "1"}
    command = [sys.executable, "-m", "packager", "check", MODEL, "--target", "generic-m4"]
    subprocess.run(command, stdout=follower, stderr=subprocess.DEVNULL, env=environment, check=True)
    text = os.read(leader, 1 << 16).decode()
    os.close(leader)
    os.close(follower)
    assert "\x1b" not in text
    assert "--optimize ram" in text
    assert max(map(len, text.splitlines())) <= 50
    assert f"{mcupack(*command[3:], '--json').json['ram']['total']:,}" in text


def test_no_command_writes_over_its_inputs(tmp_path):
    model, baseline = tmp_path / "model.html", tmp_path / "figures.json"
    model.write_bytes(MODEL.read_bytes())
    mcupack("report", model, "--target", "pico", "-o", model, status=2)
    mcupack("gate", model, "--target", "pico", "--update", "--baseline", baseline, "--markdown", baseline, status=2)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [MODEL.read_bytes()]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="reports a closed pipe in another way")
@pytest.mark.parametrize(("ram", "status"), [("64K", 0), ("64", 1)])
def test_a_closed_pipe_leaves_the_exit_status(ram, status):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "packager", "check", MODEL, "--target", "generic-m4", "--ram", ram]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == status
    assert ("does not fit" in done.stderr) if status else not done.stderr


@pytest.mark.slow
def test_a_name_outside_the_terminals_character_set(tmp_path):
    (tmp_path / "\u6a21\u578b.tflite").write_bytes(MODEL.read_bytes())
    command = [sys.executable, "-m", "packager", "check", *tmp_path.iterdir(), "--target", "generic-m4"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "latin-1"}, check=True)
    assert done.stdout.startswith(b"?? fits")
