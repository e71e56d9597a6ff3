"""The int8 layouts for Xtensa cores with MAC16, a unit that adds up products of 16 bits.

A tiled layout's block holds 4 channels: their weights, then int32 bias[4], uint32 multiplier[4] and int8 shift[4].
The weights have no zero point. A bias has folded in the input's zero point and all else that is constant in its
layout's sums.

A multiplier's top bit is not part of it, but marks a channel that the assembly cannot rescale. The writer must set it
unless the rest is at least 2^30, the shift is from -21 to -1, no sum can reach 2^29 in size, and the output's zero
point lies between its lowest and highest value.
"""

from packager.plan.layouts.definition import Layout, Unsigned
from packager.plan.layouts.int8 import FilterParams


class Mac16ConvolutionLayout(Layout, id=116, name="mac16_convolution"):
    """Convolution without groups of channels, or a fully connected layer, on tiles of 1 to 16 pixels.

    The depth is window height * window width * input channels, rounded up to a multiple of 4 with weights of zero. The
    weights are bytes [4][depth]: signed at the odd places, and with 128 added at the even ones. Besides the products,
    a sum holds 128 times the odd bytes' total, less 16384 for each even byte, plus 255 / 256 of the even bytes' total,
    rounded down. The bias takes these off.

    The scratch has 2 * depth * tile_pixels + 8 bytes, and `depth` more for tiles of over 2 pixels.
    """

    filter: FilterParams
    tile_pixels: Unsigned


class Mac16DepthwiseLayout(Layout, id=117, name="mac16_depthwise"):
    """Depthwise convolution of an input that is not constant, on tiles of 1 to 16 pixels.

    The weights are int8 [4][taps], column by column of the window, with zeros up to a multiple of 9 taps. They multiply
    the inputs plus 128, which the bias takes off.

    A tile ends early where its windows would take more than `slots` input pixels, which must be enough for one window.
    The scratch has 12 * slots + 32 + input channels bytes, rounded up to a multiple of 4.
    """

    filter: FilterParams
    tile_pixels: Unsigned
    slots: Unsigned
    depth_multiplier: Unsigned


class Mac16DenseLayout(Layout, id=118, name="mac16_dense"):
    """Convolution without groups of channels, or a fully connected layer, a pixel at a time.

    A block holds one channel: int32 bias, uint32 multiplier, int32 shift, and then its weights as in mac16_convolution.
    Its sums hold what that layout's do, but rounded down for each 64 weights apart.

    The scratch has `depth` bytes. It may have none where the input's channels are a multiple of 4, and the window is
    one pixel that never lies in the padding.
    """

    filter: FilterParams
