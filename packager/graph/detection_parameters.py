"""The integers in which FOMO and YOLO outputs are decoded, so that every core finds the very same objects."""

from dataclasses import dataclass

from packager.graph.model import Tensor
from packager.graph.objects import ONE

FACTOR_SHIFT = 30
QUANTIZED_PLACES = 14
MOST_FLOAT_UNITS = 1 << 23
LARGEST_SHARE = 4 * ONE
_FLOAT_PLACES = 20  # of a value up to 1, which leaves room for 8


@dataclass(frozen=True)
class ShareFactor:
    """Turns an element into a share of some size, in units of 1/65536.

    The element first becomes a whole number: a float, or a stored value less its zero point, times 2**places. That is
    multiplied by multiplier / 2**FACTOR_SHIFT, rounded, and kept within LARGEST_SHARE of zero.
    """

    zero_point: int
    places: int
    multiplier: int


def share_factor(tensor: Tensor, size: int = 1) -> ShareFactor:
    is_float = tensor.dtype == "float32"
    places = _FLOAT_PLACES - (size - 1).bit_length() if is_float else QUANTIZED_PLACES
    scale = 1 if is_float else tensor.scale
    multiplier = round(scale / size * ONE * 2 ** (FACTOR_SHIFT - places))
    return ShareFactor(0 if is_float else tensor.zero_point, places, min(multiplier, 2**31 - 1))


def least_share(min_score: float) -> int:
    """A score of 0 stands for no object."""
    return max(round(min_score * ONE), 1)
