"""A PC, for MicroPython's Unix port. It runs the kernels' plain C."""

from dataclasses import asdict

from packager.target.instruction_sets.definition import Core, InstructionSet
from packager.target.instruction_sets.scalar_prices import SCALAR_C_PRICES, ScalarPrices


class _PcPrices(ScalarPrices):
    slides = False  # it has time to spare, and that kernel and its blocks take more of an emulated board's heap


X64 = InstructionSet(
    name="x64",
    family="x86",
    macro="MPK_ON_ANY",
    fpu=True,
    plain_c=True,
    tuned=_PcPrices(**asdict(SCALAR_C_PRICES)),
)

CORES = (Core(name="x64", isa=X64, flags=("--target=x86_64-none-elf", "-mno-red-zone")),)
