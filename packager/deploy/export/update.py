"""Brings a folder up to date, wholly or not at all, without touching what its owner wrote or changed."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path, PureWindowsPath

from packager.errors import InputError

RECORD = ".mcupack-export.json"  # a digest of each file as it was exported
_VERSION = 1

Changes = dict[str, bytes | None]  # new contents by path; None deletes a file


def update_folder(
    directory: Path, files: dict[str, bytes], must_go: Callable[[str], bool] = lambda name: False
) -> None:
    """An edited file that is no longer exported stays, unless it `must_go`, which stops the update."""
    try:
        before = _read_record(directory)
        after = {name: _digest(content) for name, content in files.items()}
        changes: Changes = {}
        in_the_way = []
        for name in sorted(before | after):
            present = _digest((directory / name).read_bytes()) if (directory / name).exists() else None
            if present == after.get(name):
                continue
            if present in (None, before.get(name)):
                changes[name] = files.get(name)
            elif name not in after:
                if must_go(name):
                    in_the_way.append(name)
            elif after[name] != before.get(name):  # else the owner's edit can simply stay
                in_the_way.append(name)
        if in_the_way:
            raise InputError(
                f"Exporting would replace files in {directory} that you wrote or changed: {', '.join(in_the_way)}."
                " Move them away, or export to another folder."
            )
        record = json.dumps({"version": _VERSION, "files": after}, indent=1, sort_keys=True)
        _apply(directory, changes | {RECORD: record.encode()})
    except OSError as error:
        raise InputError(f"Cannot export to {directory}: {error.strerror} ({error.filename}).") from error
    _remove_emptied_folders(directory, [name for name, content in changes.items() if content is None])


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
        if record["version"] == _VERSION and all(map(_stays_inside, files.keys())):
            return files
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise InputError(f"{path} is damaged or from a newer mcupack. Export to another folder.")


def _stays_inside(name: str) -> bool:
    """By its spelling on any system. Where a symbolic link leads is for the folder's owner to say."""
    path = PureWindowsPath(name)
    return not path.anchor and ".." not in path.parts


def _apply(directory: Path, changes: Changes) -> None:
    """Everything is first written beside its place. Then each rename notes how to undo it.

    A symbolic link is written through. Deleting one leaves the file that it leads to.
    """
    token = os.urandom(4).hex()
    places = {name: _place(directory / name, content) for name, content in changes.items()}
    _refuse_links_to_one_file(places, changes)
    staged = {
        name: place.with_name(f".mcupack-{token}-{index}.new") for index, (name, place) in enumerate(places.items())
    }
    with ExitStack() as undo:
        for name, content in changes.items():
            if content is not None:
                _make_folders(places[name].parent, undo)
                undo.callback(staged[name].unlink, missing_ok=True)
                staged[name].write_bytes(content)
        for name, place in places.items():
            if place.exists():
                old = place.replace(staged[name].with_suffix(".old"))
                undo.callback(old.replace, place)
                if changes[name] is not None:
                    shutil.copymode(old, staged[name])
            if changes[name] is not None:
                undo.callback(staged[name].replace(place).unlink)
        undo.pop_all()
    for path in staged.values():
        path.with_suffix(".old").unlink(missing_ok=True)


def _place(path: Path, content: bytes | None) -> Path:
    return path if content is None else Path(os.path.realpath(path))


def _refuse_links_to_one_file(places: dict[str, Path], changes: Changes) -> None:
    first_at: dict[Path, str] = {}
    for name, place in places.items():
        other = first_at.setdefault(place, name)
        if changes[other] != changes[name]:
            raise InputError(f"{other} and {name} are one file, through a symbolic link. Remove the link.")


def _make_folders(folder: Path, undo: ExitStack) -> None:
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir():
            each.mkdir()
            undo.callback(each.rmdir)


def _remove_emptied_folders(directory: Path, deleted: Iterable[str]) -> None:
    folders = {folder for name in deleted for folder in Path(name).parents[:-1]}
    for folder in sorted(folders, reverse=True):  # the innermost first
        with suppress(OSError):  # it holds something, or is a link
            (directory / folder).rmdir()
