"""What describes the cycles that a core takes, with memory that never makes it wait.

Timings assume aligned accesses. Where a manual gives a range, they take its middle. None was checked on hardware.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

_ARM_REGISTER = re.compile(r"\b(?:[rsd]\d+|sb|sl|fp|ip|sp|lr|pc)\b")
_ARM_LISTS = ("ldm", "stm", "push", "pop", "vldm", "vstm", "vpush", "vpop")


@dataclass(frozen=True)
class Instruction:
    """As the disassembler writes it. The properties read only Arm's syntax."""

    size: int  # in bytes
    name: str
    operands: str

    @property
    def registers(self) -> list[str]:
        return _ARM_REGISTER.findall(self.operands)

    @property
    def address_registers(self) -> list[str]:
        return self.registers[:1] if self.name.startswith(("ldm", "stm")) else self._registers_after("[")

    @property
    def has_list(self) -> bool:
        """Whether it loads or stores a list of registers."""
        return self.name.startswith(_ARM_LISTS)

    @property
    def listed_words(self) -> int:
        return sum(2 if register.startswith("d") else 1 for register in self._registers_after("{"))

    def _registers_after(self, bracket: str) -> list[str]:
        return _ARM_REGISTER.findall(self.operands.partition(bracket)[2])


def _one_cycle(before: Instruction, this: Instruction) -> int:
    return 1


@dataclass(frozen=True, kw_only=True)
class CoreTiming:
    instruction: Callable[[Instruction, Instruction], int] = _one_cycle  # the cycles of the second, after the first
    refill: int = 0  # what any taken branch adds
    # Of an instruction, where the code is not traced. `python -m tools.benchmarks.caches` shows how well it holds.
    mean_cycles: float = 1


FLAT_TIMING = CoreTiming()  # a cycle for each instruction, where a core's pipeline is not modelled
