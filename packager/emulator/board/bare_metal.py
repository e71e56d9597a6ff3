"""An emulated board that runs the loader, in whichever emulator its chip needs."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, Self

from packager.device.board import Link
from packager.device.port import DEFAULT_BAUD, Port, Trace
from packager.emulator.board.in_qemu import QemuBoard
from packager.emulator.board.in_qemu_xtensa import XtensaBoard
from packager.emulator.board.in_unicorn import UnicornBoard
from packager.emulator.board.qemu import QemuMachine
from packager.emulator.chips import model_of
from packager.emulator.counting import Count
from packager.emulator.serve import ServedLine, serve_line
from packager.errors import DeviceError
from packager.notes import Routine
from packager.target.chips import chip_or_stand_in
from packager.target.model import Target


class EmulatedBoard(ServedLine, Protocol):
    def restart(self) -> None:
        """Cuts the power and brings it back."""

    def save_flash(self) -> bytes:
        """Both slots."""

    def load_flash(self, contents: bytes) -> None:
        """Writes from the first slot's start as a debugger would, erasing only the sectors touched, and restarts."""

    def count(self, run: Callable[[], object]) -> Count | None:
        """Counts the inferences and pushes that `run` asks the loader for, if it asks for any."""


class _BoardCable:
    """Closing a port leaves the board running."""

    def __init__(self, board: EmulatedBoard) -> None:
        self._board = board
        self.read = board.read
        self.write = board.write

    @property
    def in_waiting(self) -> int:
        return self._board.in_waiting

    def close(self) -> None:
        pass


class LoaderEmulator:
    """`layouts` trims the firmware's kernels."""

    def __init__(self, target: Target, layouts: Iterable[str] | None = None) -> None:
        self.target = target
        self.board: EmulatedBoard
        model = model_of(chip_or_stand_in(target))
        if isinstance(model, QemuMachine):
            kind = XtensaBoard if target.core.family == "xtensa" else QemuBoard
            self.board = kind(target, model, layouts)
        else:
            self.board = UnicornBoard(target, model, layouts)

    @property
    def notes(self) -> tuple[str, ...]:
        stands_for_any_board = self.target.name == self.target.core.isa.generic_target
        if self.target.memory.chip or stands_for_any_board:
            return ()
        return (
            Routine(
                f"mcupack has no drivers for {self.target.name}, so the loader runs on generic ones, with that board's"
                " core, memory and flash geometry."
            ),
        )

    def open_port(self, trace: Trace | None = None) -> Port:
        return Port(_BoardCable(self.board), f"the emulated {self.target.name}", DEFAULT_BAUD, trace)

    def serve(self, announce: Callable[[str], object], stop: threading.Event | None = None) -> None:
        serve_line(self.board, announce, stop)

    def measure(self, link: Link, inputs: Sequence[bytes]) -> tuple[list[bytes], Count]:
        """One inference, like `link.infer`, and what mcupack_run alone took for it."""
        outputs: list[bytes] = []
        count = self.board.count(lambda: outputs.extend(link.infer(inputs)))
        if count is None:
            raise DeviceError("No inference ran on this emulator. Measure through a link on its own port.")
        return outputs, count

    def count(self, run: Callable[[], object]) -> Count | None:
        return self.board.count(run)

    def close(self) -> None:
        self.board.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
