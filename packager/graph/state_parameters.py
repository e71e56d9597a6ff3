"""The operands and integer parameters of UNIDIRECTIONAL_SEQUENCE_LSTM and SVDF."""

import math
from typing import NamedTuple

import numpy as np

from packager.graph.activation_parameters import TableInput
from packager.graph.fixed_point import Rescale, quantize_multiplier
from packager.graph.model import Operator

# Positions among an LSTM's operands. Gates come in the order input, forget, cell, output.
INPUT_WEIGHTS = range(1, 5)
RECURRENT_WEIGHTS = range(5, 9)
GATE_BIASES = range(12, 16)
HIDDEN_STATE = 18
CELL_STATE = 19
# And among an SVDF's.
SVDF_STATE = 4

GATE_EXPONENT = -12  # gates enter their activations in Q3.12
GATE_OUTPUT_SCALE = 2.0**-15


class LstmParameters(NamedTuple):
    from_input: list[Rescale]  # for each gate
    from_hidden: list[Rescale]
    forget: Rescale  # forget gate times cell state
    update: Rescale  # input gate times cell gate
    hidden: Rescale  # output gate times tanh(cell state)
    cell_input: TableInput  # for tanh(cell state)
    cell_clip: int | None


def lstm_parameters(op: Operator) -> LstmParameters:
    def gates(source: int, weights: range) -> list[Rescale]:
        sum_scales = [op.input(source).scale * op.input(index).scale for index in weights]
        return [quantize_multiplier(scale / 2**GATE_EXPONENT) for scale in sum_scales]

    cell_scale = op.input(CELL_STATE).scale
    clip = float(np.float32(op.options.get("cell_clip", 0.0)))
    return LstmParameters(
        from_input=gates(0, INPUT_WEIGHTS),
        from_hidden=gates(HIDDEN_STATE, RECURRENT_WEIGHTS),
        forget=quantize_multiplier(GATE_OUTPUT_SCALE),
        update=quantize_multiplier(GATE_OUTPUT_SCALE**2 / cell_scale),
        hidden=quantize_multiplier(GATE_OUTPUT_SCALE**2 / op.input(HIDDEN_STATE).scale),
        cell_input=TableInput.for_power_of_two(round(math.log2(cell_scale))),
        cell_clip=int(min(clip / cell_scale, 32767)) if clip > 0 else None,
    )


class SvdfRescales(NamedTuple):
    to_state: Rescale  # from the sums over features
    to_output: Rescale  # from the sums over time


def svdf_rescales(op: Operator) -> SvdfRescales:
    source, features, times, state = (op.input(index).scale for index in (0, 1, 2, SVDF_STATE))
    return SvdfRescales(
        to_state=quantize_multiplier(source * features / state),
        to_output=quantize_multiplier(state * times / op.output.scale),
    )
