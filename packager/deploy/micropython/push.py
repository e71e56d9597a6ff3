"""Puts a model on a board so that, wherever the push is cut, the board holds the old model or the new one."""

from collections.abc import Callable

from packager.deploy.micropython.files import MODULE_NAME, MODULE_PATH, Manifest, image_name, manifest_name
from packager.deploy.micropython.rom import AREA_PATH, Rom
from packager.deploy.micropython.storage import bookkeeping_bytes, stored_bytes
from packager.deploy.micropython.store import INCOMING, Store
from packager.device.board import PushRequest
from packager.errors import DeviceError, DoesNotFitError, InputError
from packager.progress import Progress


class Push:
    def __init__(self, store: Store, rom: Rom, request: PushRequest, native: tuple[str, bytes]) -> None:
        self._store, self._rom, self._request = store, rom, request
        self._native = native[0]
        self._in_place = request.weights == "in-place"
        self._files = {MODULE_NAME: MODULE_PATH.read_bytes(), native[0]: native[1]}
        if not self._in_place:
            self._files[image_name(request.image)] = request.image.data
        self._manifest_name = manifest_name(request.name)
        self._manifest_bytes = len(self._describe(0).encode(request.labels))
        if request.weights == "paged" and not request.image.page_bytes:
            raise InputError("This image was not planned for paging. Flash the model that it was packed from.")
        if self._in_place and not rom.stated_size(request.romfs):
            reason = "holds your own files; --romfs adds to it" if rom.has_owners_files else "is missing or full"
            raise InputError(f"Cannot keep the weights in place, because the board's ROMFS {reason}.")

    def run(self, self_test: Callable[[str], None], progress: Progress) -> bool:
        """`self_test` tries a manifest. Returns whether the board held all of this already."""
        store, request = self._store, self._request
        missing = {name: content for name, content in self._files.items() if not store.holds(name, content)}
        offset = self._rom.find(request.image.data) if self._in_place else 0
        if not missing and offset is not None and self._has_manifest(offset):
            self_test(self._manifest_name)
            store.delete(store.unused())
            return True
        self._make_room(missing, needs_rom=offset is None)
        if offset is None:
            offset = self._rom.place(len(request.image.data))
            assert offset is not None
            self._rom.write(offset, request.image.data, progress)
        for name, content in missing.items():
            store.write(
                name, content, progress, "Sending the image" if name.endswith(".mpk") else "Sending the runtime"
            )
        store.write(INCOMING, self._encode(offset), progress, "Sending the labels")
        try:
            self_test(INCOMING)
        except SelfTestError:
            store.delete(store.unused())
            raise
        store.rename(INCOMING, self._manifest_name)
        store.manifests[request.name] = self._describe(offset)
        store.delete(store.unused())
        return False

    def _has_manifest(self, offset: int) -> bool:
        """Labels that the board has for this very image stay, unless others are given."""
        if self._request.labels:
            return self._store.holds(self._manifest_name, self._encode(offset))
        return self._store.manifests.get(self._request.name) == self._describe(offset)

    def _describe(self, offset: int) -> Manifest:
        image = self._request.image
        path = AREA_PATH if self._in_place else image_name(image)
        return Manifest.describe(image, self._request.weights, self._native, path, offset)

    def _encode(self, offset: int) -> bytes:
        return self._describe(offset).encode(self._request.labels)

    def _make_room(self, missing: dict[str, bytes], needs_rom: bool) -> None:
        store, request = self._store, self._request
        store.delete(store.unused() - set(self._files))
        block, free = store.space()
        needed = stored_bytes([*map(len, missing.values()), self._manifest_bytes], block)
        needed += block if store.files else bookkeeping_bytes(block) - block
        rom_bytes = len(request.image.data) if needs_rom else 0
        if needed <= free and not (rom_bytes and self._rom.place(rom_bytes) is None):
            return
        old_files = store.unused(ignoring=request.name) - set(self._files)
        free += stored_bytes((store.files[name] for name in old_files), block)
        if needed > free:
            raise DoesNotFitError(
                f"The board's filesystem is too full: the model needs {needed} bytes, and {free} can be had. Delete "
                "files from it, or another model with `mcupack board remove`."
            )
        if rom_bytes and self._rom.place(rom_bytes, ignoring=request.name) is None:
            raise DoesNotFitError(
                f"The board's ROMFS has no room for {rom_bytes} more bytes. Take another model off it with "
                "`mcupack board remove`."
            )
        if not request.replace:
            raise DoesNotFitError(
                f"The board has no room for both the old and the new {request.name}. --replace removes the old one "
                "first; a push that fails then leaves neither."
            )
        store.forget(request.name)
        store.delete(old_files)


class SelfTestError(DeviceError):
    """The board answers, but cannot load the model or gets other results than the host."""
