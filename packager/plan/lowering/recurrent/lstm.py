"""UNIDIRECTIONAL_SEQUENCE_LSTM, whose states are tensors that last from one inference to the next."""

import math
from dataclasses import replace

import numpy as np

from packager.graph.fixed_point import Rescale
from packager.graph.interpolation_tables import sigmoid_table
from packager.graph.model import Array, Operator
from packager.graph.operators import macs
from packager.graph.state_parameters import (
    CELL_STATE,
    GATE_BIASES,
    HIDDEN_STATE,
    INPUT_WEIGHTS,
    RECURRENT_WEIGHTS,
    lstm_parameters,
)
from packager.plan.layer import Layer
from packager.plan.layouts.elementwise import SigmoidInput
from packager.plan.layouts.recurrent import (
    CellKind,
    FloatRecurrentLayout,
    GateFactors,
    GateFunction,
    IntegerLstmLayout,
)
from packager.plan.layouts.shared import Factor
from packager.plan.lowering.blocks import join_blocks
from packager.plan.lowering.geometry import vector_view
from packager.plan.lowering.recurrent.common import FLOAT_LSTM_ORDER, float_gate, stepping_variant
from packager.plan.lowering.recurrent.paired_gates import int8_lstm_variant
from packager.target.instruction_sets import InstructionSet

_NO_CLIP = 2**15  # beyond any int16


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    return [_lstm(op, isa)] if op.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" else None


def _lstm(op: Operator, isa: InstructionSet) -> Layer:
    units = op.output.shape[-1]
    written = (op.output, op.input(HIDDEN_STATE), op.input(CELL_STATE))
    source = vector_view(op, op.input(0), op.input(0).shape[-1])
    entry_rows = 1 if op.options.get("time_major", False) else op.input(0).shape[1]
    is_float = op.output.dtype == "float32"
    if is_float:
        variant = stepping_variant(op, isa, _float_lstm_params(op, entry_rows), _float_lstm_block(op), gates=4)
        variant = replace(variant, scratch_bytes=8 * units)
    else:
        variant = stepping_variant(op, isa, _integer_lstm_params(op, entry_rows), _integer_lstm_block(op), gates=4)
    variants = [variant.in_one_step(source.height)]
    if op.output.dtype == "int8" and (fast := int8_lstm_variant(op, isa, entry_rows)):
        variants.insert(0, fast)
    return Layer(
        op.name,
        op.kind,
        outputs=tuple(vector_view(op, tensor, units) for tensor in written),
        inputs=(source,),
        variants=tuple(variants),
        exact=not is_float,
        macs=macs(op),
    )


def _by_gate(op: Operator, operands: range) -> Array:
    return np.stack([op.input(index).values for index in operands])


def _float_lstm_params(op: Operator, entry_rows: int) -> FloatRecurrentLayout:
    clip = op.options.get("cell_clip", 0.0)
    return FloatRecurrentLayout(
        entry_rows=entry_rows,
        cell=CellKind.LSTM,
        activation=GateFunction.TANH,
        gating=GateFunction.SIGMOID,
        cell_clip=clip if clip > 0 else math.inf,
        backwards=False,
    )


def _float_lstm_block(op: Operator) -> bytes:
    return b"".join(
        float_gate(
            hidden_bias=np.zeros(op.output.shape[-1]),
            hidden_weights=op.input(RECURRENT_WEIGHTS[gate]).values,
            input_bias=op.input(GATE_BIASES[gate]).values,
            input_weights=op.input(INPUT_WEIGHTS[gate]).values,
        )
        for gate in FLOAT_LSTM_ORDER
    )


def _integer_lstm_params(op: Operator, entry_rows: int) -> IntegerLstmLayout:
    def gate_factors(rescales: list[Rescale]) -> GateFactors:
        if op.output.dtype == "int16":
            rescales = [rescale.narrowed() for rescale in rescales]
        admit, keep, candidate, emit = map(Factor.of, rescales)
        return GateFactors(by_gate=(admit, keep, candidate, emit))

    found = lstm_parameters(op)
    return IntegerLstmLayout(
        entry_rows=entry_rows,
        zeros=(op.input(0).zero_point, op.input(HIDDEN_STATE).zero_point),
        cell_clip=_NO_CLIP if found.cell_clip is None else found.cell_clip,
        cell_input=SigmoidInput(multiplier=found.cell_input.multiplier, right_shift=found.cell_input.shift),
        forget_factor=Factor.of(found.forget),
        update_factor=Factor.of(found.update),
        hidden_factor=Factor.of(found.hidden),
        gate_factors=(gate_factors(found.from_input), gate_factors(found.from_hidden)),
    )


def _integer_lstm_block(op: Operator) -> bytes:
    """The gate goes from the first axis to the last, so that a unit's four gates are summed together."""
    units = join_blocks(
        _by_gate(op, GATE_BIASES).astype("<i8").T,
        _by_gate(op, INPUT_WEIGHTS).transpose(1, 2, 0),
        _by_gate(op, RECURRENT_WEIGHTS).transpose(1, 2, 0),
    )
    return sigmoid_table().astype("<u2").tobytes() + units
