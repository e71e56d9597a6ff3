"""The instruction sets that models are planned for."""

from dataclasses import dataclass
from typing import Literal

Family = Literal["arm", "riscv", "x86", "xtensa", "any"]


@dataclass(frozen=True)
class InstructionSet:
    name: str  # a member of image.fbs's Core, in lower case
    family: Family
    fpu: bool  # for single precision, which is all that the runtime uses
    plain_c: bool = False  # its runtime holds the portable kernel of every layout, so it runs any image

    def runs(self, planned_for: str) -> bool:
        """Whether a runtime built for this instruction set runs an image that was planned for the named one."""
        return self.plain_c or planned_for in (self.name, PORTABLE.name)


PORTABLE = InstructionSet("portable", "any", fpu=True, plain_c=True)
ARMV6M = InstructionSet("armv6m", "arm", fpu=False)
ARMV7EM = InstructionSet("armv7em", "arm", fpu=True)
ARMV81M = InstructionSet("armv81m", "arm", fpu=True)
RV32 = InstructionSet("rv32", "riscv", fpu=False)
X64 = InstructionSet("x64", "x86", fpu=True, plain_c=True)
XTENSA = InstructionSet("xtensa", "xtensa", fpu=False, plain_c=True)

INSTRUCTION_SETS = {isa.name: isa for isa in (PORTABLE, ARMV6M, ARMV7EM, ARMV81M, RV32, X64, XTENSA)}
