"""A MicroPython board with a target's heap, filesystem and ROMFS: real unix MicroPython behind a pty."""

import platform
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from packager.deploy.micropython.files import firmware_facts
from packager.deploy.micropython.storage import is_fat
from packager.deploy.micropython.verdict import free_heap, romfs_bytes
from packager.device.board import Link
from packager.device.port import Port, Trace, open_port
from packager.errors import DeviceError, InputError
from packager.files import FIRMWARE_DIR
from packager.target.model import Target

_BOOT_HEAP_BYTES = 96 * 1024  # for compiling emulated_board.py, which then fills what is left of it
_MOST_HEAP_BYTES = 64 << 20
_INSTALL = "Install conda-forge's build, version 1.29 or later: `conda install -c conda-forge micropython`."


class NoMicroPython(DeviceError):
    """This computer has no MicroPython that could act as a board."""


class EmulatedMicroPython:
    """Serves a fresh board on `port_name` until it is closed. Its flash lasts through resets and connections."""

    def __init__(self, target: Target, ram: int | None = None, romfs: bool = False) -> None:
        """`ram` and `romfs` mean what they do for the verdict."""
        facts = firmware_facts(target)
        program = _find_program(facts.bare_metal_target)
        from packager.emulator.micropython_relay import Relay  # needs a POSIX host

        heap_bytes = free_heap(facts, ram)
        if heap_bytes > _MOST_HEAP_BYTES:
            raise InputError(f"Cannot emulate a heap of {heap_bytes} bytes. Give --ram at most 64M.")
        folder = Path(tempfile.mkdtemp(prefix="mcupack-"))
        cleanup = ExitStack()
        cleanup.callback(shutil.rmtree, folder)
        with (folder / "disk").open("wb") as disk:
            disk.truncate(facts.filesystem_bytes)
        (folder / "rom").write_bytes(b"\xff" * romfs_bytes(target, romfs))
        board = {
            "folder": str(folder),
            "target": target.name,
            "arch": facts.arch,
            "heap_bytes": heap_bytes,
            "is_fat": is_fat(facts),
        }
        # The collector keeps its tables in the heap.
        whole_heap_bytes = heap_bytes + heap_bytes // 32 + _BOOT_HEAP_BYTES

        def command(runs_main: bool) -> list[str]:
            start_files = ("boot.py", "main.py") if runs_main else ("boot.py",)
            code = f"__import__('emulated_board').boot({start_files!r}, **{board!r})"
            return [program, "-X", f"heapsize={whole_heap_bytes}", "-i", "-c", code]

        self._relay = Relay(command, {"HOME": str(folder), "MICROPYPATH": str(FIRMWARE_DIR / "micropython")})
        cleanup.callback(self._relay.stop)
        self.port_name = self._relay.port_name
        self.flash_files = folder / "disk", folder / "rom"
        self._close = weakref.finalize(self, cleanup.close)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _find_program(bare_metal_target: str | None) -> str:
    if sys.platform == "win32" or platform.machine() != "x86_64":
        other = "generic-m4, since no emulated core is an Xtensa"
        if bare_metal_target:
            other = f"{bare_metal_target}, a bare-metal target with the same core"
        raise NoMicroPython(
            "Emulating MicroPython needs Linux or macOS on x86-64, where its unix port loads native code. "
            f"Use --target {other}."
        )
    program = shutil.which("micropython")
    if program is None:
        raise NoMicroPython(f"Emulating this target needs the program `micropython` on PATH. {_INSTALL}")
    test = "import ffi, sys, vfs; print(sys.implementation.version >= (1, 29))"
    tested = subprocess.run([program, "-c", test], capture_output=True, stdin=subprocess.DEVNULL)
    if tested.stdout.strip() != b"True":
        raise DeviceError(f"{program} is too old or too small a build to act as a board. {_INSTALL}")
    return program


class MicroPythonEmulator:
    """Implements packager.deploy.emulation.Emulator. `ram` and `romfs` shape the board as they do its verdict."""

    notes = ()  # its link gives them with each push

    def __init__(self, target: Target, ram: int | None, romfs: bool) -> None:
        self._board = EmulatedMicroPython(target, ram, romfs)

    def open_port(self, trace: Trace | None = None) -> Port:
        return open_port(self._board.port_name, trace=trace)

    def serve(self, announce: Callable[[str], object], stop: threading.Event | None = None) -> None:
        announce(self._board.port_name)
        (stop or threading.Event()).wait()

    def measure(self, link: Link, inputs: Sequence[bytes]) -> tuple[list[bytes], None]:
        return link.infer(inputs), None

    def count(self, run: Callable[[], object]) -> None:
        run()

    def close(self) -> None:
        self._board.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
