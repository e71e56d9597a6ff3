"""LSTM, GRU and SimpleRNN, alone or in Bidirectional, as the operator RECURRENT."""

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.keras.forms import COUNT, one_of
from packager.formats.keras.layers.activations import activation_of
from packager.formats.keras.layers.registry import converts
from packager.formats.keras.topology import KerasLayer
from packager.formats.keras.values import KerasBuilder, Value
from packager.formats.keras.weight_names import directions
from packager.graph.operators.recurrent import GATES

CELLS = {"LSTM": "lstm", "GRU": "gru", "SimpleRNN": "simple"}


@converts(
    " ".join(CELLS),
    "units activation recurrent_activation use_bias reset_after go_backwards return_sequences "
    "unit_forget_bias dropout recurrent_dropout implementation unroll zero_output_for_mask use_cudnn",
)
def _recurrent(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    x.require_rank(3)
    cell = CELLS[layer.kind]
    units = layer.setting("units", COUNT)
    rows = GATES[cell] * units
    kernel = layer.weight("kernel", (x.shape[-1], rows)).T
    recurrent_kernel = layer.weight("recurrent_kernel", (units, rows)).T
    # Only such a GRU has a second bias, since it applies its reset gate after the recurrent product.
    reset_after = cell == "gru" and layer.is_on("reset_after")
    if reset_after:
        bias, recurrent_bias = layer.bias((2, rows))
    else:
        bias = layer.bias((rows,))
        recurrent_bias = np.zeros(rows, np.float32)
    tensor = build.emit(
        "RECURRENT",
        build.arranged(x),
        kernel,
        recurrent_kernel,
        bias,
        recurrent_bias,
        cell=cell,
        activation=_function_name(layer, "activation"),
        recurrent_activation="sigmoid" if cell == "simple" else _function_name(layer, "recurrent_activation"),
        reset_after=reset_after,
        go_backwards=layer.is_on("go_backwards"),
        return_sequences=layer.is_on("return_sequences"),
    )
    return Value.plain(tensor)


def _function_name(layer: KerasLayer, setting: str) -> str:
    activation = activation_of(layer, setting)
    if isinstance(activation, KerasLayer):
        raise UnsupportedError(f"its {setting} is the layer {activation.kind}, and must be a function")
    return activation


@converts("Bidirectional", "layer backward_layer merge_mode")
def _bidirectional(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    if "merge_mode" in layer.config and not layer.has("merge_mode"):
        raise UnsupportedError("merge_mode=None gives it two outputs")
    mode = layer.setting("merge_mode", one_of("concat", "sum", "ave", "mul"), default="concat")
    sides = directions(layer)
    forward = _recurrent(build, sides["forward"], x)
    backward = _recurrent(build, sides["backward"], x)
    if sides["backward"].is_on("return_sequences"):  # it gave its steps from the last to the first
        backward = build.slice(backward, [slice(None), slice(None, None, -1), slice(None)])
    if mode == "concat":
        return build.concatenate([forward, backward], axis=-1)
    if mode == "mul":
        return build.binary("MUL", forward, backward)
    total = build.binary("ADD", forward, backward)
    return build.affine(total, scale=0.5) if mode == "ave" else total
