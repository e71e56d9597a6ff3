"""A board that runs stock MicroPython."""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

from packager.deploy.micropython.channel import BoardError
from packager.deploy.micropython.files import FOLDER, Manifest, NativeFile, native_file
from packager.deploy.micropython.host_drive import refuse_if_mounted
from packager.deploy.micropython.loaded_model import LoadedModel, SelfTestError, load_from_files
from packager.deploy.micropython.probe import Firmware, check_stated, find_core, unlisted_target
from packager.deploy.micropython.push import Push
from packager.deploy.micropython.remote import WATCHDOG_ADVICE, Remote, Result
from packager.deploy.micropython.rom import Rom
from packager.deploy.micropython.storage import filesystem_with_room
from packager.deploy.micropython.store import Store
from packager.deploy.micropython.trial import RamTrial
from packager.device.board import BoardInfo, PushRequest, PushResult, StoredModel
from packager.device.port import J_LINK_ADVICE
from packager.errors import DeviceError, InputError, UnsupportedError
from packager.graph.meaning import Meaning
from packager.graph.model import Array
from packager.image.calls import calls_for
from packager.image.reader import Image, has_labels, read_codecs, read_descriptions
from packager.progress import Progress, silent
from packager.target.cores import Core
from packager.target.model import MicroPython, Region, Target

Found = TypeVar("Found")

_AMPLE_BYTES = 64 * 1024  # about three times what the module and our commands take of the heap

_HAS_MAIN_PY = "any(f[0]=='main.py' for f in __import__('os').ilistdir())"


class MicroPythonLink:
    """Made by `open_link`. Only `push` and `remove` change what the board stores."""

    stands_in = False
    layouts: frozenset[str] | None = None

    def __init__(self, remote: Remote, firmware: Firmware, romfs: bool = False) -> None:
        """`romfs` lets `target` count on a ROMFS with the owner's files."""
        self._remote = remote
        self._firmware = firmware
        self._romfs = romfs
        self._model: LoadedModel | None = None
        self._heap_is_taken = False
        remote.inflates = "deflate" not in firmware.missing_modules
        remote.fit_pieces_to(firmware.heap_bytes)

    @property
    def bytes_sent(self) -> int:
        return self._remote.repl.port.bytes_sent

    def info(self) -> BoardInfo:
        if refusal := self._firmware.refusal():
            return BoardInfo(str(self._firmware), "", (), {"native_code": False, "refusal": refusal})
        return self._persistently(self._read_info)

    def stored_models(self) -> list[StoredModel]:
        return self._persistently(lambda: self._listed(self._store.manifests))

    def descriptions(self, stored: StoredModel) -> Meaning:
        return self._persistently(lambda: self._read_descriptions(stored.name))

    def codecs(self, stored: StoredModel) -> frozenset[str]:
        return self._persistently(lambda: self._from_image(stored.name, read_codecs, absent=frozenset()))

    def target(self, stated: Target | None) -> Target:
        return self._persistently(lambda: self._measure_target(stated))

    def push(self, request: PushRequest, progress: Progress) -> PushResult:
        native = self._native_file(request.image)
        steps_done: set[tuple[str, int]] = set()
        has_program = False

        def noting(activity: str, done: int, total: int) -> None:
            steps_done.add((activity, done))
            progress(activity, done, total)

        def attempt() -> bool:
            nonlocal has_program
            self._free_heap()
            has_program = self._remote.evaluate(_HAS_MAIN_PY)
            push = Push(self._store, self._rom, request, native)
            self_test = partial(self._self_test, request.image)
            retest = partial(self_test, restart=not self._has_ample_heap(request.image, native))
            return push.run(self_test, retest, noting)

        found_it_there = self._persistently(attempt, headway=lambda: len(steps_done))
        assert self._model is not None
        self._model.load = partial(self._load_manifest, self._store.manifest_file(request.name))
        unchanged = found_it_there and not steps_done
        notes = self._notes(request)
        if has_program:
            notes.append("The board's main.py is stopped. Reset the board to start it again.")
        return PushResult(request.name, unchanged, tuple(notes))

    def select(self, stored: StoredModel, image: Image) -> None:
        """Loads a model that the board holds, as a program would."""
        assert stored.checksum == image.checksum
        load = partial(load_from_files, self._remote, "load_by_name", stored.name)
        self._model = self._persistently(lambda: self._load(image, load))

    def try_out(self, request: PushRequest, progress: Progress) -> None:
        """Loads and self-tests the image in RAM alone, so its weights count as copied."""
        native = self._native_file(request.image)
        trial = RamTrial(self._remote, request.image, native.content, self._firmware.heap_bytes, progress)

        def attempt() -> LoadedModel:
            model = self._load(request.image, trial.load)
            model.self_test()
            return model

        self._model = self._persistently(attempt)
        trial.progress = silent  # should it be loaded again, the caller is reporting other work

    def reset_state(self) -> None:
        self._selected().reset_state()

    def infer(self, inputs: Sequence[bytes]) -> list[bytes]:
        return self._selected().infer(inputs)

    def push_readings(self, readings: Array) -> int:
        return self._selected().push_readings(readings)

    def run_steps(self, inputs: Sequence[bytes] | None, steps: int) -> float:
        return self._selected().run_steps(inputs, steps)

    def read_arena(self, offset: int, count: int) -> bytes:
        return self._selected().read_arena(offset, count)

    def rollback(self) -> None:
        raise UnsupportedError(
            "A MicroPython board keeps no previous model. Flash the old one again, or keep both under different --name."
        )

    def remove(self, name: str | None) -> None:
        self._firmware.require_usable()
        chosen = self._persistently(lambda: self._choose_for_removal(name))
        self._persistently(lambda: self._remove(chosen))

    def close(self) -> None:
        repl = self._remote.repl
        with suppress(DeviceError):
            if self._heap_is_taken:  # whoever comes next may not reset, and needs the heap
                repl.reach_prompt()
                self._remote.restart()
            repl.leave()
        repl.port.close()

    # What the board is and holds

    @cached_property
    def _core(self) -> Core:
        return find_core(self._remote, self._firmware.require_usable(), self._firmware.machine)

    @cached_property
    def _store(self) -> Store:
        return Store(self._remote)

    @cached_property
    def _rom(self) -> Rom:
        return Rom(self._remote, self._store, self._firmware)

    def _persistently(self, action: Callable[[], Result], headway: Callable[[], int] = lambda: 0) -> Result:
        """Outlasts restarts. After any failure, what the board stores is read anew."""

        def attempt() -> Result:
            try:
                return action()
            except BaseException:
                vars(self).pop("_store", None)
                vars(self).pop("_rom", None)
                raise

        return self._remote.despite_restarts(attempt, headway)

    def _listed(self, manifests: dict[str, Manifest | None]) -> list[StoredModel]:
        models = []
        for name, manifest in manifests.items():
            if manifest is None:
                models.append(StoredModel(name, 0, 0, active=False))
            else:
                is_labelled = has_labels(manifest.image_bytes) or self._store.has_labels(name)
                stored = StoredModel(name, manifest.checksum, manifest.image_bytes, active=True)
                models.append(replace(stored, has_labels=is_labelled, weights=manifest.weights))
        return models

    def _read_descriptions(self, name: str) -> Meaning:
        store = self._store
        if store.has_labels(name):
            return Meaning(labels=store.labels(name))
        return self._from_image(name, read_descriptions, absent=Meaning())

    def _from_image(
        self, name: str, parse: Callable[[Callable[[int, int], bytes], int], Found], absent: Found
    ) -> Found:
        """`parse` is given a function that reads a stored image, and its size."""
        store = self._store
        is_pushed = name in store.manifests
        manifest = store.manifests[name] if is_pushed else self._rom.packed_manifests()[name]
        if manifest is None:
            return absent
        path = posixpath.join(store.folder if is_pushed else f"/rom/{FOLDER}", manifest.path)

        def read(offset: int, count: int) -> bytes:
            return self._remote.read_file(path, manifest.offset + offset, count)

        try:
            return parse(read, manifest.image_bytes)
        except BoardError:  # its file is gone
            return absent

    def _read_info(self) -> BoardInfo:
        firmware = self._firmware
        models = self._listed(self._rom.packed_manifests() | self._store.manifests)
        details: dict[str, str | int | bool] = {
            "native_code": True,
            "arch": str(firmware.arch),
            "core": self._core.name,
            "mpy_version": f"{firmware.mpy_version}.{firmware.sub_version}",
            "free_heap": firmware.heap_bytes,
            "free_filesystem": self._store.space().free_bytes,
            "romfs": self._rom.size,
            "emulated": False,
        }
        return BoardInfo(str(firmware), self._own_target().name, tuple(models), details)

    def _own_target(self) -> Target:
        """For where the user states none. Its facts are still to be measured."""
        return unlisted_target(self._firmware, self._core)

    def _measure_target(self, stated: Target | None) -> Target:
        if stated is not None:
            check_stated(stated, self._firmware, self._core)
        base = stated or self._own_target()
        assert base.micropython is not None
        return replace(base, core=self._core, micropython=self._measure_facts(base.micropython))

    def _measure_facts(self, stated: MicroPython) -> MicroPython:
        """As they would be without our own files, which a push can share or replace."""
        space = self._store.space()
        room = space.free_bytes + self._store.taken_bytes(space.block_bytes)
        return replace(
            stated,
            arch=self._firmware.arch,
            heap_bytes=self._firmware.heap_bytes,
            heap_is_estimate=False,
            filesystem_bytes=filesystem_with_room(room, space.block_bytes),
            block_bytes=space.block_bytes,
            romfs=Region(0, self._rom.contents.stated_size(self._romfs)),
        )

    def _native_file(self, image: Image) -> NativeFile:
        core = self._persistently(lambda: self._core)
        if not core.isa.runs(image.isa):
            raise InputError(f"The image was packed for {image.isa}, and the board has a {core.name}. Pack it again.")
        target = unlisted_target(self._firmware, core)
        return native_file(target, image.layouts, self._firmware.sub_version, calls_for(image))

    def _notes(self, request: PushRequest) -> list[str]:
        notes = []
        contents = self._rom.contents
        if contents.area and (obstacle := contents.obstacle(request.romfs or self._romfs)):
            notes.append(obstacle)
        if self._remote.has_watchdog:
            notes.append(f"The board's watchdog reset it, and the push went on from there. {WATCHDOG_ADVICE}")
        if self._remote.repl.in_bursts:
            notes.append(f"The line damaged long writes, so the push took short, slower ones. {J_LINK_ADVICE}")
        return notes

    # Loading a model

    def _selected(self) -> LoadedModel:
        if self._model is None:
            raise InputError("No model is selected on the board. Flash one first.")
        return self._model

    def _load(self, image: Image, load: Callable[[], object], restart: bool = True) -> LoadedModel:
        """After a restart, the model gets the heap as a program would find it."""
        self._model = None
        self._heap_is_taken = True
        if restart:
            self._remote.restart()
        return LoadedModel(self._remote, image, load)

    def _load_manifest(self, file: str) -> None:
        load_from_files(self._remote, "load_by_manifest", f"{self._store.folder}/", file)

    def _has_ample_heap(self, image: Image, native: NativeFile) -> bool:
        """Whether the model loads with room to spare, even beside what our commands have left in the heap."""
        return len(image.data) + image.arena_bytes + len(native.content) + _AMPLE_BYTES <= self._firmware.heap_bytes

    def _self_test(self, image: Image, manifest_file: str, restart: bool = True) -> None:
        try:
            model = self._load(image, partial(self._load_manifest, manifest_file), restart)
            model.self_test()
        except SelfTestError:
            self._free_heap()
            raise
        self._model = model

    def _free_heap(self) -> None:
        self._model = None
        if self._heap_is_taken:
            self._remote.restart()
            self._heap_is_taken = False
        self._remote.fit_pieces_to(self._firmware.heap_bytes)

    # Removing a model

    def _choose_for_removal(self, name: str | None) -> str:
        held = list(self._store.manifests)
        if name is None and len(held) == 1:
            return held[0]
        if name is not None and name in held:
            return name
        if name in self._rom.packed_manifests():
            raise InputError(f"{name} is part of a ROMFS image. Deploy another with `mpremote romfs deploy`.")
        if not held:
            raise InputError("The board holds no model.")
        raise InputError(f"Give --name one of the board's models: {', '.join(held)}.")

    def _remove(self, name: str) -> None:
        self._free_heap()
        store = self._store
        refuse_if_mounted(store.space())
        if name in store.manifests:  # unless the board restarted just after that
            store.forget(name)
        self._rom.recover()
        store.recover()
        store.delete(store.unused())
        store.remove_if_empty()
