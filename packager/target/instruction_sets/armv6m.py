"""Armv6-M: Thumb with a multiplier that gives 32 bits, and neither a divider nor an FPU."""

from packager.target.instruction_sets.definition import Core, InstructionSet, cortex_flags
from packager.target.instruction_sets.m4_timing import M4_TIMING
from packager.target.instruction_sets.plain_prices import (
    ElementPrices,
    FloatPrices,
    GatePrices,
    Int16Prices,
    PlainPrices,
    PoolPrices,
)
from packager.target.instruction_sets.scalar_prices import ScalarPrices
from packager.target.instruction_sets.timing import CoreTiming, Instruction

_SCALAR_PRICES = ScalarPrices(
    step=330, pixel=58, block=140, lane=43, output=18, marked_output=69,
    pair_weight=8.1, half_pair_weight=5.8, tap_weight=15.3, half_tap_weight=11, shared_tap_weight=23,
    packed_row=67, inner_packed_row=20, packed_element=6.9, noted_row=52, noted_tap=8.8, copied_row=46, copied_byte=6.4,
    slid_row=246, slid_run=138, slid_channel=83, slid_padding=25, slid_output=41.5, slid_column=5,
    dense_pixel=77, dense_input=3.4, dense_weight=2.57, dense_block=187,
    clipped_row=22, patch_run=85, patch_row=11, patch_byte=4, filled_byte=1,
    added_row=190, added_element=25.5, doubted_element=210,
)  # fmt: skip

_PLAIN_PRICES = PlainPrices(
    pools=PoolPrices(
        step=102, row=153, pixel=63, clamped=14,
        compared_tap=17.9, compared_byte=9.8,
        four_run=27, summed_four=18.6, lone_run=14.8, summed_lone=5.8, averaged=136, rescaled=49,
        global_step=208, global_compared=6.2, total=37,
    ),
    int16=Int16Prices(
        step=209, row=90, pixel=159,
        gathered_run=38, gathered_input=3.1, unpaired_input=1.8,
        block=86, widened_weight=2.5, product=2.9, output=28, slow_part=109,
        depthwise_block=136, depthwise_row=34, depthwise_tap=36,
        general_block=489, general_run=113,
        pooled_tap=0.055, compared=11, summed=16, divided=310,
    ),
    software_floats=FloatPrices(
        step=229, row=91, pixel=147,
        block=65, run=23, product=144, depthwise_tap=596,
        pooled_tap=16, compared=20, summed=80, divided=405,
    ),
    elements=ElementPrices(
        int8_sum=31, int8_product=35, int8_prelu=35, int16_sum=92, int16_product=52, int16_slopes=48,
        softmax_pixel=440, softmax=720, tabled_softmax=69, quantizing=80, float_clamp=19,
    ),
    gates=GatePrices(product=3.7, shares=240, cell=325, filter=110, remembered=10),
    integer_product=6, division=50, rescale_slowness=1.6, microfrontend_slowness=2.7,
)  # fmt: skip

ARMV6M = InstructionSet(
    name="armv6m",
    family="arm",
    macro="MPK_ON_ARMV6M",
    fpu=False,
    tuned=_SCALAR_PRICES,
    plain_prices=_PLAIN_PRICES,
    generic_target="generic-m0plus",
    assembler_directives=(".arch armv6-m",),
)


def _m0_cycles(before: Instruction, this: Instruction) -> int:
    """From the technical reference manuals of the M0 and the M0+, with their single-cycle multiplier."""
    if this.has_list:
        base = 2 if "pc" in this.registers else 1
        return base + this.listed_words
    return 2 if this.name.startswith(("ldr", "str")) or this.name == "bl" else 1


_M0_TIMING = CoreTiming(instruction=_m0_cycles, refill=2, mean_cycles=1.47)
_M0PLUS_TIMING = CoreTiming(instruction=_m0_cycles, refill=1, mean_cycles=1.41)  # its pipeline is a stage shorter


def _core(name: str, *, timing: CoreTiming, unicorn_model: str, qemu_machine: str) -> Core:
    flags = cortex_flags(name, "-mfloat-abi=soft")
    return Core(
        name=name, isa=ARMV6M, flags=flags, timing=timing, unicorn_model=unicorn_model, qemu_machine=qemu_machine
    )


CORES = (
    _core("cortex-m0", timing=_M0_TIMING, unicorn_model="CORTEX_M0", qemu_machine="microbit"),
    _core("cortex-m0plus", timing=_M0PLUS_TIMING, unicorn_model="CORTEX_M0", qemu_machine="microbit"),
    # It has no DSP extension, so it runs the M0's kernels.
    _core("cortex-m3", timing=M4_TIMING, unicorn_model="CORTEX_M3", qemu_machine="mps2-an385"),
)
