"""Today's host serves a board that holds the first release's loader or MicroPython files, and loses nothing on it."""

import json

import pytest

from packager import api
from packager.deploy.loader.remedies import how_to_add_kernels
from packager.errors import DeviceError, DoesNotFitError
from packager.formats.tflite.writer import write_tflite
from packager.target.parse import parse_target
from tests.answers.boards import LoaderBoard, model_file
from tests.answers.detectors import picture_network
from tests.release import first_release
from tests.stream.models import gesture_case
from tests.support.command import LABELS, MODEL, SAMPLES
from tests.support.micropython import Board, unix_with

OWNERS_FILES = "(open('/main.py').read(), open('/rom/notes.txt').read())"
OWNERS_CONTENTS = ("started = True\n", "in ROMFS")
SCORES = "list(mcupack.load({!r}).predict([index % 200 - 100 for index in range(576)]))"


def names_on(board):
    return [model.name for model in board.info().models]


def test_what_each_old_loader_says_of_its_board_is_understood():
    for name, text in first_release.descriptions().items():
        assert parse_target(json.loads(text)).name == name


@pytest.fixture
def old_loader():
    """It holds the first release's image of the bundled example."""
    board = LoaderBoard(released=True)
    board.host.load(first_release.files()["made/shapes.bin"].ljust(board.host.size, b"\xff"))
    return board


def test_an_old_loader_runs_validates_and_profiles_and_keeps_its_flash(old_loader, tmp_path):
    before = old_loader.stored_bytes()
    (expected,) = api.run(MODEL, SAMPLES)
    with old_loader.connect() as board:
        assert names_on(board) == ["shapes"]
        board.use(MODEL)
        assert (board.run(SAMPLES)[0] == expected).all()
        assert board.validate(SAMPLES).passed
        assert len(board.profile().layers) == 7
        board.use(model_file(tmp_path / "other.tflite"))
        assert board.validate().passed
    assert old_loader.stored_bytes() == before


def test_an_old_loader_takes_an_update_and_gives_its_model_back(old_loader, tmp_path):
    old_image = old_loader.active_image()
    with old_loader.connect() as board:
        board.flash(MODEL, name="labelled", labels=LABELS, optimize="ram", keep_input=True)
        assert board.validate(SAMPLES).passed
        assert names_on(board) == ["labelled", "shapes"]
        with pytest.raises(DoesNotFitError, match="mcupack flash"):
            board.use(model_file(tmp_path / "third.tflite"))
        board.remove("labelled")
        assert names_on(board) == ["shapes"]
    assert old_loader.active_image().data == old_image.data
    with old_loader.connect() as board:
        board.remove()
        assert not names_on(board)


NEW_KINDS = {
    "a stream": (lambda: gesture_case().network, {"hop": 2}),
    "rows": (lambda: picture_network("fomo"), {"image_scale": "-1..1", "feed_rows": True}),
    "a decoder": (lambda: picture_network("fomo"), {"decode": "fomo"}),
}


@pytest.mark.parametrize("job", ["flash", "use"])
@pytest.mark.parametrize(("network", "options"), NEW_KINDS.values(), ids=NEW_KINDS)
def test_what_needs_a_newer_loader_is_refused_with_the_remedy(old_loader, network, options, job, tmp_path):
    (tmp_path / "new.tflite").write_bytes(write_tflite(network()))
    before = old_loader.stored_bytes()
    with old_loader.connect() as board, pytest.raises(DeviceError, match=r"no kernel.*Export again"):
        getattr(board, job)(tmp_path / "new.tflite", **options)
    assert old_loader.stored_bytes() == before


def test_the_remedy_is_a_command_that_the_target_has():
    for name, text in first_release.descriptions().items():
        target = parse_target(json.loads(text))
        has_firmware = json.loads(text)["loader"]["port"] != "none"
        assert (f"mcupack firmware --target {name}" in how_to_add_kernels(target)) == has_firmware


@pytest.fixture
def old_micropython():
    with Board(unix_with(romfs_bytes=65536)) as board:
        board.evaluate("0", setup="pass")  # it has started, and made its own filesystem
        board.put_flash_contents([first_release.files()[f"made/micropython.{part}"] for part in ("disk", "rom")])
        yield board


def scores_of(board, name):
    return board.evaluate(SCORES.format(name))


@pytest.mark.slow
def test_old_micropython_files_are_left_alone_by_all_that_only_reads(old_micropython):
    scores_of(old_micropython, "in_rom")
    before = old_micropython.flash_contents()
    with api.connect(old_micropython.port_name) as board:
        assert names_on(board) == ["in_rom", "small"]
        board.use(MODEL)
        assert board.validate(SAMPLES).passed
        assert len(board.profile().layers) == 7
    assert old_micropython.flash_contents() == before


@pytest.mark.slow
def test_old_micropython_models_outlast_pushes_and_removals(old_micropython, tmp_path):
    expected = scores_of(old_micropython, "in_rom")
    (tmp_path / "gesture.tflite").write_bytes(write_tflite(gesture_case().network))
    with api.connect(old_micropython.port_name, romfs=True) as board:
        assert board.flash(tmp_path / "gesture.tflite", hop=2).weights == "in-place"
        assert board.validate().passed
    assert scores_of(old_micropython, "in_rom") == scores_of(old_micropython, "small") == expected

    with api.connect(old_micropython.port_name, romfs=True) as board:
        board.flash(MODEL, name="small")
        board.remove("gesture")
    assert scores_of(old_micropython, "in_rom") == scores_of(old_micropython, "small") == expected
    assert old_micropython.evaluate("mcupack.load('in_rom').label(2)") == "triangle"

    with api.connect(old_micropython.port_name) as board:
        board.remove("in_rom")
        assert names_on(board) == ["small"]
    assert scores_of(old_micropython, "small") == expected
    assert old_micropython.evaluate(OWNERS_FILES) == OWNERS_CONTENTS


@pytest.mark.slow
def test_an_old_romfs_image_is_listed_and_runs_beside_a_push(tmp_path):
    with Board(unix_with(romfs_bytes=65536)) as micropython:
        micropython.mpremote("romfs", "deploy", first_release.unpack("made/shapes.romfs", tmp_path))
        expected = scores_of(micropython, "shapes")
        with api.connect(micropython.port_name) as board:
            board.flash(MODEL, name="pushed")
            assert sorted(names_on(board)) == ["pushed", "shapes"]
        assert scores_of(micropython, "shapes") == scores_of(micropython, "pushed") == expected
        assert micropython.evaluate("mcupack.load('shapes').label(2)") == "triangle"
