"""What a linked program holds."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from packager.target.instruction_sets import Family

_FAMILIES: dict[str, Family] = {"EM_ARM": "arm", "EM_RISCV": "riscv", "EM_X86_64": "x86"}


@dataclass(frozen=True)
class Function:
    name: str
    address: int
    size: int  # 0 where assembly does not declare it


@dataclass(frozen=True, eq=False)
class Program:
    """No address in here has Thumb's low bit set."""

    family: Family
    entry: int
    start: int  # where `binary` is loaded
    binary: bytes  # all that has contents, with 0xFF in the gaps
    symbols: dict[str, int]
    functions: dict[int, Function]  # by address
    data_marks: frozenset[int]  # where constants begin in the midst of Arm code


@lru_cache(maxsize=64)
def read_program(path: Path) -> Program:
    """Reads an ELF file that `link` returned; those never change."""
    with path.open("rb") as file:
        elf = ELFFile(file)
        family = _FAMILIES[elf["e_machine"]]
        symbols, functions, data_marks = {}, {}, set()
        loaded = [
            index for index, section in enumerate(elf.iter_sections()) if section["sh_flags"] & SH_FLAGS.SHF_ALLOC
        ]
        for symbol in elf.get_section_by_name(".symtab").iter_symbols():
            address = symbol["st_value"]
            if symbol["st_info"]["type"] == "STT_FUNC":
                address &= ~1 if family == "arm" else ~0
                functions[address] = Function(symbol.name, address, symbol["st_size"])
            if symbol.name.startswith("$d") and symbol["st_shndx"] in loaded:
                data_marks.add(address)
            elif not symbol.name.startswith(("$", ".L")) and symbol["st_info"]["type"] != "STT_FILE":
                # The linker makes hidden symbols local too, and a file's own of the same name must not shadow them.
                is_static = (symbol["st_info"]["bind"], symbol["st_other"]["visibility"]) == (
                    "STB_LOCAL",
                    "STV_DEFAULT",
                )
                if not is_static or symbol.name not in symbols:
                    symbols[symbol.name] = address
        entry = elf["e_entry"] & (~1 if family == "arm" else ~0)
        return Program(family, entry, *_flatten(elf), symbols, functions, frozenset(data_marks))


def _flatten(elf: ELFFile) -> tuple[int, bytes]:
    pieces = [
        (segment["p_paddr"] + section["sh_offset"] - segment["p_offset"], section.data())
        for section in elf.iter_sections()
        if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_type"] != "SHT_NOBITS" and section["sh_size"]
        for segment in elf.iter_segments("PT_LOAD")
        if segment.section_in_segment(section)
    ]
    start = min(address for address, _ in pieces)
    binary = bytearray(b"\xff") * (max(address + len(data) for address, data in pieces) - start)
    for address, data in pieces:
        binary[address - start : address - start + len(data)] = data
    return start, bytes(binary)
