"""An export is whole or absent, and the owner's files are safe."""

import errno
import itertools
import json
from pathlib import Path

import pytest

from packager.deploy.export.folder import export_folder
from packager.deploy.export.update import RECORD, update_folder
from packager.errors import InputError
from packager.target.catalog import load_target
from packager.target.instruction_sets import ARMV7EM
from tests.toolchain.programs import packed


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def export(folder, seed=0, name="net", target="generic-m4", **options):
    return export_folder(packed(seed, ARMV7EM)[0], load_target(target), name, folder, **options)


def test_exporting_again_equals_a_fresh_export_and_keeps_the_owners_files(tmp_path):
    used, fresh = tmp_path / "used", tmp_path / "deep" / "fresh"
    export(used, name="old", with_loader=True)
    (used / "runtime" / "notes.txt").write_bytes(b"mine")
    untouched = (used / "runtime" / "schedule.c").stat().st_ino
    export(used, seed=1)
    export(fresh, seed=1)
    assert contents(used) == contents(fresh) | {"runtime/notes.txt": b"mine", "loader": False}
    assert (used / "runtime" / "schedule.c").stat().st_ino == untouched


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
    with pytest.raises(InputError, match="needs a bare-metal target"):
        export(tmp_path, target="pico2-micropython", with_loader=True)
    assert contents(tmp_path) == {"file": b"mine"}
