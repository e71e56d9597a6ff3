"""The int16 and float32 layers, transposed convolutions and matrix products."""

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


class Int16ConvolutionLayout(Layout, id=74, name="int16_convolution"):
    """An int16 convolution without groups of channels, on a tile of pixels whose windows are copied to the scratch.

    A window's inputs form pairs, and weights of zero fill the last. The scratch has a word for each pair and pixel.

    A block holds 2 channels: int64 bias[2], int32 multiplier[2], int8 shift[2], uint16 is_quick, and then
    int8 weights[inputs][2]. A quick block has wide sums that fit 32 bits with their biases, and shifts from -31 to -2.
    """

    bounds: WideBounds
    wide_sums: bool  # as in integer_filter
    tile: Unsigned  # pixels, from 1 to 3
    in_place: bool  # it needs no scratch: the tile is one input pixel, with an even number of channels


class Int16DepthwiseLayout(Layout, id=75, name="int16_depthwise"):
    """An int16 depthwise convolution of at least 4 channels, whose outputs are all quick as in int16_convolution.

    A block holds 4 channels, and the last one the last four: for each, int32 bias, int16 multiplier and int16 shift;
    then int8 weights[window height][window width][4].

    With a depth multiplier m, those are the input's channels, and each four have m blocks in a row. Block j of them
    gives the output channel c * m + j for each of its channels c.
    """

    bounds: WideBounds
    depth_multiplier: int | None = None


class Phase(Params):
    """One ordinary convolution, with strides of 1, among those that make up a transposed one."""

    layout: Unsigned
    first_param: Unsigned  # counted from the first of the whole layer
    param_count: Unsigned
    constants: Unsigned  # where its blocks start in the layer's one block
    block_bytes: Unsigned
    block_count: Unsigned
    height: Unsigned  # these four are its window's
    width: Unsigned
    pad_top: Unsigned
    pad_left: Unsigned


class PhasesLayout(Layout, id=76, name="phases"):
    """A transposed convolution, as an inner layer for each phase. Those may have any layout that runs no other.

    There is a phase for each output pixel (y, x) below the window's strides, in raster order. It reads the whole input,
    and gives that pixel and all that lie a whole number of strides from it. The program is a Phase for each, and then
    their params.

    The scratch starts with a band of the first phase's rows, in whole words. The rest is the inner layers' scratch.
    """

    band: Unsigned  # the rows of a phase that are computed at a time
    program: tuple[Unsigned, ...]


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
