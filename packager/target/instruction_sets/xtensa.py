"""Espressif's Xtensa cores. All have the same base, and the ESP32 and the ESP32-S3 have options that the S2 lacks.

Both runtimes hold a kernel for every layout, so either runs any image.
"""

from dataclasses import dataclass

from packager.target.instruction_sets.definition import Core, InstructionSet
from packager.target.instruction_sets.plain_prices import PlainPrices, PoolPrices
from packager.target.instruction_sets.scalar_prices import SCALAR_C_PRICES, ScalarPrices
from packager.target.instruction_sets.timing import CoreTiming


@dataclass(frozen=True, kw_only=True)
class Mac16Prices(ScalarPrices):
    """The scalar kernels, in plain C, take the layers that the MAC16 ones cannot."""

    folder = "mac16"

    tiled_step: float
    # Rescaling an output: after a ReLU, and otherwise. On tiles, a marked output pays neither.
    quick_output: float
    exact_output: float
    # Gathering a window: each row, each that meets the padding, each byte that is copied, and each that is widened.
    gathered_pixel: float
    gathered_row: float
    padded_row: float
    gathered_byte: float
    widened_element: float
    # A convolution: for each tile and channel, each output, each weight in a large tile, each product in a small one.
    convolution_lane: float
    product_sum: float
    masked_weight: float
    direct_product: float
    # A pixel at a time: each pixel, each chunk of each batch, each chunk of each channel, and each output.
    chunked_pixel: float
    chunk: float
    chunk_sum: float
    dense_output: float
    # A depthwise layer notes a tile's windows, and spreads each slot for each block, as a word or by bytes.
    noted_pixel: float
    noted_run: float
    noted_slot: float
    spread_word: float
    spread_bytes: float
    # For each tile and channel, and for each pass of nine taps: once, and for each pixel.
    depthwise_lane: float
    lane_pass: float
    tap_pass: float


# Fitted, but for those of the scalar convolution, which no trial pays.
_MAC16_PRICES = Mac16Prices(
    step=320, pixel=85, block=79, lane=75, output=35, marked_output=69,
    pair_weight=13.5, half_pair_weight=13.5, tap_weight=30, half_tap_weight=30, shared_tap_weight=30,
    packed_row=41, inner_packed_row=41, packed_element=7.2, noted_row=23, noted_tap=9, copied_row=77, copied_byte=5.9,
    slid_row=163, slid_run=117, slid_channel=77, slid_padding=16, slid_output=24, slid_column=14.9,
    dense_pixel=2, dense_input=2.8, dense_weight=3.54, dense_block=300,
    clipped_row=7, patch_run=90, patch_row=10, patch_byte=4.3, filled_byte=1,
    added_row=168, added_element=25, doubted_element=208,
    tiled_step=388, quick_output=16.6, exact_output=22.1,
    gathered_pixel=149, gathered_row=26, padded_row=66, gathered_byte=4.7, widened_element=4.1,
    convolution_lane=75, product_sum=12.7, masked_weight=1.23, direct_product=1.56,
    chunked_pixel=129, chunk=63, chunk_sum=15.3, dense_output=31,
    noted_pixel=24, noted_run=175, noted_slot=16.6, spread_word=11, spread_bytes=22.3,
    depthwise_lane=77, lane_pass=37, tap_pass=17.6,
)  # fmt: skip

_PLAIN_PRICES = PlainPrices(
    pools=PoolPrices(
        step=118, row=139, pixel=44, clamped=8.5,
        compared_tap=9, compared_byte=12.9,
        four_run=18.8, summed_four=18.8, lone_run=9.8, summed_lone=8.9, averaged=33, rescaled=54,
        global_step=169, global_compared=8.1, total=25,
    ),
)  # fmt: skip

XTENSA = InstructionSet(
    name="xtensa",
    family="xtensa",
    macro="MPK_ON_ANY",
    fpu=False,
    plain_c=True,
    tuned=SCALAR_C_PRICES,
    plain_prices=_PLAIN_PRICES,
)
# With an FPU, the 16-bit multiply-accumulate unit and zero-overhead loops.
XTENSA_MAC16 = InstructionSet(
    name="xtensa_mac16",
    family="xtensa",
    macro="MPK_ON_XTENSA_MAC16",
    fpu=True,
    plain_c=True,
    tuned=_MAC16_PRICES,
    plain_prices=_PLAIN_PRICES,
)

_TIMING = CoreTiming(mean_cycles=1.3)  # assumed, for taken branches and for loads whose result is awaited

# The bundled compiler has no back end for these, so tools/build_xtensa.py builds their code ahead.
CORES = (
    Core(name="xtensa", isa=XTENSA, flags=(), timing=_TIMING, qemu_machine="sim"),
    Core(name="xtensa-mac16", isa=XTENSA_MAC16, flags=(), timing=_TIMING, qemu_machine="sim"),
)
