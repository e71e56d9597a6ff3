"""What a linked program holds."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section, Symbol

from packager.target.instruction_sets import Family

_FAMILIES: dict[str, Family] = {"EM_ARM": "arm", "EM_RISCV": "riscv", "EM_X86_64": "x86"}
_THUMB_BIT = 1
# The assembler's own symbols: marks of where code and data begin, such as $t and $d, and local labels.
_ASSEMBLER_PREFIXES = ("$", ".L")
_DATA_MARK = "$d"


@dataclass(frozen=True)
class Function:
    name: str
    address: int
    size: int  # 0 where assembly does not declare it


@dataclass(frozen=True, eq=False, kw_only=True)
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
        loaded_sections = {index for index, section in enumerate(elf.iter_sections()) if _is_loaded(section)}
        symbols: dict[str, int] = {}
        functions = {}
        data_marks = set()
        for symbol in elf.get_section_by_name(".symtab").iter_symbols():
            address = symbol["st_value"]
            kind = symbol["st_info"]["type"]
            if kind == "STT_FUNC":
                address = _code_address(address, family)
                functions[address] = Function(symbol.name, address, symbol["st_size"])
            if symbol.name.startswith(_DATA_MARK) and symbol["st_shndx"] in loaded_sections:
                data_marks.add(address)
            is_ours = not symbol.name.startswith(_ASSEMBLER_PREFIXES) and kind != "STT_FILE"
            would_shadow = symbol.name in symbols and _is_static(symbol)
            if is_ours and not would_shadow:
                symbols[symbol.name] = address
        start, binary = _flatten(elf)
        return Program(
            family=family,
            entry=_code_address(elf["e_entry"], family),
            start=start,
            binary=binary,
            symbols=symbols,
            functions=functions,
            data_marks=frozenset(data_marks),
        )


def _code_address(value: int, family: Family) -> int:
    return value & ~_THUMB_BIT if family == "arm" else value


def _is_loaded(section: Section) -> bool:
    return bool(section["sh_flags"] & SH_FLAGS.SHF_ALLOC)


def _is_static(symbol: Symbol) -> bool:
    """The linker makes hidden symbols local too, so only the visibility tells a file's own apart."""
    return symbol["st_info"]["bind"] == "STB_LOCAL" and symbol["st_other"]["visibility"] == "STV_DEFAULT"


def _flatten(elf: ELFFile) -> tuple[int, bytes]:
    """The lowest address with contents, and the bytes from there to the highest, as `objcopy -O binary` gives them."""
    contents = {}
    for section in elf.iter_sections():
        if not _is_loaded(section) or section["sh_type"] == "SHT_NOBITS" or not section["sh_size"]:
            continue
        for segment in elf.iter_segments("PT_LOAD"):
            if segment.section_in_segment(section):
                contents[segment["p_paddr"] + section["sh_offset"] - segment["p_offset"]] = section.data()
    start = min(contents)
    end = max(address + len(data) for address, data in contents.items())
    binary = bytearray(b"\xff") * (end - start)
    for address, data in contents.items():
        binary[address - start : address - start + len(data)] = data
    return start, bytes(binary)
