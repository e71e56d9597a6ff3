"""Images in a board's ROMFS partition.

Rewriting a ROMFS loses all of it until the write ends. So ours is written once, with one file, the area, that reaches
to the end of the partition, after any files of the owner's. Images go into the area's erase units, and their manifests,
in the ordinary filesystem, say where.

    | header | the owner's records | the area's record | image | free | image | free ...
    |<------------------ the prefix ------------------>|<------------- the area ------------->|

A prefix is written with its header last, so a partition without a header has been cut short. The file romfs.backup
exists for as long as that can happen. It holds what to write again, or nothing where there was nothing to keep.
"""

from dataclasses import replace

from packager.deploy.micropython.files import FOLDER, MANIFEST_SUFFIX, Manifest
from packager.deploy.micropython.probe import Firmware
from packager.deploy.micropython.remote import Remote
from packager.deploy.micropython.rom_contents import AREA_NAME, AREA_PATH, RomContents, survey
from packager.deploy.micropython.storage import ROMFS_RESERVE, stored_bytes
from packager.deploy.micropython.store import INCOMING, Store, model_names, read_manifest, sha256
from packager.errors import DeviceError, DoesNotFitError
from packager.image import romfs
from packager.progress import Progress
from packager.sizes import pad_bytes, round_up

_BACKUP = "romfs.backup"
_WRITE_BYTES = 256  # a multiple of every port's smallest write
_COPY_BYTES = 16384
_PATIENT_SECONDS = 600.0  # erasing megabytes of serial flash is slow
_NANO_33_BLE_SAFE_BYTES = 192 * 1024

# Bytes from the host, or a range of the partition as it is now.
_Part = bytes | range


class Rom:
    """Making one only reads."""

    def __init__(self, remote: Remote, store: Store, firmware: Firmware) -> None:
        self._remote = remote
        self._store = store
        # The erase unit is 0 where the firmware can erase only from the start.
        size, self._erase_unit, is_block_device = remote.call("rom_geometry")
        self._unit = max(self._erase_unit, ROMFS_RESERVE)
        self.size = _safe_size(firmware, size - size % self._unit, is_block_device)
        self.contents = self._survey()

    def packed_manifests(self) -> dict[str, Manifest | None]:
        """Of the models that `pack` put into the ROMFS."""
        folder = f"/rom/{FOLDER}"
        names = model_names(self._remote.list_files(folder)) if FOLDER in self.contents.names else []
        return {name: read_manifest(self._remote, f"{folder}/{name}{MANIFEST_SUFFIX}") for name in names}

    def find(self, data: bytes) -> int | None:
        """The offset in the area at which a stored model has this very image."""
        for taken in self._taken():
            if len(taken) == len(data) and self._holds(self.contents.area.start + taken.start, data):
                return taken.start
        return None

    def place(self, size: int, ignoring: str | None = None) -> int | None:
        """The first offset with room beside the other models' images: first fit."""
        offset = 0
        for taken in self._taken(ignoring):
            if offset + size <= taken.start:
                break
            offset = max(offset, self._in_whole_units(taken.stop))
        return offset if offset + size <= len(self.contents.area) else None

    def recover(self) -> None:
        """Finishes the rewriting that a power failure cut short. It comes before any other change."""
        if not self.size or _BACKUP not in self._store.files:
            return
        if romfs.find_payload(self._read) is not None:
            self._store.delete([_BACKUP, INCOMING])
        elif self._store.files[_BACKUP]:
            self._restore()
            self._remount()

    def add(self, data: bytes, progress: Progress) -> int:
        """Returns the image's offset in the area. Another model, or a file of the owner's, is never lost on the way."""
        offset = self.place(len(data))
        assert offset is not None
        at = self.contents.area.start + offset
        if self._erase_unit:
            self._add_in_own_units(at, data, progress)
        else:
            self._add_by_rewriting(at, data, progress)
        if self.contents.has_files_to_keep:
            self._remount()  # what boot.py imported from them may have moved
        else:  # /rom appears at the next reset, which comes before any model is loaded
            self.contents = survey(self._read, self.size, self._unit)
        if not self.contents.has_area or not self._holds(at, data):
            raise DeviceError("The image reads back from ROMFS with another hash. Its flash may be worn; try again.")
        return offset

    def _survey(self) -> RomContents:
        store = self._store
        if not self.size:
            return RomContents(range(0))
        if _BACKUP in store.files and romfs.find_payload(self._read) is None:  # as it will be after `recover`
            return survey(lambda start, count: store.read(_BACKUP, start, count), self.size, self._unit)
        contents = survey(self._read, self.size, self._unit)
        if contents.payload is not None:
            is_at_rom = self._remote.call("exists", "/rom") and set(self._remote.list_files("/rom")) == contents.names
            contents = replace(contents, is_mounted_elsewhere=not is_at_rom)
        if not contents.has_area:
            end = 0 if contents.payload is None else min(contents.payload.stop, self.size)
            # mpremote pads its last write with zeros.
            is_blank = self._remote.call(
                "rom_is_blank", end, self._in_whole_units(end), self.size, seconds=_PATIENT_SECONDS
            )
            contents = replace(contents, has_loose_data=not is_blank)
        return contents

    def _remount(self) -> None:
        self._remote.restart()
        self.contents = self._survey()

    def _add_in_own_units(self, at: int, data: bytes, progress: Progress) -> None:
        if not self.contents.has_area and self.contents.has_files_to_keep:
            self._rewrite_from_backup(self._prefix(), progress)
        elif not self.contents.has_area:
            self._overwrite(self._bare_prefix(), progress)
        done = 0  # by a push that was cut
        while done < len(data) and self._holds(at + done, data[done : done + self._unit]):
            done += self._unit
        if done < len(data):
            self._erase(at + done, at + self._in_whole_units(len(data)))
            self._send(at, data, done, progress)

    def _add_by_rewriting(self, at: int, data: bytes, progress: Progress) -> None:
        taken = self._taken()
        if not taken and not self.contents.has_files_to_keep:
            self._overwrite(self._bare_prefix() + data, progress)
            return
        start = self.contents.area.start
        end = start + max((image.stop for image in taken), default=0)
        self._rewrite_from_backup([*self._prefix(), range(start, at), data, range(at + len(data), end)], progress)

    def _prefix(self) -> list[_Part]:
        """With all that is there. The owner's records move by 16 bytes, which keeps their alignment."""
        area = self.contents.area
        payload = self.contents.payload
        if self.contents.has_area:
            return [range(area.start)]
        assert payload is not None
        header = romfs.outer_header(area.stop, payload.start + romfs.ALIGNMENT)
        return [header, payload, romfs.file_header(AREA_NAME, payload.stop + romfs.ALIGNMENT, area)]

    def _bare_prefix(self) -> bytes:
        header = romfs.outer_header(self.contents.area.stop)
        return header + romfs.file_header(AREA_NAME, len(header), self.contents.area)

    def _overwrite(self, content: bytes, progress: Progress) -> None:
        """Replaces the start of a partition in which there is nothing to lose."""
        self._store.write(_BACKUP, b"")
        self._erase(0, self._in_whole_units(len(content)))
        self._send(0, content, _WRITE_BYTES, progress)
        self._send(0, content[:_WRITE_BYTES], 0, progress)
        self._store.delete([_BACKUP])

    def _rewrite_from_backup(self, parts: list[_Part], progress: Progress) -> None:
        space = self._store.space()
        needed = stored_bytes([sum(map(len, parts))], space.block_bytes) + space.block_bytes
        if needed > space.free_bytes:
            raise DoesNotFitError(
                f"To keep what is in ROMFS while rewriting it, the filesystem needs {needed} free bytes, and has "
                f"{space.free_bytes}. Delete files from it, or a model with `mcupack board remove`."
            )
        self._write_backup(parts, progress)
        self._restore()

    def _write_backup(self, parts: list[_Part], progress: Progress) -> None:
        store = self._store
        with store.writing(INCOMING):
            for part in parts:
                if isinstance(part, bytes):
                    store.append(part, 0, progress, "Sending the image")
                    continue
                for start in range(part.start, part.stop, _COPY_BYTES):
                    self._remote.call("rom_put", start, min(start + _COPY_BYTES, part.stop))
        position = 0
        for part in filter(None, parts):
            store.verify(INCOMING, position, len(part), self._hash(part))
            position += len(part)
        store.files[INCOMING] = position
        store.rename_incoming(_BACKUP)

    def _restore(self) -> None:
        store = self._store
        end = self._in_whole_units(store.files[_BACKUP])
        self._remote.call("rom_restore", store.path(_BACKUP), end, self._erase_unit, seconds=_PATIENT_SECONDS)
        if not store.has_hash(_BACKUP, 0, store.files[_BACKUP], self._hash(range(store.files[_BACKUP]))):
            self._erase(0, self._unit)  # without its header, the next push writes it again
            raise DeviceError("The ROMFS reads back with another hash. Flash again to restore it from its backup.")
        store.delete([_BACKUP, INCOMING])

    def _erase(self, start: int, end: int) -> None:
        self._remote.call("rom_erase", start, end, self._erase_unit, seconds=_PATIENT_SECONDS)

    def _send(self, at: int, data: bytes, done: int, progress: Progress) -> None:
        """Writes all but the first `done` bytes of data that belongs at `at`."""
        padded = pad_bytes(data, _WRITE_BYTES, b"\xff")
        while done < len(padded):
            step = max(self._remote.piece_bytes // _WRITE_BYTES, 1) * _WRITE_BYTES
            if self._erase_unit:  # a piece never straddles two
                step = min(step, self._erase_unit - (at + done) % self._erase_unit)
            piece = padded[done : done + step]
            self._remote.call("rom_write", at + done, self._erase_unit, data=piece)
            done += len(piece)
            progress("Writing ROMFS", done, len(padded))

    def _read(self, start: int, count: int) -> bytes:
        return self._remote.call("rom_read", start, start + count)

    def _holds(self, at: int, data: bytes) -> bool:
        return self._hash(range(at, at + len(data))) == sha256(data)

    def _hash(self, part: _Part) -> bytes:
        return sha256(part) if isinstance(part, bytes) else self._remote.call("rom_hash", part.start, part.stop)

    def _taken(self, ignoring: str | None = None) -> list[range]:
        """The stored models' images, by their offsets in the area, in order."""
        if not self.contents.has_area:
            return []
        images = [
            range(manifest.offset, manifest.offset + manifest.image_bytes)
            for name, manifest in self._store.manifests.items()
            if manifest and manifest.path == AREA_PATH and name != ignoring
        ]
        return sorted(images, key=lambda image: image.start)

    def _in_whole_units(self, size: int) -> int:
        return round_up(size, self._unit)


def _safe_size(firmware: Firmware, size: int, is_block_device: bool) -> int:
    """How much of its partition a stock firmware lets us write without harm."""
    if firmware.platform == "qemu":  # cannot write it
        return 0
    if firmware.platform == "samd" and is_block_device:  # its erase call hits the filesystem instead
        return 0
    if "Arduino Nano 33 BLE" in firmware.machine:  # the partition runs into the bootloader
        return min(size, _NANO_33_BLE_SAFE_BYTES)
    return size
