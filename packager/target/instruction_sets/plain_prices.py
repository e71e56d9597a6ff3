"""The prices, in instructions, of the plain kernels, which every instruction set has.

The defaults are for those kernels' C, as it compiles for RV32. An instruction set that has assembly for them, or that
is much slower, states its own prices in its file. `python -m tools.benchmarks.layers --estimates` shows how near the
estimates come.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class PoolPrices:
    """Of the int8 layouts pool and global_pool. `python -m tools.fit_prices` fits them."""

    # A pool over windows: for each step, each row of its output, and each pixel of that.
    step: float = 99
    row: float = 127
    pixel: float = 58
    clamped: float = 10.3  # an output whose range is narrower than an int8's
    # A window's maximum: each tap but the first, and that tap's channels, by bytes or by words.
    compared_tap: float = 10.1
    compared_byte: float = 9.8
    compared_word: float = 0  # only for a core that `compares_words`
    # A sum takes four channels at a time, and the rest alone. Each pays for a run of pixels, and for each pixel in it.
    four_run: float = 18.3
    summed_four: float = 12.5
    lone_run: float = 11.1
    summed_lone: float = 5.6
    # From a sum to an output.
    averaged: float = 29
    rescaled: float = 36
    # A pool over all pixels: each step, each byte that it compares, and starting and storing each channel's total.
    global_step: float = 155
    global_compared: float = 5.3
    total: float = 28


@dataclass(frozen=True, kw_only=True)
class Int16Prices:
    step: float = 195
    row: float = 63  # of the output
    pixel: float = 116  # finding its window
    # A convolution on tiles.
    gathered_run: float = 37
    gathered_input: float = 2.8
    unpaired_input: float = 1.7  # more, where the number of channels is odd
    block: float = 36  # for each tile
    widened_weight: float = 1.8  # for each tile
    product: float = 2.4
    output: float = 24
    slow_part: float = 96  # in a block that is not quick: for each part of a pixel's sums, and once for their rescaling
    # A depthwise convolution, for each block and pixel.
    depthwise_block: float = 121
    depthwise_row: float = 15
    depthwise_tap: float = 20
    # The layout integer_filter, which needs no scratch: for each block and pixel, and each run of inputs in that.
    general_block: float = 350
    general_run: float = 122
    # A pool: for each tap, and then for each channel.
    pooled_tap: float = 0
    compared: float = 9.3
    summed: float = 12
    divided: float = 30


@dataclass(frozen=True, kw_only=True)
class FloatPrices:
    """The defaults are for floats in software."""

    operation: float = 60  # an addition or a multiplication, in a kernel that has no price of its own below
    step: float = 209
    row: float = 66  # of the output
    pixel: float = 161  # finding its window
    # A filter, for each block and pixel.
    block: float = 40
    run: float = 25  # of consecutive inputs
    product: float = 115
    lone_input: float = 0  # more, for one that the end of a run leaves out of a group of four
    depthwise_tap: float = 476
    # A pool: for each tap, and then for each channel.
    pooled_tap: float = 8.2
    compared: float = 14
    summed: float = 64
    divided: float = 305


# Measured on the Cortex-M4, and taken for every core with an FPU.
FPU_PRICES = FloatPrices(
    operation=1.5, step=128, row=69, pixel=98,
    block=55, run=27, product=2.3, lone_input=3.7, depthwise_tap=22,
    pooled_tap=15, compared=12, summed=7.8, divided=10,
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class ElementPrices:
    """For each output, except where a name says otherwise."""

    int8_sum: float = 19
    int8_product: float = 25
    int8_prelu: float = 19
    int16_sum: float = 36
    int16_product: float = 25
    int16_slopes: float = 21
    softmax_pixel: float = 250
    softmax: float = 340
    tabled_softmax: float = 40
    quantizing: float = 52
    float_clamp: float = 14


@dataclass(frozen=True, kw_only=True)
class GatePrices:
    """Of the layouts int8_lstm and int8_svdf."""

    product: float = 3.4
    shares: float = 110  # rescaling the four sums of a unit
    cell: float = 200  # advancing one unit of an LSTM
    filter: float = 60  # of an SVDF
    remembered: float = 8  # for each feature in a filter's memory


@dataclass(frozen=True, kw_only=True)
class PlainPrices:
    pools: PoolPrices = PoolPrices()
    compares_words: bool = False  # whether max pooling takes four channels at a time
    int16: Int16Prices = Int16Prices()
    software_floats: FloatPrices = FloatPrices()  # for a core without an FPU
    elements: ElementPrices = ElementPrices()
    gates: GatePrices = GatePrices()
    # The other kernels have rough estimates where they are lowered, which these adapt to a core.
    integer_product: float = 3.25  # a multiply-accumulate
    division: float = 1  # of two words
    rescale_slowness: float = 1  # against a core that multiplies to 64 bits
    microfrontend_slowness: float = 1.9  # against a core with the DSP extension
