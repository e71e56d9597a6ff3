"""What the Helium filters share."""

from packager.plan.layouts.armv81m import HeliumFilterParams, HeliumMode
from packager.plan.lowering.filter import Filter

VECTOR_BYTES = 16
RESCALE_BYTES = 20  # for four channels


def filter_params(layer: Filter) -> HeliumFilterParams:
    """With a rescale for each channel, in the quickest mode that is exact."""
    if layer.weight_zero_point:
        offset = -layer.weight_zero_point
        return HeliumFilterParams(filter=layer.params, mode=HeliumMode.WEIGHT_ZERO, weight_offset=offset)
    rectified = layer.shifts.max() <= 0 and layer.is_rectified
    return HeliumFilterParams(filter=layer.params, mode=HeliumMode.RECTIFIED if rectified else HeliumMode.ANY_SHIFT)
