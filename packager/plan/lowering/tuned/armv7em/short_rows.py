"""Whether a 3x3 depthwise layer takes fewer cycles in armv7em_sliding or in armv7em_depthwise.

Sliding loads each channel's weights again for every row, and a short row does not repay that. The other kernel lists
the taps of each window that meets the padding, which many channels do repay. Instructions do not show where the two
cross, as sliding loads more words with each. So these are cycles of a Cortex-M4, fitted by least squares to emulated
runs of 110 layers with 3 to 7 output columns. They give those runs' cycles to within 1%.
"""

from packager.plan.lowering.filter import Filter
from packager.sizes import divide_up

_SLIDING_ROW = 309
_SLIDING_CHANNEL = {1: 69, 2: 49}  # in each row, by the stride
_SLIDING_OUTPUT = {1: 28, 2: 35}
_UNRECTIFIED_OUTPUT = 1  # more
_PADDED_CHANNEL = 10  # more, in a row whose windows reach above or below the input
_LEFT_PADDING_SAVING = {1: 15, 2: 4.5}  # for each channel, since a column of padding is not loaded
_RIGHT_PADDING_SAVING = 19.5

_LISTING_ROW = 85
_TAP_LIST = 380
_LISTING_PIXEL = 21
_LISTING_BLOCK = 152
_LANES = 4

_TOLERANCE = 1.01  # a smaller loss does not repay the code of a second kernel


def loses_by_sliding(layer: Filter) -> bool:
    """For a layer that can slide. The other kernel is quick only in its loop for nine taps of plain weights."""
    if layer.output.channels < _LANES or layer.depth_multiplier > 1 or layer.weight_zero_point:
        return False
    return _sliding_cycles(layer) > _TOLERANCE * _listing_cycles(layer)


def _sliding_cycles(layer: Filter) -> float:
    """For a mean row."""
    stride = layer.window.stride_x
    per_output = _SLIDING_OUTPUT[stride] + (0 if layer.is_rectified else _UNRECTIFIED_OUTPUT)
    per_channel = _SLIDING_CHANNEL[stride] + _PADDED_CHANNEL * layer.down.edge_share
    if layer.window.pad_left:
        per_channel -= _LEFT_PADDING_SAVING[stride]
    if layer.across.pad_after:
        per_channel -= _RIGHT_PADDING_SAVING
    return _SLIDING_ROW + layer.output.channels * (per_channel + layer.output.width * per_output)


def _listing_cycles(layer: Filter) -> float:
    """For a mean row. The pixels whose windows meet no padding share one list."""
    width = layer.output.width
    lists_in_an_inner_row = 1 + layer.window.pad_left + layer.across.pad_after
    lists = lists_in_an_inner_row + layer.down.edge_share * (width - lists_in_an_inner_row)
    per_pixel = _LISTING_PIXEL + divide_up(layer.output.channels, _LANES) * _LISTING_BLOCK
    return _LISTING_ROW + lists * _TAP_LIST + width * per_pixel
