"""The geometry of a convolution or a pool. Pairs are (height, width)."""

from dataclasses import dataclass

from packager.errors import InputError
from packager.graph.model import Operator, Shape

Pair = tuple[int, int]


@dataclass(frozen=True)
class Window:
    """Tap k of output position p reads input position p * stride + k * dilation - leading pad."""

    input_size: Pair
    kernel: Pair
    strides: Pair
    dilation: Pair
    pads: tuple[int, int, int, int]  # top, bottom, left, right
    output_size: Pair

    @property
    def span(self) -> Pair:
        """The rows and columns that one dilated kernel covers."""
        return _span(self.kernel[0], self.dilation[0]), _span(self.kernel[1], self.dilation[1])


def window(op: Operator) -> Window:
    """The window of a convolution or a pool.

    For TRANSPOSE_CONV it is that of the convolution being transposed, so `input_size` is the operator's output.
    """
    if op.kind == "TRANSPOSE_CONV":
        _, height, width, _ = requested_shape(op)
        size = height, width
    else:
        size = op.input(0).shape[1], op.input(0).shape[2]
    if op.kind.endswith("POOL_2D"):
        kernel = op.options.get("filter_height", 0), op.options.get("filter_width", 0)
    else:
        kernel = op.input(1).shape[1], op.input(1).shape[2]
    strides = op.options.get("stride_h", 0), op.options.get("stride_w", 0)
    dilation = op.options.get("dilation_h_factor", 1), op.options.get("dilation_w_factor", 1)
    if min(*kernel, *strides, *dilation) < 1:
        raise InputError(f"The kernel {kernel}, strides {strides} and dilation {dilation} must all be at least 1.")
    span = _span(kernel[0], dilation[0]), _span(kernel[1], dilation[1])
    top, bottom, left, right = pads = _pads(op, size, span, strides)
    padded = size[0] + top + bottom, size[1] + left + right
    if padded[0] < span[0] or padded[1] < span[1]:
        raise InputError(f"The window spans {span}, which is more than the padded input's {padded}.")
    output_size = (padded[0] - span[0]) // strides[0] + 1, (padded[1] - span[1]) // strides[1] + 1
    return Window(size, kernel, strides, dilation, pads, output_size)


def requested_shape(op: Operator) -> Shape:
    """A TRANSPOSE_CONV's shape operand. Where that is not constant the stored shape counts, as in TFLite Micro."""
    requested = op.input(3).data
    return op.output.shape if requested is None else tuple(map(int, requested))


def same_pads(size: int, span: int, stride: int) -> Pair:
    """SAME padding before and after one axis; an odd cell goes after."""
    total = max(0, (size - 1) // stride * stride + span - size)
    return total // 2, total - total // 2


def _span(kernel: int, dilation: int) -> int:
    return (kernel - 1) * dilation + 1


def _pads(op: Operator, size: Pair, span: Pair, strides: Pair) -> tuple[int, int, int, int]:
    padding = op.options.get("padding", "SAME")
    if padding == "VALID":
        return 0, 0, 0, 0
    if padding == "SAME":
        return *same_pads(size[0], span[0], strides[0]), *same_pads(size[1], span[1], strides[1])
    if padding != "EXPLICIT":
        raise InputError(f"The padding must be SAME or VALID, not {padding}.")
    top, bottom, left, right = map(int, op.options["explicit_padding"])
    if min(top, bottom, left, right) < 0:
        raise InputError("The padding must not be negative.")
    return top, bottom, left, right
