"""Reads zip archives, so that damage to one is always reported as that."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packager.errors import InputError, UnsupportedError

# What zipfile and its decompressors raise for bad bytes. A RuntimeError means that a member is marked as encrypted,
# or as needing a version or a method that zipfile lacks.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)


def member_names(path: Path, content: bytes | None = None) -> list[str]:
    """Here and below, `content` is read in place of the file where it is given."""
    with _opened(path, content) as archive:
        return archive.namelist()


def read_member(path: Path, name: str, limit: int, content: bytes | None = None) -> bytes:
    """One of `member_names`, which may unpack to `limit` bytes at most."""
    with _opened(path, content) as archive:
        member = archive.getinfo(name)
        if member.file_size > limit:
            raise UnsupportedError(
                f"{name} in {path} unpacks to {member.file_size:,} bytes, and the limit is {limit:,}. "
                "Use a smaller model."
            )
        # Only for these two does zipfile stop unpacking at the size that it is asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnsupportedError(
                f"{name} in {path} is compressed by another method than Deflate. Give the file as it was first saved."
            )
        with archive.open(member) as stream:
            return stream.read(member.file_size)


@contextmanager
def _opened(path: Path, content: bytes | None) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path if content is None else io.BytesIO(content)) as archive:
            yield archive
    except _DAMAGE as error:
        raise InputError(
            f"{path} is a zip file that is cut off or damaged ({error}). Download or save it again."
        ) from error
