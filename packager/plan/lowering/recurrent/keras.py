"""RECURRENT, which is Keras's LSTM, GRU and simple recurrent layer in float."""

import math
from dataclasses import replace

import numpy as np

from packager.graph.model import Operator, Tensor
from packager.graph.operators import macs
from packager.graph.operators.recurrent import ACTIVATIONS, GATES, MASK, initial_states
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.layouts.recurrent import (
    CellKind,
    FloatRecurrentLayout,
    GateFunction,
    MaskedRecurrentLayout,
)
from packager.plan.lowering.copying import copy_layer
from packager.plan.lowering.geometry import vector_view
from packager.plan.lowering.recurrent.common import FLOAT_LSTM_ORDER, float_gate, stepping_variant
from packager.target.instruction_sets import InstructionSet

_CELL_KINDS = {"simple": CellKind.SIMPLE, "lstm": CellKind.LSTM, "gru": CellKind.GRU}
_GATE_FUNCTIONS = dict(zip(ACTIVATIONS, GateFunction, strict=True))


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind != "RECURRENT":
        return None
    has_states = len(op.outputs) > 1 or any(initial_states(op))
    return _layers_with_states(op, isa) if has_states else [_layer_from_zero(op, isa)]


def _variant(op: Operator, isa: InstructionSet) -> Variant:
    cell = _CELL_KINDS[op.options["cell"]]
    if cell == CellKind.GRU and op.options["reset_after"]:
        cell = CellKind.GRU_RESET_AFTER
    params = FloatRecurrentLayout(
        entry_rows=op.input(0).shape[1],
        cell=cell,
        activation=_GATE_FUNCTIONS[op.options["activation"]],
        gating=_GATE_FUNCTIONS[op.options["recurrent_activation"]],
        cell_clip=math.inf,
        backwards=bool(op.options["go_backwards"]),
    )
    masked = MaskedRecurrentLayout(layer=params, zero_output=bool(op.options.get("zero_output_for_mask")))
    layout = masked if op.optional_input(MASK) else params
    return stepping_variant(op, isa, layout, _block(op), gates=GATES[op.options["cell"]])


def _inputs(op: Operator) -> tuple[View, ...]:
    """The sequence, and the mask if there is one."""
    source = vector_view(op, op.input(0), op.input(0).shape[-1])
    mask = op.optional_input(MASK)
    return (source, vector_view(op, mask, 1)) if mask else (source,)


def _layers_with_states(op: Operator, isa: InstructionSet) -> list[Layer]:
    """The kernel changes its states in place, so they are copied in before it and out after it."""
    _, steps, _ = op.input(0).shape
    units = op.output.shape[-1]
    # A cell without a memory uses that one as room to work in.
    states = [Tensor(f"{op.name}/{role}", (1, units), "float32") for role in ("hidden", "memory")]
    zeros = Tensor.constant(f"{op.name}/zeros", np.zeros((1, units), np.float32))
    variant = replace(_variant(op, isa).in_one_step(steps), scratch_bytes=8 * units)
    layer = Layer(
        op.name,
        op.kind,
        outputs=tuple(vector_view(op, tensor, units) for tensor in (op.output, *states)),
        inputs=_inputs(op),
        variants=(variant,),
        exact=False,
        macs=macs(op),
    )
    before = [copy_layer(op, state, first or zeros) for state, first in zip(states, initial_states(op), strict=False)]
    after = [copy_layer(op, last, state) for last, state in zip(op.outputs[1:], states, strict=False)]
    return [*before, layer, *after]


def _layer_from_zero(op: Operator, isa: InstructionSet) -> Layer:
    """Its states live in its scratch, so it can stream."""
    units = op.output.shape[-1]
    output = vector_view(op, op.output, units)
    source = vector_view(op, op.input(0), op.input(0).shape[-1])
    variant = replace(_variant(op, isa), scratch_bytes=16 * units, keeps_scratch=True)
    backwards = op.options["go_backwards"]
    layer = Layer(
        op.name,
        op.kind,
        outputs=(output,),
        inputs=_inputs(op),
        variants=(variant,),
        window=Window(),
        exact=False,
        macs=macs(op),
    )
    # Going backwards, the first step needs the last row, so the input cannot stream.
    gives_every_step = output.height == source.height
    if gives_every_step:
        return replace(layer, whole_inputs=frozenset({0, 1})) if backwards else layer
    if backwards:
        return replace(layer, variants=(variant.in_one_step(source.height),), window=None)
    return replace(layer, accumulates=True)


def _block(op: Operator) -> bytes:
    cell = op.options["cell"]
    input_weights, hidden_weights, input_bias, hidden_bias = (
        np.split(op.input(index).values, GATES[cell]) for index in (1, 2, 3, 4)
    )
    order = FLOAT_LSTM_ORDER if cell == "lstm" else range(GATES[cell])
    return b"".join(
        float_gate(
            hidden_bias=hidden_bias[gate],
            hidden_weights=hidden_weights[gate],
            input_bias=input_bias[gate],
            input_weights=input_weights[gate],
        )
        for gate in order
    )
