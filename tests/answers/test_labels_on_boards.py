"""Labels and scales travel in the image, to every kind of board."""

import zipfile

import numpy as np
import pytest

from packager import api
from packager.deploy.loader.protocol import Command, ExcerptRequest
from packager.errors import InputError
from packager.formats.tflite.writer import write_tflite
from tests.answers.boards import LoaderBoard, model_file, opened, some_rows
from tests.support.command import ROOT
from tests.support.graphs.builder import GraphBuilder
from tests.support.micropython import answer, dense_model

LABELS = ["größe", 'it\'s "quoted" \\', "two\nlines", "x" * 700]
BOARDS = ["loader", "micropython", "romfs"]
RELEASED_FILES = ROOT / "tests" / "release" / "stored" / "micropython.zip"


@pytest.mark.slow
@pytest.mark.parametrize("kind", BOARDS)
def test_a_program_reads_them_and_a_plain_run_finds_them(kind, tmp_path):
    path = model_file(tmp_path / "net.tflite")
    with opened(kind) as board:
        with board.connect() as connection:
            connection.flash(path, labels=LABELS, optimize="ram")
        assert board.labels("net") == LABELS
        with board.connect() as connection:
            assert connection.use(path).stored_as == "net"
            assert list(connection.model.labels) == LABELS
            assert np.array_equal(connection.run(some_rows())[0], api.run(path, some_rows())[0])
            assert connection.use(path, labels=list("abcd")).stored_as == "net"
            assert list(connection.model.labels) == list("abcd")


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*BOARDS[:2], "first loader"])
def test_a_push_that_would_lose_them_changes_nothing(kind, tmp_path):
    with opened(kind) as board:
        with board.connect() as connection:
            connection.flash(model_file(tmp_path / "net.tflite"), labels=LABELS)
        before = board.stored_bytes()
        retrained = model_file(tmp_path / "net.tflite", seed=1)
        with board.connect() as connection, pytest.raises(InputError, match=r"net has labels.*--labels.*--drop-labels"):
            connection.flash(retrained, replace=True)
        assert board.stored_bytes() == before
        with board.connect() as connection:
            connection.flash(retrained, drop_labels=True)
            assert not next(each for each in connection.info().models if each.active).has_labels


@pytest.mark.parametrize("kind", BOARDS[:2])
def test_the_same_image_keeps_them(kind, tmp_path):
    path = model_file(tmp_path / "net.tflite")
    with opened(kind) as board:
        with board.connect() as connection:
            connection.flash(path, labels=LABELS)
            assert connection.flash(path).unchanged
        assert board.labels("net") == LABELS


def test_on_the_loader_another_name_is_an_update_where_the_labels_suit_it(tmp_path):
    with LoaderBoard().connect() as connection:
        connection.flash(model_file(tmp_path / "v1.tflite"), labels=LABELS)
        with pytest.raises(InputError, match="v1 has labels"):
            connection.flash(model_file(tmp_path / "v2.tflite", seed=1))
        connection.flash(model_file(tmp_path / "other.tflite", sizes=(12, 7)))
        assert connection.use(tmp_path / "v1.tflite").labels == tuple(LABELS)  # the previous model


def test_samples_are_scored_by_the_labels_of_the_boards_copy(tmp_path):
    path = model_file(tmp_path / "net.tflite")
    names = np.array(list("dcba"))  # so alphabetical order would get each wrong
    rows = some_rows(12)
    classes = [*api.run(path, rows)[0].argmax(axis=1)[4:], 0, 1, 2, 3]
    arrays = {"x": np.roll(rows, -4, axis=0), "y": names[classes]}
    with LoaderBoard().connect() as connection:
        connection.flash(path, labels=names)
        expected = connection.validate(arrays).accuracy
        connection.use(path)
        assert connection.validate(api.load_samples(path, arrays)).accuracy == expected >= 8 / 12


def test_the_first_loader_runs_an_image_that_describes_itself(tmp_path):
    path = model_file(tmp_path / "net.tflite")
    with LoaderBoard(released=True).connect() as connection:
        connection.flash(path, labels=LABELS)
        assert connection.validate().passed
        assert connection.use(path, labels=LABELS).stored_as == "net"


def test_the_loader_shows_no_weights(tmp_path):
    board = LoaderBoard()
    with board.connect() as connection:
        connection.flash(model_file(tmp_path / "net.tflite"), labels=LABELS)
    image = api.load(api.pack(tmp_path / "net.tflite", "generic-m4", tmp_path / "net.mpk", labels=LABELS).path).subject
    texts = image.head_bytes + int(image.records["labels"][0]["offset"])
    channel = board.host.link()._channel
    for offset in [*range(0, len(image.data) + 64, 60), texts - 1, texts, 2**32 - 1]:
        end = image.head_bytes if offset < texts else len(image.data)
        assert channel.request(Command.EXCERPT, bytes(ExcerptRequest(0, offset))) == image.data[offset:end][:512]
    assert [channel.request(Command.EXCERPT, bytes(ExcerptRequest(slot, 0))) for slot in (1, 2, 99)] == [b""] * 3


@pytest.mark.parametrize("kind", BOARDS[:2])
def test_a_packed_image_takes_labels_when_it_is_flashed(kind, tmp_path):
    target = "generic-m4" if kind == "loader" else "unix-micropython"
    packed = api.pack(model_file(tmp_path / "net.tflite"), target, tmp_path / "net.mpk").path
    with opened(kind) as board:
        with board.connect() as connection:
            connection.flash(packed, labels=LABELS)
            assert connection.use(packed).labels == tuple(LABELS)
        assert board.labels("net") == LABELS


@pytest.mark.slow
def test_the_first_releases_files_keep_their_labels_under_todays_module(tmp_path):
    zipfile.ZipFile(RELEASED_FILES).extractall(tmp_path / "lib" / "mcupack")
    best = "abcd"[np.argmax(answer(dense_model()))]
    rows = (np.arange(12.0)[None] + 3) * 0.5
    with opened("micropython") as board:
        board.board.mpremote("cp", "-r", tmp_path / "lib", ":")
        with board.connect() as connection:
            connection.flash(model_file(tmp_path / "other.tflite", seed=1))  # brings the module
            with pytest.raises(InputError, match="copied has labels"):
                connection.flash(tmp_path / "other.tflite", name="copied")
            assert connection.use(model_file(tmp_path / "net.tflite")).labels == tuple("abcd")
        assert board.classify("copied", rows) == [best]
        assert board.classify("paged", rows) == ["abcd".index(best)]
        with board.connect() as connection:
            connection.flash(tmp_path / "net.tflite", name="copied")  # which moves them into the image
        assert board.labels("copied") == list("abcd")


def nearest_centre(centres):
    builder = GraphBuilder()
    weights = builder.constant(centres, "float32")
    bias = builder.constant(-0.5 * (centres**2).sum(axis=1), "float32")
    builder.add("FULLY_CONNECTED", [builder.input((1, centres.shape[1])), weights, bias])
    return builder.graph()


@pytest.mark.slow
@pytest.mark.parametrize("kind", BOARDS[:2])
def test_a_program_keeps_its_accuracy_across_an_update_that_changes_the_scales(kind, tmp_path):
    rng = np.random.default_rng(0)
    centres = rng.uniform(0, 4, (4, 6))
    classes = rng.integers(0, 4, 40)
    rows = (centres[classes] + rng.normal(0, 0.15, (40, 6))).astype(np.float32)
    path = tmp_path / "net.tflite"
    path.write_bytes(write_tflite(nearest_centre(centres)))
    truth = np.array(list("abcd"))[classes]
    first, update = (api.load(path, calibration=it, labels=list("abcd")) for it in (rows, np.vstack([rows, -2 * rows])))

    # A program with the first model's constants compiled in would go wrong.
    old = first.inputs[0]
    stale = np.clip(np.rint(rows / old.scale) + old.zero_point, -128, 127)
    seen = (stale - update.inputs[0].zero_point) * update.inputs[0].scale
    assert np.mean(api.run(update, seen)[0].argmax(axis=1) == classes) < 0.8

    with opened(kind) as board:
        for model in (first, update):
            with board.connect() as connection:
                connection.flash(model)
            assert board.classify("net", rows) == truth.tolist()
