"""Our folder in a board's filesystem. A file appears under its name only once it is whole and verified."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from packager.deploy.micropython.files import FOLDER, HASHED_NAME, MANIFEST_SUFFIX, MODULE_NAME, Manifest
from packager.deploy.micropython.remote import Remote
from packager.deploy.micropython.repl import BoardError
from packager.deploy.micropython.storage import FOLDER_BLOCKS, stored_bytes
from packager.errors import DeviceError, UnsupportedError
from packager.progress import Progress

INCOMING = "incoming.part"
_SIGNS_OF_A_FULL_DISK = ("OSError: 28", "ENOSPC", "[Errno 28]")


def read_manifests(remote: Remote, folder: str, files: Iterable[str]) -> dict[str, Manifest | None]:
    """By model name; None for one that is damaged or that a later mcupack wrote."""
    return {
        file.removesuffix(MANIFEST_SUFFIX): Manifest.parse(remote.call("first_line", f"{folder}/{file}"))
        for file in sorted(files)
        if file.endswith(MANIFEST_SUFFIX)
    }


class Store:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self.folder = f"{remote.call('library')}/{FOLDER}"
        self.files = remote.list_files(self.folder)
        self.manifests = read_manifests(remote, self.folder, self.files)

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def space(self) -> tuple[int, int]:
        """The size of a block, and the free bytes."""
        block_bytes, blocks = self._remote.call("free_space", self.folder) or (0, 0)
        if not block_bytes:
            raise UnsupportedError(
                f"The board has no filesystem for {self.folder}. Format and mount one, or put the model in a ROMFS: "
                "`mcupack pack -o model.romfs` writes it."
            )
        return block_bytes, block_bytes * blocks

    def room(self) -> tuple[int, int]:
        """Like `space`, as it would be without our folder."""
        block_bytes, free = self.space()
        folders = 2 * FOLDER_BLOCKS * block_bytes if self.files else 0
        return block_bytes, free + stored_bytes(self.files.values(), block_bytes) + folders

    def has_labels(self, name: str) -> bool:
        manifest = self.manifests.get(name)
        return manifest is not None and self.files[name + MANIFEST_SUFFIX] > len(manifest.encode())

    def holds(self, name: str, content: bytes) -> bool:
        return self.files.get(name) == len(content) and self._hash(name, 0, len(content)) == _sha256(content)

    def write(self, name: str, content: bytes, progress: Progress, activity: str) -> None:
        with self.incoming():
            self.append(content, progress, activity)
        self.verify_incoming(_sha256(content), 0, len(content))
        self.files[INCOMING] = len(content)
        if name != INCOMING:
            self.rename(INCOMING, name)

    @contextmanager
    def incoming(self) -> Iterator[None]:
        """Opens the file that `append` writes to."""
        remote = self._remote
        try:
            parts = self.folder.split("/")
            for end in range(2, len(parts) + 1) if not self.files else ():
                remote.call("make_folder", "/".join(parts[:end]))
            self.files[INCOMING] = 0
            remote.run(f"output=open({self.path(INCOMING)!r},'wb')")
            yield
            remote.run("output.close()")
        except BoardError as error:
            if not any(sign in error.reason for sign in _SIGNS_OF_A_FULL_DISK):
                raise
            remote.restart()  # closes the file without another write
            self.files = remote.list_files(self.folder)
            self.delete({INCOMING} & set(self.files))
            raise DeviceError(
                "The board's filesystem filled up during the push. Delete files from it, or a model with "
                "`mcupack board remove`."
            ) from error

    def append(self, content: bytes, progress: Progress, activity: str) -> None:
        remote = self._remote
        for start in range(0, len(content), remote.piece_bytes):
            piece = content[start : start + remote.piece_bytes]
            remote.run(f"{remote.function('put')}({remote.expression_for(piece)})")
            progress(activity, start + len(piece), len(content))

    def verify_incoming(self, sha256: bytes, start: int, count: int) -> None:
        if self._hash(INCOMING, start, count) != sha256:
            self.delete([INCOMING])
            raise DeviceError("A file reads back from the board with another hash. Check the cable and try again.")

    def rename(self, old: str, new: str) -> None:
        self._remote.run(f"__import__('os').rename({self.path(old)!r},{self.path(new)!r})")
        self.files[new] = self.files.pop(old)

    def delete(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            self._remote.run(f"__import__('os').remove({self.path(name)!r})")
            del self.files[name]

    def forget(self, name: str) -> None:
        """Takes a model off the board, which leaves its files unused."""
        self.delete([name + MANIFEST_SUFFIX])
        del self.manifests[name]

    def unused(self, ignoring: str | None = None) -> set[str]:
        """Our files that no model needs, but perhaps the ignored one."""
        others = [manifest for name, manifest in self.manifests.items() if name != ignoring]
        if None in others:
            return {INCOMING} & set(self.files)
        used = {file for manifest in others if manifest for file in manifest.files}
        return {file for file in self.files if file == INCOMING or HASHED_NAME.fullmatch(file)} - used

    def remove_if_empty(self) -> None:
        if set(self.files) == {MODULE_NAME}:
            self.delete([MODULE_NAME])
            self._remote.run(f"__import__('os').rmdir({self.folder!r})")

    def _hash(self, name: str, start: int, count: int) -> bytes:
        return self._remote.call("hash_file", self.path(name), start, count)


def _sha256(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
