"""Armv8.1-M with Helium, the M-profile vector extension: sixteen 8-bit products in one instruction."""

from dataclasses import dataclass

from packager.target.instruction_sets.armv7em import DSP_PLAIN_PRICES
from packager.target.instruction_sets.definition import Core, InstructionSet, TunedPrices, cortex_flags
from packager.target.instruction_sets.timing import CoreTiming


@dataclass(frozen=True, kw_only=True)
class HeliumPrices(TunedPrices):
    """The assembly routines have no price here: lowering counts their instructions exactly."""

    folder = "armv81m"

    added_step: float = 130
    added_element: float = 4.75
    pointwise_step: float = 85
    # A convolution, which gathers runs of pixels that meet the same padding.
    convolution_step: float = 80
    tile: float = 20
    gathered_run: float = 150
    gathered_column: float = 30  # for each copy that a run takes
    padded_byte: float = 0.125
    # A depthwise convolution, and listing where a pixel's taps lie.
    depthwise_step: float = 90
    depthwise_row: float = 40
    tap_list: float = 115
    listed_row: float = 24
    listed_tap: float = 6
    listed_multiple: float = 25


ARMV81M = InstructionSet(
    name="armv81m",
    family="arm",
    fpu=True,
    tuned=HeliumPrices(),
    plain_prices=DSP_PLAIN_PRICES,  # those kernels use the DSP extension here too, and not Helium
    generic_target="generic-m55",
    assembler_directives=(".arch armv8.1-m.main", ".arch_extension mve"),
)

CORES = (
    Core(
        name="cortex-m55",
        isa=ARMV81M,
        flags=cortex_flags("cortex-m55", "-mfloat-abi=hard"),
        # Assumed. A vector instruction takes two cycles, but a load can overlap with arithmetic.
        timing=CoreTiming(mean_cycles=1.5),
        qemu_machine="mps3-an547",
    ),
)
