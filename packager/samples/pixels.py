"""--image-scale: the range that pixels had in training, and which samples are pixels."""

import math
import re
from collections.abc import Iterable

import numpy as np

from packager.errors import InputError
from packager.graph.meaning import WHITE, ImageScale
from packager.graph.model import Array, Graph, Tensor
from packager.graph.operators import traits

SCALE_REMEDY = "Give the range that pixels had in training with --image-scale, such as 0..1, -1..1 or 0..255."

# Cubic resizing and rounding carry scaled pixels a little past their range, by up to this share of it.
_OVERSHOOT = 0.25
_MOST_GAIN_FOR_PIXELS = 0.1


def parse_image_scale(text: str) -> ImageScale:
    try:
        black, white = map(float, re.split(r"\.\.|[:,]", str(text)))
    except ValueError:
        black = white = math.nan
    if not -math.inf < black < white < math.inf:
        raise InputError(f"The image scale {text!r} is not a range from low to high. {SCALE_REMEDY}")
    return ImageScale(black, white)


def scales_pixels_itself(graph: Graph, picture: Tensor) -> bool:
    """Whether a float model shows that it takes pixels from 0 to 255, by making them much smaller at once.

    Training keeps activations near 1. So a model for scaled pixels has a gain near 1 up to its first filters' outputs,
    and one that rescales them has a gain near 1/255, whether or not that step was folded into the filters.
    """
    gain = 1.0
    values = picture
    for op in graph.operators:
        if op.variable_operands != [values]:
            continue
        constant = next((tensor for tensor in op.operands if tensor.is_constant), None)
        if constant and op.kind in ("CONV_2D", "FULLY_CONNECTED"):
            filters = constant.values.reshape(constant.shape[0], -1)
            gain *= float(np.linalg.norm(filters, axis=1).max())
            break
        if constant and op.kind == "MUL":
            gain *= float(np.abs(constant.values).max())
        elif constant and op.kind == "DIV" and constant.values.all():
            gain /= float(np.abs(constant.values).min())
        elif op.kind not in ("ADD", "SUB", "TRANSPOSE", "PAD") and not traits(op).only_reshapes:
            break
        values = op.output
    return gain < _MOST_GAIN_FOR_PIXELS


def holds_pixels(chunks: Iterable[Array], scale: ImageScale, origin: str) -> bool:
    """Whether an array is still to be scaled, or is scaled already.

    One command may take both a folder of pictures and an array that the user has scaled, and neither may be scaled
    twice. Pixels are whole numbers from 0 to 255. Other values must lie in the scale's range.
    """
    lowest = math.inf
    highest = -math.inf
    are_whole = True
    has_integer_type = False
    for chunk in chunks:
        lowest = min(lowest, float(chunk.min()))
        highest = max(highest, float(chunk.max()))
        are_whole = are_whole and bool(np.all(chunk == np.rint(chunk)))
        has_integer_type = chunk.dtype.kind in "iu"

    may_be_pixels = are_whole and lowest >= 0 and highest <= WHITE
    margin = _OVERSHOOT * (scale.white - scale.black)
    may_be_scaled = scale.black - margin <= lowest and highest <= scale.white + margin
    found = f"The values in {origin} run from {lowest:.4g} to {highest:.4g}"
    if not may_be_pixels and not may_be_scaled:
        raise InputError(
            f"{found}, so they are neither pixels (whole numbers from 0 to {WHITE}) nor scaled to {scale}. "
            "Save pixels as uint8, or leave --image-scale out."
        )
    if may_be_pixels and may_be_scaled and not has_integer_type:
        ends = np.array([lowest, highest])
        if not np.allclose(scale.apply(ends), ends):
            raise InputError(
                f"{found}, so they may be pixels or scaled to {scale} already. "
                "Save pixels as uint8. For values that are scaled, the image scale 0..255 changes nothing."
            )
    return may_be_pixels
