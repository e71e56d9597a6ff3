"""Finds the scales that weights were rounded with, from their values alone.

Rounded weights are whole multiples of a scale. They stay so when a converter transposes them, or when batch
normalization is folded in, which gives each output channel a scale of its own. The largest weight is some number of
steps up to 128, so trying each number finds the scale.
"""

import numpy as np

from packager.graph.model import Array

_MOST_STEPS = 127
_TOLERANCE = 1e-3  # of a step; float32 is off by 2e-5 at most
_SAMPLED = 32  # the weights of each row that a scale is tried on before the others
_SMALLEST_SCALE = 1e-30


def grid_scales(rows: Array) -> Array:
    """For each row, the finest scale with which int8 holds its values exactly, or else 0."""
    peaks = np.abs(rows).max(axis=1).astype(np.float64)
    scales = np.zeros(len(rows))
    # int8 has one more step below zero, which only a range that is not narrow uses.
    for steps in (*range(_MOST_STEPS, 0, -1), _MOST_STEPS + 1):
        tried = np.maximum(peaks / steps, _SMALLEST_SCALE)
        likely = np.flatnonzero((scales == 0) & _fits(rows[:, :_SAMPLED], tried))
        found = likely[_fits(rows[likely], tried[likely])]
        scales[found] = tried[found]
        if scales.all():
            break
    return scales


def _fits(rows: Array, scales: Array) -> Array:
    steps = rows / scales[:, None]
    whole = np.rint(steps)
    is_stored = (np.abs(steps - whole) < _TOLERANCE) & (whole <= _MOST_STEPS)
    return np.asarray(is_stored.all(axis=1))
