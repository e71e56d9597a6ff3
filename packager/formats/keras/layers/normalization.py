"""Normalization and rescaling."""

import math
from dataclasses import dataclass

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.keras.forms import INTEGER, INTEGERS, NUMBER, NUMBERS, as_list
from packager.formats.keras.layers.registry import converts
from packager.formats.keras.topology import KerasLayer
from packager.formats.keras.values import KerasBuilder, Value
from packager.graph.model import Array, Shape

_DEFAULT_EPSILON = 1e-3
_LEAST_DEVIATION = 1e-7  # Keras's global epsilon


@dataclass(frozen=True)
class _WeightAxes:
    """The axes along which a layer's weights vary."""

    axes: list[int]
    compact: Shape  # their sizes
    broadcast: Shape  # the same, with a 1 for each other axis of the input


def _weight_axes(layer: KerasLayer, x: Value) -> _WeightAxes:
    # An axis of None is a setting of its own: one value for the whole tensor.
    is_scalar = "axis" in layer.config and not layer.has("axis")
    listed = [] if is_scalar else as_list(layer.setting("axis", INTEGERS, default=-1))
    axes = sorted({x.axis(axis) for axis in listed})
    return _WeightAxes(
        axes,
        compact=tuple(x.shape[axis] for axis in axes),
        broadcast=tuple(size if axis in axes else 1 for axis, size in enumerate(x.shape)),
    )


def _epsilon(layer: KerasLayer) -> float:
    return layer.setting("epsilon", NUMBER, _DEFAULT_EPSILON)


@converts(
    "BatchNormalization", "axis epsilon center scale momentum synchronized renorm renorm_momentum renorm_clipping"
)
def _batch_normalization(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    along = _weight_axes(layer, x)
    stored_shape = along.compact if len(along.axes) == 1 else along.broadcast

    def weight(name: str) -> Array:
        return layer.weight(name, stored_shape).reshape(along.broadcast).astype(np.float64)

    gamma = weight("gamma") if "gamma" in layer.weights else 1.0
    beta = weight("beta") if "beta" in layer.weights else 0.0
    scale = gamma / np.sqrt(weight("moving_variance") + _epsilon(layer))
    return build.affine(x, scale, offset=beta - weight("moving_mean") * scale)


def _standardized(build: KerasBuilder, layer: KerasLayer, x: Value, axes: list[int]) -> Value:
    centred = build.binary("SUB", x, build.reduce("MEAN", x, axes, keep_dims=True))
    variance = build.reduce("MEAN", build.binary("MUL", centred, centred), axes, keep_dims=True)
    factor = build.unary("RSQRT", build.affine(variance, offset=_epsilon(layer)))
    return build.binary("MUL", centred, factor)


def _with_gamma_and_beta(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    along = _weight_axes(layer, x)
    if "gamma" in layer.weights:
        x = build.affine(x, scale=layer.weight("gamma", along.compact).reshape(along.broadcast))
    if "beta" in layer.weights:
        x = build.affine(x, offset=layer.weight("beta", along.compact).reshape(along.broadcast))
    return x


@converts("LayerNormalization", "axis epsilon center scale")
def _layer_normalization(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    return _with_gamma_and_beta(build, layer, _standardized(build, layer, x, _weight_axes(layer, x).axes))


@converts("GroupNormalization", "groups axis epsilon center scale")
def _group_normalization(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    if _weight_axes(layer, x).axes != [x.rank - 1]:
        raise UnsupportedError("only the last axis can be grouped")
    channels = x.shape[-1]
    groups = layer.setting("groups", INTEGER)
    if groups == -1:
        groups = channels
    if groups < 1 or channels % groups:
        raise UnsupportedError(f"{channels} channels do not make {groups} groups")
    grouped = build.reshaped(x, (x.shape[0], -1, groups, channels // groups))
    standardized = _standardized(build, layer, grouped, axes=[1, 3])
    return _with_gamma_and_beta(build, layer, build.reshaped(standardized, x.shape))


@converts("UnitNormalization", "axis")
def _unit_normalization(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    axes = _weight_axes(layer, x).axes
    if len(axes) != 1:
        raise UnsupportedError(f"it normalizes over several axes, {axes}")
    return build.along_axis("L2_NORMALIZATION", x, axes[0])


@converts("Normalization", "axis mean variance invert")
def _normalization(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    along = _weight_axes(layer, x)
    mean = _statistic(layer, "mean", along)
    deviation = np.maximum(np.sqrt(_statistic(layer, "variance", along)), _LEAST_DEVIATION)
    if layer.is_on("invert"):
        return build.affine(x, scale=deviation, offset=mean)
    # Subtracting first keeps the precision of features whose mean dwarfs their deviation.
    return build.affine(build.affine(x, offset=-mean), scale=1 / deviation)


def _statistic(layer: KerasLayer, name: str, along: _WeightAxes) -> Array:
    """It is a setting where the user gave it, and a weight where `adapt` found it."""
    is_given = layer.has("mean")
    values = np.asarray(layer.setting(name, NUMBERS), np.float32) if is_given else layer.weight(name, along.compact)
    if values.size == 1:
        return values.reshape(())
    if values.size != math.prod(along.compact):
        raise UnsupportedError(f"its {name} has the shape {values.shape}, and should have {along.compact}")
    return values.reshape(along.broadcast)


@converts("Rescaling", "scale offset")
def _rescaling(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    return build.affine(x, layer.setting("scale", NUMBERS), layer.setting("offset", NUMBERS, default=0))
