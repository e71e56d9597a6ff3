"""LSTM, GRU and RNN, as the operator RECURRENT: one for each direction and each entry of the batch.

The inputs are X, W, R, B, sequence_lens, initial_h, and for an LSTM initial_c and the peepholes P. W, R and B have a
first axis for the direction, and then their gates one after the other; B holds W's biases and then R's. With the
attribute `layout` at 0, X is (steps, batch, features), Y is (steps, directions, batch, units), and states are
(directions, batch, units). At 1 the batch comes first in each.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.node import OnnxNode, require
from packager.formats.onnx.operators.registry import converts
from packager.graph.model import Array, Shape, Tensor
from packager.graph.operators.recurrent import HARD_SIGMOID_SLOPES, state_count


@dataclass(frozen=True)
class _Cell:
    name: str  # as RECURRENT knows it
    gate_order: tuple[int, ...]  # for each of RECURRENT's gates, its place in ONNX
    activations: tuple[str, ...]  # the defaults


_CELLS = {
    "RNN": _Cell("simple", gate_order=(0,), activations=("Tanh",)),
    "GRU": _Cell("gru", gate_order=(0, 1, 2), activations=("Sigmoid", "Tanh")),
    "LSTM": _Cell("lstm", gate_order=(0, 2, 3, 1), activations=("Sigmoid", "Tanh", "Tanh")),
}
_GOES_BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_ATTRIBUTES = "activation_alpha activation_beta activations direction hidden_size layout"
_LIMITS = (
    "The weights and `sequence_lens` must be constant. The activations must be Sigmoid, Tanh, Relu, a HardSigmoid "
    "with a slope of 1/5 or 1/6, or an Affine that changes nothing."
)


@dataclass(frozen=True)
class _Direction:
    weights: list[Tensor]  # RECURRENT's four
    activations: list[str]
    goes_backwards: bool


@converts("RNN", _ATTRIBUTES, limits=_LIMITS)
@converts("GRU", f"{_ATTRIBUTES} linear_before_reset", limits=_LIMITS)
@converts("LSTM", f"{_ATTRIBUTES} input_forget", limits=f"{_LIMITS} No peepholes, and no `input_forget`.")
def _recurrent(build: OnnxBuilder, node: OnnxNode) -> list[Tensor]:
    x = node.float_input()
    require(len(x.shape) == 3 and x.size > 0, "its input must have 3 dimensions")
    require(not node.flag("input_forget"), "its attribute input_forget is not supported")
    require(not node.optional(7) or not node.constant(7, "peepholes").any(), "its peepholes are not supported")
    has_batch_first = node.flag("layout")

    def batch_first(tensor: Tensor) -> Tensor:
        return tensor if has_batch_first else build.move_axis(tensor, 1, 0)

    sequences = batch_first(x)
    batch, steps, features = sequences.shape
    directions = _directions(build, node, features)
    units = directions[0].weights[1].shape[1]
    state_shape = (batch, len(directions), units) if has_batch_first else (len(directions), batch, units)
    given = [node.optional(5 + index) for index in range(state_count(_CELLS[node.kind].name))]
    require(all(state.shape == state_shape for state in given if state), f"its states must be {list(state_shape)}")
    initial = [state and batch_first(state) for state in given]

    def run_entry(entry: int, length: int) -> list[Tensor]:
        """Its outputs as (1, steps, directions, units), and its states as (1, directions, units)."""
        sequence = build.strided_slice(sequences, [slice(entry, entry + 1), slice(length), slice(None)])
        by_direction = []
        for index, direction in enumerate(directions):
            part = [slice(entry, entry + 1), slice(index, index + 1), slice(None)]
            states = [state and build.reshape(build.strided_slice(state, part), (1, units)) for state in initial]
            by_direction.append(_run(build, node, direction, sequence, states))
        outputs, *last_states = (
            build.join(parts, axis=len(parts[0].shape) - 1) for parts in zip(*by_direction, strict=True)
        )
        outputs = build.pad(outputs, [(0, 0), (0, steps - length), (0, 0)])
        return [
            build.reshape(outputs, (1, steps, len(directions), units)),
            *(build.reshape(state, (1, len(directions), units)) for state in last_states),
        ]

    by_entry = [run_entry(entry, length) for entry, length in enumerate(_lengths(node, batch, steps))]
    outputs, *last_states = (build.join(parts, axis=0) for parts in zip(*by_entry, strict=True))
    if has_batch_first:
        return [outputs, *last_states]
    return [build.move_axis(outputs, 0, 2), *(build.move_axis(state, 0, 1) for state in last_states)]


def _run(
    build: OnnxBuilder, node: OnnxNode, direction: _Direction, sequence: Tensor, states: list[Tensor | None]
) -> list[Tensor]:
    """The output of each step, in the order of the input, and then the last states."""
    cell = _CELLS[node.kind].name
    gating, activation, *others = ["sigmoid", *direction.activations] if cell == "simple" else direction.activations
    require(others in ([], [activation]), "its second and third activation must be the same")
    outputs, *last_states = build.emit_many(
        "RECURRENT",
        sequence,
        *direction.weights,
        *states,
        count=1 + len(states),
        cell=cell,
        activation=activation,
        recurrent_activation=gating,
        reset_after=node.flag("linear_before_reset"),
        go_backwards=direction.goes_backwards,
        return_sequences=True,
        return_state=True,
    )
    if direction.goes_backwards:
        outputs = build.slice_axis(outputs, 1, slice(None, None, -1))
    return [outputs, *last_states]


def _lengths(node: OnnxNode, batch: int, steps: int) -> list[int]:
    if node.optional(4) is None:
        return [steps] * batch
    lengths = node.constant_integers(4, "sequence_lens")
    are_valid = len(lengths) == batch and all(0 < length <= steps for length in lengths)
    require(are_valid, f"its sequence_lens must be from 1 to {steps}, one for each entry of the batch")
    return lengths


def _directions(build: OnnxBuilder, node: OnnxNode, features: int) -> list[_Direction]:
    cell = _CELLS[node.kind]
    backwards = _GOES_BACKWARDS[node.choice("direction", *_GOES_BACKWARDS)]
    units = node.integer("hidden_size", node.float_input(2, least_rank=1).shape[-1])
    require(units > 0, "it has no units")
    rows = len(cell.gate_order) * units

    def stored(index: int, shape: Shape) -> Array:
        values = node.constant(index, "weights")
        expected = (len(backwards), *shape)
        require(node.float_input(index).shape == expected, f"its input {index} must have the shape {list(expected)}")
        return values

    def in_our_order(values: Array) -> Tensor:
        gates = np.split(values, len(cell.gate_order))
        return build.constant(np.concatenate([gates[place] for place in cell.gate_order]))

    kernels = stored(1, (rows, features))
    feedbacks = stored(2, (rows, units))
    biases = stored(3, (2 * rows,)) if node.optional(3) else np.zeros((len(backwards), 2 * rows), np.float32)
    activations = _activations(node, defaults=cell.activations * len(backwards))
    count = len(cell.activations)
    return [
        _Direction(
            weights=[in_our_order(each) for each in (kernels[index], feedbacks[index], *np.split(biases[index], 2))],
            activations=activations[index * count : (index + 1) * count],
            goes_backwards=goes_backwards,
        )
        for index, goes_backwards in enumerate(backwards)
    ]


def _activations(node: OnnxNode, defaults: tuple[str, ...]) -> list[str]:
    """By RECURRENT's names. Each function that has parameters takes the next ones from the two lists."""
    names = node.texts("activations", defaults)[: len(defaults)]
    require(len(names) == len(defaults), f"it must have {len(defaults)} activations")
    alphas = iter(node.numbers("activation_alpha", []))
    betas = iter(node.numbers("activation_beta", []))
    return [_activation(name, alphas, betas) for name in names]


def _activation(name: str, alphas: Iterator[float], betas: Iterator[float]) -> str:
    if name.lower() in ("sigmoid", "tanh", "relu"):
        return name.lower()
    if name.lower() == "affine" and (next(alphas, 1), next(betas, 0)) == (1, 0):
        return "linear"
    if name.lower() == "hardsigmoid" and next(betas, 0.5) == 0.5:
        alpha = np.float32(next(alphas, 0.2))
        for ours, slope in HARD_SIGMOID_SLOPES.items():
            if alpha == np.float32(slope):
                return ours
    raise UnsupportedError(f"its activation {name} is not supported, or not with these parameters")
