"""Writing ROMFS: on the host for `pack`, and on a board beside its owner's files."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packager.deploy.micropython import opening
from packager.deploy.micropython.files import romfs_with_model
from packager.deploy.micropython.probe import identify
from packager.deploy.micropython.remote import Remote
from packager.errors import DeviceError, DoesNotFitError, InputError
from packager.image.romfs import ALIGNMENT, find_payload, list_entries, write_romfs
from tests.micropython.models import NEW, OLD
from tests.support.micropython import PREDICT, UNIX, Board, answer, dense_model, request_for, unix_with

pytestmark = pytest.mark.slow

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

    def read(start, count):
        return data[start : start + count]

    assert find_payload(read).stop == len(data)
    assert list_entries(read, find_payload(read)) == {"folder": None}
    assert all(data.index(content) % ALIGNMENT == 0 for content in marked.values())


@pytest.mark.parametrize("style", STYLES)
def test_a_packed_romfs_runs_as_mpremote_deploys_it(style, tmp_path):
    path = tmp_path / "model.romfs"
    path.write_bytes(romfs_with_model(request_for(OLD, labels="abcd").image, UNIX, "model"))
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
    call = Remote.call

    def failing(self, name, *arguments, **options):
        if name == "rom_restore":
            call(self, "rom_erase", 0, 16384, 4096)
            raise DeviceError("no power")
        return call(self, name, *arguments, **options)

    with Board(unix_with(romfs_bytes=65536)) as board:
        deploy_owners_files(board, tmp_path)
        request = request_for(OLD, weights="in-place", romfs=True)
        with monkeypatch.context() as patch, pytest.raises(DeviceError, match="no power"):
            patch.setattr(Remote, "call", failing)
            board.push(request)
        assert "rom" not in board.evaluate("os.listdir('/')", "import os")
        before = board.flash_contents()
        with board.connect() as link:
            assert link.target(None).micropython.romfs.size == 65536 - 8192
            assert link.info().models == ()
        assert board.flash_contents() == before
        board.push(request)
        assert board.evaluate(f"({PREDICT}, {READ_OWNERS})") == (answer(OLD), (OWNERS_TEXT, "odd"))


def test_a_model_whose_romfs_was_replaced_is_not_taken_for_another(tmp_path):
    with Board(unix_with(romfs_bytes=65536)) as board:
        board.push(request_for(dense_model(5), "lost", "in-place"))
        board.mpremote("romfs", "--no-mpy", "deploy", tmp_path)
        board.push(request_for(dense_model(6), "model", "in-place", romfs=True))
        with pytest.raises(DeviceError, match="damaged"):
            board.evaluate("mcupack.load('lost')")


REMOUNT = "import vfs\nvfs.umount('/rom')\nvfs.mount(vfs.VfsRom(vfs.rom_ioctl(2, 0)), '/assets')"


def assert_romfs_is_left_alone(board, reason, romfs):
    before = board.flash_contents()[1]
    with board.connect(romfs=romfs) as link:
        assert link.target(None).micropython.romfs.size == 0
    with pytest.raises(InputError, match=reason):
        board.push(request_for(OLD, weights="in-place", romfs=romfs))
    assert reason in board.push(request_for(OLD, romfs=romfs)).notes[0]
    assert board.flash_contents()[1] == before


@pytest.mark.parametrize("romfs", [False, True])
def test_a_romfs_that_is_mounted_elsewhere_is_left_alone(romfs, tmp_path):
    with Board(unix_with(romfs_bytes=65536), rom_style="ranges") as board:
        deploy_owners_files(board, tmp_path)
        board.write_file("boot.py", REMOUNT)
        assert_romfs_is_left_alone(board, "not mounted at /rom", romfs)
        assert board.evaluate("open('/assets/mine.txt').read()", "pass") == OWNERS_TEXT


@pytest.mark.parametrize("at", [0, 30000, 65535])
def test_data_that_is_no_romfs_is_left_alone(at):
    with Board(unix_with(romfs_bytes=65536)) as board:
        board.write_file("mine.txt", "so that the board has booted")
        disk, rom = board.flash_contents()
        board.put_flash_contents((disk, rom[:at] + b"\x7f" + rom[at + 1 :]))
        assert_romfs_is_left_alone(board, "data that is no ROMFS", romfs=True)


def test_data_behind_a_romfs_is_overwritten_only_on_request(tmp_path):
    with Board(unix_with(romfs_bytes=65536)) as board:
        board.mpremote("romfs", "--no-mpy", "deploy", tmp_path)
        disk, rom = board.flash_contents()
        board.put_flash_contents((disk, rom[:9000] + b"kept" + rom[9004:]))
        assert_romfs_is_left_alone(board, "data behind", romfs=False)
        board.push(request_for(NEW, weights="in-place", romfs=True))
        assert board.evaluate(PREDICT) == answer(NEW)


@pytest.mark.parametrize(("style", "size"), [("blocks", 0), ("ranges", 65536)])
def test_a_samd_whose_erase_call_hits_the_filesystem_has_no_romfs(style, size, monkeypatch):
    """That is the build for a chip without external flash, whose partition is a block device."""
    monkeypatch.setattr(opening, "identify", lambda remote: replace(identify(remote), platform="samd"))
    with Board(unix_with(romfs_bytes=65536), rom_style=style) as board, board.connect() as link:
        assert link.target(None).micropython.romfs.size == size


def test_the_unix_port_has_no_romfs_unless_asked():
    for asked in (False, True):
        with Board(romfs=asked) as board, board.connect() as link:
            assert bool(link.info().details["romfs"]) == asked
