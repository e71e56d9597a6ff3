"""Pushing, listing and removing models."""

import re
from dataclasses import replace

import numpy as np
import pytest

from packager.deploy.micropython.files import MODULE_PATH, image_name
from packager.deploy.micropython.repl import RawRepl
from packager.deploy.micropython.store import Store
from packager.errors import DeviceError, DoesNotFitError, InputError, UnsupportedError
from packager.image.reader import head_checksum, header_offset, read_image
from packager.image.schema import HEADER
from packager.progress import silent
from packager.reference.execute import Reference
from tests.support.micropython import Board, dense_model, request_for, unix_with

OLD, NEW = dense_model(1), dense_model(2, (12, 300, 4))
LARGE = [dense_model(seed, (12, 180, 120, 4)) for seed in (3, 4)]
FAT = {"block_bytes": 512}
PREDICT = "list(mcupack.load('model').predict(list(range(12))))"
OWNERS = "import os\nos.mkdir('lib')\nfor f in ('data.txt', 'lib/mine.py'):\n with open(f, 'w') as o: o.write(f)"


def answer(graph):
    return Reference(graph).invoke([np.arange(12, dtype=np.int8)[None]])[0][0].tolist()


def our_files(board):
    return sorted(board.evaluate("os.listdir('/lib/mcupack')", "import os"))


def test_mpremote_reads_back_what_was_written(tmp_path):
    request = request_for(NEW)
    with Board() as board:
        snippet = board.push(request).snippet
        board.mpremote("cp", "-r", ":/lib/mcupack", tmp_path)
        printed = board.mpremote("exec", snippet)
    files = {path.name: path.read_bytes() for path in (tmp_path / "mcupack").iterdir()}
    assert files.pop(image_name(request.image)) == request.image.data
    assert files.pop("__init__.mpy") == MODULE_PATH.read_bytes()
    image, (native,) = request.image, set(files) - {"model.model"}
    sizes = f"{len(image.data)} {image.head_bytes} {image.arena_bytes} 0 {image.checksum}"
    assert files["model.model"].decode() == f"mcupack 1 copied {native[:-4]} {image_name(image)} 0 {sizes}\n"
    assert re.fullmatch(r"\[(\S+ ){3}\S+\]", printed.strip())


@pytest.mark.parametrize("weights", ["in-place", "copied", "paged"])
def test_an_unchanged_model_sends_no_image(weights):
    request = request_for(LARGE[0], weights=weights)
    with Board(unix_with(romfs_bytes=65536)) as board:
        assert not board.push(request).unchanged
        for again, unchanged in [(request, True), (replace(request, name="twin", labels=tuple("abcd")), False)]:
            with board.connect() as link:
                result = link.push(again, silent)
                assert result.unchanged == unchanged
                assert link.bytes_sent < len(request.image.data) // 4
        with board.program() as run:
            assert run(result.snippet).strip() in "abcd"


@pytest.mark.parametrize("facts", [{}, FAT], ids=["littlefs", "fat"])
def test_several_models_and_the_owners_files(facts):
    with Board(unix_with(**facts)) as board:
        board.evaluate("0", OWNERS)
        board.push(request_for(OLD, "first"))
        board.push(request_for(OLD))
        board.push(request_for(NEW))
        with board.connect() as link:
            assert [model.name for model in link.info().models] == ["first", "model"]
            for name in (None, "third"):
                with pytest.raises(InputError, match="first, model"):
                    link.remove(name)
            with pytest.raises(UnsupportedError, match="no previous model"):
                link.rollback()
            link.remove("first")
        assert len(our_files(board)) == 4
        assert board.evaluate(PREDICT) == answer(NEW)
        with board.connect() as link:
            link.remove(None)
            assert link.info().models == ()
        listing = "sorted(os.listdir('/')), os.listdir('/lib'), open('data.txt').read()"
        assert board.evaluate(f"({listing})", "import os") == (["data.txt", "lib"], ["mine.py"], "data.txt")


@pytest.mark.parametrize(
    ("weights", "facts"), [("copied", {"filesystem_bytes": 98304}), ("in-place", {"romfs_bytes": 49152})]
)
def test_where_both_do_not_fit_replace_is_offered(weights, facts):
    old, new = (request_for(graph, weights=weights) for graph in LARGE)
    with Board(unix_with(**facts)) as board:
        board.push(old)
        with pytest.raises(DoesNotFitError, match="--replace"):
            board.push(new)
        with pytest.raises(DoesNotFitError, match="board remove"):
            board.push(replace(new, name="other", replace=True))
        assert board.evaluate(PREDICT) == answer(LARGE[0])
        board.push(replace(new, replace=True))
        assert board.evaluate(PREDICT) == answer(LARGE[1])


@pytest.mark.parametrize("facts", [{}, FAT], ids=["littlefs", "fat"])
def test_a_disk_that_fills_unforeseen(facts, monkeypatch):
    with Board(unix_with(53248 if not facts else 40960, **facts)) as board:
        board.push(request_for(OLD))
        before = our_files(board)
        monkeypatch.setattr(Store, "space", lambda self: (4096, 1 << 20))
        with pytest.raises(DeviceError, match="filesystem filled up"):
            board.push(request_for(LARGE[0]))
        assert our_files(board) == before
        assert board.evaluate(PREDICT) == answer(OLD)


def test_a_failed_self_test_keeps_the_old_model():
    request = request_for(NEW)
    data = bytearray(request.image.data)
    header = np.frombuffer(data, HEADER, 1, header_offset(data))
    header["self_test_checksum"] ^= 1
    header["head_checksum"] = head_checksum(data, request.image.head_bytes)
    with Board() as board:
        board.push(request_for(OLD))
        before = our_files(board)
        with pytest.raises(DeviceError, match="other results on the board"):
            board.push(replace(request, image=read_image(bytes(data))))
        assert our_files(board) == before
        assert board.evaluate(PREDICT) == answer(OLD)


@pytest.mark.parametrize(("weights", "first_write"), [("copied", "put("), ("in-place", "rom_write(")])
def test_bytes_that_change_on_the_way_are_noticed(weights, first_write, monkeypatch):
    run = RawRepl.run

    def noisy(self, code, *rest):
        return run(
            self, code.replace("decode(", "bytes(16) or decode(") if code.startswith(first_write) else code, *rest
        )

    with Board(unix_with(romfs_bytes=65536)) as board:
        board.push(request_for(OLD, weights=weights))
        with board.connect() as link, monkeypatch.context() as patch:
            link._remote.inflates = False
            patch.setattr(RawRepl, "run", noisy)
            with pytest.raises(DeviceError, match="another hash"):
                link.push(request_for(NEW, weights=weights), silent)
        assert board.evaluate(PREDICT) == answer(OLD)


@pytest.mark.parametrize(
    ("old", "new", "facts", "style"),
    [
        ("copied", "paged", {}, "blocks"),
        ("paged", "copied", FAT, "blocks"),
        ("in-place", "in-place", {}, "blocks"),
        ("in-place", "in-place", FAT, "start"),
        ("copied", "in-place", {}, "ranges"),
    ],
)
def test_a_push_cut_at_any_command_leaves_the_old_model_or_the_new(old, new, facts, style, monkeypatch):
    """Notes what the flash holds after each command, and starts a board from each such state."""
    run, states = RawRepl.run, {}
    with Board(unix_with(romfs_bytes=65536, **facts), rom_style=style) as board:

        def noting(self, *arguments):
            printed = run(self, *arguments)
            states[tuple(path.read_bytes() for path in board.flash_files)] = None
            return printed

        board.push(request_for(OLD, weights=old))
        with monkeypatch.context() as patch:
            patch.setattr(RawRepl, "run", noting)
            board.push(request_for(NEW, weights=new))
        finished, answers = our_files(board), []
        for index, state in enumerate(states):
            for path, content in zip(board.flash_files, state, strict=True):
                with path.open("r+b") as file:
                    file.write(content)
            answers.append(board.evaluate(PREDICT))
            if index % 4 == 2:
                board.push(request_for(NEW, weights=new))
                assert our_files(board) == finished
    olds = answers.count(answer(OLD))
    assert 3 < olds < len(answers)
    assert answers == [answer(OLD)] * olds + [answer(NEW)] * (len(answers) - olds)


def test_a_line_cut_within_a_command():
    with Board() as board:
        board.push(request_for(OLD))
        with board.connect() as link:
            write = link._port.write

            def dying(data):
                if link.bytes_sent > 5000:
                    raise DeviceError("cut")
                write(data)

            link._port.write = dying
            with pytest.raises(DeviceError, match="cut"):
                link.push(request_for(LARGE[0]), silent)
        assert board.evaluate(PREDICT) == answer(OLD)
        board.push(request_for(NEW))
        assert len(our_files(board)) == 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "../main"}, "cannot name a model"),
        ({"name": 'a"); x("'}, "cannot name a model"),
        ({"labels": ("a\nb",)}, "line break"),
        ({"weights": "paged"}, "not planned for paging"),
        ({"weights": "in-place"}, "ROMFS is missing"),
    ],
)
def test_bad_requests_write_nothing(changes, message):
    with Board() as board:
        with pytest.raises(InputError, match=message):
            board.push(replace(request_for(OLD), **changes))
        assert board.evaluate("os.listdir('/')", "import os") == []
