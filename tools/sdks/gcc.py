"""The GNU compilers, which are not ours, and a program of theirs for QEMU's machines."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.target.cores import Core
from packager.toolchain.build import RUNTIME_DIR, SUPPORT_DIR
from tools.bare import machines

WARNINGS = ("-Wall", "-Wextra", "-Werror")
_BARE_DIR = Path(machines.__file__).parent
_SCRIPT = """
ENTRY(reset)
SECTIONS {{
    .text {code} : {{ KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.* .srodata .srodata.*) }}
    .ARM.exidx : {{ *(.ARM.exidx*) }}
    .data {variables} : {{ *(.data .data.* .sdata .sdata.*) }}
    .bss ALIGN({variables} + SIZEOF(.data), 16) (NOLOAD) : {{ *(.bss .bss.* .sbss .sbss.*) }}
}}
"""


class SdkFailure(AssertionError):
    """A tool failed, or warned."""


@dataclass(frozen=True)
class Gcc:
    program: str
    flags: tuple[str, ...]  # for the core
    runtime_library: tuple[str, ...] = ()  # what it links in place of a C library


def _arm(core: str, *float_flags: str) -> Gcc:
    return Gcc("arm-none-eabi-gcc", (f"-mcpu={core}", "-mthumb", *float_flags), ("--specs=nano.specs",))


# By the core's name.
COMPILERS = {
    "cortex-m0": _arm("cortex-m0"),
    "cortex-m0plus": _arm("cortex-m0plus"),
    "cortex-m4": _arm("cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
    "cortex-m33": _arm("cortex-m33", "-mfloat-abi=hard", "-mfpu=fpv5-sp-d16"),
    "cortex-m55": _arm("cortex-m55", "-mfloat-abi=softfp"),
    # Debian's has no C library.
    "rv32imc": Gcc(
        "riscv64-unknown-elf-gcc",
        ("-march=rv32imac", "-mabi=ilp32", "-misa-spec=2.2", "-ffreestanding"),
        ("-nostdlib", "-Os", str(SUPPORT_DIR / "memory.c"), f"-I{RUNTIME_DIR}", "-lgcc"),
    ),
}


def call(*command: str | Path, folder: Path) -> str:
    """Anything on stderr counts as a failure."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode or done.stderr:
        raise SdkFailure(f"{command[0]} said:\n{done.stderr[:6000] or done.stdout[-6000:]}")
    return done.stdout


def linker_script(core: Core) -> str:
    """QEMU loads the variables where they belong, so no start-up code need copy them."""
    machine = machines.MACHINES[core.name]
    return _SCRIPT.format(code=machine.code, variables=machine.memory + (8 << 20))


def board_flags(core: Core) -> list[str]:
    """For a source that includes tools/bare/board.h."""
    defines = machines.MACHINES[core.name].defines
    return [f"-I{_BARE_DIR}", f"-I{RUNTIME_DIR}", *(f"-D{name}={value}" for name, value in defines.items())]


def link_program(core: Core, source: Path, built: Sequence[Path], folder: Path, *flags: str) -> Path:
    """`source` includes board.h, and `built` are the objects or the libraries of an export."""
    gcc = COMPILERS[core.name]
    (folder / "program.ld").write_text(linker_script(core), "utf-8")
    options = [*gcc.flags, "-O1", *WARNINGS, "-ffunction-sections", *flags, *board_flags(core), "-nostartfiles"]
    linking = ["-Tprogram.ld", "-Wl,--gc-sections,--no-warn-rwx-segments", "-oprogram.elf"]
    call(gcc.program, *options, *linking, source, *built, *gcc.runtime_library, folder=folder)
    return folder / "program.elf"


def link_driver(core: Core, built: Sequence[Path], folder: Path) -> Path:
    """tools/bare/driver.c, which runs and counts any jobs that the export has the kernels for."""
    return link_program(core, _BARE_DIR / "driver.c", built, folder)
