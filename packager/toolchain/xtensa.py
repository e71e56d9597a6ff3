"""Bare-metal programs for Xtensa, laid out from the prebuilt sections of xtensa_sections.py.

They run only in QEMU. A user's own firmware is built from an export by another compiler, so for that the sizes and the
stack bounds here are estimates.
"""

import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from packager.image.slot import program_bytes
from packager.plan.layouts import LAYOUT_IDS
from packager.sizes import round_up
from packager.target.cores import Core
from packager.target.model import Region, Target
from packager.toolchain.xtensa_sections import (
    WORD,
    AddressWord,
    XtensaSection,
    deepest_stack,
    reached_from,
    read_sections,
    with_kernel_tables,
)

if TYPE_CHECKING:
    from packager.toolchain.elf import Program

LOADER_ENTRY = "mpk_main"
BOARD_CONFIG = "mcupack_board"
RESET_SECTION = "reset"

# See firmware_stubs/chips/xtensa_sim/reset.S for all of these.
RESET_ADDRESS = 0x100000
FAULT_ADDRESS = RESET_ADDRESS + 0x200
READ_COUNTER_ADDRESS = RESET_ADDRESS + 0x280
RESET_BYTES = 0x440
_HEADER = struct.Struct("<5I")
_HEADER_OFFSET = 0x400
_ONE_CALL_OFFSET = 0x420
_RESET_FRAME_BYTES = 64  # above its stack pointer

_CONFIG = struct.Struct("<11I")  # mcupack_loader_config
_CONFIG_POINTERS = {"description": 0, "first sectors": 12, "second sectors": 24}


def qemu_options(core: Core) -> list[str]:
    """Its core has the options of the ESP32, but for the high multiply."""
    # Within one translated block, QEMU 7.2 keeps a MAC16 register's old value after a load into it.
    return ["-cpu", "de233_fpu", "-semihosting", *(["-singlestep"] if core.isa.fpu else [])]


def reset_code(core: Core, *, entry: int, stack_end: int, calls: int | None = None, output_bytes: int = 0) -> bytes:
    """For RESET_ADDRESS. It calls `entry` once, or for each row of the table at `calls`, and then writes memory out."""
    code = bytearray(read_sections(core.name)[RESET_SECTION].content.ljust(RESET_BYTES, b"\0"))
    WORD.pack_into(code, _ONE_CALL_OFFSET, 1)
    table = RESET_ADDRESS + _ONE_CALL_OFFSET if calls is None else calls
    _HEADER.pack_into(code, _HEADER_OFFSET, entry, table, stack_end - _RESET_FRAME_BYTES, RESET_ADDRESS, output_bytes)
    return bytes(code)


def lay_out(sections: Mapping[str, XtensaSection], entries: Sequence[str], start: int, variables: int = 0) -> "Program":
    """Code and constants go end to end from `start`, and variables from `variables`. The first entry leads."""
    from packager.toolchain.elf import Function, Program  # slow to import, and a verdict does without

    binary = bytearray()
    places = {}
    for name in reached_from(entries, sections):
        content = sections[name].in_whole_words
        if sections[name].is_variable:
            places[name] = variables
            variables += round_up(len(content), 8)
        else:
            places[name] = start + len(binary)
            binary += content
    for name, place in places.items():
        for word in sections[name].addresses:
            WORD.pack_into(binary, place - start + word.position, (places[word.section] + word.offset) % (1 << 32))
    symbols = {name: place + sections[name].start for name, place in places.items()}
    functions = [
        Function(name, symbols[name], len(sections[name].content) - sections[name].start)
        for name in places
        if sections[name].frame_bytes
    ]
    return Program(
        family="xtensa",
        entry=symbols[entries[0]],
        start=start,
        binary=bytes(binary),
        symbols=symbols,
        functions={function.address: function for function in functions},
        data_marks=frozenset(),
    )


def runtime_bytes(core: Core, layouts: Iterable[str], functions: Sequence[str]) -> int:
    sections = _sections(core, frozenset(layouts))
    return sum(len(sections[name].in_whole_words) for name in reached_from(functions, sections))


@lru_cache(maxsize=256)
def stack_bytes(core: Core, layouts: frozenset[str], functions: tuple[str, ...]) -> int:
    return deepest_stack(functions, _sections(core, layouts))


def lay_out_loader(
    target: Target, layouts: Iterable[str] | None, description: str, *, timer_hz: int, variables: Region, arena: Region
) -> "Program":
    """With the drivers of QEMU's machine, and what board_config.py would have written in C."""
    memory = target.memory
    first, second = memory.slots
    config = _CONFIG.pack(
        *(0, first.start, first.size, 0, second.start, second.size, 0),
        *(program_bytes(target), timer_hz, arena.start, arena.size),
    )
    pointers = tuple(AddressWord(position, name, 0) for name, position in _CONFIG_POINTERS.items())
    sections = _sections(target.core, None if layouts is None else frozenset(layouts)) | {
        BOARD_CONFIG: XtensaSection(config, is_constant=True, addresses=pointers),
        "description": XtensaSection(description.encode() + b"\0", is_constant=True),
        "first sectors": _sector_runs(target, first),
        "second sectors": _sector_runs(target, second),
    }
    taken = sum(len(section.content) + 8 for section in sections.values() if section.is_variable)
    assert taken <= variables.size, "the loader's variables outgrew the RAM set aside for them"
    assert deepest_stack([LOADER_ENTRY], sections) + 2 * _RESET_FRAME_BYTES <= variables.start - memory.ram.start
    return lay_out(sections, [LOADER_ENTRY], memory.loader.start, variables.start)


def _sections(core: Core, layouts: frozenset[str] | None) -> dict[str, XtensaSection]:
    """None stands for every layout."""
    return with_kernel_tables(read_sections(core.name), tuple(sorted(LAYOUT_IDS if layouts is None else layouts)))


def _sector_runs(target: Target, slot: Region) -> XtensaSection:
    runs = target.memory.flash.sector_runs_in(slot)
    content = b"".join(struct.pack("<2I", run.count, run.size) for run in runs)
    return XtensaSection(content, is_constant=True)
