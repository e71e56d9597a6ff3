"""The prices of the kernels for cores with a 32-bit multiplier and no SIMD, which several instruction sets share."""

from dataclasses import dataclass
from typing import ClassVar

from packager.target.instruction_sets.definition import TunedPrices


@dataclass(frozen=True, kw_only=True)
class ScalarPrices(TunedPrices):
    folder = "scalar"
    slides: ClassVar[bool] = True  # whether depthwise layers may take the layout scalar_sliding
    summed_lanes: ClassVar[int] = 1  # the channels that a tiled convolution sums at once, whether or not they exist

    step: float
    pixel: float
    # For each tile and block, then for each of its lanes and each output.
    block: float
    lane: float
    output: float
    marked_output: float  # more, in any layout, where the quick rescaling cannot take its channel
    # For each weight: in a tile of three or four pixels, and in half a tile, of one or two.
    pair_weight: float
    half_pair_weight: float
    tap_weight: float
    half_tap_weight: float
    shared_tap_weight: float  # with a depth multiplier
    # Gathering a pair of pixels, noting a pixel's taps, and copying a window that meets the padding.
    packed_row: float
    inner_packed_row: float  # instead, away from the edges, where Armv6-M has a loop of its own
    packed_element: float
    noted_row: float
    noted_tap: float
    copied_row: float
    copied_byte: float
    # A depthwise layer that slides. For each row: once, for each of the depth multiplier's runs, for each channel, and
    # for each channel and padded row of the window. Then each output, and each column of inputs.
    slid_row: float
    slid_run: float
    slid_channel: float
    slid_padding: float
    slid_output: float
    slid_column: float
    # A layer that goes a pixel at a time.
    dense_pixel: float
    dense_input: float  # where it is not copied
    dense_weight: float
    dense_block: float
    # Copying its window: each row, once for a row of outputs; each run of columns, and its rows and bytes.
    clipped_row: float
    patch_run: float
    patch_row: float
    patch_byte: float
    filled_byte: float  # first, where it meets the padding
    # A sum of two tensors.
    added_row: float
    added_element: float
    doubted_element: float  # more, where the estimate will not do


# For a core that runs these kernels' C, and not their assembly. They are not fitted: they are RV32's, but for the
# inner loops, which are read off the C as it compiles for Xtensa. Those take as long over half a tile as over
# a whole one.
SCALAR_C_PRICES = ScalarPrices(
    step=270, pixel=55, block=177, lane=24, output=35, marked_output=69,
    pair_weight=13.5, half_pair_weight=13.5, tap_weight=28, half_tap_weight=28, shared_tap_weight=24,
    packed_row=41, inner_packed_row=41, packed_element=7.2, noted_row=41, noted_tap=12, copied_row=33, copied_byte=7,
    slid_row=200, slid_run=50, slid_channel=150, slid_padding=10, slid_output=80, slid_column=8,
    dense_pixel=30, dense_input=2.8, dense_weight=3.55, dense_block=300,
    clipped_row=7, patch_run=90, patch_row=10, patch_byte=4.3, filled_byte=1,
    added_row=135, added_element=21, doubted_element=100,
)  # fmt: skip
