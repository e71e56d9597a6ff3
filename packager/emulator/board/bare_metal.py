"""An emulated board that runs the loader, whichever emulator its core needs."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, Self

from packager.device.board import Link
from packager.device.port import DEFAULT_BAUD, Port, Trace
from packager.emulator.board.in_qemu import QemuBoard, relocated
from packager.emulator.board.in_unicorn import UnicornBoard
from packager.emulator.board.qemu import find_qemu
from packager.emulator.counting import Count
from packager.emulator.cpu import unicorn_runs
from packager.emulator.serve import ServedLine, serve_line
from packager.errors import InputError
from packager.target.model import Target
from packager.toolchain.board_config import describe_target
from packager.toolchain.firmware import link_loader


class Board(ServedLine, Protocol):
    def restart(self) -> None: ...

    def save_flash(self) -> bytes: ...

    def load_flash(self, contents: bytes) -> None: ...

    def count(self, run: Callable[[], object]) -> Count: ...


class _Cable:
    """Closing a port leaves the board running."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self.read, self.write = board.read, board.write

    @property
    def in_waiting(self) -> int:
        return self._board.in_waiting

    def close(self) -> None:
        pass


class LoaderEmulator:
    """`layouts` trims the firmware's kernels."""

    def __init__(self, target: Target, layouts: Iterable[str] | None = None) -> None:
        self.target = target
        self.notes: tuple[str, ...] = ()
        self.board: Board
        if unicorn_runs(target.core):
            self.board = UnicornBoard(target, link_loader(target, target.memory.port or "generic", layouts))
        else:
            qemu, there = find_qemu(f"Emulating the {target.core.name} of {target.name}"), relocated(target)
            self.board = QemuBoard(there, link_loader(there, "mps3", layouts, describe_target(target)), qemu)
        if not target.memory.port and not target.name.startswith("generic-"):
            self.notes = (
                f"mcupack has no drivers for {target.name}, so the loader runs on generic ones, with that board's core,"
                " memory and flash geometry.",
            )

    def open_port(self, trace: Trace | None = None) -> Port:
        return Port(_Cable(self.board), f"the emulated {self.target.name}", DEFAULT_BAUD, trace)

    def serve(self, announce: Callable[[str], object], stop: threading.Event | None = None) -> None:
        serve_line(self.board, announce, stop)

    def measure(self, link: Link, inputs: Sequence[bytes]) -> tuple[list[bytes], Count]:
        """One inference, like `link.infer`, and what mcupack_run alone took for it."""
        outputs: list[bytes] = []
        count = self.board.count(lambda: outputs.extend(link.infer(inputs)))
        return outputs, count

    def restart(self) -> None:
        """Cuts the power and brings it back."""
        self.board.restart()

    def save_flash(self) -> bytes:
        """Both slots."""
        return self.board.save_flash()

    def load_flash(self, contents: bytes) -> None:
        """Writes from the first slot's start as a debugger would, erasing only the sectors touched, and restarts."""
        if len(contents) > (room := self.target.memory.both_slots.size):
            raise InputError(f"{len(contents):,} bytes do not fit the {room:,} of the slots of {self.target.name}.")
        self.board.load_flash(contents)

    def close(self) -> None:
        self.board.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
