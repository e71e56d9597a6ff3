"""The boards that mcupack knows, those attached to this computer, and emulated ones for other programs."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from packager.deploy.ways import TargetLike, as_target, serial_way
from packager.model.options import Size, as_size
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
    return [_target_info(target) for target in builtin_targets()]


def _target_info(target: Target) -> TargetInfo:
    resources = serial_way(target).resources()
    return TargetInfo(
        name=target.name,
        description=target.description,
        core=target.core.name,
        runtime=resources.runtime,
        ram=resources.ram,
        ram_is_estimate=resources.ram_is_estimate,
        flash=resources.flash,
        tested=target.tested,
    )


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
    way = serial_way(as_target(target))
    heap = None if ram is None else as_size(ram, "ram")
    with way.start_emulator(heap, romfs) as emulator:
        notes = list(emulator.notes)
        if heap is not None and not way.ram_is_the_heap:
            notes.append(
                f"Warning: --ram has no effect, since {way.target.name} has its own memory. Give it to `flash`."
            )
        emulator.serve(lambda port: announce(port, notes), stop)
