"""What mcupack knows about a board. docs/target-files.md describes the file that each field comes from."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from packager.errors import InputError
from packager.target.cache import FlashCache
from packager.target.cores import Core

# The numbers that MicroPython gives its architectures, in a .mpy file and in sys.implementation._mpy.
MPY_ARCHES = {
    "x64": 2,
    "armv6m": 4,
    "armv7m": 5,
    "armv7em": 6,
    "armv7emsp": 7,
    "armv7emdp": 8,
    "xtensawin": 10,
    "rv32imc": 11,
}


@dataclass(frozen=True)
class Region:
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size

    def contains(self, other: "Region") -> bool:
        return self.start <= other.start and other.end <= self.end

    def overlaps(self, other: "Region") -> bool:
        return self.start < other.end and other.start < self.end

    def slice_of(self, part: "Region") -> slice:
        """Where `part` lies in a buffer that holds this region."""
        return slice(part.start - self.start, part.end - self.start)

    def __str__(self) -> str:
        return f"{self.start:#010x} to {self.end:#010x}"


@dataclass(frozen=True)
class ReservedRegion(Region):
    """Flash that belongs to someone else, such as a bootloader."""

    name: str


@dataclass(frozen=True)
class SectorRun:
    """Equal erase sectors, one after another."""

    count: int
    size: int


@dataclass(frozen=True)
class Flash(Region):
    sector_runs: tuple[SectorRun, ...]  # from the lowest address up
    program_unit: int
    write_once: bool  # a unit takes one write between erases
    reserved: tuple[ReservedRegion, ...] = ()
    mapped: bool = True  # whether the core reads it at these addresses, and not where the firmware maps it

    def sector_at(self, address: int) -> Region:
        start = self.start
        for run in self.sector_runs:
            end = start + run.count * run.size
            if start <= address < end:
                return Region(address - (address - start) % run.size, run.size)
            start = end
        raise ValueError(f"{address:#x} is not in flash")

    def sectors_in(self, region: Region) -> list[Region]:
        """The erase sectors that `region` touches."""
        sectors = []
        address = region.start
        while address < region.end:
            sectors.append(self.sector_at(address))
            address = sectors[-1].end
        return sectors

    def sector_runs_in(self, region: Region) -> list[SectorRun]:
        """The same sectors, with equal neighbours counted together."""
        runs = groupby(sector.size for sector in self.sectors_in(region))
        return [SectorRun(len(list(equal)), size) for size, equal in runs]


@dataclass(frozen=True, kw_only=True)
class Chip:
    """A chip that the loader has drivers for. chips.py describes the file that each field comes from."""

    name: str
    cores: tuple[str, ...]
    timer_hz: int
    is_stand_in: bool
    flash: Flash | None
    # The reserve is stated and not measured, so that a verdict needs no firmware. Every link proves that it suffices.
    stack_bytes: int
    variables_bytes: int
    in_firmware: str = ""  # what its drivers take in a user's firmware; empty where they cannot work there


@dataclass(frozen=True)
class BareMetal:
    ram: Region
    flash: Flash
    loader: Region  # the flash that the loader, or the user's own firmware, may fill
    slots: tuple[Region, Region]  # whole sectors; the second starts where the first ends, and may differ in size
    chip: Chip | None  # None where mcupack has no drivers, and so no loader firmware
    uf2_family: int | None

    @property
    def slot_bytes(self) -> int:
        """What either slot holds."""
        return min(slot.size for slot in self.slots)

    @property
    def both_slots(self) -> Region:
        return Region(self.slots[0].start, self.slots[0].size + self.slots[1].size)


@dataclass(frozen=True)
class MicroPython:
    arch: str | None  # one of MPY_ARCHES, or None where the firmware loads no native code
    heap_bytes: int  # free after boot
    heap_is_estimate: bool
    filesystem_bytes: int
    block_bytes: int
    romfs: Region | None
    bare_metal_target: str | None  # the name of a target with the same core


class UsbId(NamedTuple):
    vendor: int
    product: int | None  # None stands for any

    def __str__(self) -> str:
        return f"{self.vendor:04X}:*" if self.product is None else f"{self.vendor:04X}:{self.product:04X}"


@dataclass(frozen=True)
class Target:
    """Exactly one of `bare_metal` and `micropython` is set."""

    name: str
    description: str
    core: Core
    clock_hz: int | None = None
    cache: FlashCache | None = None  # None where the flash never makes the core wait, or nothing is known of it
    alignment: int = 16  # of the weights in the image
    tested: str = ""
    install: str = ""  # how to get a file onto this board
    usb_ids: tuple[UsbId, ...] = ()
    bare_metal: BareMetal | None = None
    micropython: MicroPython | None = None

    @property
    def memory(self) -> BareMetal:
        """The memory map, for jobs that need a bare-metal target."""
        if self.bare_metal is None:
            other = self.micropython.bare_metal_target if self.micropython else None
            remedy = f"Use {other}, which has the same core." if other else "`mcupack targets` lists them."
            raise InputError(f"{self.name} runs MicroPython, and this needs a bare-metal target. {remedy}")
        return self.bare_metal
