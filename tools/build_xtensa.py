"""Rebuilds the Xtensa code that mcupack ships, from the runtime's sources. Needs clang-22 on PATH.

    python -m tools.build_xtensa

The result holds a section for each function and each constant, which packager/toolchain/mpy/xtensa.py links for each
model. Only a change of code calls for a rebuild; comments and spacing do not.
"""

import io
import json
import lzma
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from packager.files import FIRMWARE_DIR, write_whole
from packager.image.calls import CALLS
from packager.target.instruction_sets.xtensa import FEATURES
from packager.toolchain.bits import bit_field
from packager.toolchain.build import RUNTIME_DIR, runtime_sources, support_sources
from packager.toolchain.cache import digest
from packager.toolchain.fingerprint import code_fingerprint
from packager.toolchain.mpy.file import ENTRY
from packager.toolchain.mpy.native import native_sources
from packager.toolchain.mpy.xtensa import (
    ABSENT_CALL,
    INNER_KERNEL_TABLE,
    KERNEL_TABLE,
    SECTIONS_PATH,
    UNPACKED_KERNEL_TABLE,
    AddressWord,
    XtensaSection,
)

COMPILER = "clang-22"
_FLAGS = (
    *("-std=c99", "-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter", "-ffreestanding", "-ffp-contract=off"),
    *("-ffunction-sections", "-fdata-sections", "-fno-jump-tables", "-fomit-frame-pointer", "-fno-addrsig"),
    *(flag for feature in FEATURES for flag in ("-Xclang", "-target-feature", "-Xclang", f"+{feature}")),
)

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


def sources() -> list[Path]:
    """A table of kernels stands in for dispatch.c, so that the linker can leave kernels out."""
    own = [*native_sources(CALLS), FIRMWARE_DIR / "micropython" / "dispatch_table.c"]
    shared = [*runtime_sources(), *support_sources()]
    return own + [path for path in shared if path.suffix == ".c" and path != RUNTIME_DIR / "dispatch.c"]


def sources_digest() -> str:
    """Changes with any code that goes into the sections, but not with its comments or spacing. It needs no compiler."""
    code = [(path.relative_to(FIRMWARE_DIR).as_posix(), code_fingerprint(path, [RUNTIME_DIR])) for path in sources()]
    return digest(_FLAGS, code)


def assemble(text: str) -> ELFFile:
    features = (flag for feature in FEATURES for flag in ("-target-feature", f"+{feature}"))
    return ELFFile(io.BytesIO(_run_clang("-cc1as", "-triple", "xtensa", "-filetype", "obj", *features, text=text)))


def build_sections() -> dict[str, XtensaSection]:
    """Every section that the entry or a kernel reaches. One that holds a global symbol is named after it."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(_compile, sources()))
    sections: dict[str, XtensaSection] = {}
    symbols: dict[str, SymbolPlace] = {}
    for each in objects:
        sections |= each.sections
        symbols |= each.global_symbols
    public_names = {place.section: symbol for symbol, place in symbols.items()}
    kernels = [symbol for symbol in symbols if symbol.startswith(("mpk_run_", "mpk_check_"))]
    roots = [ENTRY, ABSENT_CALL, *kernels]

    kept = {}
    reached = [symbols[symbol].section for symbol in roots]
    for name in reached:  # which grows as the sections' addresses are resolved
        addresses = []
        for word in sections[name].addresses:
            section, offset = symbols.get(word.section, SymbolPlace(word.section, 0))
            if section not in sections and section not in (KERNEL_TABLE, UNPACKED_KERNEL_TABLE, INNER_KERNEL_TABLE):
                sys.exit(f"{name} needs {section}. Define it in firmware_stubs/support/, if it is a function.")
            addresses.append(AddressWord(word.position, public_names.get(section, section), offset + word.offset))
            if section in sections and section not in reached:
                reached.append(section)
        kept[public_names.get(name, name)] = replace(sections[name], addresses=tuple(addresses))
    for symbol in roots:  # some kernels are aliases of others
        kept[symbol] = kept[public_names[symbols[symbol].section]]
    return kept


def _run_clang(*arguments: str | Path, text: str = "") -> bytes:
    command = [COMPILER, *arguments, "-o", "-"]
    return subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout


def _compile(source: Path) -> XtensaObject:
    level = "-O2" if RUNTIME_DIR / "kernels" in source.parents else "-Os"
    assembly = _run_clang("--target=xtensa", "-S", level, *_FLAGS, f"-I{RUNTIME_DIR}", source).decode()
    elf = assemble(_with_literals_in_place(assembly))
    # Two files may each have a static function of one name, so a section's name starts with its file's.
    prefix = source.relative_to(FIRMWARE_DIR).as_posix()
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
        if not section.name.startswith((".text.", ".rodata")):
            continue
        name = section_names[index]
        relocations = _relocations(elf, section.name, places)
        if index in function_starts:
            sections[name] = _function(name, bytearray(section.data()), function_starts[index], relocations)
        elif relocations:
            sys.exit(f"The constant {name} holds an address, which the linker fills in only in code.")
        else:
            sections[name] = XtensaSection(section.data(), is_constant=True)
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


def main() -> None:
    built_from = sources_digest()
    sections = {
        name: asdict(section) | {"content": section.content.hex()} for name, section in build_sections().items()
    }
    text = json.dumps({"sources": built_from, "sections": sections}, sort_keys=True)
    write_whole(SECTIONS_PATH, lzma.compress(text.encode()))
    print(f"{len(sections)} sections, {SECTIONS_PATH.stat().st_size} bytes")


if __name__ == "__main__":
    main()
