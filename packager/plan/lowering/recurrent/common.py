"""What Keras's recurrent layers and TFLite's LSTM share."""

import math

import numpy as np

from packager.graph.model import Array, Operator
from packager.graph.operators import macs
from packager.plan.layer import Variant
from packager.plan.layouts.definition import Layout
from packager.plan.lowering.blocks import in_blocks
from packager.plan.lowering.wide import LANES
from packager.target.instruction_sets import InstructionSet

FLOAT_LSTM_ORDER = (0, 2, 1, 3)  # the float kernel takes the candidate before the forget gate
_GATE_PRODUCTS = 45  # what else one unit of one gate costs, counted in products


def stepping_variant(op: Operator, isa: InstructionSet, params: Layout, block: bytes, *, gates: int) -> Variant:
    """Its cost is for one row, which is a time step."""
    steps = math.prod(op.input(0).shape[:2])
    gate_units = gates * op.output.shape[-1]
    per_step = (macs(op) / steps + gate_units * _GATE_PRODUCTS) * isa.product_cost(op.output.dtype)
    return Variant(params, cost=lambda rows: 60 + rows * per_step).with_block(block)


def float_gate(*, hidden_bias: Array, hidden_weights: Array, input_bias: Array, input_weights: Array) -> bytes:
    """One gate's part of the block of float_recurrent."""
    by_unit = np.column_stack([hidden_bias, hidden_weights, input_bias, input_weights]).astype("<f4")
    return in_blocks(by_unit, LANES).swapaxes(1, 2).tobytes()
