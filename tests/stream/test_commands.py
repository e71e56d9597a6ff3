"""Streams from the command line and the API."""

import subprocess

import numpy as np
import pytest

from packager import api
from packager.errors import InputError
from packager.formats.tflite.writer import write_tflite
from packager.measure import differences
from tests.export.gcc import WARNINGS, call
from tests.samples.models import EMU, Tiny, text_file
from tests.stream.models import gesture_case
from tests.support.boards import need_emulator
from tests.support.command import mcupack
from tests.support.micropython import Board
from tests.support.speed import slow

CASE = gesture_case(hop=4)
READINGS = CASE.recording(7)
EXPECTED = [outputs[0].tolist() for outputs in CASE.each_window_alone(READINGS)]


def csv_file(folder, name, rows):
    return text_file(folder, "\n".join(["x,y,z", *(",".join(map(repr, row)) for row in rows.tolist())]), name)


@pytest.fixture
def model(tmp_path):
    (tmp_path / "gesture.tflite").write_bytes(write_tflite(CASE.network))
    return tmp_path / "gesture.tflite"


@pytest.fixture
def walk(tmp_path):
    return csv_file(tmp_path, "walk.csv", READINGS)


@pytest.fixture
def flattened(tmp_path):
    """A float model that says which of three axes has the highest mean over 10 steps, and recordings of each."""
    net = Tiny(30)
    path = net.save(tmp_path / "flat.tflite", net.softmax(net.dense(net.x, np.tile(np.eye(3), 10))))
    (tmp_path / "recordings").mkdir()
    for axis, name in enumerate(("across", "along", "up")):
        rows = np.random.default_rng(axis).uniform(0, 0.5, (43, 3)) + np.eye(3)[axis]
        csv_file(tmp_path / "recordings", f"{name}.csv", rows)
    return path, tmp_path / "recordings"


def saved_outputs(tmp_path, *arguments):
    facts = mcupack("run", *arguments, "--output", tmp_path / "out.npz", "--json").json
    return np.load(tmp_path / "out.npz")["output_0"].tolist(), facts


@pytest.mark.parametrize("target", [None, "generic-m4", slow("unix-micropython")])
def test_run_gives_a_row_for_each_result_and_starts_each_file_afresh(tmp_path, model, walk, target):
    board = ()
    if target:
        need_emulator(target)
        board = (*EMU, "--target", target)
    outputs, _ = saved_outputs(tmp_path, model, "--hop", 4, "--input", walk, "--input", walk, *board)
    assert outputs == EXPECTED * 2


def test_a_recipe_a_keyword_and_a_packed_image_say_the_same(tmp_path, model, walk):
    recipe = text_file(tmp_path, 'version = 1\nmodel = "gesture.tflite"\nhop = 4\n', "gesture.toml")
    assert api.run(recipe, walk)[0].tolist() == api.run(model, READINGS, hop=4)[0].tolist() == EXPECTED
    image = tmp_path / "gesture.mpk"
    mcupack("pack", recipe, "--target", "generic-m4", "-o", image)
    assert saved_outputs(tmp_path, image, "--input", walk, *EMU)[0] == EXPECTED
    assert "packed" in mcupack("run", image, "--hop", 5, "--input", walk, *EMU, status=2).err


def test_an_array_of_whole_windows_gives_a_result_for_each(model):
    windows = np.array([READINGS[start : start + 32] for start in (8, 0)])
    assert api.run(model, windows, hop=3)[0].tolist() == [EXPECTED[2], EXPECTED[0]]


def test_a_hop_may_be_longer_than_the_window(tmp_path, model):
    case = gesture_case(hop=45)
    readings = case.recording(3)
    outputs, _ = saved_outputs(tmp_path, model, "--hop", 45, "--input", csv_file(tmp_path, "long.csv", readings), *EMU)
    assert outputs == [result[0].tolist() for result in case.each_window_alone(readings)]


@pytest.mark.slow
def test_instructions_are_those_of_one_result_after_the_first(tmp_path, model, walk):
    def instructions(*arguments):
        return saved_outputs(tmp_path, model, *arguments, *EMU)[1]["instructions"]

    one_window = csv_file(tmp_path, "short.csv", READINGS[:32])
    whole = instructions("--input", one_window)
    later = instructions("--hop", 4, "--input", walk)
    assert later < whole / 2 < whole < instructions("--hop", 4, "--input", one_window)
    profile = mcupack("profile", model, "--hop", 4, *EMU, "--json").json
    assert profile["instructions"] == sum(layer["instructions"] for layer in profile["layers"])
    assert profile["instructions"] == pytest.approx(later, rel=0.02)


@pytest.mark.slow
def test_a_folder_calibrates_tests_and_validates_a_flattened_model(tmp_path, flattened):
    path, recordings = flattened
    int8 = tmp_path / "int8.tflite"
    tested = mcupack("quantize", path, "--calibration", recordings, "--test", recordings, "-o", int8, "--json").json
    assert (tested["samples"], tested["int8_accuracy"]) == (12, 1)
    for model in ((path, "--calibration", recordings), (int8,), (path,)):
        found = mcupack("validate", *model, "--hop", 5, "--input", recordings, *EMU, "--json").json
        assert (found["samples"], found["accuracy"]) == (21, 1)
    assert "--features" in mcupack("check", path, "--hop", 5, "--target", "generic-m4", status=2).err
    checked = mcupack("check", path, "--hop", 5, "--features", 3, "--target", "generic-m4", "--verbose")
    assert "steps of 3 values" in checked.err


@pytest.mark.parametrize("hop", [0, -1, 2.5, True, "3"])
def test_a_hop_is_a_positive_whole_number(model, hop):
    with pytest.raises(InputError, match="whole number"):
        api.load(model, hop=hop)


def test_a_tflite_file_cannot_hold_a_stream(tmp_path, model):
    outcome = mcupack("pack", model, "--hop", 4, "--target", "generic-m4", "-o", tmp_path / "out.tflite")
    assert "--hop has no effect" in outcome.err


def test_validate_replays_a_stream_to_name_the_first_wrong_layer(model, monkeypatch):
    with api.connect("emu") as board:
        board.flash(model, hop=4)
        assert board.validate().passed
        session = board._selection[1]
        pushed = CASE.stored(READINGS[:40])
        assert differences.first_wrong_layer_of_stream(session, pushed, 2) is None
        monkeypatch.setattr(type(session), "push", lambda self, steps: self.link.push_readings(-READINGS[:36].ravel()))
        first_convolution = next(op.name for op in session.plan.graph.operators if op.kind == "CONV_2D")
        assert differences.first_wrong_layer_of_stream(session, pushed, 2).layer == first_convolution


@pytest.mark.slow
def test_the_gate_counts_a_stream(tmp_path, model):
    baseline = tmp_path / "baseline.json"
    mcupack("gate", model, "--hop", 4, "--target", "generic-m4", "--baseline", baseline, "--update")
    mcupack("gate", model, "--hop", 4, "--target", "generic-m4", "--baseline", baseline)
    mcupack("gate", model, "--hop", 5, "--target", "generic-m4", "--baseline", baseline, status=1)


@pytest.mark.slow
def test_the_starter_program_that_flash_prints_gives_a_result(flattened):
    path, recordings = flattened
    with Board() as board:
        arguments = ("--calibration", recordings, "--hop", 5, "--port", board.port_name, "--json")
        program = mcupack("flash", path, *arguments).json["snippet"]
        with board.program() as run:
            assert "'x', 'y', 'z'" in program
            assert run(program.replace("[0] * 3", "[0, 0, 1]")).startswith("(2, 0.99")


@pytest.mark.slow
def test_an_exports_starter_program_and_example_give_a_result(tmp_path, flattened):
    path, recordings = flattened
    folder = tmp_path / "out"
    labels = text_file(tmp_path, "across\nalong\nup\n", "labels.txt")
    options = ("--calibration", recordings, "--labels", labels, "--hop", 5, "--target", "generic-m4")
    printed = mcupack("export", path, *options, "-o", folder).out
    program = printed[printed.index("#include") : printed.rindex("}") + 1]
    (folder / "starter.c").write_text(program.replace("readings[3];", "readings[3] = {0, 1, 0};"))
    runtime = [*folder.glob("runtime/**/*.c"), folder / "flat_image.c"]
    call("gcc", "-r", *WARNINGS, "-DMCUPACK_PORTABLE", *runtime, "-oruntime.o", folder=tmp_path)
    for main, shown in (("starter.c", "1 along 0.99"), ("example/main.c", "")):
        call("gcc", *WARNINGS, f"-I{folder}", folder / main, "runtime.o", "-oprogram", folder=tmp_path)
        assert subprocess.check_output([tmp_path / "program"], text=True).startswith(shown)


def test_run_says_when_each_result_came(flattened):
    model, recordings = flattened
    labels = text_file(model.parent, "across\nalong\nup\n", "labels.txt")
    printed = mcupack("run", model, "--hop", 20, "--input", recordings, "--labels", labels).out
    rows = [line.split() for line in printed.splitlines()]
    assert rows[0] == ["File", "Step", "Class", "across", "along", "up"]
    assert [row[:3] for row in rows[3:5]] == [[str(recordings / "along.csv"), step, "along"] for step in ("10", "30")]
    assert len(rows) == 7
