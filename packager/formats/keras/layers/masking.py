"""The layer Masking, and the operations with which Keras 3 records how it worked out a mask. Truth is 1 or 0."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.keras.forms import ANYTHING, INTEGERS, NUMBER, SIZES, as_list, is_in_use
from packager.formats.keras.layers.operations import OPERAND, define
from packager.formats.keras.layers.registry import converts
from packager.formats.keras.masks import differs, is_nonzero
from packager.formats.keras.topology import KerasLayer
from packager.formats.keras.values import TENSOR, KerasBuilder, Value
from packager.graph.limits import check_shape


@converts("Masking", "mask_value")
def _masking(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    """A step is masked if all its features have the value, and is then made zero."""
    padding = float(layer.setting("mask_value", NUMBER, default=0.0))
    if not math.isfinite(padding):
        raise UnsupportedError(f"its mask_value is {padding}, and must be finite")
    mask = differs(build, x, padding, anywhere_along=-1)
    if padding:
        with build.in_float():  # the padding may lie far outside the range of the real values
            x = build.binary("MUL", x, build.reshaped(mask, (*mask.shape, 1)))
    return replace(x, mask=mask)


def _negated(build: KerasBuilder, x: Value) -> Value:
    with build.in_float():
        return build.binary("SUB", 1, is_nonzero(build, x))


def _connected(kind: str, build: KerasBuilder, x: Value, y: Value) -> Value:
    with build.in_float():
        return build.binary(kind, is_nonzero(build, x), is_nonzero(build, y))


def _reduced(kind: str, build: KerasBuilder, x: Value, axis: Any, keepdims: Any) -> Value:
    axes = range(x.rank) if axis is None else as_list(axis)
    with build.in_float():
        return build.reduce(kind, is_nonzero(build, x), axes, keep_dims=is_in_use(keepdims))


def _broadcast_to(build: KerasBuilder, x: Value, shape: list[int | None]) -> Value:
    """By adding zeros, since TFLite Micro has no TILE."""
    sizes = tuple(1 if size is None else size for size in shape)
    if len(sizes) != x.rank or any(own not in (1, size) or size < 1 for own, size in zip(x.shape, sizes, strict=True)):
        raise UnsupportedError(f"the shape {x.shape} does not broadcast to {sizes}")
    check_shape("broadcast", sizes)
    zeros = np.zeros([size if own == 1 else 1 for own, size in zip(x.shape, sizes, strict=True)], np.float32)
    with build.in_float():
        return build.binary("ADD", x, zeros)


def _filled_like(build: KerasBuilder, x: Value, number: float) -> Value:
    ones = np.ones(x.shape, np.float32)
    with build.in_float():
        return Value.plain(build.emit("MUL", ones, number))


define("NotEqual math.not_equal __operators__.ne", lambda build, x, y: differs(build, x, y), y=OPERAND)
define("Equal math.equal __operators__.eq", lambda build, x, y: _negated(build, differs(build, x, y)), y=OPERAND)
define("LogicalNot math.logical_not", _negated)
define("LogicalOr math.logical_or", lambda build, x, y: _connected("MAXIMUM", build, x, y), y=TENSOR)
define("LogicalAnd math.logical_and", lambda build, x, y: _connected("MINIMUM", build, x, y), y=TENSOR)
define(
    "Any math.reduce_any",
    lambda build, x, axis=None, keepdims=False: _reduced("REDUCE_MAX", build, x, axis, keepdims),
    axis=INTEGERS,
    keepdims=ANYTHING,
)
define(
    "All math.reduce_all",
    lambda build, x, axis=None, keepdims=False: _reduced("REDUCE_MIN", build, x, axis, keepdims),
    axis=INTEGERS,
    keepdims=ANYTHING,
)
define("BroadcastTo", _broadcast_to, shape=SIZES)
define("OnesLike", lambda build, x, dtype=None: _filled_like(build, x, 1.0), dtype=ANYTHING)
define("ZerosLike", lambda build, x, dtype=None: _filled_like(build, x, 0.0), dtype=ANYTHING)
define("ConvertToTensor", lambda build, x, sparse=False, ragged=False: x, sparse=ANYTHING, ragged=ANYTHING)
