"""One step of RECURRENT in standard operators. `graph.operators.recurrent` gives the equations."""

import numpy as np

from packager.graph.emitter import Emitter
from packager.graph.model import Operator, Tensor
from packager.graph.operators.recurrent import HARD_SIGMOID_SLOPES

_ACTIVATION_KINDS = {"relu": "RELU", "tanh": "TANH", "sigmoid": "LOGISTIC"}


def zero_states(recurrent: Operator) -> list[Tensor]:
    """The states before the first step: the hidden one, and for an LSTM its memory."""
    _, units = recurrent.input(2).shape
    zeros = Tensor.constant(f"{recurrent.name}/zeros", np.zeros((1, units), np.float32))
    return [zeros, zeros] if recurrent.options["cell"] == "lstm" else [zeros]


class StepWriter:
    def __init__(self, emitter: Emitter, recurrent: Operator) -> None:
        self._emitter = emitter
        self._options = recurrent.options
        _, self._kernel, self._feedback, self._input_bias, self._feedback_bias = recurrent.operands[:5]
        _, self._units = self._feedback.shape

    def step(self, x: Tensor, states: list[Tensor]) -> list[Tensor]:
        """From one row of the input and the states before it to the states after it."""
        hidden = states[0]
        fresh = self._emitter.emit("FULLY_CONNECTED", x, self._kernel, self._input_bias)
        recalled = self._emitter.emit("FULLY_CONNECTED", hidden, self._feedback, self._feedback_bias)
        match self._options["cell"]:
            case "lstm":
                return self._lstm(self._add(fresh, recalled), memory=states[1])
            case "gru":
                return [self._gru(fresh, recalled, hidden)]
        return [self._activate(self._add(fresh, recalled))]

    def _lstm(self, sums: Tensor, memory: Tensor) -> list[Tensor]:
        admit = self._gate(self._part(sums, 0))
        keep = self._gate(self._part(sums, 1))
        reveal = self._gate(self._part(sums, 3))
        kept = self._multiply(keep, memory)
        candidate = self._activate(self._part(sums, 2))
        memory = self._add(kept, self._multiply(admit, candidate))
        return [self._multiply(reveal, self._activate(memory)), memory]

    def _gru(self, fresh: Tensor, recalled: Tensor, hidden: Tensor) -> Tensor:
        sums = self._add(fresh, recalled)
        keep = self._gate(self._part(sums, 0))
        reset = self._gate(self._part(sums, 1))
        if self._options["reset_after"]:
            past = self._multiply(reset, self._part(recalled, 2))
        else:
            weights = self._feedback.values[-self._units :]
            bias = self._feedback_bias.values[-self._units :]
            past = self._emitter.emit("FULLY_CONNECTED", self._multiply(reset, hidden), weights, bias)
        candidate = self._activate(self._add(self._part(fresh, 2), past))
        # z h + (1 - z) c, as c + z (h - c).
        return self._add(candidate, self._multiply(keep, self._emitter.emit("SUB", hidden, candidate)))

    def _part(self, gates: Tensor, index: int) -> Tensor:
        columns = slice(index * self._units, (index + 1) * self._units)
        return self._emitter.strided_slice(gates, [slice(None), columns])

    def _add(self, first: Tensor, second: Tensor) -> Tensor:
        return self._emitter.emit("ADD", first, second)

    def _multiply(self, first: Tensor, second: Tensor) -> Tensor:
        return self._emitter.emit("MUL", first, second)

    def _activate(self, x: Tensor) -> Tensor:
        return self._apply(self._options["activation"], x)

    def _gate(self, x: Tensor) -> Tensor:
        return self._apply(self._options["recurrent_activation"], x)

    def _apply(self, activation: str, x: Tensor) -> Tensor:
        if activation == "linear":
            return x
        if activation not in HARD_SIGMOID_SLOPES:
            return self._emitter.emit(_ACTIVATION_KINDS[activation], x)
        # Clamping slope * x + 1/2 to [0, 1] is a RELU6 of six times as much.
        sloped = self._emitter.emit("MUL", x, np.array([6 * HARD_SIGMOID_SLOPES[activation]]))
        clamped = self._emitter.emit("ADD", sloped, np.array([3.0]), fused_activation_function="RELU6")
        return self._emitter.emit("MUL", clamped, np.array([1 / 6]))
