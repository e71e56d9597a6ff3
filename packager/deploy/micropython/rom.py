"""Images in a board's ROMFS partition.

Rewriting a ROMFS loses all of it until the write ends. So ours is written once, with one file that reaches to the end
of the partition, after any files of the owner's. Images go into that file's erase units, and their manifests, in the
ordinary filesystem, say where.
"""

import hashlib
from collections.abc import Iterable, Iterator

from packager.deploy.micropython.files import FOLDER, Manifest
from packager.deploy.micropython.remote import Remote
from packager.deploy.micropython.storage import ROMFS_RESERVE, stored_bytes
from packager.deploy.micropython.store import INCOMING, Store, read_manifests
from packager.errors import DeviceError, DoesNotFitError
from packager.image import romfs
from packager.progress import Progress

AREA_NAME = "mcupack.area"
AREA_PATH = f"/rom/{AREA_NAME}"
BACKUP = "romfs.backup"  # the start of the partition, for as long as that is being rewritten
_WRITE_BYTES = 256  # a multiple of every port's smallest write
_COPY_BYTES = 16384
_PATIENCE = 600.0  # seconds: erasing megabytes of serial flash is slow
# This board's partition runs into its bootloader.
_SAFE_BYTES = {"Arduino Nano 33 BLE": 192 * 1024}

# Bytes from the host, or a range of the partition as it is now.
_Part = bytes | range


class Rom:
    def __init__(self, remote: Remote, store: Store, machine: str) -> None:
        self._remote, self._store = remote, store
        geometry: tuple[int, int] = remote.call("rom_open") or (0, 0)
        size, self._erase_unit = geometry
        self._unit = max(self._erase_unit, ROMFS_RESERVE)
        self.size = min([size - size % self._unit, *(safe for name, safe in _SAFE_BYTES.items() if name in machine)])
        if size and BACKUP in store.files:
            if self._read_payload():
                store.delete([BACKUP])
            else:  # power failed while the partition was being rewritten
                self._restore()
        self._survey()

    def _read_payload(self) -> romfs.Extent | None:
        return romfs.find_payload(self._remote.evaluate("bytes(memoryview(partition)[:64])"))

    def _survey(self) -> None:
        remote = self._remote
        entries = remote.list_files("/rom") if self.size else {}
        self.has_owners_files = bool(set(entries) - {AREA_NAME, FOLDER})
        self.has_area = AREA_NAME in entries
        packed = f"/rom/{FOLDER}"
        self.packed = read_manifests(remote, packed, remote.list_files(packed)) if FOLDER in entries else {}
        self._payload = self._read_payload() if entries else None
        self._keeps_files = bool(set(entries) - {AREA_NAME})
        if self.has_area and self._payload:
            self._start, self._end = self._payload.end - entries[AREA_NAME], self._payload.end
        else:
            used = self._payload.end + romfs.ALIGNMENT if self._payload else 0
            self._start, self._end = romfs.first_data_position(AREA_NAME, used + 8, self._unit), self.size

    def stated_size(self, allowed: bool) -> int:
        """The size of an empty partition that has as much room for images. 0 where we may not write."""
        if self._start >= self._end or (self.has_owners_files and not (allowed or self.has_area)):
            return 0
        return min(self.size, self._end - self._start + ROMFS_RESERVE)

    def find(self, data: bytes) -> int | None:
        """The offset in the area at which a stored model has this very image."""
        for manifest in self._in_area(self._store.manifests.values()):
            if manifest.image_bytes == len(data) and self._holds(self._start + manifest.offset, data):
                return manifest.offset
        return None

    def place(self, size: int, ignoring: str | None = None) -> int | None:
        """The first offset with room beside the other models' images."""
        offset = 0
        for taken in self._taken(ignoring):
            if offset + size <= taken.start:
                break
            offset = max(offset, self._rounded(taken.stop))
        return offset if self._start + offset + size <= self._end else None

    def write(self, offset: int, data: bytes, progress: Progress) -> None:
        """Resets the board. At no point between two commands is another model, or a file of the owner's, lost."""
        self._reopen()
        at, taken = self._start + offset, self._taken(None)
        prefix: list[_Part] = [range(self._start)] if self.has_area else list(self._new_prefix())
        if self._erase_unit:
            if not self.has_area:
                self._rewrite(prefix, self._keeps_files, progress)
            self._erase(at, at + self._rounded(len(data)))
            self._send(at, data, progress)
        else:
            end = self._start + max((extent.stop for extent in taken), default=0)
            parts = [*prefix, range(self._start, at), data, range(at + len(data), end)]
            if taken or self._keeps_files:
                self._rewrite(parts, True, progress)
            else:
                self._rewrite([*self._empty_prefix(), data], False, progress)
        self._remote.restart()  # mounts it afresh
        self._reopen()
        self._survey()
        if not self.has_area or not self._holds(at, data):
            raise DeviceError("The image reads back from ROMFS with another hash. Its flash may be worn; try again.")

    def _new_prefix(self) -> Iterator[_Part]:
        """All before the area's data. The owner's records move by 16 bytes, which keeps their alignment."""
        if not (self._payload and self._keeps_files):
            yield from self._empty_prefix()
            return
        yield romfs.outer_header(self._end, self._payload.start + romfs.ALIGNMENT)
        yield range(self._payload.start, self._payload.end)
        yield romfs.file_header(AREA_NAME, self._payload.end + romfs.ALIGNMENT, self._start, self._end - self._start)

    def _empty_prefix(self) -> list[bytes]:
        header = romfs.outer_header(self._end)
        return [header + romfs.file_header(AREA_NAME, len(header), self._start, self._end - self._start)]

    def _rewrite(self, parts: list[_Part], safely: bool, progress: Progress) -> None:
        """Replaces the start of the partition: by way of a file where there is something to lose."""
        total = sum(map(len, parts))
        if not safely:
            content = b"".join(part for part in parts if isinstance(part, bytes))
            self._erase(0, self._rounded(total))
            self._send(_WRITE_BYTES, content[_WRITE_BYTES:], progress)
            self._send(0, content[:_WRITE_BYTES], progress)  # until this, it is no ROMFS
            return
        block_bytes, free = self._store.space()
        if (needed := stored_bytes([total, 1], block_bytes)) > free:
            raise DoesNotFitError(
                f"To keep what is in ROMFS while rewriting it, the filesystem needs {needed} free bytes, and has "
                f"{free}. Delete files from it, or a model with `mcupack board remove`."
            )
        self._stage(parts, progress)
        self._restore()

    def _stage(self, parts: list[_Part], progress: Progress) -> None:
        remote, store = self._remote, self._store
        with store.incoming():
            for part in parts:
                if isinstance(part, bytes):
                    store.append(part, progress, "Sending the image")
                    continue
                for start in range(part.start, part.stop, _COPY_BYTES):
                    end = min(start + _COPY_BYTES, part.stop)
                    remote.run(f"{remote.function('put')}(memoryview(partition)[{start}:{end}])")
        position = 0
        for part in filter(None, parts):
            store.verify_incoming(self._hash(part), position, len(part))
            position += len(part)
        store.files[INCOMING] = position
        store.rename(INCOMING, BACKUP)

    def _restore(self) -> None:
        remote, store = self._remote, self._store
        arguments = store.path(BACKUP), self._rounded(store.files[BACKUP]), self._erase_unit
        helpers = remote.function("rom_erase"), remote.function("rom_write")
        remote.run(f"{remote.function('rom_restore')}({', '.join([*map(repr, arguments), *helpers])})", _PATIENCE)
        store.delete([BACKUP])
        remote.restart()
        self._reopen()

    def _reopen(self) -> None:
        self._remote.call("rom_open")

    def _erase(self, start: int, end: int) -> None:
        self._remote.call("rom_erase", start, end, self._erase_unit, seconds=_PATIENCE)

    def _send(self, at: int, data: bytes, progress: Progress) -> None:
        remote, done = self._remote, 0
        padded = data + b"\xff" * (-len(data) % _WRITE_BYTES)
        while done < len(padded):
            step = min(remote.piece_bytes, self._erase_unit or remote.piece_bytes)
            piece = padded[done : done + step - (at + done) % step]
            remote.run(f"{remote.function('rom_write')}({at + done},{remote.expression_for(piece)},{self._erase_unit})")
            done += len(piece)
            progress("Writing ROMFS", done, len(padded))

    def _holds(self, at: int, data: bytes) -> bool:
        self._reopen()
        return self._hash(range(at, at + len(data))) == self._hash(data)

    def _hash(self, part: _Part) -> bytes:
        if isinstance(part, bytes):
            return hashlib.sha256(part).digest()
        return self._remote.call("rom_hash", part.start, part.stop)

    def _in_area(self, manifests: Iterable[Manifest | None]) -> list[Manifest]:
        return [each for each in manifests if each and each.path == AREA_PATH and self.has_area]

    def _taken(self, ignoring: str | None) -> list[range]:
        others = (manifest for name, manifest in self._store.manifests.items() if name != ignoring)
        extents = (range(each.offset, each.offset + each.image_bytes) for each in self._in_area(others))
        return sorted(extents, key=lambda extent: extent.start)

    def _rounded(self, size: int) -> int:
        return -(-size // self._unit) * self._unit
