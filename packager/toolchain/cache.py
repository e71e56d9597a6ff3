"""The build cache: files named by a digest of all that went into them, safe to share between processes.

Beside each file lies its *seal*, a checksum of its name and contents. A file is returned only while it matches its
seal, and is otherwise made again. So a damaged disk, a power cut or a badly restored copy costs a rebuild, and never
reaches a board.
"""

import hashlib
import json
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from packager.errors import InputError

Maker = Callable[[Path], object]  # writes a file to the path that it is given


class FileStamp(NamedTuple):
    """Changes whenever the file does; for remembering things about it within a process."""

    path: str
    modified_ns: int
    changed_ns: int
    size: int


class _SourcesChanged(Exception):
    """A source was edited during a build, so the result may not be what its name says."""


def cache_dir() -> Path:
    chosen = os.environ.get("MCUPACK_CACHE") or platformdirs.user_cache_dir("mcupack", appauthor=False)
    return Path(chosen).absolute()


def digest(*parts: object) -> str:
    """Of values whose repr is stable: text, numbers, and lists or tuples of them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def file_stamp(path: str) -> FileStamp:
    status = os.stat(path)
    return FileStamp(path, status.st_mtime_ns, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=4096)
def content_digest(stamp: FileStamp) -> str:
    return hashlib.sha256(Path(stamp.path).read_bytes()).hexdigest()


def tree_digest(*folders: Path) -> str:
    """Of the names and exact contents of all files in the folders, wherever the folders lie."""
    files = []
    for folder in folders:
        for parent, _, names in os.walk(folder):
            inside = parent.removeprefix(str(folder))
            for name in names:
                if not name.startswith("."):  # such as an editor's swap file
                    files.append((inside, name, content_digest(file_stamp(os.path.join(parent, name)))))
    return digest(sorted(files))


def cached_file(name: str, make: Maker) -> Path:
    """The cache's file of this name, which `make` writes where it is missing or damaged."""
    path = cache_dir() / name
    if _is_intact(path):
        return path
    from filelock import FileLock  # slow to import, and a cached `check` never gets here

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not _is_intact(path):  # another process may have made it while this one waited
                _make_and_seal(path, make)
    except OSError as error:
        raise InputError(
            f"Cannot build in {cache_dir()}: {error}. Set MCUPACK_CACHE to a folder that you can write to."
        ) from error
    return path


def cached_build(current_name: Callable[[], str], make: Maker) -> Path:
    """Like `cached_file`, for a file whose name follows from sources that may be edited while `make` reads them."""
    name = current_name()

    def make_and_confirm(output: Path) -> None:
        make(output)
        if current_name() != name:
            raise _SourcesChanged

    try:
        return cached_file(name, make_and_confirm)
    except _SourcesChanged:
        return cached_build(current_name, make)


def cached_value(current_key: Callable[[], str], compute: Callable[[], object]) -> Any:
    """Like `cached_build`, for anything that JSON can hold."""
    path = cached_build(
        lambda: f"values/{current_key()}.json", lambda output: output.write_text(json.dumps(compute()), "utf-8")
    )
    return json.loads(path.read_bytes())


def _make_and_seal(path: Path, make: Maker) -> None:
    partial = Path(f"{path}.part")
    try:
        make(partial)
        _seal_path(path).write_bytes(_seal(path.name, partial.read_bytes()))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _is_intact(path: Path) -> bool:
    try:
        return _seal_path(path).read_bytes() == _seal(path.name, path.read_bytes())
    except OSError:
        return False


def _seal(name: str, contents: bytes) -> bytes:
    return hashlib.sha256(name.encode() + b"\0" + contents).hexdigest().encode()


def _seal_path(path: Path) -> Path:
    return Path(f"{path}.seal")
