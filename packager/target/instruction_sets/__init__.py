"""The instruction sets that models are planned for.

Each has one file, with its cores and their compiler flags, its FPU, its tuned layouts and its prices.
"""

from packager.target.instruction_sets import armv6m, armv7em, armv81m, rv32, x64, xtensa
from packager.target.instruction_sets.armv6m import ARMV6M
from packager.target.instruction_sets.armv7em import ARMV7EM
from packager.target.instruction_sets.armv81m import ARMV81M
from packager.target.instruction_sets.definition import PORTABLE, Core, Family, InstructionSet
from packager.target.instruction_sets.rv32 import RV32
from packager.target.instruction_sets.x64 import X64
from packager.target.instruction_sets.xtensa import XTENSA

__all__ = ["ARMV6M", "ARMV7EM", "ARMV81M", "PORTABLE", "RV32", "X64", "XTENSA", "Family", "InstructionSet"]

ALL_CORES: tuple[Core, ...] = (*armv6m.CORES, *armv7em.CORES, *armv81m.CORES, *rv32.CORES, *x64.CORES, *xtensa.CORES)

INSTRUCTION_SETS = {PORTABLE.name: PORTABLE} | {core.isa.name: core.isa for core in ALL_CORES}
