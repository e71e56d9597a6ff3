"""What the Helium filters share."""

import numpy as np

from packager.plan.layouts.armv81m import HeliumFilterParams, HeliumMode
from packager.plan.lowering.filter import Filter

VECTOR_BYTES = 16
RESCALE_BYTES = 20  # for four channels


def filter_params(layer: Filter) -> HeliumFilterParams:
    """With a rescale for each channel, in the quickest mode that is exact."""
    if layer.weight_zero_point:
        offset = -layer.weight_zero_point
        return HeliumFilterParams(filter=layer.params, mode=HeliumMode.WEIGHT_ZERO, weight_offset=offset)
    rectified = layer.shifts.max() <= 0 and layer.low >= layer.output.tensor.zero_point
    return HeliumFilterParams(filter=layer.params, mode=HeliumMode.RECTIFIED if rectified else HeliumMode.ANY_SHIFT)


def edge_rows(layer: Filter) -> int:
    """The output's rows whose windows reach into the padding."""
    tops = np.arange(layer.output.height) * layer.window.stride_y - layer.window.pad_top
    return int(((tops < 0) | (tops + layer.window.row_span > layer.source.height)).sum())


def edge_columns(layer: Filter) -> int:
    lefts = np.arange(layer.output.width) * layer.window.stride_x - layer.window.pad_left
    return int(((lefts < 0) | (lefts + layer.column_span > layer.source.width)).sum())
