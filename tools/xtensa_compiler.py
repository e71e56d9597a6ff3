"""Compiles one source for an Xtensa core with clang, and cuts its object file into sections.

No linker at hand knows Xtensa, so this resolves what lies within a function, and lists the addresses that are left.
"""

import io
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from packager.files import FIRMWARE_DIR
from packager.target.chips import CHIPS_DIR
from packager.target.instruction_sets.definition import Core
from packager.toolchain.bits import bit_field
from packager.toolchain.build import RUNTIME_DIR
from packager.toolchain.cache import cached_build, digest
from packager.toolchain.fingerprint import code_fingerprint
from packager.toolchain.firmware import LOADER_DIR
from packager.toolchain.xtensa_sections import (
    AddressWord,
    XtensaSection,
)

COMPILER = "clang-22"
INCLUDE_DIRS = (RUNTIME_DIR, LOADER_DIR, CHIPS_DIR)
_FLAGS = (
    *("-std=c99", "-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter", "-ffreestanding", "-ffp-contract=off"),
    *("-ffunction-sections", "-fdata-sections", "-fno-jump-tables", "-fomit-frame-pointer", "-fno-addrsig"),
)
# All of Espressif's cores also have a high multiply, but QEMU's lacks it, so nothing here could run it.
_BASE_FEATURES = ("windowed", "density", "mul32", "mul16", "div32", "minmax", "sext", "nsa")
# Of the FPU, clang uses no division or square root, which are sequences of steps there, and no fused multiply-add.
_OPTIONS = ("fp", "bool", "mac16", "loop")
# What GCC says of a core with those. See config.h.
_OPTION_MACROS = ("__XCHAL_HAVE_FP", "__XCHAL_HAVE_MAC16", "__XCHAL_HAVE_LOOPS", "__XTENSA_WINDOWED_ABI__")

# Kinds of relocation: a word that holds an address, and an instruction's operand.
_R_XTENSA_32 = 1
_R_XTENSA_SLOT0_OP = 20
# Instructions have 24 bits.
_L32R_OPCODE = 0x1  # in bits 3 to 0; bits 23 to 8 count the words back to its literal
_ENTRY_OPCODE = 0x36  # in bits 7 to 0; bits 23 to 12 give the frame, in units of 8 bytes


class SymbolPlace(NamedTuple):
    section: str  # for a symbol that another file defines, the symbol's name
    offset: int


class Relocation(NamedTuple):
    position: int
    kind: int
    target: SymbolPlace


@dataclass(frozen=True)
class XtensaObject:
    sections: dict[str, XtensaSection]
    global_symbols: dict[str, SymbolPlace]


def _features(core: Core) -> tuple[str, ...]:
    return (*_BASE_FEATURES, *_OPTIONS) if core.isa.fpu else _BASE_FEATURES


def compiler_flags(core: Core) -> list[str]:
    features = [flag for name in _features(core) for flag in ("-Xclang", "-target-feature", "-Xclang", f"+{name}")]
    macros = [f"-D{macro}=1" for macro in _OPTION_MACROS] if core.isa.fpu else []
    return ["--target=xtensa", *_FLAGS, *features, *macros]


def assembled_code(source: Path) -> bytes:
    """Of an assembly file that refers to no other, and that every core can run."""
    elf = ELFFile(io.BytesIO(_assembled(source.read_text("utf-8"), _BASE_FEATURES)))
    return elf.get_section_by_name(".text").data()


def _assembled(text: str, features: Sequence[str]) -> bytes:
    flags = (flag for feature in features for flag in ("-target-feature", f"+{feature}"))
    return _run_clang("-cc1as", "-triple", "xtensa", "-filetype", "obj", *flags, text=text)


def _run_clang(*arguments: str | Path, text: str = "") -> bytes:
    command = [COMPILER, *arguments, "-o", "-"]
    return subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout


@cache
def _compiler_version() -> bytes:
    return _run_clang("--version")


def _object_file(core: Core, source: Path, own_flags: Sequence[str]) -> Path:
    is_kernel = RUNTIME_DIR / "kernels" in source.parents or source.name.startswith("mpk_kernels_")  # as in an export
    level = "-O2" if is_kernel else "-Os"
    flags = [level, *compiler_flags(core), *own_flags]

    def name() -> str:
        this_tool = Path(__file__).read_text("utf-8")
        key = digest(_compiler_version().hex(), this_tool, flags, code_fingerprint(source, INCLUDE_DIRS))
        return f"objects/{source.stem}-{key}.o"

    def make(output: Path) -> None:
        stage = "-S" if source.suffix == ".c" else "-E"
        assembly = _run_clang(stage, *flags, *(f"-I{folder}" for folder in INCLUDE_DIRS), source).decode()
        output.write_bytes(_assembled(_with_literals_in_place(assembly), _features(core)))

    return cached_build(name, make)


def compile_source(core: Core, source: Path, own_flags: Sequence[str] = ()) -> XtensaObject:
    elf = ELFFile(io.BytesIO(_object_file(core, source, own_flags).read_bytes()))
    # Two files may each have a static function of one name, so a section's name starts with its file's.
    prefix = Path(os.path.relpath(source, FIRMWARE_DIR)).as_posix()
    section_names = {index: prefix + section.name for index, section in enumerate(elf.iter_sections())}

    places = []  # by the symbol's index
    function_starts = {}  # by the section's index
    global_symbols = {}
    for symbol in elf.get_section_by_name(".symtab").iter_symbols():
        index = symbol["st_shndx"]
        place = SymbolPlace(section_names.get(index, symbol.name), symbol["st_value"])
        places.append(place)
        if symbol["st_info"]["type"] == "STT_FUNC":
            function_starts[index] = place.offset
        if symbol["st_info"]["bind"] != "STB_LOCAL" and index in section_names:
            global_symbols[symbol.name] = place

    sections = {}
    for index, section in enumerate(elf.iter_sections()):
        if not section.name.startswith((".text.", ".rodata", ".bss.")):
            continue
        name = section_names[index]
        relocations = _relocations(elf, section.name, places)
        if index in function_starts:
            sections[name] = _function(name, bytearray(section.data()), function_starts[index], relocations)
        elif section.name.startswith(".bss."):
            sections[name] = XtensaSection(bytes(section["sh_size"]), is_variable=True)
        else:
            addresses = tuple(AddressWord(each.position, *each.target) for each in relocations)
            sections[name] = XtensaSection(section.data(), is_constant=True, addresses=addresses)
    return XtensaObject(sections, global_symbols)


def _with_literals_in_place(assembly: str) -> str:
    """clang leaves a function's literals, unaligned, in the section of the one before. They belong at its own start."""
    lines: list[str] = []
    literals: list[str] = []
    for line in assembly.splitlines():
        if found := re.fullmatch(r"\s*\.literal (?P<label>\S+), (?P<value>.*)", line):
            literals.append(f"{found['label']}: .long {found['value']}")
        elif re.match(r"\s*\.type\s.*@function", line):
            lines += [*literals, line]
            literals = []
        elif ".literal_position" not in line:
            lines.append(line)
    return "\n".join(lines) + "\n"


def _relocations(elf: ELFFile, section_name: str, places: list[SymbolPlace]) -> list[Relocation]:
    table = elf.get_section_by_name(".rela" + section_name)
    relocations = []
    for entry in table.iter_relocations() if table else ():
        section, offset = places[entry["r_info_sym"]]
        target = SymbolPlace(section, offset + entry["r_addend"])
        relocations.append(Relocation(entry["r_offset"], entry["r_info_type"], target))
    return relocations


def _function(name: str, content: bytearray, start: int, relocations: list[Relocation]) -> XtensaSection:
    """Points each load at its literal, and leaves the literals that hold addresses for the linker."""
    addresses = []
    for position, kind, target in relocations:
        is_literal_load = kind == _R_XTENSA_SLOT0_OP and bit_field(content[position], 3, 0) == _L32R_OPCODE
        if kind == _R_XTENSA_32:
            addresses.append(AddressWord(position, target.section, target.offset))
        elif is_literal_load and target.section == name:
            next_word = (position + 3) // 4
            distance = target.offset // 4 - next_word
            content[position + 1 : position + 3] = distance.to_bytes(2, "little", signed=True)
        else:
            sys.exit(f"{name} refers to {target.section} in a way that the linker does not know (relocation {kind}).")
    first_instruction = int.from_bytes(content[start : start + 3], "little")
    if bit_field(first_instruction, 7, 0) != _ENTRY_OPCODE:
        sys.exit(f"{name} does not begin with `entry`, so its frame is unknown.")
    frame_bytes = 8 * bit_field(first_instruction, 23, 12)
    return XtensaSection(bytes(content), start, frame_bytes, addresses=tuple(addresses))
