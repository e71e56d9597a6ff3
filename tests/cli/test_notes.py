"""Commands print loud notes, keep routine ones for --verbose, and give all in JSON."""

import shutil
from pathlib import Path

import click
import numpy as np
import pytest

from packager import api
from packager.cli.app import mcupack as group
from packager.formats.tflite.writer import write_tflite
from packager.notes import is_loud
from tests.support.boards import served
from tests.support.command import CALIBRATION, KERAS, LABELS, MODEL, SAMPLES, TEST, mcupack

M4 = ("--target", "generic-m4")
HAPPY_PATHS = [
    ("inspect", KERAS),
    ("check", MODEL, "--target", "microbit-v1"),
    ("check", KERAS, "--calibration", CALIBRATION, "--target", "pico-micropython"),
    ("quantize", KERAS, "--calibration", CALIBRATION, "--test", TEST, "-o", "out.tflite"),
    ("run", MODEL, "--port", "emu", *M4, "--input", SAMPLES, "--labels", LABELS),
    ("flash", KERAS, "--port", "emu"),
    ("validate", MODEL, "--port", "emu", "--input", SAMPLES),
    ("gate", MODEL, *M4, "--baseline", "figures.json", "--update"),
]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("words", HAPPY_PATHS, ids=lambda words: words[0])
def test_happy_path_prints_no_note(words):
    assert mcupack(*words).err == ""


@pytest.mark.slow
@pytest.mark.parametrize("command", ["check", "profile --port emu", "pack -o model.mpk"])
def test_verbose_prints_the_notes_that_json_always_has(command):
    words = (*command.split(), KERAS, "--calibration", CALIBRATION, *M4)
    quiet = mcupack(*words, "--json")
    assert quiet.err == ""
    assert any("Quantized to int8" in note for note in quiet.json["notes"])
    assert mcupack(*words, "--verbose").err.splitlines() == quiet.json["notes"]


def test_loud_note_is_printed_once_and_is_in_json():
    np.save("few.npy", np.load(CALIBRATION)[:10])
    done = mcupack("check", KERAS, "--calibration", "few.npy", *M4, "--json")
    (warning,) = done.err.splitlines()
    assert "only 10 calibration samples" in warning
    assert warning in done.json["notes"]


def test_every_command_takes_verbose():
    commands = [*group.commands.values(), *group.commands["board"].commands.values()]
    for command in commands:
        assert isinstance(command, click.Group) or "verbose" in [flag.name for flag in command.params]


@pytest.mark.slow
def test_boards_own_copy_is_mentioned_only_where_a_flag_asks_for_another_plan():
    with served("generic-m4") as (_, port):
        mcupack("flash", MODEL, "--port", port)
        words = ("run", MODEL, "--input", SAMPLES, "--port", port)
        assert mcupack(*words).err == ""
        assert "--optimize has no effect on the board's own copy" in mcupack(*words, "--optimize", "ram").err


def loud_notes(result):
    return [note for note in result.notes if is_loud(note)]


@pytest.mark.parametrize(("outliers", "is_printed"), [(1, False), (100, True)])
def test_clipping_is_loud_beyond_a_few_outliers(outliers, is_printed):
    values = np.load(CALIBRATION)[:2].astype("float32")
    values.reshape(-1)[:outliers] = 1000
    samples = api.load_samples(MODEL, values)
    (note,) = (note for note in samples.notes if "are clipped" in note)
    assert is_loud(note) == is_printed


@pytest.mark.parametrize(("gain", "is_printed"), [(1, False), (255, True)])
def test_unscaled_pixels_are_loud_unless_the_model_rescales_them(gain, is_printed):
    graph = api.load(KERAS).source.network
    weights = graph.operators[0].input(1)
    weights.data = weights.values * gain  # 255 undoes the model's Rescaling layer
    Path("float.tflite").write_bytes(write_tflite(graph))
    assert ("--image-scale" in mcupack("run", "float.tflite", "--input", TEST).err) == is_printed


@pytest.mark.parametrize(("sqnr_db", "agreement", "is_printed"), [(30, 1, False), (15, 1, True), (30, 0.98, True)])
def test_what_shrinking_lost_is_loud_unless_it_is_harmless(sqnr_db, agreement, is_printed):
    shrunk = api.Shrunk([api.LayerBits("dense", "FULLY_CONNECTED", 100, 4)], 50, sqnr_db, agreement)
    assert len(loud_notes(shrunk)) == int(is_printed)


def test_estimated_heap_is_loud_only_for_a_model_that_needs_most_of_it(tmp_path):
    roomy = api.check(MODEL, "pico-micropython")
    assert roomy.notes
    assert not loud_notes(roomy)
    heap = roomy.ram.total + 100
    (tmp_path / "tight.toml").write_text(f'extends = "pico-micropython"\n[micropython]\nheap = {heap}\n')
    (note,) = loud_notes(api.check(MODEL, tmp_path / "tight.toml"))
    assert "is an estimate" in note


@pytest.mark.parametrize(("name", "is_guessed"), [("shapes.json", False), ("other.json", True)])
def test_architecture_is_named_only_where_it_was_guessed(tmp_path, name, is_guessed):
    shutil.unpack_archive(KERAS, tmp_path / "unpacked", "zip")
    shutil.copy(tmp_path / "unpacked" / "model.weights.h5", "shapes.weights.h5")
    shutil.copy(tmp_path / "unpacked" / "config.json", name)
    assert (name in mcupack("inspect", "shapes.weights.h5").err) == is_guessed
    assert mcupack("inspect", "shapes.weights.h5", "--architecture", name).err == ""


@pytest.mark.parametrize(
    ("first_names", "label", "is_printed"),
    [(["f0", "f1"], "", False), (["f1", "f0"], "", True), (["f1", "f0"], "label", False)],
)
def test_order_of_columns_is_loud_where_nothing_else_would_show_a_wrong_one(tmp_path, first_names, label, is_printed):
    row = np.load(CALIBRATION)[0].ravel().tolist()
    names = [*first_names, *(f"f{number}" for number in range(2, len(row)))]
    if label:
        names.append(label)
        row.append(1)
    (tmp_path / "rows.csv").write_text(f"{','.join(names)}\n{','.join(map(str, row))}\n")
    (note,) = (note for note in api.load_samples(MODEL, "rows.csv").notes if "in their order" in note)
    assert is_loud(note) == is_printed
