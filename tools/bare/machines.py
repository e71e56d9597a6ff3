"""The QEMU machine for each core, and the driver built for it. Unicorn runs the same program at the same addresses."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packager.target.cores import Core
from packager.toolchain.build import link

STACK_BYTES = 0x4000
MEMORY_BYTES = 16 << 20
SPINS = 500_000


@dataclass(frozen=True)
class Machine:
    command: str
    code: int
    memory: int  # the stack, and above it the batch
    timer: dict[str, int]
    ticks_per_1000: int  # instructions. At shift=7 each takes 128 ns, so that a tick is under half of one.

    @property
    def batch(self) -> int:
        return self.memory + STACK_BYTES

    @property
    def defines(self) -> dict[str, int]:
        addresses = {"STACK_FLOOR": self.memory, "BATCH_ADDRESS": self.batch}
        return self.timer | addresses | {"TICKS_PER_1000": self.ticks_per_1000, "SPINS": SPINS}


def _mps(name: str, code: int, memory: int, fpga: int, megahertz: int) -> Machine:
    command = f"qemu-system-arm -M {name} -icount shift=7"
    return Machine(command, code, memory, {"FPGA_COUNTER": fpga + 0x18}, 128 * megahertz)


# The one Armv6-M machine, which faults on unaligned accesses as silicon does.
_MICROBIT = Machine(
    f"qemu-system-arm -M microbit -global nrf51-soc.sram-size={MEMORY_BYTES} -icount shift=7",
    *(0, 0x20000000, {"NRF_TIMER": 0x40008000}, 2048),
)
MACHINES = {
    "cortex-m0": _MICROBIT,
    "cortex-m0plus": _MICROBIT,
    "cortex-m3": _mps("mps2-an385", 0, 0x21000000, 0x40028000, 25),
    "cortex-m4": _mps("mps2-an386", 0, 0x21000000, 0x40028000, 25),
    "cortex-m7": _mps("mps2-an500", 0, 0x60000000, 0x40028000, 25),
    "cortex-m33": _mps("mps2-an505", 0x10000000, 0x80000000, 0x50302000, 20),
    "cortex-m55": _mps("mps3-an547", 0, 0x60000000, 0x59302000, 20),
    "rv32imc": Machine("qemu-system-riscv32 -M virt -bios none -icount shift=0", 0x80000000, 0x80100000, {}, 1000),
}

_SCRIPT = """
ENTRY(reset)
SECTIONS {
    .text %#x : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.* .srodata .srodata.*) }
    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.*) }
}
"""


def build_driver(core: Core, layouts: Iterable[str] | None) -> Path:
    machine = MACHINES[core.name]
    sources = [Path(__file__).with_name("driver.c")]
    return link(core, _SCRIPT % machine.code, sources=sources, defines=machine.defines, layouts=layouts)
