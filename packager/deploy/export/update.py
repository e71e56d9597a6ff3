"""Brings a folder up to date, wholly or not at all, without touching what its owner wrote or changed."""

import hashlib
import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

from packager.errors import InputError

RECORD = ".mcupack-export.json"  # a digest of each file as it was exported
_VERSION = 1


def update_folder(directory: Path, files: dict[str, bytes]) -> None:
    try:
        before, after = _read_record(directory), {name: _digest(content) for name, content in files.items()}
        changes: dict[str, bytes | None] = {}
        in_the_way = []
        for name in sorted(before | after):
            present = _digest((directory / name).read_bytes()) if (directory / name).exists() else None
            if present == after.get(name):
                continue
            if present in (None, before.get(name)):
                changes[name] = files.get(name)
            elif name in after and after[name] != before.get(name):  # else the owner's edit can simply stay
                in_the_way.append(name)
        if in_the_way:
            raise InputError(
                f"Exporting would overwrite files in {directory} that you wrote or changed: {', '.join(in_the_way)}."
                " Move them away, or export to another folder."
            )
        record = json.dumps({"version": _VERSION, "files": after}, indent=1, sort_keys=True)
        _apply(directory, changes | {RECORD: record.encode()})
    except OSError as error:
        raise InputError(f"Cannot export to {directory}: {error.strerror} ({error.filename}).") from error


def _digest(content: bytes) -> str:
    """Git may have changed the line endings, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _read_record(directory: Path) -> dict[str, str]:
    path = directory / RECORD
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
        files: dict[str, str] = record["files"]
        if record["version"] == _VERSION and all(_lies_in(directory, name) for name, _ in files.items()):
            return files
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise InputError(f"{path} is damaged or from a newer mcupack. Export to another folder.")


def _lies_in(directory: Path, name: str) -> bool:
    return (directory / name).resolve().is_relative_to(directory.resolve())


def _apply(directory: Path, changes: dict[str, bytes | None]) -> None:
    """None deletes a file. Everything is written aside first; then each rename notes how to undo it."""
    with ExitStack() as undo_folder:
        _make_folders(directory, undo_folder)
        with tempfile.TemporaryDirectory(prefix=".mcupack-", dir=directory) as aside, ExitStack() as undo:
            for index, content in enumerate(changes.values()):
                Path(aside, f"new{index}").write_bytes(content or b"")
            for index, (name, content) in enumerate(changes.items()):
                path = directory / name
                _make_folders(path.parent, undo)
                if path.exists():
                    undo.callback(path.replace(Path(aside, f"old{index}")).replace, path)
                if content is not None:
                    undo.callback(Path(aside, f"new{index}").replace(path).unlink)
            undo.pop_all()
        undo_folder.pop_all()


def _make_folders(folder: Path, undo: ExitStack) -> None:
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir():
            each.mkdir()
            undo.callback(each.rmdir)
