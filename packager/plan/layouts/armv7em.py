"""For cores with Arm's DSP extension.

A rescale here is a doubled multiplier and a shift. The first is twice the usual multiplier, less 2^32. The shift
goes right, by 1 or more, except that with "any shift" it may be 0, or negative to go left before the multiplication.
Biases have the input's zero point folded in, and the padding counts as that zero point.

A group is four consecutive input bytes. A pair is two output channels whose weights are stored together: for one
group, four halfwords, for bytes 0, 2, 1 and 3, each 256 * the second channel's weight + the first's. The second
channel's sum without its bias must fit in 24 bits. convolution_tiles.S explains how the two sums come apart again.
"""

from enum import IntFlag

from packager.plan.layouts.definition import Layout, Params, Unsigned
from packager.plan.layouts.int8 import FilterParams


class DspConvolutionLayout(Layout, id=80, name="armv7em_convolution"):
    """Convolution without groups of channels, on a tile of pixels that is first widened into the scratch.

    A window's row is one run of bytes or, with a horizontal dilation, one run for each tap. Weights of zero fill each
    run to whole groups. The scratch has 8 bytes for each group and pixel. A block holds a pair of channels:
    int32 256 * first bias + first shift, the pair's weights, int32 256 * second bias + second shift,
    int32 doubled_multiplier[2].

    Where the weights have a zero point, that fills the runs, and there is one more group. Its inputs are four halfwords
    that add up to those of all the others, of which there are at most 1024, and each of its weights is minus the zero
    point.
    """

    filter: FilterParams
    tile: Unsigned  # pixels, from 1 to 3
    weight_zero: int | None = None


class DenseFlag(IntFlag):
    BYTE_WEIGHTS = 1  # the channels are not paired, and may have any shift
    COPIES_WINDOW = 2  # to the scratch; without it, the window is the pixel at the same place


class DspDenseLayout(Layout, id=81, name="armv7em_dense"):
    """Convolution without groups of channels, one pixel at a time and straight from bytes.

    The window's bytes, at least four, form groups. Where they do not divide by four, the second group starts early,
    and the first has weights of zero for the bytes that they share.

    A block holds 4 channels: for each group the weights of two pairs, or int8 weights[4 channels][4]; then
    int32 bias[4]; then, where shared_shifts is 0, int32 doubled_multiplier[4] and int8 shift[4].
    """

    filter: FilterParams
    flags: DenseFlag
    shared_multiplier: int  # doubled, for all channels
    shared_shifts: Unsigned  # their one shift, in each of four bytes
    weight_zero: int | None = None


class DspDepthwiseLayout(Layout, id=82, name="armv7em_depthwise"):
    """Depthwise convolution with any depth multiplier, to at least 4 channels.

    A block holds 4 channels, the last one the last four: int32 bias[4], int8 weights, int32 doubled_multiplier[4],
    int8 shift[4]. Where the number of taps is odd, the weights start with the first tap's four. Two taps s and t then
    take eight bytes, by channel: s0 s1 t0 t1 s2 s3 t2 t3.

    The scratch has a word for each tap, a byte for each channel if the window ever leaves the input, and with a depth
    multiplier above 1 a byte for each tap and channel.
    """

    filter: FilterParams
    any_shift: bool  # weights with a zero point need it too
    weight_zero: int | None = None


class DspRescale(Params):
    doubled_multiplier: Unsigned
    right_shift: Unsigned


class DspAddLayout(Layout, id=83, name="armv7em_add"):
    """sum_rescale(2^19 * a + a_offset + b_rescale(2^20 * b + b_offset)), for two int8 tensors of one shape.

    The input a has the larger scale, whose factor is exactly one half and so needs no rounding.
    """

    b_operand: Unsigned  # 1 or 2
    output_zero: int
    low: int  # the lowest output
    high: int
    b_offset: Unsigned
    b_rescale: DspRescale
    a_offset: Unsigned
    sum_rescale: DspRescale


class DspSlidingLayout(Layout, id=88, name="armv7em_sliding"):
    """A 3x3 depthwise convolution with any depth multiplier, one channel of a row at a time. It has no scratch.

    Across, its stride is 1 or 2, it has no dilation, and each side has at most one column of padding. The output has
    at least 2 columns and at most 65535 channels. With a stride of 2, its zero point is -128.

    A block holds one channel: int32 doubled_multiplier, int16 shift, int16 the weight of tap 8 less the weights' zero
    point, int32 bias, and int8 weights for the taps 0 1 3 4 2 6 5 7. The taps are counted row by row.
    """

    filter: FilterParams
    weight_zero: int


class DspStrand(Params):
    """Where its first tap lies, in the input's rows and columns from the window's top left."""

    row: Unsigned
    column: Unsigned


class DspLine(Params):
    low: DspStrand
    high: DspStrand


class DspStrandsLayout(Layout, id=89, name="armv7em_strands"):
    """Depthwise convolution with any depth multiplier, from at least 4 channels, a strip of a row at a time.

    A strand is `strand_taps` taps in one row, each a stride to the right of the one before. A line is two strands. The
    lines' taps stand for the window's, with weights of zero where they are not among them. The weights have no zero
    point.

    A block holds 4 input channels, the last one the last four, with a record for each of their output channels:
    int32 bias, the weights of each line, int32 doubled_multiplier, int32 shift. A line's weights for two taps s and t
    take four bytes: the low strand's s and t, then the high one's. An odd last tap takes an int16 for each strand.

    The scratch has 24 * (strip + strand_taps - 1) bytes for each line, and a byte for each input channel.
    """

    filter: FilterParams
    strip: Unsigned  # pixels, from 4 to the output's width; a row's last strip may be shorter, but has at least 4 too
    strand_taps: Unsigned  # from 3 to 5
    lines: tuple[DspLine, ...]
