"""Warnings about samples that give a poor int8 model."""

import math
from collections.abc import Mapping, Set
from dataclasses import dataclass

import numpy as np

from packager.graph.model import Array, Tensor

_FEWEST_SAMPLES = 50
_FEWEST_STEPS = 4
_MOST_SENSOR_AXES = 16  # a longer axis counts the rows of a picture or the bands of a spectrogram
_FAR = 2  # times wider or narrower


@dataclass(frozen=True)
class Span:
    """The lowest and the highest of some values. By default, of none."""

    low: float = math.inf
    high: float = -math.inf

    def including(self, values: Array) -> "Span":
        return Span(min(self.low, float(values.min())), max(self.high, float(values.max())))

    def __str__(self) -> str:
        return f"{self.low:.4g} to {self.high:.4g}"


def calibration_warnings(count: int, held: Mapping[Tensor, Array], rounded: Set[Tensor]) -> list[str]:
    """`held` has some or all of the `count` samples of each input. The `rounded` inputs lose something in int8."""
    warnings = []
    if count < _FEWEST_SAMPLES:
        warnings.append(
            f"There are only {count} calibration samples, so later data may exceed their ranges. "
            "Give 100 or more that cover every class."
        )
    for tensor, samples in held.items():
        warning = _about_input(tensor, samples, is_rounded=tensor in rounded) if tensor.dtype == "float32" else None
        if warning:
            warnings.append(warning)
    return warnings


def _about_input(tensor: Tensor, samples: Array, is_rounded: bool) -> str | None:
    has_one_value = samples.min() == samples.max()
    repeats_one_sample = len(samples) > 1 and (samples == samples[0]).all()
    if has_one_value or repeats_one_sample:
        return f"The calibration samples of {tensor.name!r} are constant. Give real, varied samples."
    is_coarse = coarse_features(tensor, samples)
    if is_coarse.any() and is_rounded:
        return (
            f"{is_coarse.sum()} of the {len(is_coarse)} features of {tensor.name!r} vary by fewer than {_FEWEST_STEPS} "
            "steps of its one int8 scale. If they matter, leave --activations out, so that the input may stay in "
            "float. Where this warning remains, train on features of similar ranges."
        )
    return None


def coarse_features(tensor: Tensor, samples: Array) -> Array:
    """For each feature of an input, whether it is so small beside the others that one int8 scale all but erases it."""
    sizes = [size for size in tensor.shape if size > 1]
    # Features lie along the last axis. But a window of (steps, features, 1) or (features, steps) has them elsewhere.
    by_feature = [samples.reshape(-1, tensor.shape[-1] if tensor.shape else 1)]
    if len(sizes) == 2 and min(sizes) <= _MOST_SENSOR_AXES:
        windows = samples.reshape(-1, *sizes)
        if sizes[0] < sizes[1]:
            windows = windows.swapaxes(1, 2)
        by_feature.append(windows.reshape(-1, min(sizes)))
    step = (max(samples.max(), 0) - min(samples.min(), 0)) / 255  # an int8 range always holds 0
    spreads = [np.ptp(rows, axis=0) for rows in by_feature]
    are_coarse = [(spread > 0) & (spread < _FEWEST_STEPS * step) for spread in spreads]
    return max(are_coarse, key=np.count_nonzero)


def range_warning(tensor: Tensor, calibration: Span, test: Span) -> str | None:
    overlap = min(calibration.high, test.high) - max(calibration.low, test.low)
    union = max(calibration.high, test.high) - min(calibration.low, test.low)
    if union <= _FAR * overlap:
        return None
    return (
        f"The calibration samples of {tensor.name!r} span {calibration}, but the test samples {test}. "
        "Check that both are scaled as in training."
    )
