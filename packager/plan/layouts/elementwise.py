"""Functions of single elements and of single pixels, and reductions.

A layout with one input has it in the output's shape, unless it is a reduction. Where there are two, a and b, the
height, width and channels of each are the output's or 1. Only reductions use scratch.
"""

from enum import IntEnum

from packager.plan.layouts.definition import Layout, Params, Unsigned
from packager.plan.layouts.shared import Factor, SmallFactor


class OutputLimits(Params):
    """A result is clamped, and then the output's zero point is added."""

    lowest: int  # counted from the zero point
    highest: int
    zero: int


class LookupLayout(Layout, id=16, name="lookup"):
    """Any function between types of one byte. The block holds its 256 results, by the input's bits."""


class RequantizeLayout(Layout, id=17, name="requantize"):
    """Between integer types, with a slope on each side of the input's zero point."""

    limits: OutputLimits
    input_zero: int
    upper_factor: Factor  # for inputs from the zero point up
    lower_factor: Factor
    lower_sign: int  # what a result of the lower factor is multiplied by


class AnyFactor(Params):
    left_shift: Unsigned
    then: SmallFactor


class SlopesInt16Layout(Layout, id=84, name="slopes_int16"):
    """As requantize, from int16 with a zero point of 0, to all of the range of int16 or int8."""

    upper_factor: AnyFactor  # for inputs from 0 up
    lower_factor: AnyFactor
    output_zero: int  # for int8


class QuantizeLayout(Layout, id=18, name="quantize"):
    """From float32 to a type of one or two bytes, with ties going away from zero."""

    limits: OutputLimits
    scale: float


class DequantizeLayout(Layout, id=19, name="dequantize"):
    """From an integer type to float32."""

    input_zero: int
    scale: float


class CastLayout(Layout, id=20, name="cast"):
    """Between any types but int64. A float is cut towards zero and saturates at 32 bits; an integer wraps."""


class CastInt64Layout(Layout, id=39, name="cast_int64"):
    """To or from int64. A float is cut towards zero and saturates at 64 bits; an integer wraps."""


class Algebraic(IntEnum):
    CLAMP = 0  # to [p, q]
    LEAK = 1  # multiplies what is not positive by p
    ABSOLUTE = 2
    NEGATE = 3
    SQUARE = 4
    FLOOR = 5
    CEILING = 6
    ROUND = 7  # to the even number on a tie
    HARD_SWISH = 8
    ROOT = 9
    INVERSE_ROOT = 10


class AlgebraicFloatLayout(Layout, id=21, name="algebraic_float"):
    """A function of one float32 that needs no series."""

    function: Algebraic
    p: float
    q: float


class Transcendental(IntEnum):
    EXP = 0
    LOG = 1
    LOGISTIC = 2
    TANH = 3
    ELU = 4
    GELU = 5
    GELU_BY_TANH = 6


class TranscendentalFloatLayout(Layout, id=22, name="transcendental_float"):
    """A function of one float32 that needs a series. These have a layout of their own for the code that they bring."""

    function: Transcendental


class SigmoidInput(Params):
    """(x * multiplier) >> right_shift, with ties going up, takes an int16 to steps of 1 / (3 * 4096)."""

    multiplier: int
    right_shift: Unsigned


class SigmoidInt16Layout(Layout, id=23, name="sigmoid_int16"):
    """The logistic function or tanh in int16. The block holds the former as uint16[256], in steps of 1 / 24."""

    is_tanh: bool
    input: SigmoidInput


class RsqrtInt16Layout(Layout, id=24, name="rsqrt_int16"):
    """1 / sqrt(x) in int16."""

    factor: Factor  # from a result with 20 fraction bits to the output


class SoftmaxInt16Layout(Layout, id=25, name="softmax_int16"):
    """Over the channels of each pixel.

    The block holds two tables of int16[513]: exp(x) on [-10, 0] and 1 / (1 + x) on [0, 1].
    """

    factor: Factor  # from a difference to the pixel's maximum, to steps of 10 / 65535


class TabledSoftmaxLayout(Layout, id=85, name="tabled_softmax"):
    """Over the channels of each pixel, from int8 to int8.

    The block holds int32[256]: the exponential, in Q0.31, of an input that lies so many steps below the maximum.
    """


class SoftmaxFloatLayout(Layout, id=26, name="softmax_float"):
    """The softmax or its logarithm, over the channels of each pixel."""

    logarithmic: bool
    beta: float


class LogSoftmaxInt8Layout(Layout, id=27, name="log_softmax_int8"):
    """Over the channels of each pixel."""

    factor: Factor  # from a difference to the pixel's maximum, to Q5.26
    lowest_difference: int  # any lower one counts as nothing
    inverse_factor: Factor


class NormalizeInt8Layout(Layout, id=28, name="normalize_int8"):
    """Divides the channels of each pixel by their Euclidean length."""

    input_zero: int


class NormalizeFloatLayout(Layout, id=29, name="normalize_float"):
    """Divides the channels of each pixel by their Euclidean length."""


class Operation(IntEnum):
    ADD = 0
    SUBTRACT = 1
    SQUARED_DIFFERENCE = 2
    MULTIPLY = 3
    DIVIDE = 4
    PRELU = 5  # a * b where a is negative, and else a
    MINIMUM = 6
    MAXIMUM = 7


class BinaryParams(Params):
    """What every integer operation on a and b needs."""

    limits: OutputLimits
    first_zero: int
    second_zero: int
    result_factor: Factor


class OperationParams(Params):
    """Sums and differences shift and scale each input first. PRELU scales a by its factor where it leaves a."""

    binary: BinaryParams
    operation: Operation
    left_shift: int
    first_factor: Factor
    second_factor: Factor


class ArithmeticLayout(Layout, id=30, name="arithmetic"):
    """Any operation on int8 or int16."""

    exact: OperationParams


class SumInt8Layout(Layout, id=31, name="sum_int8"):
    """Int8 a + b or a - b, from an estimate: (first_weight * a + second_weight * b + offset) >> fraction_bits.

    The output is that, within the limits, unless the bits shifted out are below `doubt`. Then it is the output of
    `arithmetic`.
    """

    exact: OperationParams
    first_weight: int
    second_weight: int
    offset: int
    fraction_bits: Unsigned
    doubt: Unsigned


class ProductInt8Layout(Layout, id=32, name="product_int8"):
    """Int8 a * b, where the result's factor has a shift from -22 to -1."""

    binary: BinaryParams


class SumInt16Layout(Layout, id=77, name="sum_int16"):
    """Int16 sum_factor(a_weight * a + b_sign * b_factor(2^15 * b)), for a sum or a difference with zero points of 0.

    The input a has the larger scale, whose factor is exactly one half and so needs no rounding.
    """

    b_operand: Unsigned  # 1 or 2
    a_weight: int
    b_sign: int
    b_factor: SmallFactor
    sum_factor: SmallFactor
    low: int  # the lowest output


class ProductInt16Layout(Layout, id=78, name="product_int16"):
    """Int16 a * b, with zero points of 0."""

    factor: SmallFactor
    low: int  # the lowest output


class PreluInt8Layout(Layout, id=79, name="prelu_int8"):
    """Int8 a * b where a is below its zero point. The block's 256 bytes are the results for each a from there up."""

    input_zero: int
    slope_zero: int
    output_zero: int
    factor: SmallFactor


class ArithmeticFloatLayout(Layout, id=33, name="arithmetic_float"):
    """Any operation on float32."""

    operation: Operation
    low: float  # the lowest output
    high: float


class ReductionAxis(Params):
    count: Unsigned
    stride: Unsigned  # in elements


class ReductionAxes(Params):
    """The axes within a row of the input, innermost first. Those that are not needed have a count of 1.

    A reduction steps through the input's rows. With no scratch, each row gives a row of the output. Otherwise the rows
    are reduced too, with one word for each output in the scratch.
    """

    kept: tuple[ReductionAxis, ReductionAxis, ReductionAxis]
    reduced: tuple[ReductionAxis, ReductionAxis, ReductionAxis]


class ReduceMode(IntEnum):
    SUM = 0
    MAXIMUM = 1
    MINIMUM = 2
    WHERE_MAXIMUM = 3  # where it first occurs on the innermost reduced axis
    WHERE_MINIMUM = 4


class ReduceLayout(Layout, id=34, name="reduce"):
    """A reduction of any type, except that a sum cannot take float32."""

    axes: ReductionAxes
    mode: ReduceMode
    limits: OutputLimits  # these three serve only a sum
    start: int  # what it starts from
    factor: Factor


class ReduceFloatLayout(Layout, id=35, name="reduce_float"):
    """The sum of float32 values, divided by a constant."""

    axes: ReductionAxes
    divisor: float
