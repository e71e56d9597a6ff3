"""For cores with Helium.

Biases have the input's zero point folded in, and the padding counts as that zero point. A rescale serves four
channels: int32 multiplier[4], then int8 shift[4].
"""

from enum import IntEnum

from packager.plan.layouts.definition import Layout, Params, Unsigned
from packager.plan.layouts.int8 import AdditionParams, FilterParams


class HeliumMode(IntEnum):
    RECTIFIED = 0  # no shift goes left and no output lies below its zero point, so negative sums need not round exactly
    ANY_SHIFT = 1
    ONE_RESCALE = 2  # any shift, from shared_rescale, and the blocks have no rescale; not for depthwise layers
    WEIGHT_ZERO = 3  # any shift, and weight_offset is added to every weight; a depthwise layer has at most 256 taps


class HeliumSharedRescale(Params):
    """A rescale, just as a block would hold it."""

    multipliers: tuple[int, int, int, int]
    shifts: Unsigned  # a byte for each channel


class HeliumFilterParams(Params):
    filter: FilterParams
    mode: HeliumMode
    shared_rescale: HeliumSharedRescale | None = None
    weight_offset: int | None = None


class HeliumPointwiseLayout(Layout, id=92, name="helium_pointwise"):
    """Each output pixel from the input pixel at the same place; also a fully connected layer.

    The depth is cut into chunks of 16 bytes, and a tail of 1 to 16. A block holds 4 channels: int8 weights[4][tail],
    int8 weights[chunks][4][16], int32 bias[4], a rescale.
    """

    helium: HeliumFilterParams


class HeliumConvolutionLayout(Layout, id=93, name="helium_convolution"):
    """Convolution without groups of channels. It gathers as many pixels' windows at a time as the scratch holds.

    Blocks are those of helium_pointwise, with the window's bytes for the depth.
    """

    helium: HeliumFilterParams


class HeliumDepthwiseLayout(Layout, id=94, name="helium_depthwise"):
    """Depthwise convolution with a depth multiplier of up to 16.

    A block serves 16 input channels, and has a part for each of their multiples: int32 bias[4][4],
    int8 weights[taps][16], four rescales. Element k of bias or rescale j is for channel 4k + j. Up to 8 input channels
    are repeated in turn to fill the 16.

    Taps pair up from the last. No channel has two weights of -128 in a pair, and no sum leaves 32 bits. The scratch has
    a word for each tap, then a byte for each input channel.
    """

    helium: HeliumFilterParams


class HeliumAddLayout(Layout, id=95, name="helium_add"):
    """As add, where the left shift is 20 and the first input's factor is one half.

    The second input's factor does not shift left, and the sum's shifts right.
    """

    add: AdditionParams
    first_operand: Unsigned  # the one, 1 or 2, that those params call the first
