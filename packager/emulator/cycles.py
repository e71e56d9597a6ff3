"""Cycle estimates for the Cortex-M0+ and M4, from the timings in their technical reference manuals.

They assume memory with no wait states, aligned accesses and the M0+'s single-cycle multiplier. Where a manual gives a
range, they take its middle. Nothing here was checked on hardware.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import capstone

from packager.target.cores import Core

_DISASSEMBLER = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
_REGISTER = re.compile(r"\b(?:[rsd]\d+|sb|sl|fp|ip|sp|lr|pc)\b")
_LISTS = ("ldm", "stm", "push", "pop", "vldm", "vstm", "vpush", "vpop")
_WRITE_NOTHING = ("cmp", "cmn", "tst", "teq", "cbz", "cbnz", "bx", "blx", "msr")
_WRITE_TWO = ("umull", "smull", "umlal", "smlal", "umaal", "smlsld")
_M4_SLOW = {
    ("ldrd", "strd"): 3,
    ("sdiv", "udiv"): 7,  # 2 to 12
    ("vldr", "vstr", "tbb", "tbh"): 2,
    ("vmla", "vmls", "vnmla", "vnmls", "vfma", "vfms", "vfnma", "vfnms"): 3,
    ("vdiv", "vsqrt"): 14,
}
_LATE_FLOAT_RESULTS = ("vadd", "vsub", "vmul", "vnmul", "vcvt", "vml", "vnml", "vfm", "vfnm", "vdiv", "vsqrt")


@dataclass(frozen=True)
class _Instruction:
    size: int
    name: str
    operands: str

    @property
    def registers(self) -> list[str]:
        return _REGISTER.findall(self.operands)

    @property
    def address_registers(self) -> list[str]:
        return self.registers[:1] if self.name.startswith(("ldm", "stm")) else self._registers_after("[")

    @property
    def listed_words(self) -> int:
        return sum(2 if register.startswith("d") else 1 for register in self._registers_after("{"))

    @property
    def is_single_load(self) -> bool:
        return self.name.startswith("ldr") and not self.name.startswith("ldrd")

    @property
    def computes(self) -> list[str]:
        """The registers that a data processing instruction writes."""
        if self.name.startswith((*_WRITE_NOTHING, *_LISTS)) or "[" in self.operands:
            return []
        written = 2 if self.name.startswith(_WRITE_TWO) else 1
        return self.registers[:written]

    def _registers_after(self, bracket: str) -> list[str]:
        return _REGISTER.findall(self.operands.partition(bracket)[2])


_NOTHING = _Instruction(4, "nop", "")


@dataclass(frozen=True)
class CoreTiming:
    refill: int  # what any taken branch adds
    instruction: Callable[[_Instruction, _Instruction], int]  # given the one before it

    def straight_cycles(self, code: bytes) -> int:
        """For a run of instructions whose last does not branch."""
        decoded = [_Instruction(size, name, operands) for _, size, name, operands in _DISASSEMBLER.disasm_lite(code, 0)]
        return sum(self.instruction(before, this) for before, this in pairwise([_NOTHING, *decoded]))


def _m0plus(before: _Instruction, this: _Instruction) -> int:
    if this.name.startswith(_LISTS):
        base = 2 if "pc" in this.registers else 1
        return base + this.listed_words
    return 2 if this.name.startswith(("ldr", "str")) or this.name == "bl" else 1


def _m4(before: _Instruction, this: _Instruction) -> int:
    if this.name.startswith("it"):
        return 0 if before.size == 2 else 1  # folded onto a 16-bit instruction
    cycles = _m4_issue(before, this)
    if not set(before.computes).isdisjoint(this.address_registers):
        cycles += 1  # it waits for its address
    if before.name.startswith(_LATE_FLOAT_RESULTS) and before.registers[0] in _floats_read(this):
        cycles += 1  # it waits for its operand
    return cycles


def _floats_read(this: _Instruction) -> list[str]:
    has_no_destination = this.name.startswith(("vstr", "vcmp"))
    return this.registers if has_no_destination else this.registers[1:]


def _m4_issue(before: _Instruction, this: _Instruction) -> int:
    if this.name.startswith(_LISTS):
        return 1 + this.listed_words
    for names, cycles in _M4_SLOW.items():
        if this.name.startswith(names):
            return cycles
    if not this.name.startswith(("ldr", "str")):
        return 1
    if this.name.startswith("str") and len(this.address_registers) == 1:
        return 1  # with an immediate offset, the write buffer takes it
    pipelined = before.is_single_load and before.registers[0] not in this.address_registers
    return 1 if pipelined else 2


_TIMINGS = {
    "cortex-m0plus": CoreTiming(refill=1, instruction=_m0plus),
    "cortex-m4": CoreTiming(refill=2, instruction=_m4),  # it refills in 1 to 3
}


def timing_for(core: Core) -> CoreTiming | None:
    return _TIMINGS.get(core.name)
