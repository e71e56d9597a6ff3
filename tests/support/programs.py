"""Small programs built by our toolchain without the runtime."""

from unittest import mock

from packager.emulator.cpu import REGISTERS, make_cpu, run_cpu
from packager.target.cores import CORES
from packager.toolchain.build import link
from packager.toolchain.elf import read_program

SCRIPT = "ENTRY(top) SECTIONS { .text 0x1000 : { *(.text .text.* .rodata*) } /DISCARD/ : { *(.ARM.exidx*) } }"
RAM = 0x20000000
STACK_TOP = 0x20010000
RETURN = 0xFF00


def build(folder, core, text, keep=()):
    """`text` is C that defines `top`."""
    source = folder / "top.c"
    source.write_text(f"#include <stdint.h>\n{text}\n")
    with mock.patch("packager.toolchain.build.RUNTIME_DIR", folder / "no runtime"):
        return link(CORES[core], SCRIPT, sources=[source], keep=keep)


def assembly(lines, name="top"):
    text = lines.replace(";", "\\n")
    return f'__attribute__((naked, used)) void {name}(void) {{ __asm__("{text}"); }}\n'


class LoadedProgram:
    def __init__(self, core, elf):
        self.core = CORES[core]
        self.program = read_program(elf)
        self.cpu = make_cpu(self.core)
        self.registers = REGISTERS[self.core.family]
        self.cpu.mem_map(0, 0x10000)
        self.cpu.mem_map(RAM, STACK_TOP - RAM)
        self.cpu.mem_write(self.program.start, self.program.binary)

    def enter(self, *arguments):
        """Leaves the CPU at the first instruction of `top`."""
        for register, value in zip(self.registers.arguments, arguments, strict=False):
            self.cpu.reg_write(register, value)
        self.cpu.reg_write(self.registers.sp, STACK_TOP)
        self.cpu.reg_write(self.registers.link, RETURN | self.registers.code_bit)
        self.cpu.reg_write(self.registers.pc, self.program.entry | self.registers.code_bit)

    def call(self, *arguments):
        self.enter(*arguments)
        assert run_cpu(self.cpu, self.core, self.program.entry, RETURN, 20) == RETURN
