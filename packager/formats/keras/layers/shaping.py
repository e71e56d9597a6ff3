"""Layers that only move elements: reshaping, padding and cropping."""

from typing import Any

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.keras.forms import COUNT, COUNTS, MARGINS, SIZES, as_list
from packager.formats.keras.layers.registry import converts
from packager.formats.keras.layers.spatial import has_channels_first, spatial_axes
from packager.formats.keras.topology import KerasLayer
from packager.formats.keras.values import KerasBuilder, Value


@converts("Flatten", "data_format")
def _flatten(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    if has_channels_first(layer) and x.rank > 2:  # Keras then flattens as if the channels were last
        x = x.permuted([0, *range(2, x.rank), 1])
    return build.reshaped(x, (x.shape[0], -1))


@converts("Reshape", "target_shape")
def _reshape(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    return build.reshaped(x, (x.shape[0], *layer.setting("target_shape", SIZES)))


@converts("Permute", "dims")
def _permute(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    return x.permuted([0, *as_list(layer.setting("dims", COUNTS))])


@converts("RepeatVector", "n")
def _repeat(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    x.require_rank(2)
    batch, features = x.shape
    count = layer.setting("n", COUNT)
    # Nearest-neighbour resizing repeats a pixel, and unlike TILE it exists in TFLite Micro.
    pixel = build.reshaped(x, (batch, 1, 1, features)).tensor
    row = build.emit("RESIZE_NEAREST_NEIGHBOR", pixel, [1, count], align_corners=False, half_pixel_centers=False)
    return build.reshaped(Value.plain(row), (batch, count, features))


def before_and_after(amounts: Any, axis_count: int) -> list[list[int]]:
    """A pair for each axis, from as many pairs, from one pair or from one number."""
    if np.shape(amounts) not in ((), (2,), (1, 2), (axis_count, 2)):
        raise UnsupportedError(f"it needs an amount before and after each of {axis_count} axes")
    return np.broadcast_to(amounts, (axis_count, 2)).tolist()


def _margins(layer: KerasLayer, setting: str, x: Value) -> list[list[int]]:
    """The amounts before and after every axis."""
    axes = spatial_axes(layer, x)
    given = dict(zip(axes, before_and_after(layer.setting(setting, MARGINS), len(axes)), strict=True))
    return [given.get(axis, [0, 0]) for axis in range(x.rank)]


@converts("ZeroPadding1D ZeroPadding2D", "padding data_format")
def _zero_padding(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    return build.pad(x, _margins(layer, "padding", x))


@converts("Cropping1D Cropping2D", "cropping data_format")
def _cropping(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    return build.slice(x, [slice(before, -after or None) for before, after in _margins(layer, "cropping", x)])
