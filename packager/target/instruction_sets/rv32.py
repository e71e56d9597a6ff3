"""32-bit RISC-V with the multiplier and the compressed instructions."""

import re

from packager.target.instruction_sets.definition import Core, InstructionSet
from packager.target.instruction_sets.scalar_prices import ScalarPrices
from packager.target.instruction_sets.timing import CoreTiming, Instruction


class _Rv32Prices(ScalarPrices):
    summed_lanes = 4


_PRICES = _Rv32Prices(
    step=270, pixel=55, block=177, lane=24, output=9.6, marked_output=78,
    pair_weight=8.6, half_pair_weight=5.1, tap_weight=14.1, half_tap_weight=8, shared_tap_weight=24,
    packed_row=41, inner_packed_row=41, packed_element=7.2, noted_row=41, noted_tap=12, copied_row=33, copied_byte=7,
    slid_row=208, slid_run=66, slid_channel=59, slid_padding=14, slid_output=26.9, slid_column=5,
    dense_pixel=71, dense_input=2.3, dense_weight=2.87, dense_block=111,
    clipped_row=16, patch_run=60, patch_row=10, patch_byte=3.9, filled_byte=1,
    added_row=135, added_element=21, doubted_element=100,
)  # fmt: skip

RV32 = InstructionSet(
    name="rv32",
    family="riscv",
    macro="MPK_ON_RV32",
    fpu=False,
    tuned=_PRICES,
    generic_target="generic-rv32",
)

_LOADS = ("lb", "lh", "lw", "c.lw")
_DIVISION_CYCLES = 18


def _cycles(before: Instruction, this: Instruction) -> int:
    """Assumed, for a short pipeline with a single-cycle multiplier, such as that of the RP2350's Hazard3."""
    cycles = _DIVISION_CYCLES if this.name.startswith(("div", "rem")) else 1
    loaded = before.operands.partition(",")[0]
    if before.name.startswith(_LOADS) and loaded in re.findall(r"\w+", this.operands):
        cycles += 1  # it waits for the load
    return cycles


CORES = (
    Core(
        name="rv32imc",
        isa=RV32,
        flags=("--target=riscv32-none-elf", "-march=rv32imc", "-mabi=ilp32"),
        timing=CoreTiming(instruction=_cycles, refill=1, mean_cycles=1.1),
        unicorn_model="BASE32",
        qemu_machine="virt",
    ),
)
