"""A board that runs stock MicroPython."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from packager.deploy.micropython.files import SESSION_BYTES, firmware_of, native_file
from packager.deploy.micropython.probe import base_target, find_core, identify
from packager.deploy.micropython.push import Push, SelfTestError
from packager.deploy.micropython.remote import Remote
from packager.deploy.micropython.repl import BoardError, RawRepl
from packager.deploy.micropython.rom import Rom
from packager.deploy.micropython.snippet import write_snippet
from packager.deploy.micropython.storage import filesystem_with_room
from packager.deploy.micropython.store import Store
from packager.device.board import BoardInfo, PushRequest, PushResult, StoredModel
from packager.device.port import Port
from packager.errors import DeviceError, InputError, UnsupportedError
from packager.image.reader import Image
from packager.progress import Progress
from packager.target.cores import Core
from packager.target.model import Region, Target

_START_SELF_TEST, _END_SELF_TEST, _REWIND = 5, 6, 9  # as in native.c
_INFERENCE_SECONDS = 600.0  # a float model of many layers, on a core without an FPU
_EMULATION_NOTE = (
    "The emulator is unix MicroPython with this target's heap and storage. It runs an x64 build of the model, so it "
    "tests the push and the API, but not this board's kernels."
)


class MicroPythonLink:
    """Interrupts the board's program and resets it. `romfs` lets `target` count on a ROMFS with the owner's files."""

    def __init__(self, port: Port, romfs: bool = False) -> None:
        self._port = port
        self.romfs = romfs
        self._remote = Remote(RawRepl(port))
        self._remote.repl.enter()
        self._remote.restart()
        self._firmware = identify(self._remote)
        self._remote.inflates = "deflate" not in self._firmware.missing_modules
        self._remote.fit_pieces_to(self._firmware.heap_bytes)
        self._image: Image | None = None  # that of the model which the board has loaded

    @property
    def bytes_sent(self) -> int:
        return self._port.bytes_sent

    def info(self) -> BoardInfo:
        firmware = self._firmware
        if refusal := firmware.refusal():
            return BoardInfo(str(firmware), "", (), {"native_code": False, "refusal": refusal})
        manifests = self._rom.packed | self._store.manifests
        models = tuple(
            StoredModel(name, each.checksum if each else 0, each.image_bytes if each else 0, each is not None)
            for name, each in manifests.items()
        )
        details: dict[str, str | int | bool] = {
            "native_code": True,
            "arch": str(firmware.arch),
            "core": self._core.name,
            "mpy_version": f"{firmware.mpy & 255}.{firmware.sub_version}",
            "free_heap": firmware.heap_bytes,
            "free_filesystem": self._store.space()[1],
            "romfs": self._rom.size,
            "emulated": firmware.emulated_target is not None,
        }
        return BoardInfo(str(firmware), base_target(firmware, self._core, None).name, models, details)

    def target(self, stated: Target | None) -> Target:
        """An emulator's x64 code runs any core's image, so it gets the very plan and verdict of its target."""
        base = base_target(self._firmware, self._core, stated)
        measured = self._measured(base)
        if self._firmware.emulated_target is None:
            return measured
        return replace(base, micropython=replace(firmware_of(measured)[0], arch=firmware_of(base)[1]))

    def _measured(self, base: Target) -> Target:
        firmware = self._firmware
        assert base.micropython
        block, room = self._store.room()
        size = filesystem_with_room(room, block)
        if firmware.emulated_target and base.micropython.block_bytes:
            # The emulator's filesystem is the target's, so the verdict is that of `check` until the owner fills it.
            block = base.micropython.block_bytes
            size = min(filesystem_with_room(room, block), base.micropython.filesystem_bytes)
        rom_bytes = self._rom.stated_size(self.romfs)
        facts = replace(
            base.micropython,
            arch=firmware.arch,
            heap_bytes=firmware.heap_bytes,
            heap_is_estimate=False,
            filesystem_bytes=size,
            block_bytes=block,
            romfs=Region(0, rom_bytes),
        )
        return replace(base, core=self._core, micropython=facts)

    def push(self, request: PushRequest, progress: Progress) -> PushResult:
        image, core = request.image, self._core
        if not core.isa.runs(image.isa):
            raise InputError(f"The image was packed for {image.isa}, and the board has a {core.name}. Pack it again.")
        self._unload()
        native = native_file(self._measured(self.target(None)), image.layouts, self._firmware.sub_version)
        push = Push(self._store, self._rom, request, native)
        had_labels = self._store.has_labels(request.name)
        unchanged = push.run(lambda manifest: self._self_test(manifest, image), progress)
        notes = self._notes(request)
        if had_labels and not self._store.has_labels(request.name):
            notes += (f"Warning: the {request.name} that this replaced had labels. Flash with --labels to have them.",)
        return PushResult(request.name, unchanged, notes, write_snippet(request))

    def reset_state(self) -> None:
        self._loaded()
        self._remote.run("model.reset()")

    def infer(self, inputs: Sequence[bytes]) -> list[bytes]:
        self._write_inputs(inputs)
        self._remote.run("model.run()", _INFERENCE_SECONDS)
        return [self.read_arena(int(port["offset"]), int(port["bytes"])) for port in self._loaded().records["outputs"]]

    def run_steps(self, inputs: Sequence[bytes] | None, steps: int) -> float:
        self._loaded()
        if inputs is not None:
            self._write_inputs(inputs)
            self._remote.run(f"model._call({_REWIND})")
        return self._remote.call("steps", steps, seconds=_INFERENCE_SECONDS) / 1e6

    def read_arena(self, offset: int, count: int) -> bytes:
        if not 0 <= offset <= offset + count <= self._loaded().arena_bytes:
            raise InputError(f"{count} bytes at {offset} do not lie in the arena.")
        start = SESSION_BYTES + offset
        data = base64.b64decode(self._remote.run(f"{self._remote.function('show')}({start},{start + count})"))
        if len(data) != count:
            raise DeviceError("Bytes from the board were lost on the way. Check the cable and try again.")
        return data

    def rollback(self) -> None:
        raise UnsupportedError(
            "A MicroPython board keeps no previous model. Flash the old one again, or keep both under different --name."
        )

    def remove(self, name: str | None) -> None:
        self._firmware.require_usable()
        self._unload()
        store = self._store
        if name is None and len(store.manifests) == 1:
            name = next(iter(store.manifests))
        if name in self._rom.packed and name not in store.manifests:
            raise InputError(f"{name} is part of a ROMFS image. Deploy another with `mpremote romfs deploy`.")
        if name is None or name not in store.manifests:
            held = ", ".join(store.manifests)
            raise InputError(f"Give --name one of the board's models: {held}." if held else "The board holds no model.")
        store.forget(name)
        store.delete(store.unused())
        store.remove_if_empty()

    def close(self) -> None:
        with suppress(DeviceError):
            if self._image:  # whoever comes next may not reset, and needs the heap
                self._remote.repl.interrupt()
                self._remote.restart()
            self._remote.repl.leave()
        self._port.close()

    @cached_property
    def _core(self) -> Core:
        return find_core(self._remote, self._firmware.require_usable())

    @cached_property
    def _store(self) -> Store:
        return Store(self._remote)

    @cached_property
    def _rom(self) -> Rom:
        return Rom(self._remote, self._store, self._firmware.machine)

    def _notes(self, request: PushRequest) -> tuple[str, ...]:
        notes = [_EMULATION_NOTE] if self._firmware.emulated_target not in (None, "unix-micropython") else []
        if self._rom.has_owners_files and not self._rom.stated_size(request.romfs or self.romfs):
            notes.append("The board's ROMFS holds your own files. With --romfs, weights go there too and need no heap.")
        return tuple(notes)

    def _unload(self) -> None:
        if self._image:
            self._image = None
            self._remote.restart()
            self._remote.fit_pieces_to(self._firmware.heap_bytes)

    def _self_test(self, manifest: str, image: Image) -> None:
        remote, folder = self._remote, self._store.folder
        remote.restart()  # the model gets the heap as a program would find it
        try:
            remote.run(f"import mcupack\nmodel=mcupack.Model({folder + '/'!r},{manifest!r})")
            remote.run(f"model._run({_START_SELF_TEST})", _INFERENCE_SECONDS)
            if not remote.evaluate(f"model._call({_END_SELF_TEST})"):
                self._image = image
                remote.fit_pieces_to(remote.evaluate("(mcupack.gc.collect(),mcupack.gc.mem_free())[1]") // 2)
                return
            problem = "The model gives other results on the board than on the host. Report this, with the model."
        except BoardError as error:
            problem = f"The board cannot load the model ({error.reason}). " + _load_advice(error.reason)
        remote.restart()
        raise SelfTestError(problem)

    def _loaded(self) -> Image:
        if self._image is None:
            raise InputError("No model is selected on the board. Flash one first.")
        return self._image

    def _write_inputs(self, inputs: Sequence[bytes]) -> None:
        remote, expected = self._remote, self._loaded().records["inputs"]["bytes"].tolist()
        if [len(data) for data in inputs] != expected:
            raise InputError(f"The model takes inputs of {expected} bytes, not {[len(data) for data in inputs]}.")
        for index, data in enumerate(inputs):
            for start in range(0, len(data), remote.piece_bytes):
                piece = data[start : start + remote.piece_bytes]
                remote.run(f"model.inputs[{index}].raw[{start}:{start + len(piece)}]={remote.expression_for(piece)}")


def _load_advice(reason: str) -> str:
    if reason.startswith("MemoryError"):
        return "Its heap is in pieces, or boot.py takes much of it. Give a smaller --ram."
    return "If you have a file or folder of your own named mcupack there, rename it."
