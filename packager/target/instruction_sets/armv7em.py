"""Armv7E-M, and Armv8-M with the DSP extension: two 16-bit products in one instruction."""

from dataclasses import dataclass, replace

from packager.target.instruction_sets.definition import Core, InstructionSet, TunedPrices, cortex_flags
from packager.target.instruction_sets.m4_timing import M4_TIMING
from packager.target.instruction_sets.plain_prices import (
    ElementPrices,
    GatePrices,
    Int16Prices,
    PlainPrices,
    PoolPrices,
)
from packager.target.instruction_sets.timing import FLAT_TIMING, CoreTiming


@dataclass(frozen=True, kw_only=True)
class DspPrices(TunedPrices):
    """The loops over groups of weights have no price here: lowering counts their instructions exactly."""

    folder = "armv7em"

    clamped_byte: float = 4  # of an output whose range is narrower than an int8's
    # A sum of two tensors.
    added_step: float = 66
    added_row: float = 107
    added_element: float = 15
    # A convolution on tiles: for each pair of channels in a tile, and for each pixel of that.
    tiled_step: float = 183
    tiled_row: float = 132
    column_row: float = 47  # instead, where a row is one pixel
    tile: float = 19
    pair: float = 12
    pair_pixel: float = 14
    # Widening one pixel's window; and the windows of three neighbours at once.
    widened_pixel: float = 75
    widened_run: float = 14
    widened_group: float = 8
    dilated_pixel: float = 45  # more, for each column of taps
    side_pixel: float = 36  # more, where it meets the padding at its side
    side_row: float = 1.2
    neighbours: float = 23
    neighbours_run: float = 6
    neighbours_group: float = 12
    dilated_neighbours: float = 20
    # Adding up a tile's inputs, where the weights have a zero point.
    totalled_pixel: float = 28
    totalled_group: float = 7.4
    # A layer that goes a pixel at a time.
    dense_step: float = 86
    dense_pixel: float = 78
    dense_block: float = 52
    unpaired_group: float = 24
    totalled_byte: float = 4.7
    # Copying its window, where that is not one pixel.
    copied_row: float = 44
    copied_tap: float = 14
    copied_byte: float = 8.5
    # A depthwise convolution. A block of nine taps has a loop of its own.
    depthwise_step: float = 118
    depthwise_row: float = 53
    depthwise_pixel: float = 18
    nine_tap_block: float = 115
    tap_block: float = 41
    single_tap: float = 10
    tap_pair: float = 20
    any_shift_block: float = 17  # more, where a shift may go left
    # For a depth multiplier, each tap takes a pass for each four repeats, with a word for each input channel.
    repeated_tap: float = 14
    repeated_pass: float = 5
    repeated_word: float = 6
    # Listing where a pixel's taps lie.
    tap_list: float = 82
    listed_row: float = 26
    listed_tap: float = 11
    # A sliding depthwise convolution: for each row, each call of the assembly, and each channel in a row.
    sliding_step: float = 136
    sliding_row: float = 121
    sliding_call: float = 40
    sliding_channel: float = 16
    padded_channel: float = 10  # more, in a row whose windows reach above or below the input
    # A depthwise convolution by strands: for each strip, each block in it, each output channel, and each four pixels.
    strands_step: float = 83
    strip: float = 92
    strands_block: float = 51
    strands_channel: float = 14
    strands_tile: float = 37
    listed_line: float = 60
    listed_entry: float = 24
    spread_entry: float = 15


# The plain kernels, with their assembly for the DSP extension.
DSP_PLAIN_PRICES = PlainPrices(
    pools=PoolPrices(
        step=52, row=135, pixel=47, clamped=11.2,
        compared_tap=18, compared_byte=9.9, compared_word=8.9,
        four_run=17.6, summed_four=12.4, lone_run=12, summed_lone=5.6, averaged=30, rescaled=31,
        global_step=122, global_compared=8.2, total=26,
    ),
    int16=Int16Prices(
        step=161, row=68, pixel=112,
        gathered_run=35, gathered_input=2.6, unpaired_input=1.5,
        block=50, widened_weight=0.59, product=0.63, output=12, slow_part=84,
        depthwise_block=65, depthwise_row=19, depthwise_tap=15,
        general_block=283, general_run=64,
        pooled_tap=0, compared=10, summed=13, divided=30,
    ),
    elements=ElementPrices(
        int8_sum=15, int8_product=19, int8_prelu=15, int16_sum=24, int16_product=16, int16_slopes=15,
        softmax_pixel=150, softmax=275, tabled_softmax=32, quantizing=22, float_clamp=14,
    ),
    gates=GatePrices(product=0.94, shares=40, cell=123, filter=60, remembered=3),
    compares_words=True, microfrontend_slowness=1,
)  # fmt: skip

ARMV7EM = InstructionSet(
    name="armv7em",
    family="arm",
    macro="MPK_ON_ARMV7EM",
    fpu=True,
    tuned=DspPrices(),
    plain_prices=DSP_PLAIN_PRICES,
    generic_target="generic-m4",
    assembler_directives=(".arch armv7e-m",),
)


def _core(name: str, *, fpu: str, timing: CoreTiming, unicorn_model: str, qemu_machine: str) -> Core:
    flags = cortex_flags(name, f"-mfpu={fpu}", "-mfloat-abi=hard")
    return Core(
        name=name, isa=ARMV7EM, flags=flags, timing=timing, unicorn_model=unicorn_model, qemu_machine=qemu_machine
    )


CORES = (
    _core("cortex-m4", fpu="fpv4-sp-d16", timing=M4_TIMING, unicorn_model="CORTEX_M4", qemu_machine="mps2-an386"),
    # It can issue two instructions at once, and often stalls. The two are taken to cancel out.
    _core("cortex-m7", fpu="fpv5-sp-d16", timing=FLAT_TIMING, unicorn_model="CORTEX_M7", qemu_machine="mps2-an500"),
    _core("cortex-m33", fpu="fpv5-sp-d16", timing=M4_TIMING, unicorn_model="CORTEX_M33", qemu_machine="mps2-an505"),
)

# Without an FPU, quantizing a float costs what it does in C.
_ELEMENTS_WITHOUT_FPU = replace(DSP_PLAIN_PRICES.elements, quantizing=ElementPrices().quantizing)

# No target file names this one. It is found by asking a MicroPython board's chip. It runs the same images as the
# others, but its floats are priced as the software that they are.
M4_WITHOUT_FPU = Core(
    name="cortex-m4-nofp",
    isa=replace(ARMV7EM, fpu=False, plain_prices=replace(DSP_PLAIN_PRICES, elements=_ELEMENTS_WITHOUT_FPU)),
    flags=cortex_flags("cortex-m4+nofp", "-mfloat-abi=soft"),
    timing=M4_TIMING,
    unicorn_model="CORTEX_M4",
    qemu_machine="mps2-an386",
)
