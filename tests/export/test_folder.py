"""An export is whole or absent, and the owner's files are safe."""

import errno
import itertools
import json
import re
from pathlib import Path

import pytest

from packager.deploy.export.contents import ExportedLoader
from packager.deploy.export.drivers import drivers_for
from packager.deploy.export.forms import FORMS
from packager.deploy.export.update import RECORD, update_folder
from packager.errors import InputError
from packager.target.catalog import load_target
from packager.target.instruction_sets import ARMV7EM
from tests.export.gcc import export_images
from tests.support.small_models import packed


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def export(folder, seed=0, name="net", target="nucleo-f401re", with_loader=False, layout="cmake"):
    board = load_target(target)
    loader = ExportedLoader(arena_bytes=8, drivers=drivers_for(board)) if with_loader else None
    return export_images({name: packed(seed, ARMV7EM)[0]}, board, folder, layout, loader)


@pytest.mark.parametrize("layout", FORMS)
def test_names_are_unique_and_every_include_is_found(tmp_path, layout):
    files = export(tmp_path, with_loader=True, layout=layout)
    objects = [path.stem.lower() for path in files if path.suffix in (".c", ".S", ".ino")]
    assert len(set(objects)) == len(objects)
    assert len({path.name.lower() for path in files}) == len(files)
    for path in files:
        for name in re.findall(r'^ *[#.] *include "(.*)"', path.read_text("utf-8"), re.MULTILINE):
            assert (path.parent / name).is_file(), f"{path} includes {name}"
            assert name.endswith(".h"), "Arduino drops other suffixes"


def test_exporting_again_equals_a_fresh_export_and_keeps_the_owners_files(tmp_path):
    used, fresh = tmp_path / "used", tmp_path / "deep" / "fresh"
    export(used, name="old", with_loader=True)
    (used / "runtime" / "notes.txt").write_bytes(b"mine")
    untouched = (used / "runtime" / "mpk_schedule.c").stat().st_ino
    export(used, seed=1)
    export(fresh, seed=1)
    assert contents(used) == contents(fresh) | {"runtime/notes.txt": b"mine"}
    assert (used / "runtime" / "mpk_schedule.c").stat().st_ino == untouched


def test_another_layout_leaves_nothing_of_the_last(tmp_path):
    export(tmp_path / "used", layout="arduino")
    export(tmp_path / "used", layout="zephyr")
    export(tmp_path / "fresh", layout="zephyr")
    assert contents(tmp_path / "used") == contents(tmp_path / "fresh")


def test_a_folder_of_the_first_release_is_updated_in_place(tmp_path):
    """Its runtime had other names. An edit to one of those files must not silently stop counting."""
    used = tmp_path / "used"
    old_files = ("runtime/kernels/int8/add.c", "runtime/kernels/layouts.def", "runtime/model.c", "CMakeLists.txt")
    update_folder(used, dict.fromkeys(old_files, b"old"))
    (used / "runtime/kernels/mine.txt").write_bytes(b"mine")
    (used / "runtime/model.c").write_bytes(b"edited")
    before = contents(used)
    with pytest.raises(InputError, match=r"changed: runtime/model\.c\."):
        export(used)
    assert contents(used) == before

    (used / "runtime/model.c").rename(tmp_path / "model.c")
    export(used)
    export(tmp_path / "fresh")
    owners = {"runtime/kernels": False, "runtime/kernels/mine.txt": b"mine"}
    assert contents(used) == contents(tmp_path / "fresh") | owners


def test_symbolic_links_are_written_through(tmp_path):
    folder = tmp_path / "out"
    update_folder(folder, {"file": b"1", "sub/file": b"1", "dropped": b"1", "dangling": b"1"})
    for name in ("file", "sub", "dropped", "dangling", RECORD):
        (folder / name).symlink_to((folder / name).rename(tmp_path / name))
    (tmp_path / "dangling").unlink()
    (tmp_path / "file").chmod(0o640)
    update_folder(folder, {"file": b"2", "sub/file": b"2", "dangling": b"2"})
    assert {path.name: path.is_symlink() for path in folder.iterdir()} == dict.fromkeys(
        ("file", "sub", "dangling", RECORD), True
    )
    written = {"file": b"2", "sub/file": b"2", "dangling": b"2", "dropped": b"1"}
    assert {name: (tmp_path / name).read_bytes() for name in written} == written
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o640
    assert not list(tmp_path.rglob(".mcupack-*.[no][el][wd]"))


def test_two_links_to_one_file_are_refused(tmp_path):
    (tmp_path / "b").symlink_to("a")
    with pytest.raises(InputError, match="a and b are one file"):
        update_folder(tmp_path, {"a": b"1", "b": b"2"})


def test_a_file_of_the_owners_is_never_overwritten(tmp_path):
    (tmp_path / "CMakeLists.txt").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"wrote or changed: CMakeLists\.txt\."):
        export(tmp_path)
    assert contents(tmp_path) == {"CMakeLists.txt": b"mine"}


def test_an_edit_stays_until_it_is_in_the_way(tmp_path):
    update_folder(tmp_path, {"kept": b"1\n", "dropped": b"1\n", "checked out": b"1\n"})
    for name, content in (("kept", b"mine"), ("dropped", b"mine"), ("checked out", b"1\r\n")):
        (tmp_path / name).write_bytes(content)
    update_folder(tmp_path, {"kept": b"1\n", "checked out": b"2\n"})
    assert contents(tmp_path).items() >= {"kept": b"mine", "dropped": b"mine", "checked out": b"2\n"}.items()
    with pytest.raises(InputError, match="changed: kept"):
        update_folder(tmp_path, {"kept": b"2\n"})


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("operation", ["write_bytes", "replace", "mkdir"])
def test_a_failure_at_any_point_changes_nothing(tmp_path, monkeypatch, exists, operation):
    folder, real = tmp_path / "a" / "b", getattr(Path, operation)
    if exists:
        update_folder(folder, {"changed": b"1", "dropped": b"1"})
    before = contents(tmp_path)
    for countdown in itertools.count():
        calls = itertools.count(countdown, -1)

        def failing(*arguments, calls=calls):
            if next(calls) == 0:
                raise OSError(errno.ENOSPC, "No space left")
            return real(*arguments)

        monkeypatch.setattr(Path, operation, failing)
        try:
            update_folder(folder, {"changed": b"2", "new/file": b"2"})
            break
        except InputError:
            assert contents(tmp_path) == before
    assert countdown and contents(folder).keys() == {RECORD, "changed", "new", "new/file"}


@pytest.mark.parametrize("record", ["{", "[]", json.dumps({"version": 1, "files": {"../outside": ""}})])
def test_a_damaged_record_is_refused(tmp_path, record):
    (tmp_path / RECORD).write_text(record)
    with pytest.raises(InputError, match="damaged"):
        update_folder(tmp_path, {"file": b""})


def test_wrong_targets_and_places_are_refused(tmp_path):
    (tmp_path / "file").write_bytes(b"mine")
    with pytest.raises(InputError, match="Cannot export"):
        export(tmp_path / "file")
    with pytest.raises(InputError, match="packed for the core"):
        export(tmp_path, target="pico")
    with pytest.raises(InputError, match="would be called my_net"):
        export_images(dict.fromkeys(("my-net", "My net"), packed(0, ARMV7EM)[0]), load_target("generic-m4"), tmp_path)
    assert contents(tmp_path) == {"file": b"mine"}
