"""Keras's masks, which say what steps of a sequence are padding, and travel with a value from layer to layer.

Here a mask is a float value of 1 and 0. Whether a layer passes it on is up to the version of Keras that trained the
model, so the same rule must be followed here. Up to 3.15, Keras 3 also records in a functional model which mask each
call was given; such an *explicit* mask overrules the one that travels.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.keras.forms import INTEGER
from packager.formats.keras.topology import KerasCall, KerasLayer, flatten
from packager.formats.keras.values import TENSOR, KerasBuilder, UnknownMask, Value
from packager.formats.keras.weight_names import RECURRENT_KINDS, directions

Mask = Value | UnknownMask | None

# Any layer that is not named here drops the mask.
_PASS_IT_ON = {
    *("Activation", "ReLU", "LeakyReLU", "ELU", "PReLU", "Dense", "ActivityRegularization"),
    *("Dropout", "SpatialDropout1D", "SpatialDropout2D", "GaussianDropout", "GaussianNoise", "AlphaDropout"),
    *("BatchNormalization", "LayerNormalization", "UnitNormalization"),
}
_PASS_IT_ON_IN_KERAS_3 = {"Identity", "Normalization", "Rescaling", "GroupNormalization"}
_OVER_STEPS = {*RECURRENT_KINDS, "Bidirectional", "TimeDistributed"}
_MERGES = {"Add", "Subtract", "Average", "Multiply", "Maximum", "Minimum", "Concatenate"}
_MAKE_THEIR_OWN = {"Masking", "Embedding"}
# These compute something else with a mask than without one, which is not supported.
_REFUSE_IT = {"Softmax", "Attention", "MultiHeadAttention"}
_REFUSE_IT_BY_VERSION = {2: {"GroupNormalization"}, 3: {"Multiply", "Maximum", "Minimum"}}

TAKE_AN_EXPLICIT_MASK = {*_OVER_STEPS, "BatchNormalization", "GlobalAveragePooling1D"}
_DROPS_AFTER_STEPS_SINCE = (3, 16)
_MERGES_BY_OR_SINCE = (3, 5)  # at the latest; 3.0 did as Keras 2
_WHICH_VERSION = UnknownMask(
    "its mask depends on the version of Keras, which the architecture does not record; give a whole saved model"
)


def is_nonzero(build: KerasBuilder, x: Value) -> Value:
    with build.in_float():
        truth = build.emit("CAST", x.tensor, dtype="bool")
        return Value(build.emit("CAST", truth, dtype="float32"), x.order)


def differs(build: KerasBuilder, x: Value, other: Any, *, anywhere_along: int | None = None) -> Value:
    """1 where x is not the other, which may be a constant; or where it is not at some place along an axis."""
    with build.in_float():
        if isinstance(other, Value) or np.any(other):
            x = build.binary("SUB", x, other)
        if anywhere_along is not None:
            x = build.reduce("REDUCE_MAX", build.unary("ABS", x), [anywhere_along], keep_dims=False)
    return is_nonzero(build, x)


def with_explicit_mask(build: KerasBuilder, call: KerasCall) -> KerasCall:
    """The call with its first tensor under the mask that the call names, if it names one."""
    masks = flatten(call.kwargs.get("mask"))
    first = next(iter(flatten(call.args)), None)
    if not masks or masks[0] is None or not isinstance(first, Value):
        return call
    if any(mask is not None for mask in masks[1:]):
        raise UnsupportedError("it is called with several masks")
    masked = replace(first, mask=is_nonzero(build, TENSOR.check("mask", masks[0])))
    return call.mapped(lambda leaf: masked if leaf is first else leaf)


def step_mask(x: Value, steps: int) -> Value | None:
    """For a layer that uses the mask of its input, as (1, steps)."""
    if isinstance(x.mask, UnknownMask):
        raise UnsupportedError(x.mask.reason)
    if x.mask and x.mask.shape != (1, steps):
        raise UnsupportedError(f"its mask has the shape {x.mask.shape}, and must have one value for each step")
    return x.mask


class MaskRules:
    def __init__(self, build: KerasBuilder, release: tuple[int, int] | None) -> None:
        self._build = build
        self._release = release  # of Keras, where the file records it

    def check(self, layer: KerasLayer, inputs: Sequence[Value]) -> None:
        refuses = layer.kind in _REFUSE_IT | _REFUSE_IT_BY_VERSION.get(max(layer.keras_version, 2), set())
        if refuses and not layer.is_operation and any(x.mask for x in inputs):
            raise UnsupportedError("its input has a mask, from Masking or mask_zero, which it would have to obey")

    def attached(self, layer: KerasLayer, inputs: Sequence[Value], result: Any) -> Any:
        """The layer's result, whose values have the masks that Keras gives them."""
        if layer.kind in _MAKE_THEIR_OWN or not any(x.mask for x in inputs):
            return result
        mask = None if layer.is_operation else self._output_mask(layer, inputs)
        if isinstance(result, Value):
            return replace(result, mask=mask)
        if not isinstance(result, list):
            return result
        # The final states have none. Without a merge_mode, a bidirectional layer gives two sequences before them.
        sequences = 2 if layer.kind == "Bidirectional" and layer.config.get("merge_mode", "concat") is None else 1
        return [
            replace(value, mask=mask if index < sequences else None) if isinstance(value, Value) else value
            for index, value in enumerate(result)
        ]

    def _output_mask(self, layer: KerasLayer, inputs: Sequence[Value]) -> Mask:
        is_keras_3 = layer.keras_version >= 3
        if layer.kind in _PASS_IT_ON or (is_keras_3 and layer.kind in _PASS_IT_ON_IN_KERAS_3):
            return inputs[0].mask
        if layer.kind in _MERGES:
            return self._merged(layer, inputs)
        if layer.kind not in _OVER_STEPS or not _gives_every_step(layer) or inputs[0].mask is None:
            return None
        if is_keras_3 and self._release is None:
            return _WHICH_VERSION
        return None if self._is_at_least(_DROPS_AFTER_STEPS_SINCE) else inputs[0].mask

    def _is_at_least(self, release: tuple[int, int]) -> bool:
        return self._release is not None and self._release >= release

    def _merged(self, layer: KerasLayer, inputs: Sequence[Value]) -> Mask:
        """In Keras 2 a step counts if it does in every input, and in Keras 3 if it does in any."""
        known = [x.mask for x in inputs if isinstance(x.mask, Value)]
        if unknown := next((x.mask for x in inputs if isinstance(x.mask, UnknownMask)), None):
            return unknown
        is_lengthwise = layer.kind == "Concatenate" and inputs[0].axis(layer.setting("axis", INTEGER, -1)) == 1
        if is_lengthwise or any(x.rank != 3 for x in inputs) or any(mask.rank != 2 for mask in known):
            return UnknownMask(f"its mask comes through '{layer.label}', which must merge sequences step by step")
        all_have_one = len(known) == len(inputs)
        distinct = list(dict.fromkeys(known))
        if all_have_one and len(distinct) == 1:
            return distinct[0]
        if layer.keras_version >= 3 and not self._is_at_least(_MERGES_BY_OR_SINCE):
            return _WHICH_VERSION
        if layer.keras_version >= 3 and not all_have_one:
            return None
        kind = "MAXIMUM" if layer.keras_version >= 3 else "MINIMUM"
        with self._build.in_float():
            return reduce(lambda first, second: self._build.binary(kind, first, second), distinct)


def _gives_every_step(layer: KerasLayer) -> bool:
    if layer.kind == "Bidirectional":
        return directions(layer)["forward"].is_on("return_sequences")
    return layer.kind == "TimeDistributed" or layer.is_on("return_sequences")
