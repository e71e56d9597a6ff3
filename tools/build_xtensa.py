"""Rebuilds the Xtensa code that mcupack ships, from the runtime's sources. Needs clang-22 on PATH.

    python -m tools.build_xtensa

The result holds, for each Xtensa core, a section for each function and each constant, as
packager/toolchain/xtensa_sections.py describes. Only a change of code calls for a rebuild; comments do not.
"""

import json
import lzma
import os
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from packager.files import FIRMWARE_DIR, write_whole
from packager.image.calls import CALLS
from packager.target.chips import CHIPS_DIR
from packager.target.instruction_sets.definition import Core
from packager.target.instruction_sets.xtensa import CORES
from packager.toolchain.build import RUNTIME_DIR, runtime_sources, support_sources
from packager.toolchain.cache import digest
from packager.toolchain.fingerprint import code_fingerprint
from packager.toolchain.firmware import LOADER_DIR
from packager.toolchain.footprint import PUBLIC_FUNCTIONS
from packager.toolchain.mpy.file import ENTRY
from packager.toolchain.mpy.native import native_sources
from packager.toolchain.mpy.xtensa import ABSENT_CALL
from packager.toolchain.xtensa import BOARD_CONFIG, LOADER_ENTRY, RESET_SECTION
from packager.toolchain.xtensa_sections import (
    INNER_KERNEL_TABLE,
    KERNEL_TABLE,
    SECTIONS_PATH,
    UNPACKED_KERNEL_TABLE,
    AddressWord,
    XtensaSection,
)
from tools.xtensa_compiler import (
    INCLUDE_DIRS,
    SymbolPlace,
    XtensaObject,
    assembled_code,
    compile_source,
    compiler_flags,
)

_MACHINE_DIR = CHIPS_DIR / "xtensa_sim"
_RESET_SOURCE = _MACHINE_DIR / "reset.S"
_LINKED_LATER = (KERNEL_TABLE, UNPACKED_KERNEL_TABLE, INNER_KERNEL_TABLE, BOARD_CONFIG)


def sources_digest() -> str:
    """Changes with any code that goes into the sections, but not with its comments or spacing. It needs no compiler."""
    sources = [*_program_sources(), *_runtime_sources(), _RESET_SOURCE]
    code = [(path.relative_to(FIRMWARE_DIR).as_posix(), code_fingerprint(path, INCLUDE_DIRS)) for path in sources]
    return digest([compiler_flags(core) for core in CORES], code)


def build_sections(core: Core) -> dict[str, XtensaSection]:
    """Those that MicroPython's native code, the emulated loader and the sizes of an export are linked from."""
    own = [compile_source(core, source) for source in _program_sources()]
    calls = [function for call in CALLS for function in call.functions]
    entries = [ENTRY, ABSENT_CALL, LOADER_ENTRY, *PUBLIC_FUNCTIONS, *calls]
    sections = _reached_sections([*own, *_runtime_objects(core)], entries)
    for name, section in sections.items():
        if section.is_constant and section.addresses:
            sys.exit(f"The constant {name} holds an address, which MicroPython fills in only in code.")
    return sections | {RESET_SECTION: XtensaSection(assembled_code(_RESET_SOURCE))}


def build_program(
    core: Core, entry: str, own_sources: Sequence[Path], defines: Mapping[str, object], runtime: Sequence[Path] = ()
) -> dict[str, XtensaSection]:
    """The same for another program on the runtime. Given `runtime`, those sources stand in for the project's."""
    flags = [f"-D{name}={value}" for name, value in defines.items()]
    objects = [compile_source(core, source, flags) for source in own_sources]
    if runtime:
        objects += [compile_source(core, source) for source in (*runtime, *support_sources())]
    else:
        objects += _runtime_objects(core)
    return _reached_sections(objects, [entry])


def _program_sources() -> list[Path]:
    """Those of MicroPython's native code, and of the loader on QEMU's machine."""
    return [
        *native_sources(CALLS),
        *sorted(LOADER_DIR.glob("*.c")),
        _MACHINE_DIR / "start.c",
        _MACHINE_DIR / "drivers.c",
    ]


def _runtime_sources() -> list[Path]:
    """A table of kernels stands in for dispatch.c, so that the linker can leave kernels out."""
    shared = [path for path in (*runtime_sources(), *support_sources()) if path != RUNTIME_DIR / "dispatch.c"]
    for_xtensa = [path for path in shared if path.suffix == ".c" or path.parent.name == "mac16"]
    return [FIRMWARE_DIR / "micropython" / "dispatch_table.c", *for_xtensa]


@cache
def _runtime_objects(core: Core) -> list[XtensaObject]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda source: compile_source(core, source), _runtime_sources()))


def _reached_sections(objects: Sequence[XtensaObject], entries: Sequence[str]) -> dict[str, XtensaSection]:
    """Every section that an entry or a kernel reaches. One that holds a global symbol is named after it."""
    sections: dict[str, XtensaSection] = {}
    symbols: dict[str, SymbolPlace] = {}
    for each in objects:
        sections |= each.sections
        symbols |= each.global_symbols
    public_names = {place.section: symbol for symbol, place in symbols.items()}
    kernels = [symbol for symbol in symbols if symbol.startswith(("mpk_run_", "mpk_check_"))]
    roots = [*entries, *kernels]

    kept = {}
    reached = [symbols[symbol].section for symbol in roots]
    for name in reached:  # which grows as the sections' addresses are resolved
        addresses = []
        for word in sections[name].addresses:
            section, offset = symbols.get(word.section, SymbolPlace(word.section, 0))
            if section not in sections and section not in _LINKED_LATER:
                sys.exit(f"{name} needs {section}. Define it in firmware_stubs/support/, if it is a function.")
            addresses.append(AddressWord(word.position, public_names.get(section, section), offset + word.offset))
            if section in sections and section not in reached:
                reached.append(section)
        kept[public_names.get(name, name)] = replace(sections[name], addresses=tuple(addresses))
    for symbol in roots:  # some kernels are aliases of others
        kept[symbol] = kept[public_names[symbols[symbol].section]]
    return kept


def main() -> None:
    built_from = sources_digest()
    cores = {}
    for core in CORES:
        sections = build_sections(core).items()
        cores[core.name] = {name: asdict(section) | {"content": section.content.hex()} for name, section in sections}
    text = json.dumps({"sources": built_from, "cores": cores}, sort_keys=True)
    write_whole(SECTIONS_PATH, lzma.compress(text.encode()))
    print(f"{sum(map(len, cores.values()))} sections, {SECTIONS_PATH.stat().st_size} bytes")


if __name__ == "__main__":
    main()
