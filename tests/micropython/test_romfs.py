"""Writing ROMFS: on the host for `pack`, and on a board beside its owner's files."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packager.deploy.micropython.files import romfs_with_model
from packager.deploy.micropython.repl import RawRepl
from packager.errors import DeviceError, DoesNotFitError, InputError
from packager.image.romfs import ALIGNMENT, find_payload, write_romfs
from tests.micropython.test_push import NEW, OLD, PREDICT, answer
from tests.support.micropython import UNIX, Board, dense_model, request_for, unix_with

STYLES = ["blocks", "ranges", "start"]
OWNERS_TEXT = "print('the owner wrote this')\n" * 400
READ_OWNERS = "(open('/rom/mine.txt').read(), open('/rom/folder/inner.txt').read())"


def deploy_owners_files(board, folder):
    (folder / "folder").mkdir()
    (folder / "mine.txt").write_text(OWNERS_TEXT)
    (folder / "folder" / "inner.txt").write_text("odd")
    board.mpremote("romfs", "--no-mpy", "deploy", folder)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.dictionaries(st.text("abcé", min_size=1, max_size=40), st.binary(max_size=300), max_size=5))
def test_every_file_is_aligned(files):
    marked = {name: f"<{name}>".encode() + content for name, content in files.items()}
    data = write_romfs("folder", marked)
    assert len(data) % 2 == 0
    assert find_payload(data).end == len(data)
    assert all(data.index(content) % ALIGNMENT == 0 for content in marked.values())


@pytest.mark.parametrize("style", STYLES)
def test_a_packed_romfs_runs_as_mpremote_deploys_it(style, tmp_path):
    path = tmp_path / "model.romfs"
    path.write_bytes(romfs_with_model(request_for(OLD).image, UNIX, "model", ["a", "b"]))
    with Board(unix_with(romfs_bytes=65536), rom_style=style) as board:
        board.mpremote("romfs", "deploy", path)
        facts = f"({PREDICT}, mcupack.load('model').weights, mcupack.load('model').label(1), os.listdir('/'))"
        assert board.evaluate(facts) == (answer(OLD), "in-place", "b", ["rom"])
        with board.connect() as link:
            assert [model.name for model in link.info().models] == ["model"]
            with pytest.raises(InputError, match="part of a ROMFS image"):
                link.remove("model")
        board.push(request_for(NEW, weights="in-place"))
        assert board.evaluate(PREDICT) == answer(NEW)


def test_a_packed_romfs_must_fit_with_its_runtime():
    with pytest.raises(DoesNotFitError, match="holds 8192"):
        romfs_with_model(request_for(OLD).image, unix_with(romfs_bytes=8192), "model")


@pytest.mark.parametrize("style", STYLES)
def test_the_owners_romfs_is_written_only_on_request_and_kept(style, tmp_path):
    request = request_for(OLD, weights="in-place")
    with Board(unix_with(romfs_bytes=65536), rom_style=style) as board:
        deploy_owners_files(board, tmp_path)
        before = board.flash_files[1].read_bytes()
        with board.connect() as link:
            assert link.target(None).micropython.romfs.size == 0
        with pytest.raises(InputError, match="--romfs"):
            board.push(request)
        assert "--romfs" in board.push(replace(request, weights="copied")).notes[0]
        assert board.flash_files[1].read_bytes() == before

        with board.connect(romfs=True) as link:
            assert link.target(None).micropython.romfs.size == 65536 - 8192
        board.push(replace(request, romfs=True))
        board.push(request_for(NEW, "second", "in-place"))
        assert board.evaluate(f"({PREDICT}, {READ_OWNERS})") == (answer(OLD), (OWNERS_TEXT, "odd"))
        board.mpremote("cp", ":/rom/mcupack.area", tmp_path / "area")
        assert (tmp_path / "area").read_bytes().startswith(request.image.data)


def test_a_power_failure_while_rewriting_is_made_good(tmp_path, monkeypatch):
    run = RawRepl.run

    def failing(self, code, *rest):
        if code.startswith("rom_restore("):
            run(self, "rom_erase(0, 16384, 4096)")
            raise DeviceError("no power")
        return run(self, code, *rest)

    with Board(unix_with(romfs_bytes=65536)) as board:
        deploy_owners_files(board, tmp_path)
        request = request_for(OLD, weights="in-place", romfs=True)
        with monkeypatch.context() as patch, pytest.raises(DeviceError, match="no power"):
            patch.setattr(RawRepl, "run", failing)
            board.push(request)
        assert "rom" not in board.evaluate("os.listdir('/')", "import os")
        board.push(request)
        assert board.evaluate(f"({PREDICT}, {READ_OWNERS})") == (answer(OLD), (OWNERS_TEXT, "odd"))


def test_a_model_whose_romfs_was_replaced_is_not_taken_for_another(tmp_path):
    with Board(unix_with(romfs_bytes=65536)) as board:
        board.push(request_for(dense_model(5), "lost", "in-place"))
        board.mpremote("romfs", "--no-mpy", "deploy", tmp_path)
        board.push(request_for(dense_model(6), "model", "in-place"))
        with pytest.raises(DeviceError, match="damaged"):
            board.evaluate("mcupack.load('lost')")


def test_the_unix_port_has_no_romfs_unless_asked():
    for asked in (False, True):
        with Board(romfs=asked) as board, board.connect() as link:
            assert bool(link.info().details["romfs"]) == asked
