"""Runs any recurrent cell over a sequence, as one SCAN.

A *cell* is a function that emits one step: from a row of the input and the states before it, it gives the states
after it. The first of those is also the step's output.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from packager.graph.emitter import Emitter
from packager.graph.model import Graph, Operator, Tensor
from packager.graph.operators.recurrent import FIRST_STATE, HARD_SIGMOID_SLOPES

Cell = Callable[[Tensor, list[Tensor]], list[Tensor]]
GateActivation = Callable[[Tensor], Tensor]

_ACTIVATION_KINDS = {"relu": "RELU", "tanh": "TANH", "sigmoid": "LOGISTIC"}


def zero_state(name: str, shape: Sequence[int]) -> Tensor:
    return Tensor.constant(f"{name}/zeros", np.zeros(shape, np.float32))


def emit_scan(
    emitter: Emitter,
    step: Graph,
    *,
    steps: int,
    sequences: Sequence[Tensor],
    states: Sequence[Tensor],
    histories: int,
    go_backwards: bool = False,
) -> list[Tensor]:
    """`graph.operators.scan` says what these mean."""
    results = [Tensor("", (), result.dtype, result.quantization) for result in step.outputs[len(states) :]]
    options = {"steps": steps, "sequences": len(sequences), "histories": histories, "go_backwards": go_backwards}
    return emitter.add(Operator("SCAN", "", [*sequences, *states], results, options, subgraphs=[step]))


def run_cell(
    emitter: Emitter,
    cell: Cell,
    x: Tensor,
    initial_states: Sequence[Tensor],
    *,
    go_backwards: bool = False,
    return_sequences: bool = False,
    mask: Tensor | None = None,
    zero_output_for_mask: bool = False,
) -> list[Tensor]:
    """The output, and then the final states. `x` is (1, steps, ...), and the cell emits with the same emitter.

    The mask holds a float for each step: 1, or 0 to skip it. As in Keras, a skipped step leaves the states as they
    are, and repeats the output before it, which is zero at first. With `zero_output_for_mask` it puts out zeros.
    """
    _, steps, *row_shape = x.shape
    sequences = [x]
    rows = [Tensor("row", (1, *row_shape), "float32")]
    if mask is not None:
        sequences.append(mask)
        rows.append(Tensor("mask", (1,) * len(initial_states[0].shape), "float32"))
    starts = list(initial_states)
    states = [Tensor(f"state_{index}", start.shape, "float32") for index, start in enumerate(starts)]

    with emitter.apart() as operators:
        next_states = cell(rows[0], list(states))
        output = next_states[0]
        if mask is not None:
            choice = _Choice(emitter, is_new=rows[1], is_old=emitter.emit("SUB", 1.0, rows[1]))
            next_states = [choice.between(new, old) for new, old in zip(next_states, states, strict=True)]
            if zero_output_for_mask:
                output = emitter.emit("MUL", output, choice.is_new)
            elif is_zero(starts[0]):  # then the last output and the first state are always the same
                output = next_states[0]
            else:
                starts.append(zero_state("output", output.shape))
                states.append(Tensor("last_output", output.shape, "float32"))
                output = choice.between(output, states[-1])
                next_states.append(output)

    results = [output, *next_states[: len(initial_states)]]
    step = Graph([*rows, *states], [*next_states, *results], operators)
    result, *final_states = emit_scan(
        emitter,
        step,
        steps=steps,
        sequences=sequences,
        states=starts,
        histories=int(return_sequences),
        go_backwards=go_backwards,
    )
    if return_sequences:
        result = emitter.reshape(result, (1, steps, *output.shape[1:]))
    return [result, *final_states]


def is_zero(tensor: Tensor) -> bool:
    return tensor.is_constant and not tensor.values.any()


@dataclass(frozen=True)
class _Choice:
    """One of the two factors is 1 and the other 0, so a weighted sum picks a value exactly."""

    emitter: Emitter
    is_new: Tensor
    is_old: Tensor

    def between(self, new: Tensor, old: Tensor) -> Tensor:
        emit = self.emitter.emit
        return emit("ADD", emit("MUL", new, self.is_new), emit("MUL", old, self.is_old))


def named_activation(emitter: Emitter, name: str) -> GateActivation:
    """One of those that RECURRENT takes."""

    def activate(x: Tensor) -> Tensor:
        if name == "linear":
            return x
        if name not in HARD_SIGMOID_SLOPES:
            return emitter.emit(_ACTIVATION_KINDS[name], x)
        # Clamping slope * x + 1/2 to [0, 1] is a RELU6 of six times as much.
        sloped = emitter.emit("MUL", x, np.array([6 * HARD_SIGMOID_SLOPES[name]]))
        clamped = emitter.emit("ADD", sloped, np.array([3.0]), fused_activation_function="RELU6")
        return emitter.emit("MUL", clamped, np.array([1 / 6]))

    return activate


@dataclass(frozen=True)
class Gates:
    """What a cell does with its weighted sums, which lie gate after gate along their last axis."""

    emitter: Emitter
    units: int
    activate: GateActivation
    gate: GateActivation  # Keras's recurrent_activation

    def part(self, sums: Tensor, index: int) -> Tensor:
        columns = slice(index * self.units, (index + 1) * self.units)
        return self.emitter.strided_slice(sums, [*(slice(None) for _ in sums.shape[1:]), columns])

    def lstm(self, sums: Tensor, memory: Tensor) -> list[Tensor]:
        """The next hidden state and memory."""
        emit = self.emitter.emit
        admit = self.gate(self.part(sums, 0))
        keep = self.gate(self.part(sums, 1))
        reveal = self.gate(self.part(sums, 3))
        kept = emit("MUL", keep, memory)
        candidate = self.activate(self.part(sums, 2))
        memory = emit("ADD", kept, emit("MUL", admit, candidate))
        return [emit("MUL", reveal, self.activate(memory)), memory]


@dataclass(frozen=True)
class DenseCell:
    """The cell of an LSTM, a GRU or a simple layer, with any activations. `operators.recurrent` gives the equations."""

    gates: Gates
    kind: str
    reset_after: bool
    weights: Sequence[Tensor]  # as the operands of RECURRENT

    @classmethod
    def of(cls, emitter: Emitter, recurrent: Operator) -> "DenseCell":
        options = recurrent.options
        _, units = recurrent.input(2).shape
        activate = named_activation(emitter, options["activation"])
        gates = Gates(emitter, units, activate, gate=named_activation(emitter, options["recurrent_activation"]))
        return cls(gates, options["cell"], options["reset_after"], weights=recurrent.operands[1:FIRST_STATE])

    def __call__(self, x: Tensor, states: list[Tensor]) -> list[Tensor]:
        emit = self.gates.emitter.emit
        kernel, feedback, input_bias, feedback_bias = self.weights
        fresh = emit("FULLY_CONNECTED", x, kernel, input_bias)
        recalled = emit("FULLY_CONNECTED", states[0], feedback, feedback_bias)
        match self.kind:
            case "lstm":
                return self.gates.lstm(emit("ADD", fresh, recalled), memory=states[1])
            case "gru":
                return [self._gru(fresh, recalled, hidden=states[0])]
        return [self.gates.activate(emit("ADD", fresh, recalled))]

    def _gru(self, fresh: Tensor, recalled: Tensor, hidden: Tensor) -> Tensor:
        gates = self.gates
        emit = gates.emitter.emit
        sums = emit("ADD", fresh, recalled)
        keep = gates.gate(gates.part(sums, 0))
        reset = gates.gate(gates.part(sums, 1))
        if self.reset_after:
            past = emit("MUL", reset, gates.part(recalled, 2))
        else:
            _, feedback, _, feedback_bias = (tensor.values[-gates.units :] for tensor in self.weights)
            past = emit("FULLY_CONNECTED", emit("MUL", reset, hidden), feedback, feedback_bias)
        candidate = gates.activate(emit("ADD", gates.part(fresh, 2), past))
        # z h + (1 - z) c, as c + z (h - c).
        return emit("ADD", candidate, emit("MUL", keep, emit("SUB", hidden, candidate)))
