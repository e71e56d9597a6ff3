"""Rebuilds the Xtensa code that mcupack ships, from the runtime's sources. Needs clang-22 on PATH.

    python -m tools.build_xtensa

The result holds a piece for each function, which packager/toolchain/mpy/xtensa.py links for each model.
"""

import io
import json
import lzma
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from elftools.elf.elffile import ELFFile

from packager.files import FIRMWARE_DIR, write_whole
from packager.toolchain.build import RUNTIME_DIR, runtime_sources, support_sources
from packager.toolchain.cache import digest
from packager.toolchain.fingerprint import code_fingerprint
from packager.toolchain.mpy.file import ENTRY
from packager.toolchain.mpy.xtensa import KERNEL_TABLE, PIECES_PATH, Piece

COMPILER = "clang-22"
# What the ESP32's LX6 and the ESP32-S3's LX7 have in common, but for the FPU and the high multiply, which QEMU lacks.
_FEATURES = ("windowed", "density", "mul32", "mul16", "div32", "minmax", "sext", "nsa")
_FLAGS = (
    *("-std=c99", "-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter", "-ffreestanding", "-ffp-contract=off"),
    *("-ffunction-sections", "-fdata-sections", "-fno-jump-tables", "-fomit-frame-pointer", "-fno-addrsig"),
    *(flag for feature in _FEATURES for flag in ("-Xclang", "-target-feature", "-Xclang", f"+{feature}")),
)
_ADDRESS, _INSTRUCTION = 1, 20  # R_XTENSA_32 and R_XTENSA_SLOT0_OP
_L32R, _ENTRY_INSTRUCTION = 0x1, 0x36


def sources() -> list[Path]:
    own = [FIRMWARE_DIR / "micropython" / name for name in ("native.c", "dispatch_table.c")]
    shared = [*runtime_sources(), *support_sources()]
    return own + [path for path in shared if path.suffix == ".c" and path != RUNTIME_DIR / "dispatch.c"]


def sources_digest() -> str:
    """Changes with any code that goes into the pieces, but not with its comments or spacing. It needs no compiler."""
    code = [(path.relative_to(FIRMWARE_DIR).as_posix(), code_fingerprint(path, [RUNTIME_DIR])) for path in sources()]
    return digest(_FLAGS, code)


def run_clang(*arguments: str | Path, text: str = "") -> bytes:
    return subprocess.run(
        [COMPILER, *arguments, "-o", "-"], input=text.encode(), stdout=subprocess.PIPE, check=True
    ).stdout


def assemble(text: str) -> ELFFile:
    features = (flag for feature in _FEATURES for flag in ("-target-feature", f"+{feature}"))
    return ELFFile(io.BytesIO(run_clang("-cc1as", "-triple", "xtensa", "-filetype", "obj", *features, text=text)))


def _with_literals_in_place(assembly: str) -> str:
    """clang leaves a function's literals, unaligned, in the section of the one before. They belong at its own start."""
    lines: list[str] = []
    literals: list[str] = []
    for line in assembly.splitlines():
        if found := re.fullmatch(r"\s*\.literal (\S+), (.*)", line):
            literals.append(f"{found[1]}: .long {found[2]}")
        elif re.match(r"\s*\.type\s.*@function", line):
            lines += [*literals, line]
            literals = []
        elif ".literal_position" not in line:
            lines.append(line)
    return "\n".join(lines) + "\n"


def _compile(source: Path) -> tuple[dict[str, Piece], dict[str, tuple[str, int]]]:
    """The file's pieces, and where each of its global symbols lies. An undefined symbol stands for itself."""
    level = "-O2" if RUNTIME_DIR / "kernels" in source.parents else "-Os"
    assembly = run_clang("--target=xtensa", "-S", level, *_FLAGS, f"-I{RUNTIME_DIR}", source).decode()
    elf = assemble(_with_literals_in_place(assembly))
    symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
    prefix = source.relative_to(FIRMWARE_DIR).as_posix()
    names = {index: prefix + section.name for index, section in enumerate(elf.iter_sections())}
    starts = {each["st_shndx"]: each["st_value"] for each in symbols if each["st_info"]["type"] == "STT_FUNC"}
    places = [(names.get(each["st_shndx"], each.name), each["st_value"]) for each in symbols]
    pieces = {}
    for index, section in enumerate(elf.iter_sections()):
        if section.name.startswith((".text.", ".rodata")):
            table = elf.get_section_by_name(".rela" + section.name)
            relocations = [
                (each["r_offset"], each["r_info_type"], *places[each["r_info_sym"]], each["r_addend"])
                for each in (table.iter_relocations() if table else ())
            ]
            pieces[names[index]] = _piece(names[index], bytearray(section.data()), starts.get(index), relocations)
    exported = {
        symbol.name: place
        for symbol, place in zip(symbols, places, strict=True)
        if symbol["st_info"]["bind"] != "STB_LOCAL" and symbol["st_shndx"] in names
    }
    return pieces, exported


def _piece(
    name: str, content: bytearray, start: int | None, relocations: list[tuple[int, int, str, int, int]]
) -> Piece:
    addresses = []
    for position, kind, target, value, addend in relocations:
        if kind == _ADDRESS and start is not None:
            addresses.append((position, target, value + addend))
        elif kind == _INSTRUCTION and target == name and content[position] & 15 == _L32R:
            words_back = (value + addend - (position + 3 & ~3)) // 4
            content[position + 1 : position + 3] = words_back.to_bytes(2, "little", signed=True)
        else:
            sys.exit(f"{name} refers to {target} in a way that the linker does not know (relocation {kind}).")
    if start is not None and content[start] != _ENTRY_INSTRUCTION:
        sys.exit(f"{name} does not begin with `entry`, so its frame is unknown.")
    frame = 0 if start is None else (int.from_bytes(content[start : start + 3], "little") >> 12) * 8
    return Piece(bytes(content), start or 0, frame, start is None, tuple(addresses))


def build_pieces() -> dict[str, Piece]:
    """Every piece that the entry or a kernel reaches. Those two kinds are named after their functions."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        compiled = list(pool.map(_compile, sources()))
    pieces = {name: piece for found, _ in compiled for name, piece in found.items()}
    exported = {symbol: place for _, found in compiled for symbol, place in found.items()}
    roots = [symbol for symbol in exported if symbol == ENTRY or symbol.startswith(("mpk_run_", "mpk_check_"))]
    short = {section: symbol for symbol, (section, _) in exported.items()}
    kept: dict[str, Piece] = {}
    waiting = [exported[symbol][0] for symbol in roots]
    for name in waiting:
        addresses = []
        for position, target, offset in pieces[name].addresses:
            section, value = exported.get(target, (target, 0))
            if section not in pieces and section != KERNEL_TABLE:
                sys.exit(f"{name} needs {section}. Define it in firmware_stubs/support/, if it is a function.")
            addresses.append((position, short.get(section, section), value + offset))
            if section in pieces and section not in waiting:
                waiting.append(section)
        kept[short.get(name, name)] = replace(pieces[name], addresses=tuple(addresses))
    return kept | {symbol: kept[short[exported[symbol][0]]] for symbol in roots}  # some kernels are aliases


def main() -> None:
    built_from = sources_digest()
    rows = {
        name: [piece.content.hex(), piece.start, piece.frame_bytes, piece.is_constant, piece.addresses]
        for name, piece in build_pieces().items()
    }
    write_whole(
        PIECES_PATH, lzma.compress(json.dumps({"sources": built_from, "pieces": rows}, sort_keys=True).encode())
    )
    print(f"{len(rows)} pieces, {PIECES_PATH.stat().st_size} bytes")


if __name__ == "__main__":
    main()
