"""Pushing, listing and removing models."""

import re
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from packager.deploy.micropython import host_drive
from packager.deploy.micropython.files import MODULE_PATH, image_name
from packager.deploy.micropython.remote import Remote
from packager.deploy.micropython.storage import FilesystemSpace
from packager.deploy.micropython.store import Store
from packager.deploy.names import check_name, default_name
from packager.deploy.starters import micropython_program
from packager.errors import DeviceError, DoesNotFitError, InputError, UnsupportedError
from packager.progress import silent
from tests.micropython.models import LARGE, NEW, OLD
from tests.support.images import with_wrong_self_test
from tests.support.micropython import FAT, PREDICT, Board, answer, request_for, unix_with

OWNERS = "import os\nos.mkdir('lib')\nfor f in ('data.txt', 'lib/mine.py'):\n with open(f, 'w') as o: o.write(f)"


def test_mpremote_reads_back_what_was_written(tmp_path):
    request = request_for(NEW)
    with Board() as board:
        board.push(request)
        board.mpremote("cp", "-r", ":/lib/mcupack", tmp_path)
        printed = board.mpremote("exec", micropython_program(request.image, "model"))
    files = {path.name: path.read_bytes() for path in (tmp_path / "mcupack").iterdir()}
    assert files.pop(image_name(request.image)) == request.image.data
    assert files.pop("__init__.mpy") == MODULE_PATH.read_bytes()
    image = request.image
    (native,) = set(files) - {"model.model"}
    sizes = f"{len(image.data)} {image.head_bytes} {image.arena_bytes} 0 {image.checksum}"
    assert files["model.model"].decode() == f"mcupack 1 copied {native[:-4]} {image_name(image)} 0 {sizes}\n"
    assert re.fullmatch(r"\[(\S+ ){3}\S+\]", printed.strip())


@pytest.mark.slow
@pytest.mark.parametrize("weights", ["in-place", "copied", "paged"])
def test_an_unchanged_model_sends_no_image(weights):
    request = request_for(LARGE[0], weights=weights)
    with Board(unix_with(romfs_bytes=65536)) as board:
        assert not board.push(request).unchanged
        for again, unchanged in [(request, True), (replace(request, name="twin"), False)]:
            with board.connect() as link:
                result = link.push(again, silent)
                assert result.unchanged == unchanged
                assert link.bytes_sent < len(request.image.data) // (4 if unchanged else 2)
        with board.program() as run:
            assert run(micropython_program(request.image, "twin")).startswith("[")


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
        assert len(board.our_files()) == 4
        assert board.evaluate(PREDICT) == answer(NEW)
        with board.connect() as link:
            link.remove(None)
            assert link.info().models == ()
        listing = "sorted(os.listdir('/')), os.listdir('/lib'), open('data.txt').read()"
        assert board.evaluate(f"({listing})", "import os") == (["data.txt", "lib"], ["mine.py"], "data.txt")


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("facts", [{}, FAT], ids=["littlefs", "fat"])
def test_a_disk_that_fills_unforeseen(facts, monkeypatch):
    with Board(unix_with(43008 if facts else 57344, **facts)) as board:
        board.push(request_for(OLD))
        before = board.our_files()
        monkeypatch.setattr(Store, "space", lambda self: FilesystemSpace(4096, 1 << 20, 1 << 20))
        with pytest.raises(DeviceError, match="filesystem filled up"):
            board.push(request_for(LARGE[0]))
        assert board.our_files() == before
        assert board.evaluate(PREDICT) == answer(OLD)


@pytest.mark.slow
def test_a_failed_self_test_keeps_the_old_model():
    request = request_for(NEW)
    with Board() as board:
        board.push(request_for(OLD))
        before = board.our_files()
        with pytest.raises(DeviceError, match="other results on the board"):
            board.push(replace(request, image=with_wrong_self_test(request.image)))
        assert board.our_files() == before
        assert board.evaluate(PREDICT) == answer(OLD)


@pytest.mark.parametrize(("weights", "writer"), [("copied", "put"), ("in-place", "rom_write")])
def test_flash_that_keeps_other_bytes_is_noticed(weights, writer, monkeypatch):
    call = Remote.call

    def worn(self, name, *arguments, **options):
        if name == writer:
            options["data"] = bytes(len(options["data"]))
        return call(self, name, *arguments, **options)

    with Board(unix_with(romfs_bytes=65536)) as board:
        board.push(request_for(OLD, weights=weights))
        with monkeypatch.context() as patch, pytest.raises(DeviceError, match="another hash"):
            patch.setattr(Remote, "call", worn)
            board.push(request_for(NEW, weights=weights))
        assert board.evaluate(PREDICT) == answer(OLD)


@pytest.mark.slow
def test_names_that_differ_in_case_alone():
    with Board(unix_with(**FAT)) as board:
        board.push(request_for(OLD, "Net"))
        before = board.flash_contents()
        with pytest.raises(InputError, match="--name Net to replace it"):
            board.push(request_for(NEW, "net"))
        assert board.flash_contents() == before
    with Board(unix_with()) as board:
        board.push(request_for(OLD, "Net"))
        board.push(request_for(NEW, "net"))
        assert board.evaluate("mcupack.models()") == ["Net", "net"]


def test_different_files_get_different_names():
    stems = ["形状", "正弦", "größe", "grüße", "\udcff", "", "_", "a b", "a+b", "a_b", ".a_b"]
    stems += ["x" * 32, "x" * 33, "x" * 34]
    names = [default_name(stem) for stem in stems]
    assert len(set(names)) == len(stems)
    for name in names:
        check_name(name)
    assert default_name("kws-1.2_int8") == "kws-1.2_int8"
    assert default_name("caf\u00e9") == default_name("cafe\u0301")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="stands in for Linux's list of mounts")
def test_a_drive_that_this_computer_has_mounted_is_not_written(tmp_path, monkeypatch):
    mounts = tmp_path / "mounts"
    mounts.write_text("/dev/sda1 /boot/efi vfat rw 0 0\n/dev/sdb1 /media/PYB\\040FLASH vfat rw,nosuid 0 0\n")
    with Board(unix_with(**FAT)) as board:
        board.push(request_for(OLD))
        block_bytes, _, blocks = board.evaluate("os.statvfs('/')[:3]")
        sizes = {"/boot/efi": 100 << 20, "/media/PYB FLASH": block_bytes * blocks}
        monkeypatch.setattr(host_drive, "_LINUX_MOUNTS", mounts)
        monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(total=sizes[folder]))
        before = board.flash_contents()
        with board.connect() as link:
            for change in (lambda: link.push(request_for(NEW), silent), lambda: link.remove("model")):
                with pytest.raises(DeviceError, match=r"mounted at /media/PYB FLASH.*Eject"):
                    change()
        assert board.flash_contents() == before
        mounts.write_text("/dev/sda1 /boot/efi vfat rw 0 0\n")
        board.push(request_for(NEW))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "../main"}, "cannot name a model"),
        ({"name": 'a"); x("'}, "cannot name a model"),
        ({"weights": "paged"}, "not planned for paging"),
        ({"weights": "in-place"}, "ROMFS is missing"),
    ],
)
def test_bad_requests_write_nothing(changes, message):
    with Board() as board:
        with pytest.raises(InputError, match=message):
            board.push(replace(request_for(OLD), **changes))
        assert board.evaluate("os.listdir('/')", "import os") == []
