"""The firmware that is nothing but the loader, the runtime and one port."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packager.errors import InputError, UnsupportedError
from packager.files import FIRMWARE_DIR
from packager.target.model import Target
from packager.toolchain.board_config import board_config_source
from packager.toolchain.build import cached_measurement, link
from packager.toolchain.cache import cached_file, digest
from packager.toolchain.compiler import BuildError

# Fixed, so that a verdict needs no firmware build. Every link proves that they suffice.
STACK_BYTES = 1280
DATA_BYTES = 768
LOADER_DIR = FIRMWARE_DIR / "loader"
_PORTS_DIR = FIRMWARE_DIR / "ports"
_EXCEPTION_BYTES = 128  # an exception's frame with the FPU's registers, and a small handler
MPS3_TIMER_HZ = 32_000_000

# The cores, flash address and least program unit that each chip's drivers are written for.
_CHIPS = {
    "nrf51": ("cortex-m0", 0, 4),
    "nrf52": ("cortex-m4", 0, 4),
    "stm32f4": ("cortex-m4", 0x08000000, 4),
    "stm32l4": ("cortex-m4", 0x08000000, 8),
}

# The stack comes first, so that an overflow leaves RAM and faults instead of spoiling the arena.
_SCRIPT = """
ENTRY(mpk_reset)
SECTIONS {{
    .text {code:#x} : {{
        mpk_vectors = .;
        KEEP(*(.vectors))
        *(.text .text.*)
        *(.rodata .rodata.* .srodata .srodata.* .data.rel.ro .data.rel.ro.* .got)
    }}
    .data : {{ *(.data .data.* .sdata .sdata.*) }}
    .stack {ram:#x} (NOLOAD) : {{ mpk_stack_bottom = .; . += {stack}; mpk_stack_top = .; }}
    .arena {arena:#x} (NOLOAD) : {{ *(.bss.arena .sbss.arena) }}
    .bss {data:#x} (NOLOAD) : {{ *(.bss .bss.* .sbss .sbss.* COMMON) }}
    /DISCARD/ : {{ *(.ARM.exidx .ARM.exidx.* .eh_frame) }}
}}
ASSERT(SIZEOF(.data) == 0, "the start-up code gives no variable a value")
ASSERT(SIZEOF(.bss) <= {data_bytes}, "the loader's variables outgrew the RAM set aside for them")
"""


@dataclass(frozen=True)
class Firmware:
    """The contents of each kind of file. `bin` belongs at `address`."""

    address: int
    bin: bytes
    hex: bytes
    elf: bytes


def arena_capacity(target: Target) -> int:
    """The arena that this target's loader firmware gives a model."""
    return max(0, target.memory.ram.size - STACK_BYTES - DATA_BYTES) // 8 * 8


def build_firmware(target: Target, layouts: Iterable[str] | None = None) -> Firmware:
    """`layouts` keeps only those kernels."""
    from intelhex import IntelHex

    from packager.toolchain.elf import read_program

    if target.memory.port is None:
        raise UnsupportedError(
            f"mcupack has no loader drivers for {target.name}. Build the model, and the loader if you want updates,"
            " into your own firmware with `mcupack export`, or run MicroPython on the board (`mcupack targets` lists"
            " those targets)."
        )
    path = link_loader(target, target.memory.port, layouts)
    program, records, text = read_program(path), IntelHex(), io.StringIO()
    records.frombytes(program.binary, program.start)
    records.write_hex_file(text)
    return Firmware(program.start, program.binary, text.getvalue().encode(), path.read_bytes())


def link_loader(
    target: Target,
    port: str,
    layouts: Iterable[str] | None = None,
    description: str | None = None,
) -> Path:
    """The cached ELF file, with the drivers in firmware_stubs/ports/`port`.c."""
    memory = target.memory
    _check_chip(target, port)
    if not arena_capacity(target):
        raise InputError(f"The loader needs over {STACK_BYTES + DATA_BYTES} bytes of RAM. Give `ram` more.")
    timer_hz = MPS3_TIMER_HZ if port == "mps3" else 1_000_000
    config = board_config_source(target, arena_capacity(target), timer_hz, description)
    config_path = cached_file(f"sources/board-{digest(config)}.c", lambda path: path.write_text(config, "utf-8"))
    data = memory.ram.start + STACK_BYTES
    script = _SCRIPT.format(
        code=memory.loader.start,
        ram=memory.ram.start,
        stack=STACK_BYTES,
        data=data,
        data_bytes=DATA_BYTES,
        arena=data + DATA_BYTES,
    )
    sources = [*sorted(LOADER_DIR.glob("*.c")), _PORTS_DIR / "start.c", _PORTS_DIR / f"{port}.c", config_path]
    path = link(target.core, script, sources=sources, include_dirs=[LOADER_DIR], layouts=layouts)
    _check_room(target, path)
    return path


def _check_chip(target: Target, port: str) -> None:
    if port not in _CHIPS:
        return
    (core, start, unit), flash = _CHIPS[port], target.memory.flash
    if (target.core.name, flash.start) != (core, start) or flash.program_unit < unit:
        raise InputError(
            f"The {port} drivers need a {core} whose flash starts at {start:#x} and takes {unit} bytes at a time,"
            f' which {target.name} is not. Correct its file, or set `loader.port` to "none".'
        )


def _check_room(target: Target, path: Path) -> None:
    def measure() -> list[int]:
        from packager.toolchain.elf import read_program
        from packager.toolchain.stack import stack_bound

        # On RISC-V the entry only loads the stack pointer.
        entry = "mpk_reset" if target.core.family == "arm" else "mpk_main"
        return [len(read_program(path).binary), stack_bound(path, entry) + _EXCEPTION_BYTES]

    code, stack = cached_measurement(target.core, ("loader room", path.name), measure)
    if stack > STACK_BYTES:
        raise BuildError(f"The loader may take {stack} bytes of stack, and {STACK_BYTES} are set aside for it.")
    if code > target.memory.loader.size:
        raise InputError(
            f"The loader takes {code:,} bytes, and {target.name} gives it {target.memory.loader.size:,}."
            " Keep only your models' kernels with `--for`, or enlarge `loader` in the target's file."
        )
