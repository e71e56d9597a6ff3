"""The plain int8 layouts, which serve every core and every shape."""

from enum import IntEnum

from packager.plan.layouts.definition import Layout, Params, Unsigned
from packager.plan.layouts.shared import Factor


class CopyLayout(Layout, id=1, name="copy"):
    """Copies a run of bytes between tensors of any types."""

    byte_count: Unsigned
    offsets: tuple[Unsigned, Unsigned]  # in bytes, by operand: in the output, then in the input


class FilterParams(Params):
    """What the params of every int8 convolution start with."""

    input_zero: int
    output_zero: int
    low: int  # the lowest output
    high: int


class ConvolutionLayout(Layout, id=2, name="convolution"):
    """Convolution, grouped or not; with a 1x1 window, a fully connected layer.

    A block holds 4 channels: int32 bias[4], int32 multiplier[4], int8 shift[4], then
    int8 weights[window height][window width][group_inputs][4].
    """

    filter: FilterParams
    weight_zero: int
    group_inputs: Unsigned  # the channels of one group
    group_outputs: Unsigned


class AdditionParams(Params):
    """Each input, less its zero point, is shifted left and scaled by its factor. Their sum is scaled again."""

    first_zero: int
    output_zero: int
    low: int  # the lowest output
    high: int
    left_shift: Unsigned
    first_factor: Factor
    second_zero: int
    second_factor: Factor
    sum_factor: Factor


class AddLayout(Layout, id=3, name="add"):
    """The sum of two int8 tensors of one shape."""

    add: AdditionParams


class PoolMode(IntEnum):
    AVERAGE = 0
    MAXIMUM = 1
    RESCALED_SUM = 2  # only for global_pool


class PoolLayout(Layout, id=4, name="pool"):
    """The average or the maximum of each channel over a window. Taps in the padding do not count."""

    mode: PoolMode
    low: int  # the lowest output
    high: int


class GlobalPoolLayout(Layout, id=5, name="global_pool"):
    """Pools over all pixels. It steps through the input's rows, with one int32 for each channel in the scratch."""

    mode: PoolMode
    low: int  # the lowest output
    high: int
    start: int  # what each channel's total starts from
    factor: Factor  # for a rescaled sum; for an average, its multiplier is the divisor
    output_zero: int


class SoftmaxLayout(Layout, id=6, name="softmax"):
    """Over the channels of each pixel, from int8 to int8 or int16."""

    factor: Factor  # from a difference to the pixel's maximum, to Q5.26
    lowest_difference: int  # any lower one counts as nothing
