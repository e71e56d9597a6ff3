"""The int16 and float32 layers, transposed convolutions and matrix products. Ids 52 to 67."""

from packager.plan.layouts.definition import Layout, Params, Unsigned
from packager.plan.layouts.shared import Factor, StridedAxis


class WideBounds(Params):
    """The lowest and highest output, less its zero point; for float32, the bits of floats on either side of zero."""

    low: int
    high: int


class WideFilterParams(Params):
    """What the params of both filters start with.

    A transposed window moves one pixel at a time over the input with stride - 1 zeros between its pixels. It starts at
    pad - (size - 1) from the output pixel, and has no dilation.
    """

    bounds: WideBounds
    depth: Unsigned  # the input channels of a group, or 0 for a depthwise layer
    transposed: bool


class FloatFilterLayout(Layout, id=52, name="float_filter"):
    """A float32 convolution of any kind; with a 1x1 window, a fully connected layer.

    A block holds up to 4 channels of one group: uint32 first input channel, first output channel and number of
    channels; float bias[4]; float weights[window height][window width][depth][4]. In a depthwise layer each of the 4
    channels reads its own input channel, and the weights are as for a depth of 1.
    """

    filter: WideFilterParams


class IntegerFilterLayout(Layout, id=53, name="integer_filter"):
    """As float_filter, from int16 to int16 or, unless it is depthwise, from int8 to int8.

    After its three words a block holds int64 bias[4], int32 multiplier[4], int8 shift[4] and int8 weights.
    """

    filter: WideFilterParams
    input_zero: int  # for int8
    output_zero: int
    wide_sums: bool  # rescales 64 bits of each sum and not 32, with multipliers that are rounded to 16 bits


class WidePoolParams(Params):
    bounds: WideBounds
    takes_maximum: bool  # and not the average


class FloatPoolLayout(Layout, id=54, name="float_pool"):
    """The average or the maximum of each channel over a window. Taps in the padding do not count."""

    pool: WidePoolParams


class Int16PoolLayout(Layout, id=55, name="int16_pool"):
    """As float_pool, for int16."""

    pool: WidePoolParams


class FloatMatmulLayout(Layout, id=56, name="float_matmul"):
    """Each output in turn is a sum of products of the two inputs' elements.

    There are 1 to 10 axes, with the stride in each input in elements. The first is summed over, and the others go
    through the output.
    """

    axes: tuple[StridedAxis, ...]


class IntegerMatmulLayout(Layout, id=57, name="integer_matmul"):
    """As float_matmul, for int8 or int16. Int16 rescales 64 bits, with a multiplier that is rounded to 16."""

    first_zero: int
    second_zero: int
    output_zero: int
    factor: Factor
    axes: tuple[StridedAxis, ...]
