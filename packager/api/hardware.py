"""The boards that mcupack knows, those attached to this computer, and emulated ones for other programs."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from packager.api.arguments import Size, as_bytes
from packager.api.planning import TargetLike, as_target, refuse_romfs_on_bare_metal
from packager.target.catalog import builtin_targets
from packager.target.model import Target


@dataclass(frozen=True)
class TargetInfo:
    name: str
    description: str
    core: str
    runtime: str  # "loader" where mcupack has its drivers, "export" where it has none, or "micropython"
    ram: int  # on MicroPython, the free heap
    ram_is_estimate: bool
    flash: int  # on MicroPython, the filesystem
    tested: str


@dataclass(frozen=True)
class PortInfo:
    name: str
    description: str
    usb_id: str | None
    targets: list[str]  # those that its USB id allows


def targets() -> list[TargetInfo]:
    return [TargetInfo(it.name, it.description, it.core.name, *_resources(it), it.tested) for it in builtin_targets()]


def _resources(target: Target) -> tuple[str, int, bool, int]:
    if facts := target.micropython:
        return "micropython", facts.heap_bytes, facts.heap_is_estimate, facts.filesystem_bytes
    has_loader = target.memory.port or target.name.startswith("generic-")
    return "loader" if has_loader else "export", target.memory.ram.size, False, target.memory.flash.size


def ports() -> list[PortInfo]:
    """This computer's serial ports. None is opened."""
    from packager.device.attached import attached_ports

    return [PortInfo(port.name, port.description, port.usb_id, list(port.targets)) for port in attached_ports()]


def emulate(
    target: TargetLike,
    announce: Callable[[str, list[str]], object],
    *,
    ram: Size = None,
    romfs: bool = False,
    stop: threading.Event | None = None,
) -> None:
    """Serves an emulated board until `stop` is set. `announce` is given its port, and notes on how it differs."""
    from packager.deploy.emulation import start_emulator

    board = as_target(target)
    refuse_romfs_on_bare_metal(board, romfs)
    unused = [f"Warning: --ram has no effect, since {board.name} has its own memory. Give it to `flash`."]
    with start_emulator(board, as_bytes(ram), romfs) as emulator:
        notes = [*emulator.notes, *(unused if board.bare_metal and ram is not None else [])]
        emulator.serve(lambda port: announce(port, notes), stop)
