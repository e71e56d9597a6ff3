"""What passes ask about an operator. They ask its rule, and keep no lists of operators."""

import math
from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import dataclass
from enum import Enum

from packager.graph.model import Operator, Quantization, Shape

Check = Callable[[Operator], bool]


def always(op: Operator) -> bool:
    return True


def never(op: Operator) -> bool:
    return False


def unbounded(op: Operator, bounds: list[float]) -> float:
    return math.inf


def largest_operand(op: Operator, bounds: list[float]) -> float:
    return max(bounds)


def first_operand(op: Operator, bounds: list[float]) -> float:
    return bounds[0]


class AxisParams:
    """How an operator states its axes, so that it can do its work on transposed data. axis_params.py has the kinds."""

    def data_positions(self, op: Operator) -> range:
        """Of the operands that have those axes."""
        return range(1)

    def whole_axes(self, op: Operator) -> Collection[int]:
        """Those that must stay one axis. Any other may be divided into several."""
        return []

    def result_shapes(self, op: Operator) -> list[Shape]:
        """With just the data's axes, so one that the operator drops has the size 1."""
        return [result.shape for result in op.outputs]

    def restated(self, op: Operator, origins: Sequence[int]) -> Operator | None:
        """With the options and constants for data whose axis i is the old axis origins[i], or a part of it.

        It still lists the old data and results. None where the operator cannot work on such data.
        """
        return op


@dataclass(frozen=True, kw_only=True)
class Traits:
    """Each default claims nothing, so a trait that is left out can cost an optimization, but never a right result."""

    # Each output value comes from the operands' values at the same place, after broadcasting.
    pointwise: bool = False
    # Otherwise, the axes of its input along which values are combined or moved. None stands for all of them.
    mixed_axes: Callable[[Operator], Container[int]] | None = None
    # It can work on its data with the axes in another order. A pointwise operator need not say so.
    axis_params: AxisParams | None = None
    # A window slides over the height and width of its input; `graph.window` gives the geometry.
    slides: bool = False
    # It works through a sequence one step after another.
    sequential: bool = False
    # Its second and third operands are constant weights and a bias, with one filter for each output channel.
    weighted: bool = False
    # A RELU that follows it may become its fused activation.
    fuses_activation: bool = False
    # It takes 16-bit samples in place of a float input, and still gives floats.
    reads_pcm: bool = False
    # It changes the shape and moves no value.
    only_reshapes: bool = False
    # Its result depends on its operand's shape alone.
    needs_only_shape: bool = False
    # Its result leaps where an input passes a threshold, so nothing before it may be rounded otherwise.
    has_thresholds: bool = False
    # A NaN in its input stands for a missing value, and does not spoil its result.
    takes_missing_values: bool = False
    # Its results lie between 0 and 1, and so can be probabilities.
    squashes: bool = False
    # Its results lie within the range of its operands' real values: it picks among them, averages or converts them.
    keeps_range: bool = False
    # Whether multiplying a channel of its variable operands by a positive gain does just that to its output.
    passes_gains: Check = never
    # The largest magnitude of an int32 result, from those of its operands.
    integer_bound: Callable[[Operator, list[float]], float] = unbounded


class Scaling(Enum):
    """How the quantizer finds the scale of an operator's int8 result. The values are the manual's words."""

    OWN = "int8"
    FIXED = "int8, with a fixed scale"
    SHARED = "int8, with its input's scale"
    # As SHARED, for an operator that only picks among its inputs' values. It makes no difference whether those are
    # rounded before or after it, so it runs in float where its inputs are float anyway.
    SELECTED = "int8 or float, as its input"
    NONE = "No"


@dataclass(frozen=True)
class Int8Form:
    """What the quantizer does with a float operator. Every rule must say, so that none stays float by oversight."""

    scaling: Scaling
    fixed_output: Quantization | None = None  # with Scaling.FIXED
    reason: str = ""  # with Scaling.NONE, why
    # An operator that fails this check stays float.
    suits: Check = always
    # Outside this range of inputs its int8 result does not change, so its input's scale need not cover more.
    saturates_outside: tuple[float, float] | None = None
    # It ignores part of its input's range, which may therefore be clipped on purpose.
    discards: bool = False
    # It divides by its last operand, and stays float where that comes near zero.
    divides: bool = False
    # It can be a step in working out a normalization's divisor, and then stays float with the division.
    leads_to_divisor: bool = False

    def __post_init__(self) -> None:
        assert (self.scaling is Scaling.FIXED) == (self.fixed_output is not None)
        assert (self.scaling is Scaling.NONE) == bool(self.reason)

    @property
    def shares_scale(self) -> bool:
        return self.scaling in (Scaling.SHARED, Scaling.SELECTED)


OWN_SCALE = Int8Form(Scaling.OWN)
SHARED_SCALE = Int8Form(Scaling.SHARED)
SELECTED = Int8Form(Scaling.SELECTED)


def not_quantized(reason: str) -> Int8Form:
    return Int8Form(Scaling.NONE, reason=reason)


NO_INT8_KERNEL = not_quantized("TFLite Micro lacks it in int8")
