"""Turns a target file's values into a Target, and refuses a memory map that cannot work."""

import re
from itertools import combinations
from typing import Any

from packager.errors import InputError
from packager.target.cache import read_cache
from packager.target.chips import real_chips
from packager.target.cores import CORES
from packager.target.model import MPY_ARCHES, BareMetal, MicroPython, Region, Target, UsbId
from packager.target.regions import FLASH_KEYS, REGION_KEYS, read_flash, read_region
from packager.target.toml_table import TomlTable

_COMMON_KEYS = (
    "version",
    "extends",
    "name",
    "description",
    "core",
    "clock_mhz",
    "cache",
    "alignment",
    "tested",
    "install",
    "usb_ids",
)
_BARE_METAL_KEYS = ("ram", "flash", "loader", "slots")
MOST_NAME_LENGTH = 31
_NAME = re.compile(r"[A-Za-z0-9][\w.+-]*", re.ASCII)  # the loader reports it, and generated C quotes it
_USB_ID = re.compile(r"(?P<vendor>[0-9a-f]{4}):(?P<product>[0-9a-f]{4}|\*)", re.IGNORECASE)
_ARCH_FAMILIES = {"x64": "x86", "xtensawin": "xtensa", "rv32imc": "riscv"}  # all others are Arm's


def parse_target(values: dict[str, Any]) -> Target:
    """Of a file with nothing left to extend, or of the description that a loader keeps."""
    top = TomlTable(values, (*_COMMON_KEYS, *_BARE_METAL_KEYS, "micropython"))
    name = top.get("name", str)
    if not _NAME.fullmatch(name) or len(name) > MOST_NAME_LENGTH:
        remedy = f" Set it to at most {MOST_NAME_LENGTH} letters, digits, dots and dashes."
        raise top.error("name", f"cannot be {name!r}", remedy)
    core = CORES[top.choice("core", CORES)]
    runs_micropython = "micropython" in top
    for key in _BARE_METAL_KEYS:
        if runs_micropython and key in top:
            raise top.error(key, "is for bare metal, but this target has a `micropython` table", " Remove one.")
    if not runs_micropython and core.family == "x86":
        raise top.error("core", f"is {core.name}, which mcupack supports only under MicroPython")
    return Target(
        name=name,
        description=top.get("description", str, name),
        core=core,
        clock_hz=top.size("clock_mhz") * 1_000_000 if "clock_mhz" in top else None,
        cache=read_cache(top),
        alignment=top.power_of_two("alignment", 8, 256, default=16),
        tested=top.get("tested", str, "not tested"),
        install=top.get("install", str, ""),
        usb_ids=tuple(_usb_id(top, text) for text in top.get("usb_ids", list, [])),
        bare_metal=None if runs_micropython else _bare_metal(top),
        micropython=_micropython(top, core.family) if runs_micropython else None,
    )


def _usb_id(top: TomlTable, text: object) -> UsbId:
    match = _USB_ID.fullmatch(str(text))
    if not match:
        raise top.error("usb_ids", f"cannot hold {text!r}", ' Write an id as "2E8A:0005" or "1366:*".')
    product = None if match["product"] == "*" else int(match["product"], 16)
    return UsbId(int(match["vendor"], 16), product)


def _bare_metal(top: TomlTable) -> BareMetal:
    flash = top.table("flash", (*FLASH_KEYS, "uf2_family"))
    loader = top.table("loader", (*REGION_KEYS, "port"))
    slots = top.table("slots", ("first", "second"))
    chips = real_chips()
    chip_name = loader.choice("port", (*chips, "none"), default="none")
    memory = BareMetal(
        ram=read_region(top.table("ram", REGION_KEYS)),
        flash=read_flash(flash),
        loader=read_region(loader),
        slots=(read_region(slots.table("first", REGION_KEYS)), read_region(slots.table("second", REGION_KEYS))),
        chip=None if chip_name == "none" else chips[chip_name],
        uf2_family=flash.size("uf2_family") if "uf2_family" in flash else None,
    )
    _check_map(memory)
    return memory


def _check_map(memory: BareMetal) -> None:
    flash = memory.flash
    first, second = memory.slots
    if memory.ram.start % 8:
        raise InputError("`ram.start` must be a multiple of 8.")
    if memory.ram.overlaps(flash):
        raise InputError(f"`ram` ({memory.ram}) overlaps `flash` ({flash}).")
    ours = {"`loader`": memory.loader, "`slots.first`": first, "`slots.second`": second}
    reserved = [(f"the reserved region {region.name!r}", region) for region in flash.reserved]
    places = [*ours.items(), *reserved]
    for name, region in places:
        if not flash.contains(region):
            raise InputError(f"{name} ({region}) lies outside `flash` ({flash}).")
    for (name, region), (other_name, other) in combinations(places, 2):
        if region.overlaps(other):
            raise InputError(f"{name} ({region}) overlaps {other_name} ({other}).")
    for name, region in ours.items():
        start = flash.sector_at(region.start).start
        end = flash.sector_at(region.end - 1).end
        whole = Region(start, end - start)
        if region != whole:
            raise InputError(f"{name} ({region}) is not aligned to erase sectors. Those that it touches are {whole}.")
    if second.start != first.end:
        raise InputError(f"`slots.second` must start where `slots.first` ends, at {first.end:#010x}.")


def _micropython(top: TomlTable, family: str) -> MicroPython:
    keys = ("arch", "heap", "heap_is_estimate", "filesystem", "block_size", "romfs", "bare_metal_target")
    table = top.table("micropython", keys)
    arch = table.choice("arch", (*MPY_ARCHES, "none"))
    if arch != "none" and _ARCH_FAMILIES.get(arch, "arm") != family:
        raise table.error("arch", f"is {arch}, which this target's `core` cannot run")
    romfs = table.optional_table("romfs", REGION_KEYS)
    return MicroPython(
        arch=None if arch == "none" else arch,
        heap_bytes=table.size("heap"),
        heap_is_estimate=table.get("heap_is_estimate", bool, True),
        filesystem_bytes=table.size("filesystem"),
        block_bytes=table.size("block_size", default=4096),
        romfs=read_region(romfs) if romfs else None,
        bare_metal_target=table.get("bare_metal_target", str, "") or None,
    )
