"""Puts a model on a board so that, wherever the push is cut, the board holds the old model or the new one."""

from collections.abc import Callable

from packager.deploy.micropython.files import MODULE_NAME, MODULE_PATH, Manifest, NativeFile, image_name
from packager.deploy.micropython.host_drive import refuse_if_mounted
from packager.deploy.micropython.loaded_model import SelfTestError
from packager.deploy.micropython.rom import Rom
from packager.deploy.micropython.rom_contents import AREA_PATH
from packager.deploy.micropython.storage import folders_bytes, stored_bytes
from packager.deploy.micropython.store import Store
from packager.deploy.names import check_name
from packager.device.board import PushRequest
from packager.errors import DoesNotFitError, InputError
from packager.progress import Progress


class Push:
    """Making one checks the request against the board, and changes nothing."""

    def __init__(self, store: Store, rom: Rom, request: PushRequest, native: NativeFile) -> None:
        self._store = store
        self._rom = rom
        self._request = request
        self._native = native
        self._in_place = request.weights == "in-place"
        self._files = {MODULE_NAME: MODULE_PATH.read_bytes(), native.name: native.content}
        if not self._in_place:
            self._files[image_name(request.image)] = request.image.data
        self._check_request()
        self._manifest_bytes = len(self._encode(0))
        refuse_if_mounted(store.space())

    def run(self, self_test: Callable[[str], None], retest: Callable[[str], None], progress: Progress) -> bool:
        """Returns whether the board held it all already.

        `self_test` tries the model that a manifest file describes. `retest` does so where nothing had to be sent.
        """
        store = self._store
        name = self._request.name
        self._rom.recover()
        store.recover()
        missing = {file: content for file, content in self._files.items() if not store.holds(file, content)}
        offset = self._rom.find(self._request.image.data) if self._in_place else 0
        if not missing and offset is not None and self._has_manifest(offset):
            retest(store.manifest_file(name))
            store.delete(store.unused())
            return True

        self._make_room(missing, needs_rom=offset is None)
        if offset is None:
            offset = self._rom.add(self._request.image.data, progress)
        self._send(missing, progress)
        next_manifest = store.write_next_manifest(name, self._encode(offset), progress)
        try:
            self_test(next_manifest)
        except SelfTestError:
            store.delete(store.unused())
            raise
        store.commit(name)
        store.manifests[name] = self._describe(offset)
        store.delete(store.unused())
        return False

    def _check_request(self) -> None:
        request = self._request
        check_name(request.name)
        if namesake := self._store.namesake(request.name):
            raise InputError(
                f"The board holds a model named {namesake}, and its filesystem cannot tell that from {request.name}. "
                f"Give --name {namesake} to replace it, or another name to keep both."
            )
        if request.weights == "paged" and not request.image.page_bytes:
            raise InputError("This image was not planned for paging. Flash the model that it was packed from.")
        if self._in_place and (obstacle := self._rom.contents.obstacle(request.romfs)):
            raise InputError(f"Cannot keep the weights in place. {obstacle}")

    def _has_manifest(self, offset: int) -> bool:
        name = self._request.name
        return name in self._store.manifests and self._store.holds(
            self._store.manifest_file(name), self._encode(offset)
        )

    def _describe(self, offset: int) -> Manifest:
        image = self._request.image
        path = AREA_PATH if self._in_place else image_name(image)
        return Manifest.describe(image, self._request.weights, self._native, path, offset)

    def _encode(self, offset: int) -> bytes:
        return self._describe(offset).encode()

    def _send(self, missing: dict[str, bytes], progress: Progress) -> None:
        for file, content in missing.items():
            if file == MODULE_NAME:
                self._store.write_module(content, progress, "Sending the module")
            elif file == self._native.name:
                self._store.write(file, content, progress, "Sending the runtime")
            else:
                self._store.write(file, content, progress, "Sending the image")

    def _needed_bytes(self, missing: dict[str, bytes], block_bytes: int) -> int:
        """The most that the push takes of the filesystem at any time, beyond what our files take now."""
        store = self._store
        written = [len(content) for content in missing.values()]
        written += [self._manifest_bytes, self._manifest_bytes]  # the next one, and its copy
        if MODULE_NAME in missing and store.module_is_in_use:
            written.append(len(missing[MODULE_NAME]))  # the standby
        overwritten = [store.files[file] for file in missing if file in store.files]
        needed = stored_bytes(written, block_bytes) - stored_bytes(overwritten, block_bytes)
        return needed if store.files else needed + folders_bytes(block_bytes)

    def _make_room(self, missing: dict[str, bytes], needs_rom: bool) -> None:
        store = self._store
        request = self._request
        rom_bytes = len(request.image.data)
        store.delete(store.unused() - set(self._files))
        space = store.space()
        needed = self._needed_bytes(missing, space.block_bytes)
        lacks_rom = needs_rom and self._rom.place(rom_bytes) is None
        if needed <= space.free_bytes and not lacks_rom:
            return

        old_files = store.unused(ignoring=request.name) - set(self._files)
        free = space.free_bytes + stored_bytes((store.files[file] for file in old_files), space.block_bytes)
        if needed > free:
            raise DoesNotFitError(
                f"The board's filesystem is too full: the model needs {needed} bytes, and {free} can be had. Delete "
                "files from it, or another model with `mcupack board remove`."
            )
        if lacks_rom and self._rom.place(rom_bytes, ignoring=request.name) is None:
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
