"""The geometry of a convolution or a pool. Pairs are (height, width)."""

from dataclasses import dataclass

from packager.errors import InputError
from packager.graph.model import Operator, Shape

Pair = tuple[int, int]


@dataclass(frozen=True)
class WindowGeometry:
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
        return _span(self.kernel, self.dilation)


def window(op: Operator) -> WindowGeometry:
    """The window of a convolution or a pool whose input and weights have four dimensions.

    For TRANSPOSE_CONV it is that of the convolution being transposed, so `input_size` is the operator's output.
    """
    _, height, width, _ = requested_shape(op) if op.kind == "TRANSPOSE_CONV" else op.input(0).shape
    kernel = _kernel(op)
    strides = (op.options.get("stride_h", 0), op.options.get("stride_w", 0))
    dilation = (op.options.get("dilation_h_factor", 1), op.options.get("dilation_w_factor", 1))
    if min(*kernel, *strides, *dilation) < 1:
        raise InputError(f"The kernel {kernel}, strides {strides} and dilation {dilation} must all be at least 1.")

    span = _span(kernel, dilation)
    pads = _pads(op, (height, width), span, strides)
    top, bottom, left, right = pads
    padded = (top + height + bottom, left + width + right)
    if padded[0] < span[0] or padded[1] < span[1]:
        raise InputError(f"The window spans {span}, which is more than the padded input's {padded}.")

    rows = (padded[0] - span[0]) // strides[0] + 1
    columns = (padded[1] - span[1]) // strides[1] + 1
    return WindowGeometry(
        input_size=(height, width),
        kernel=kernel,
        strides=strides,
        dilation=dilation,
        pads=pads,
        output_size=(rows, columns),
    )


def requested_shape(op: Operator) -> Shape:
    """A TRANSPOSE_CONV's shape operand. Where that is not constant the stored shape counts, as in TFLite Micro."""
    requested = op.input(3)
    return tuple(requested.values.ravel().tolist()) if requested.is_constant else op.output.shape


def _kernel(op: Operator) -> Pair:
    weights = op.optional_input(1)
    if weights is None:
        return op.options.get("filter_height", 0), op.options.get("filter_width", 0)
    _, height, width, _ = weights.shape
    return height, width


def _span(kernel: Pair, dilation: Pair) -> Pair:
    rows, columns = ((taps - 1) * step + 1 for taps, step in zip(kernel, dilation, strict=True))
    return rows, columns


def same_pads(size: int, span: int, stride: int) -> Pair:
    """SAME padding before and after one axis; an odd cell goes after."""
    total = max(0, (size - 1) // stride * stride + span - size)
    return total // 2, total - total // 2


def _pads(op: Operator, size: Pair, span: Pair, strides: Pair) -> tuple[int, int, int, int]:
    padding = op.options.get("padding", "SAME")
    if padding == "VALID":
        return 0, 0, 0, 0
    if padding == "SAME":
        return *same_pads(size[0], span[0], strides[0]), *same_pads(size[1], span[1], strides[1])
    # EXPLICIT is mcupack's own, and comes from a PAD that was folded in. No file can state it.
    if padding != "EXPLICIT":
        raise InputError(f"The padding must be SAME or VALID, not {padding}.")
    top, bottom, left, right = map(int, op.options["explicit_padding"])
    if min(top, bottom, left, right) < 0:
        raise InputError("The padding must not be negative.")
    return top, bottom, left, right
