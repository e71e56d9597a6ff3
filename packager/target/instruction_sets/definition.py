"""What describes an instruction set and a core."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from packager.target.instruction_sets.plain_prices import FPU_PRICES, FloatPrices, PlainPrices
from packager.target.instruction_sets.timing import FLAT_TIMING, CoreTiming

Family = Literal["arm", "riscv", "x86", "xtensa", "any"]


@dataclass(frozen=True)
class TunedPrices:
    """What the kernels of one tuned folder spend, in instructions. Each folder has a subclass with its own prices.

    A layer's estimate is linear in them, which is how `python -m tools.fit_prices` can fit them to measurements.
    """

    # Its name under firmware_stubs/runtime/kernels/, packager/plan/layouts/ and packager/plan/lowering/tuned/.
    folder: ClassVar[str]


@dataclass(frozen=True, kw_only=True)
class InstructionSet:
    """All that planning knows of a core. Cores that share one get the same images."""

    name: str  # a member of image.fbs's Core, in lower case
    family: Family
    macro: str  # which the runtime's config.h defines for it, and which chooses the kernels' assembly
    fpu: bool  # for single precision, which is all that the runtime uses
    plain_c: bool = False  # its runtime holds the portable kernel of every layout, so it runs any image
    tuned: TunedPrices | None = None  # the layouts that it has beside the plain ones, and their prices
    plain_prices: PlainPrices = field(default_factory=PlainPrices)
    generic_target: str | None = None  # the built-in target that stands for any board with it
    assembler_directives: tuple[str, ...] = ()  # they choose it in an Arm assembler that was given no -mcpu

    def runs(self, planned_for: str) -> bool:
        """Whether a runtime built for this instruction set runs an image that was planned for the named one.

        The runtime's validator decides in the same way, from the MPK_CORE of config.h.
        """
        return self.plain_c or planned_for in (self.name, PORTABLE.name)

    @property
    def float_prices(self) -> FloatPrices:
        return FPU_PRICES if self.fpu else self.plain_prices.software_floats

    def float_cost(self, operations: float) -> float:
        """Instructions for this many float additions or multiplications."""
        return operations * self.float_prices.operation

    def product_cost(self, dtype: str) -> float:
        """Instructions for one multiply-accumulate in a plain kernel."""
        return self.float_cost(1.75) if dtype == "float32" else self.plain_prices.integer_product


# An image with the plain layouts alone, which every core runs; and a runtime built with MCUPACK_PORTABLE.
PORTABLE = InstructionSet(name="portable", family="any", macro="MPK_ON_ANY", fpu=True, plain_c=True)


@dataclass(frozen=True, kw_only=True)
class Core:
    """A processor that a target can name."""

    name: str
    isa: InstructionSet
    flags: tuple[str, ...]  # for clang; empty where the bundled compiler has no back end
    timing: CoreTiming = FLAT_TIMING
    unicorn_model: str | None = None  # the end of the name of Unicorn's UC_CPU_ constant, where it has the core
    qemu_machine: str | None = None  # the board on which tools/bare runs it

    @property
    def family(self) -> Family:
        return self.isa.family


def cortex_flags(cpu: str, *float_flags: str) -> tuple[str, ...]:
    return ("--target=thumb-none-eabi", f"-mcpu={cpu}", *float_flags)
