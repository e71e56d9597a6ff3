"""The processor cores that mcupack plans and compiles for, by name. Their instruction sets' files define them."""

from packager.target.instruction_sets import ALL_CORES
from packager.target.instruction_sets.armv7em import M4_WITHOUT_FPU
from packager.target.instruction_sets.definition import Core

__all__ = ["CORES", "M4_WITHOUT_FPU", "Core"]

CORES = {core.name: core for core in ALL_CORES}
