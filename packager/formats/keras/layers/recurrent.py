"""Recurrent layers: LSTM, GRU, SimpleRNN, RNN with their cells, and ConvLSTM, alone or in Bidirectional.

A dense cell becomes RECURRENT where it can. With a rarer activation, with both a mask and an initial state,
and as a ConvLSTM, it becomes a SCAN.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.keras.forms import COUNT, one_of
from packager.formats.keras.layers.activations import activate, activation_of
from packager.formats.keras.layers.registry import convert_layer, converts, whole_call
from packager.formats.keras.layers.spatial import has_channels_first
from packager.formats.keras.masks import step_mask
from packager.formats.keras.topology import KerasCall, KerasLayer, flatten
from packager.formats.keras.values import TENSORS, KerasBuilder, Value
from packager.formats.keras.weight_names import cells, directions
from packager.graph.cells import Cell, DenseCell, GateActivation, Gates, run_cell, zero_state
from packager.graph.model import Array, Shape, Tensor
from packager.graph.operators.recurrent import ACTIVATIONS, GATES, state_count

_CELL_KINDS = {"LSTM": "lstm", "GRU": "gru", "SimpleRNN": "simple"}
_CELL_SETTINGS = "activation recurrent_activation use_bias unit_forget_bias dropout recurrent_dropout"
_DENSE_SETTINGS = f"{_CELL_SETTINGS} units reset_after implementation"
_CONVOLUTION_SETTINGS = "kernel_size strides padding dilation_rate use_bias"
_LAYER_SETTINGS = "go_backwards return_sequences return_state stateful unroll zero_output_for_mask"


@dataclass(frozen=True)
class _Pass:
    """One cell's way through a sequence. Tensors have their channels last."""

    x: Tensor
    mask: Tensor | None
    go_backwards: bool
    return_sequences: bool
    zero_output_for_mask: bool


@converts("LSTMCell GRUCell SimpleRNNCell", _DENSE_SETTINGS, takes=whole_call)
def _cell_alone(build: KerasBuilder, layer: KerasLayer, call: KerasCall) -> Any:
    raise UnsupportedError("a cell is supported only in an RNN layer")


@converts("LSTM GRU SimpleRNN", f"{_LAYER_SETTINGS} {_DENSE_SETTINGS} use_cudnn", takes=whole_call)
@converts("RNN", f"{_LAYER_SETTINGS} cell", takes=whole_call)
@converts(
    "ConvLSTM1D ConvLSTM2D",
    f"{_LAYER_SETTINGS} {_CELL_SETTINGS} {_CONVOLUTION_SETTINGS} filters data_format",
    takes=whole_call,
)
def _recurrent(build: KerasBuilder, layer: KerasLayer, call: KerasCall) -> Any:
    x, initial_states = _input_and_states(layer, call)
    results = _run_layer(build, layer, x, initial_states)
    return results if layer.is_on("return_state") else results[0]


@converts("Bidirectional", "layer backward_layer merge_mode", takes=whole_call)
def _bidirectional(build: KerasBuilder, layer: KerasLayer, call: KerasCall) -> Any:
    x, initial_states = _input_and_states(layer, call)
    sides = directions(layer)
    half = len(initial_states) // 2
    forward, *forward_states = _run_layer(build, sides["forward"], x, initial_states[:half])
    backward, *backward_states = _run_layer(build, sides["backward"], x, initial_states[half:])
    if sides["forward"].is_on("return_sequences"):  # the backward one gave its steps from the last to the first
        backward = build.slice(backward, [slice(None), slice(None, None, -1), *[slice(None)] * (backward.rank - 2)])
    results = _merged(build, layer, forward, backward)
    if sides["forward"].is_on("return_state"):
        results += forward_states + backward_states
    return results if len(results) > 1 else results[0]


def _merged(build: KerasBuilder, layer: KerasLayer, forward: Value, backward: Value) -> list[Value]:
    if "merge_mode" in layer.config and not layer.has("merge_mode"):
        return [forward, backward]
    mode = layer.setting("merge_mode", one_of("concat", "sum", "ave", "mul"), default="concat")
    if mode == "concat":
        return [build.concatenate([forward, backward], axis=-1)]
    if mode == "mul":
        return [build.binary("MUL", forward, backward)]
    total = build.binary("ADD", forward, backward)
    return [build.affine(total, scale=0.5) if mode == "ave" else total]


def _input_and_states(layer: KerasLayer, call: KerasCall) -> tuple[Value, list[Value]]:
    """Keras 2 lists the initial states after the input, and Keras 3 names them."""
    given = [leaf for leaf in flatten([call.args, call.kwargs.get("initial_state")]) if leaf is not None]
    x, *initial_states = TENSORS.check("input with its initial state", given)
    # Keras 3 hands a layer the mask of its input only if that is its one tensor.
    if initial_states and layer.keras_version >= 3 and call.kwargs.get("mask") is None:
        x = replace(x, mask=None)
    return x, initial_states


def _run_layer(build: KerasBuilder, layer: KerasLayer, x: Value, given: list[Value]) -> list[Value]:
    """Its output, and then its final states. Stacked cells run one after another, each over the whole sequence."""
    order = _stored_order(layer, x)
    batch, steps, *_ = x.shape
    if batch != 1:
        raise UnsupportedError("it must take one sequence at a time")
    mask = step_mask(x, steps)
    current = _Pass(
        build.arranged(x, order),
        build.arranged(mask) if mask else None,
        go_backwards=layer.is_on("go_backwards"),
        return_sequences=True,
        zero_output_for_mask=layer.is_on("zero_output_for_mask"),
    )
    # A state, and the output of the last step, lack the axis of the steps.
    step_order = (0, *(axis - 1 for axis in order[2:]))
    states = _States(build, layer, given, step_order)
    *inner_cells, last_cell = cells(layer)
    for cell in inner_cells:
        sequence = _run_cell(build, cell, current, states)
        following_mask = current.mask
        if current.mask and current.go_backwards:  # the next cell gets the steps in the order computed
            following_mask = build.strided_slice(current.mask, [slice(None), slice(None, None, -1)])
        current = replace(current, x=sequence, mask=following_mask, go_backwards=False)
    output = _run_cell(build, last_cell, replace(current, return_sequences=layer.is_on("return_sequences")), states)
    return [Value(output, order if layer.is_on("return_sequences") else step_order), *states.finish()]


def _stored_order(layer: KerasLayer, x: Value) -> tuple[int, ...]:
    """The batch, the steps, any axes of space, and the channels."""
    x.require_rank({"ConvLSTM1D": 4, "ConvLSTM2D": 5}.get(layer.kind, 3))
    return (0, 1, *range(3, x.rank), 2) if has_channels_first(layer) else tuple(range(x.rank))


class _States:
    """Where a layer's states come from, and where they go: from call to call in a stateful one."""

    def __init__(self, build: KerasBuilder, layer: KerasLayer, given: list[Value], order: tuple[int, ...]) -> None:
        self._build = build
        self._layer = layer
        self._given = given
        self._order = order
        self._variables: list[Tensor] = []
        self.final: list[Tensor] = []
        self.are_needed = layer.is_on("stateful") or layer.is_on("return_state")
        if layer.is_on("stateful") and given:
            raise UnsupportedError("it is stateful, and is also given an initial state")

    def start(self, count: int, shape: Shape) -> list[Tensor]:
        """For the next cell. It is empty where they are zero."""
        first = len(self.final)
        if self._layer.is_on("stateful"):
            new = [self._build.variable(f"{self._layer.name}/state_{first + index}", shape) for index in range(count)]
            self._variables += new
            return [self._build.emit("READ_VARIABLE", variable) for variable in new]
        if not self._given:
            return []
        own = [state for state in self._given[first : first + count] if state.rank == len(shape)]
        tensors = [self._build.arranged(state, self._order) for state in own]
        if [tensor.shape for tensor in tensors] != [shape] * count:
            raise UnsupportedError(f"it needs {count} initial states of shape {shape} for its cell")
        return tensors

    def finish(self) -> list[Value]:
        if len(self._given) > len(self.final):
            raise UnsupportedError(f"it has {len(self.final)} states, and is given {len(self._given)}")
        for variable, value in zip(self._variables, self.final, strict=False):
            self._build.emit_many("ASSIGN_VARIABLE", variable, value, count=0)
        return [Value(tensor, self._order) for tensor in self.final]


def _run_cell(build: KerasBuilder, cell: KerasLayer, run: _Pass, states: _States) -> Tensor:
    run_kind = _run_convolutional if cell.kind.startswith("ConvLSTM") else _run_dense
    output, *final = run_kind(build, cell, run, states)
    states.final += final
    return output


def _scan(build: KerasBuilder, cell: Cell, run: _Pass, initial: list[Tensor]) -> list[Tensor]:
    return run_cell(
        build,
        cell,
        run.x,
        initial,
        go_backwards=run.go_backwards,
        return_sequences=run.return_sequences,
        mask=run.mask,
        zero_output_for_mask=run.zero_output_for_mask,
    )


def _gates(build: KerasBuilder, cell: KerasLayer, units: int) -> Gates:
    def function(setting: str) -> GateActivation:
        as_layer = replace(cell, config={"activation": cell.config.get(setting)})
        return lambda x: build.arranged(activate(build, as_layer, Value.plain(x)))

    return Gates(build, units, activate=function("activation"), gate=function("recurrent_activation"))


def _run_dense(build: KerasBuilder, cell: KerasLayer, run: _Pass, states: _States) -> list[Tensor]:
    kind = _CELL_KINDS[cell.kind.removesuffix("Cell")]
    units = cell.setting("units", COUNT)
    # Only such a GRU has a second bias, since it applies its reset gate after the recurrent product.
    reset_after = kind == "gru" and cell.is_on("reset_after")
    weights = _dense_weights(cell, rows=GATES[kind] * units, features=run.x.shape[-1], two_biases=reset_after)
    initial = states.start(state_count(kind), (1, units))
    activation = activation_of(cell)
    gating = "sigmoid" if kind == "simple" else activation_of(cell, "recurrent_activation")

    if (run.mask and initial) or activation not in ACTIVATIONS or gating not in ACTIVATIONS:
        constants = [build.constant(f"{cell.label}/weights_{index}", each) for index, each in enumerate(weights)]
        step = DenseCell(_gates(build, cell, units), kind, reset_after, constants)
        return _scan(build, step, run, initial or [zero_state(cell.label, (1, units))] * state_count(kind))
    return_state = states.are_needed or bool(initial)
    return build.emit_many(
        "RECURRENT",
        run.x,
        *(build.constant(f"{cell.label}/operand_{index}", each) for index, each in enumerate(weights, 1)),
        *([None, None, run.mask] if run.mask else initial),
        count=1 + state_count(kind) if return_state else 1,
        cell=kind,
        activation=activation,
        recurrent_activation=gating,
        reset_after=reset_after,
        go_backwards=run.go_backwards,
        return_sequences=run.return_sequences,
        return_state=return_state,
        zero_output_for_mask=bool(run.mask) and run.zero_output_for_mask,
    )


def _dense_weights(cell: KerasLayer, *, rows: int, features: int, two_biases: bool) -> list[Array]:
    """In the order of RECURRENT's operands."""
    kernel = cell.weight("kernel", (features, rows)).T
    recurrent_kernel = cell.weight("recurrent_kernel", (cell.setting("units", COUNT), rows)).T
    biases = list(cell.bias((2, rows))) if two_biases else [cell.bias((rows,)), np.zeros(rows, np.float32)]
    return [kernel, recurrent_kernel, *biases]


def _run_convolutional(build: KerasBuilder, layer: KerasLayer, run: _Pass, states: _States) -> list[Tensor]:
    """An LSTM whose two products are convolutions. That of the state keeps its size, and is never dilated."""
    filters = layer.setting("filters", COUNT)
    settings = {name: layer.config.get(name) for name in _CONVOLUTION_SETTINGS.split()} | {"filters": 4 * filters}
    of_input = replace(layer, kind=layer.kind.replace("LSTM", ""), config=settings)
    of_state = replace(
        of_input,
        config=settings | {"strides": 1, "padding": "same", "dilation_rate": 1},
        weights={"kernel": layer.weights["recurrent_kernel"]} if layer.weights else {},
    )

    def convolve(convolution: KerasLayer, x: Tensor) -> Tensor:
        return build.arranged(convert_layer(build, convolution, KerasCall([Value.plain(x)])))

    def step(x: Tensor, before: list[Tensor]) -> list[Tensor]:
        hidden, memory = before
        sums = build.emit("ADD", convolve(of_input, x), convolve(of_state, hidden))
        return _gates(build, layer, filters).lstm(sums, memory)

    with build.apart():  # only to learn the size
        *size, _ = convolve(of_input, Tensor("frame", (1, *run.x.shape[2:]), "float32")).shape
    shape = (*size, filters)
    return _scan(build, step, run, states.start(2, shape) or [zero_state(layer.label, shape)] * 2)
