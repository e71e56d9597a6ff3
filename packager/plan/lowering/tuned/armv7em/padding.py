"""Where a layer's windows meet the padding, which costs each kernel something."""

from packager.plan.lowering.filter import Filter
from packager.sizes import divide_up


def pad_right(layer: Filter) -> int:
    """The columns of padding that the last window of a row covers."""
    window = layer.window
    end = (layer.output.width - 1) * window.stride_x + layer.column_span - window.pad_left
    return max(end - layer.source.width, 0)


def share_of_padded_rows(layer: Filter) -> float:
    """Of the output's rows, those whose windows reach above or below the input."""
    window = layer.window
    first_inside = divide_up(window.pad_top, window.stride_y)
    last_inside = (layer.source.height + window.pad_top - window.row_span) // window.stride_y
    inside = range(first_inside, min(last_inside + 1, layer.output.height))
    return 1 - len(inside) / layer.output.height
