"""Builds the runtime with a model's kernels as position-independent code, for a native .mpy file."""

from collections.abc import Iterable
from pathlib import Path

from packager.files import FIRMWARE_DIR
from packager.target.cores import Core
from packager.toolchain.build import cached_measurement, link
from packager.toolchain.mpy.file import ENTRY, NativeCode
from packager.toolchain.mpy.xtensa import link_kernels

_SOURCE = FIRMWARE_DIR / "micropython" / "native.c"
_SCRIPT = f"""
ENTRY({ENTRY})
SECTIONS {{
    .text 0x%x : {{ *(.text.{ENTRY}) *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) }}
    .writable : {{ *(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.* COMMON .got .got.*) }}
    /DISCARD/ : {{ *(.ARM.exidx .ARM.exidx.* .eh_frame) }}
}}
ASSERT({ENTRY} - ADDR(.text) < 2, "MicroPython enters native code at its first byte")
ASSERT(SIZEOF(.writable) == 0, "native code may hold no variables and no tables of pointers")
"""
# Away from 0, where a RISC-V linker would turn a relative address into an absolute one.
_LINK_ADDRESS = 0x100000


def link_native(core: Core, layouts: Iterable[str] | None, address: int = _LINK_ADDRESS) -> Path:
    return link(core, _SCRIPT % address, sources=[_SOURCE], layouts=layouts)


def native_code(core: Core, layouts: Iterable[str]) -> NativeCode:
    names = sorted(set(layouts))
    if core.family == "xtensa":
        return link_kernels(tuple(names))

    def build() -> tuple[str, int]:
        from packager.toolchain.elf import read_program
        from packager.toolchain.stack import CallGraph

        program = read_program(link_native(core, names))
        # As on bare metal, the bound is for inference, without the validator.
        without_opening = dict.fromkeys(program.functions, (program.symbols["mpk_open"],))
        return program.binary.hex(), CallGraph(program).bound(ENTRY, without_opening)

    code, stack_bytes = cached_measurement(core, ("native", names), build, [_SOURCE])
    return NativeCode(bytes.fromhex(code), stack_bytes)
