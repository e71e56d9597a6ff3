"""Finds the scales of float32 weights that are small integers times a scale, as a dynamic-range model's are.

The largest of some such weights is k times the scale, for a k below 256, rounded once. So the scale is that weight
divided by k, or a float next to that. Trying all of these on a few weights leaves a handful, to try on all.
"""

from dataclasses import dataclass

import numpy as np

from packager.graph.model import Array

_LARGEST_INTEGER = 255  # of a weight less its zero point
_WEIGHTS_TRIED_FIRST = 6
_SCALES_TRIED_ON_ALL = 6
_GROUPS_AT_A_TIME = 256  # bounds the memory
_SMALLEST_SCALE = 2.0**-126  # a core may take a subnormal float for zero
_NEIGHBOURS = np.array([0, -1, 1], np.int32)


@dataclass(frozen=True)
class ScaledWords:
    scales: Array  # float32: one, or by block and lane, where column 0 is in lane 0
    integers: Array  # by block and column
    is_exact: Array  # where the integer times the scale is the word, to the bit


def fit_scales(words: Array, seed: range, lanes: int) -> ScaledWords | None:
    """With a scale for each lane of each block or, for no lanes, one for all. None where the seed has none."""
    if len(seed) < lanes:
        return None
    in_seed = np.zeros(words.shape, bool)
    in_seed[:, seed.start : seed.stop] = True
    groups = _grouped(words, lanes).view("<f4")
    seeds = _grouped(in_seed, lanes)
    scales = np.empty(len(groups), np.float32)
    with np.errstate(all="ignore"):
        # The first group goes alone, since most weights fit no scale at all.
        for start in (0, *range(1, len(groups), _GROUPS_AT_A_TIME)):
            some = slice(start, start + _GROUPS_AT_A_TIME if start else 1)
            found = _best_scales(groups[some], seeds[some])
            if found is None:
                return None
            scales[some] = found
        scales = scales.reshape((len(words), lanes) if lanes else ())
        by_column = scales[:, np.arange(words.shape[1]) % lanes] if lanes else scales
        values = words.view("<f4")
        is_exact = _are_multiples(values, by_column)
        integers = np.where(is_exact, np.rint(values / by_column), 0).astype(np.int32)
    return ScaledWords(scales, integers, is_exact)


def _grouped(values: Array, lanes: int) -> Array:
    """A row for each scale."""
    if not lanes:
        return np.ascontiguousarray(values).reshape(1, -1)
    padded = np.pad(values, ((0, 0), (0, -values.shape[1] % lanes)))
    return np.ascontiguousarray(padded.reshape(len(values), -1, lanes).swapaxes(1, 2)).reshape(len(values) * lanes, -1)


def _are_multiples(values: Array, scales: Array) -> Array:
    integers = np.rint(values / scales) + np.float32(0)  # which turns -0 into 0, as an integer has no other
    is_the_same = (integers * scales).view("<u4") == values.view("<u4")
    return is_the_same & (np.abs(integers) <= _LARGEST_INTEGER) & (scales >= _SMALLEST_SCALE) & np.isfinite(values)


def _best_scales(groups: Array, in_seed: Array) -> Array | None:
    """For each group, the scale that fits its seed's largest weights and most of the others."""
    sizes = np.abs(np.nan_to_num(groups, nan=0, posinf=0, neginf=0))
    # A pruned seed may be all zeros. Any weights will then have to do.
    has_no_seed = ~(in_seed & (sizes > 0)).any(axis=1, keepdims=True)
    largest = np.sort(np.where(in_seed | has_no_seed, sizes, 0), axis=1)[:, ::-1][:, :_WEIGHTS_TRIED_FIRST]
    anchors = np.where(largest[:, :1] >= _SMALLEST_SCALE, largest[:, :1], 1)
    largest = np.where(largest >= _SMALLEST_SCALE, largest, 0)

    quotients = (anchors / _likeliest_first()).astype(np.float32)
    candidates = (quotients.view("<i4")[:, :, np.newaxis] + _NEIGHBOURS).view("<f4").reshape(len(groups), -1)
    passes = np.all(_are_multiples(largest[:, np.newaxis, :], candidates[:, :, np.newaxis]), axis=2)
    if not passes.any(axis=1).all():
        return None
    order = np.argsort(~passes, axis=1, kind="stable")[:, :_SCALES_TRIED_ON_ALL]
    finalists = np.take_along_axis(candidates, order, axis=1)
    matches = [_are_multiples(groups, scales[:, np.newaxis]).sum(axis=1) for scales in finalists.T]
    return finalists[np.arange(len(groups)), np.argmax(matches, axis=0)]


def _likeliest_first() -> Array:
    """The smallest integers take the fewest bits. But converters stretch the largest weight to 127, and a few weights
    that include it say too little to rule out the others.
    """
    return np.array([*range(1, 9), 127, *range(9, 127), *range(128, _LARGEST_INTEGER + 1)], np.float32)
