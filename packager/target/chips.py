"""Finds the chips in firmware_stubs/chips/, each of which is a folder with a chip.toml.

cores = ["cortex-m4"]   the cores that the drivers are written for
timer_hz = 1_000_000    the rate of mcupack_port_ticks
stand_in = true         for a device that exists only in an emulator, which uses it for boards without drivers; one
                        that lists no cores serves those that no other lists
in_firmware = "..."     for drivers that also work in a user's firmware, as chip.h describes: what they take there
[flash]                 as in a target file: the most that the drivers can reach. A stand-in takes any, and has none
[reserve]               `stack` and `variables`: the bytes of RAM that the loader keeps from the arena
"""

import tomllib
from functools import cache
from pathlib import Path

from packager.errors import InputError
from packager.files import FIRMWARE_DIR
from packager.target.model import Chip, Target
from packager.target.regions import FLASH_KEYS, read_flash
from packager.target.toml_table import TomlTable

CHIPS_DIR = FIRMWARE_DIR / "chips"


def real_chips() -> dict[str, Chip]:
    """Those that a target can name."""
    return {chip.name: chip for chip in _all_chips() if not chip.is_stand_in}


def chip_or_stand_in(target: Target) -> Chip:
    """The chip whose drivers the loader is built with, if only for the emulator."""
    if target.memory.chip:
        return target.memory.chip
    stand_ins = [chip for chip in _all_chips() if chip.is_stand_in]
    for_this_core = [chip for chip in stand_ins if target.core.name in chip.cores]
    for_any_core = [chip for chip in stand_ins if not chip.cores]
    return (for_this_core or for_any_core)[0]


def chip_file(chip: Chip, name: str) -> Path:
    """The chip's own file of this name, or else the one that all chips share."""
    own = CHIPS_DIR / chip.name / name
    return own if own.is_file() else CHIPS_DIR / name


@cache
def _all_chips() -> list[Chip]:
    chips = []
    for path in sorted(CHIPS_DIR.glob("*/chip.toml")):
        try:
            chips.append(_read_chip(path))
        except (InputError, tomllib.TOMLDecodeError) as error:
            raise InputError(f"In {path}: {error}") from error
    return chips


def _read_chip(path: Path) -> Chip:
    keys = ("cores", "timer_hz", "stand_in", "in_firmware", "flash", "reserve")
    table = TomlTable(tomllib.loads(path.read_text("utf-8")), keys)
    reserve = table.table("reserve", ("stack", "variables"))
    is_stand_in = table.get("stand_in", bool, False)
    return Chip(
        name=path.parent.name,
        cores=tuple(table.get("cores", list, [] if is_stand_in else None)),
        timer_hz=table.get("timer_hz", int),
        is_stand_in=is_stand_in,
        flash=None if is_stand_in else read_flash(table.table("flash", FLASH_KEYS)),
        stack_bytes=reserve.size("stack"),
        variables_bytes=reserve.size("variables"),
        in_firmware=table.get("in_firmware", str, ""),
    )


def unmet_need(target: Target, chip: Chip) -> str | None:
    """What the chip's drivers need and the target lacks, in words; None where they suit it.

    Drivers that mistake the flash would erase what lies beside the slots.
    """
    if chip.flash is None:
        return None
    flash = target.memory.flash
    slots = target.memory.both_slots
    if target.core.name not in chip.cores:
        return f"a {' or '.join(chip.cores)}"
    if flash.start != chip.flash.start or flash.program_unit < chip.flash.program_unit:
        return f"flash that starts at {chip.flash.start:#x} and takes {chip.flash.program_unit} bytes at a time"
    if not chip.flash.contains(slots):
        return f"slots that end by {chip.flash.end:#010x}"
    if flash.sectors_in(slots) != chip.flash.sectors_in(slots):
        return "sectors of " + ", then ".join(f"{run.size:,} bytes" for run in chip.flash.sector_runs)
    return None
