"""The int8 layouts for cores with a 32-bit multiplier and no SIMD: Armv6-M, RV32, Xtensa and x64.

The filters' biases have the input's zero point folded in. A multiplier's top bit is not part of it, but marks a
channel that the quick rescaling cannot take. The writer must set it unless the shift is from -21 to -1, no sum can
reach 2^29 in size, and the output's zero point lies between its lowest and highest value.
"""

from packager.plan.layouts.definition import Layout, Unsigned
from packager.plan.layouts.int8 import AdditionParams, FilterParams


class ScalarConvolutionLayout(Layout, id=104, name="scalar_convolution"):
    """Convolution without groups of channels, on tiles of 4 pixels.

    The depth is window height * window width * input channels, rounded up to even. A block holds 8 channels:
    int32 bias[8], uint32 multiplier[8], int8 shift[8], int8 weights[depth][8]. Weights 2i and 2i + 1 of a channel are
    never both -128.

    The scratch has 8 * depth bytes, plus 128 or twice window width * input channels, whichever is more.
    """

    filter: FilterParams


class ScalarDepthwiseLayout(Layout, id=105, name="scalar_depthwise"):
    """Depthwise convolution of an input that is not constant, on tiles of 4 pixels.

    Blocks are those of scalar_convolution, with the window's taps for the depth. The scratch has
    16 * taps + 128 + input channels bytes, rounded up to a multiple of 4.
    """

    filter: FilterParams
    depth_multiplier: Unsigned
    weight_zero: int


class ScalarDenseLayout(Layout, id=106, name="scalar_dense"):
    """Convolution or a fully connected layer, a pixel at a time.

    A block holds 4 channels: int32 bias[4], uint8 weights[depth][4] with 128 added, then, if per_channel,
    uint32 multiplier[4] and int8 shift[4]. The scratch has `depth` bytes, or none where the window is one pixel that
    never lies in the padding.
    """

    filter: FilterParams
    weight_offset: Unsigned  # the weights' zero point, plus 128
    per_channel: bool
    shared_multiplier: Unsigned  # these two serve all channels, unless per_channel
    shared_shift: int


class ScalarAddLayout(Layout, id=107, name="scalar_add"):
    """As add, from an estimate: (first_weight * first + second_weight * second + offset) >> 16.

    Where the bits shifted out are below `doubt`, the output is worked out as add does.
    """

    add: AdditionParams
    first_weight: Unsigned
    second_weight: Unsigned
    offset: Unsigned
    doubt: Unsigned


class ScalarSlidingLayout(Layout, id=111, name="scalar_sliding"):
    """Depthwise convolution with a window of 3 by 3, of an input that is not constant, a row at a time.

    Across, the stride is 1 or 2, there is no dilation, and only the window's outer columns may lie in the padding.
    There is no scratch.

    A block holds one channel: int32 bias, uint32 multiplier, and int8 rows[3][4]. Each row starts with its three
    weights. The first ends with the shift, and the second with the weights' zero point.
    """

    filter: FilterParams
    depth_multiplier: Unsigned
