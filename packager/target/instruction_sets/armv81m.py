"""Armv8.1-M with Helium, the M-profile vector extension: sixteen 8-bit products in one instruction."""

from dataclasses import dataclass, replace

from packager.target.instruction_sets.armv7em import DSP_PLAIN_PRICES
from packager.target.instruction_sets.definition import Core, InstructionSet, TunedPrices, cortex_flags
from packager.target.instruction_sets.plain_prices import PoolPrices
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


# The plain kernels cost what they do with the DSP extension, but for the pools, whose sums the compiler vectorises.
_POOL_PRICES = PoolPrices(
    step=51, row=145, pixel=45, clamped=8.1,
    compared_tap=19.6, compared_byte=6.4, compared_word=8.7,
    four_run=15.1, summed_four=4.5, lone_run=13.8, summed_lone=5.5, averaged=29, rescaled=32,
    global_step=118, global_compared=7.2, total=22,
)  # fmt: skip

ARMV81M = InstructionSet(
    name="armv81m",
    family="arm",
    macro="MPK_ON_ARMV81M",
    fpu=True,
    tuned=HeliumPrices(),
    plain_prices=replace(DSP_PLAIN_PRICES, pools=_POOL_PRICES),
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
