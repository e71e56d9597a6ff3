"""Says, from its configuration alone, why a layer cannot be converted."""

import re

from packager.errors import UnsupportedError
from packager.formats.keras.forms import is_in_use
from packager.formats.keras.layers.activations import ACTIVATIONS, activation_of
from packager.formats.keras.layers.attention import ATTENTION_OPERANDS
from packager.formats.keras.layers.operations import OPERATIONS
from packager.formats.keras.layers.registry import CONVERTERS
from packager.formats.keras.masks import TAKE_AN_EXPLICIT_MASK
from packager.formats.keras.toolkit.wrappers import roundings
from packager.formats.keras.topology import KerasCall, KerasLayer, flatten
from packager.formats.keras.weight_names import DENSE_CELLS, RECURRENT_KINDS, cells, directions, weight_names

HALF_POLICIES = ("float16", "bfloat16", "mixed_float16", "mixed_bfloat16")
_FLOAT_POLICIES = ("float32", "float64", *HALF_POLICIES)
_NUMERIC_TYPES = ("float", "bfloat", "int", "uint", "bool")
# Settings that any layer may have, and that change nothing in what it computes at inference.
_WITHOUT_EFFECT = re.compile(
    r"name|trainable|dtype|seed|batch_input_shape|input_shape|.*_(initializer|regularizer|constraint)"
)
_TAKE_STATES = (*RECURRENT_KINDS, "Bidirectional")
_UNKNOWN_CLASS = "this class is custom or not supported"


def dtype_of(layer: KerasLayer) -> str:
    """The name of its type, or of its policy for types."""
    policy = layer.config["dtype"] if layer.is_on("dtype") else "float32"
    match policy:
        case {"config": {"name": str(name)}} if name:
            return name
        case {"class_name": str(name)}:
            return name
    return str(policy)


def objection(layer: KerasLayer) -> str | None:
    """The reason for refusing this layer, apart from the layers nested in it."""
    if layer.is_operation:
        if layer.wrapper and (_wrapper_objection(layer) or roundings(layer)):
            return "only layers, and not operations, can be quantization-aware"
        is_supported = layer.kind in OPERATIONS and not layer.is_custom
        return None if is_supported else "this operation is not supported"
    if layer.is_model or layer.kind == "TimeDistributed":
        return _call_objection(layer)
    if layer.kind == "Lambda":
        return "it holds Python code, which mcupack never runs; write the same with built-in layers"
    if layer.kind == "InputLayer":
        return _input_objection(layer)
    if "3D" in layer.kind and not layer.is_custom and layer.kind not in CONVERTERS:
        return "3D layers are not supported, also not in a .tflite file; use 2D ones, with the depth as channels"
    if layer.is_custom or layer.kind not in CONVERTERS:
        return _UNKNOWN_CLASS
    # Keras 2 may record the type of a Normalization's input here, though it computes in float.
    if dtype_of(layer) not in _FLOAT_POLICIES and layer.kind != "Normalization":
        return f"it computes in {dtype_of(layer)}; start from the float model"
    return (
        _setting_objection(layer)
        or _wrapper_objection(layer)
        or _inner_objection(layer)
        or _activation_objection(layer, "activation")
        or _activation_objection(layer, "recurrent_activation")
        or _call_objection(layer)
    )


def _input_objection(layer: KerasLayer) -> str | None:
    if layer.is_on("sparse") or layer.is_on("ragged") or not dtype_of(layer).startswith(_NUMERIC_TYPES):
        return "only dense numeric inputs are supported"
    return None


def _setting_objection(layer: KerasLayer) -> str | None:
    """A setting that the converter does not declare would be ignored, so it must be switched off."""
    declared = CONVERTERS[layer.kind].settings
    if declared is None:
        return None
    unknown = [
        f"{key}={value}"
        for key, value in layer.config.items()
        if key not in declared and not _WITHOUT_EFFECT.fullmatch(key) and is_in_use(value)
    ]
    return f"the setting {', '.join(unknown)} is not supported" if unknown else None


def _wrapper_objection(layer: KerasLayer) -> str | None:
    try:
        roundings(layer)
    except UnsupportedError as error:
        return str(error)
    return None


def _inner_objection(layer: KerasLayer) -> str | None:
    """To the two sides of a Bidirectional, or to the cells of an RNN."""
    if layer.kind == "Bidirectional":
        inner_layers = list(directions(layer).values())
        kinds: tuple[str, ...] = RECURRENT_KINDS
    elif layer.kind == "RNN":
        inner_layers = cells(layer)
        kinds = DENSE_CELLS
    else:
        return None
    for inner in inner_layers:
        reason = objection(inner) if inner.kind in kinds else _UNKNOWN_CLASS
        if reason:
            return f"in its {inner.kind}, {reason}"
    return None


def _activation_objection(layer: KerasLayer, setting: str) -> str | None:
    activation = activation_of(layer, setting)
    if isinstance(activation, str):
        return None if activation in ACTIVATIONS else f"the activation {activation} is not supported"
    if activation.kind not in CONVERTERS or activation.is_operation:
        reason = objection(activation) or _UNKNOWN_CLASS
    elif weight_names(activation):
        reason = "weights are not supported"
    else:
        reason = objection(activation) or ""
    return f"in its activation {activation.kind}, {reason}" if reason else None


def _call_objection(layer: KerasLayer) -> str | None:
    understood = [*ATTENTION_OPERANDS, "use_causal_mask"] if layer.kind == "MultiHeadAttention" else []
    if layer.kind in TAKE_AN_EXPLICIT_MASK or layer.is_model:
        understood.append("mask")
    if layer.kind in _TAKE_STATES:
        understood.append("initial_state")
    for call in layer.calls:
        if _has_extra_arguments(layer, call):
            return "it is called with extra arguments"
        for key, value in call.kwargs.items():
            if key not in understood and any(map(is_in_use, flatten(value))):
                return f"it is called with {'training=True' if key == 'training' else key}"
    return None


def _has_extra_arguments(layer: KerasLayer, call: KerasCall) -> bool:
    if layer.kind == "MultiHeadAttention":
        return len(call.args) > len(ATTENTION_OPERANDS)
    if layer.kind in _TAKE_STATES and layer.keras_version >= 3:  # where the initial state is the second argument
        return len(call.args) > 2
    return len(call.args) > 1
