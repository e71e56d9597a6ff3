"""The usual mistakes on the way through the examples of gestures and of a keyword."""

import shutil

import numpy as np
import pytest
import serial

from packager import api
from packager.notes import is_loud
from packager.target.catalog import load_target
from tests.support.command import ROOT, mcupack
from tests.support.micropython import Board
from tests.support.sounds import speech_like, write_wav

GESTURES = ROOT / "examples" / "gestures"
KEYWORD = ROOT / "examples" / "keyword"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for example in (GESTURES, KEYWORD):
        shutil.copytree(example, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("clips", "libraries"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


SESSION = np.loadtxt(GESTURES / "session.csv", delimiter=",", skiprows=1)  # the time in milliseconds, and three axes


def saved(rows, header="", name="mine.csv"):
    np.savetxt(name, rows, "%.4f", ",", header=header, comments="")
    return name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "header", "status", "words"),
    [
        (SESSION, "", 2, "call it 'time' in a header row"),
        (SESSION[:, :3], "", 2, "lie outside the range"),
        (np.tile(SESSION[:, 1:], 2), "", 2, "a step of the model has 3 (ax, ay, az). Put a row of names"),
        (SESSION[:, 1:3], "", 2, "Add the columns that are missing"),
        (SESSION[:, [3, 1, 2]], "", 0, "taken to be ax, ay, az, in this order"),
        (SESSION * [0.5, 1, 1, 1], "time_ms,ax,ay,az", 0, "the first has 2 steps for each of the last"),
        (SESSION * [0.002, 1, 1, 1], "Time (s),ax,ay,az", 0, "the first has 0.5 steps for each of the last"),
    ],
)
def test_a_recording_that_is_not_like_those_of_training(rows, header, status, words):
    assert words in mcupack("run", "gestures.toml", "--input", saved(rows, header), status=status).err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("times", "name"),
    [
        (SESSION[:, 0] / 1000, "t"),
        (SESSION[:, 0] * 1000 + 1.7e15, "timestamp"),
        (SESSION[:, 0] + np.random.default_rng(0).uniform(-6, 6, 300), "time"),
        (SESSION[:, 0] + 5000 * (np.arange(300) > 99), "time"),
        (np.arange(300), "index"),
    ],
    ids=["in seconds", "in microseconds since 1970", "with jitter", "with a pause", "a count"],
)
def test_the_same_rate_gets_no_warning(times, name):
    recording = saved(np.column_stack([times, SESSION[:, 1:]]), f"{name},ax,ay,az")
    assert not mcupack("run", "gestures.toml", "--input", recording).err


@pytest.mark.parametrize(
    ("rows", "header", "status", "words"),
    [
        (SESSION, "seconds_elapsed,x,y,z", 2, "call it 'time' in a header row"),
        (SESSION[:, :3], "", 0, "call it 'time' in a header row"),
        (np.tile(SESSION[:, 1:], 2), "ax,ay,az,gx,gy,gz", 2, "name those with --columns"),
    ],
)
def test_calibration_with_a_column_too_many(rows, header, status, words):
    assert words in mcupack("check", "gestures.toml", "--calibration", saved(rows, header), status=status).err


@pytest.mark.slow
def test_one_recording_of_a_folder_at_another_rate():
    saved(SESSION * [2, 1, 1, 1], "time_ms,ax,ay,az", "recordings/shake.csv")
    assert "shake.csv and recordings/circle.csv were recorded at different" in mcupack("check", "gestures.toml").err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "factor", "header", "words"),
    [
        ([3, 1, 2], 1, "az,ax,ay", "with its columns in the order ax, ay, az"),
        ([3, 1, 2], 1, "", "in the order column 2, column 3, column 1"),
        ([1, 2, 3], 1 / 9.81, "ax,ay,az", "multiplied by 9.81"),
        ([1, 2, 3], 1 / 1000, "ax,ay,az", "multiplied by 1,000"),
    ],
)
def test_calibration_in_another_order_or_unit_than_training(columns, factor, header, words, project):
    for path in (project / "recordings").iterdir():
        saved(np.loadtxt(path, delimiter=",", skiprows=1)[:, columns] * factor, header, path)
    assert words in mcupack("check", "gestures.toml").err


def test_a_folder_of_like_files_gets_each_note_once(project):
    for path in (project / "test").iterdir():
        saved(np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:], name=path)
    notes = mcupack("run", "gestures.toml", "--input", "test", "--verbose").err
    assert notes.count("taken to be ax, ay, az") == 1
    assert notes.count("ignored: time_ms") == 1


def test_an_unknown_class_is_named_with_its_own_file(project):
    shutil.copy("new/knock.csv", "test")
    refusal = mcupack("validate", "gestures.toml", "--input", "test", "--port", "emu", status=2).err
    assert "A sample in test/knock.csv has the class 'knock'" in refusal


def test_labelled_clips_that_are_longer_than_the_window(project):
    for name in ("other", "up", "down"):
        write_wav(project / "clips" / name / "0.wav", speech_like(16000))
    assert not any(map(is_loud, api.load_samples("keyword.toml", "clips").notes))
    write_wav(project / "clips" / "up" / "0.wav", speech_like(24000))
    (note,) = filter(is_loud, api.load_samples("keyword.toml", "clips").notes)
    assert "The 3 clips in clips give 5 samples" in note
    assert "such as clips/up/0.wav" in note


@pytest.mark.slow
def test_labels_in_another_order(project):
    (project / "labels.txt").write_text("circle\nrest\nshake\n")
    assert "in the order rest, circle, shake" in mcupack("check", "gestures.toml").err


def test_a_key_at_the_end_of_a_recipe(project):
    recipe = project / "keyword.toml"
    recipe.write_text(recipe.read_text() + 'ram = "32K"\n')
    assert "Move its line above [front_end]" in mcupack("check", recipe, status=2).err


def test_the_model_in_place_of_its_recipe(project):
    exporting = ("--target", "nano-33-ble", "-o", "out")
    assert "Give keyword.toml in place of keyword.tflite" in mcupack("export", "keyword.tflite", *exporting).err
    assert not mcupack("export", "keyword.toml", *exporting).err
    (project / "keyword.toml").rename(project / "whistle.toml")
    (project / "keyword.toml").write_text("[tool.other]\n")
    assert "Give whistle.toml in place of keyword.tflite" in mcupack("export", "keyword.tflite", *exporting).err
    (project / "whistle.toml").unlink()
    assert not mcupack("export", "keyword.tflite", *exporting).err


def test_a_class_that_was_added_without_training(project):
    (project / "labels.txt").write_text("rest\ncircle\nshake\nknock\n")
    assert "train the model again" in mcupack("check", "gestures.toml", status=2).err


def test_labels_in_place_of_their_file():
    assert "one name a line" in mcupack("check", "gestures.toml", "--labels", "rest,circle,shake", status=2).err


def test_recordings_with_another_suffix(project):
    for path in (project / "recordings").iterdir():
        path.rename(path.with_suffix(".txt"))
    assert "no recordings (.csv, .tsv, .npy)" in mcupack("check", "gestures.toml", status=2).err


def test_a_clip_at_another_rate_is_named_by_its_whole_path(project):
    write_wav(project / "clips" / "up" / "0.wav", speech_like(44100, 0), sample_rate=44100)
    assert 'sox "clips/up/0.wav" -r 16000' in mcupack("run", "keyword.toml", "--input", "clips", status=2).err


@pytest.mark.parametrize("command", [("check",), ("export", "-o", "out")])
def test_a_board_that_would_fall_behind_the_microphone(command):
    every_frame = (command[0], "keyword.toml", "--hop", 1, "--json", *command[1:])
    assert "one is due every 25 ms" in mcupack(*every_frame, "--target", "xiao-samd21").out
    assert "is due" not in mcupack(*every_frame).out


def test_a_hop_in_samples():
    assert (
        "It counts frames, not samples" in mcupack("run", "keyword.toml", "--hop", 3200, "--input", "session.wav").err
    )
    assert not mcupack("run", "keyword.toml", "--hop", 39, "--input", "session.wav").err


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--layout arduino -o libraries", 2, "a folder of its own"),
        ("--layout arduino -o keyword.zip", 2, "Leave .zip out"),
        ("--layout arduino -o whistle_switch", 0, '#include "src/keyword_image.h"'),
        ("-o libraries/keyword", 0, "export with --layout arduino"),
        ("-o whistle_switch/model", 0, "export with --layout arduino"),
    ],
)
def test_an_export_where_arduino_would_not_take_it(flags, status, words, project):
    done = mcupack("export", "keyword.toml", *flags.split(), status=status)
    assert words in done.out + done.err
    assert (project / flags.split()[-1]).exists() == (status == 0)


@pytest.mark.slow
def test_a_stopped_program_and_a_stale_model_are_pointed_out():
    with Board(load_target("pico-micropython")) as board:
        port = ("--port", board.port_name)
        running = ("run", "gestures.toml", "--input", "session.csv", *port)
        assert "main.py" not in mcupack("flash", "gestures.toml", *port).err
        assert "differs" not in mcupack(*running).err
        assert "own 'gestures' differs from this one" in mcupack(*running, "--hop", 12).err
        board.write_file("main.py", "pass")
        assert "Reset the board to start it again" in mcupack("flash", "gestures.toml", "--hop", 12, *port).err


def test_thonny_holds_the_port(monkeypatch):
    with Board() as board:
        with serial.Serial(board.port_name, exclusive=True):
            assert "Close Thonny" in mcupack("board", "info", "--port", board.port_name, status=3).err

        def find_it_taken(line, size):
            """What pyserial raises where a program that holds no lock has read the bytes first."""
            raise serial.SerialException("device reports readiness to read but returned no data")

        monkeypatch.setattr(serial.Serial, "read", find_it_taken)
        assert "such as Thonny" in mcupack("board", "info", "--port", board.port_name, status=3).err
