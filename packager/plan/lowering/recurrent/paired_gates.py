"""The layouts int8_lstm and int8_svdf, the fast variants of those operators. Both sum four *gates* at a time.

Two gates share each halfword of weights, as tuned/armv7em/pairs.py explains. An SVDF's filters stand for gates.
"""

import math
from collections.abc import Sequence

import numpy as np

from packager.graph.fixed_point import Rescale, type_range
from packager.graph.interpolation_tables import sigmoid_table
from packager.graph.model import Array, Operator
from packager.graph.state_parameters import (
    GATE_BIASES,
    HIDDEN_STATE,
    INPUT_WEIGHTS,
    RECURRENT_WEIGHTS,
    SVDF_STATE,
    lstm_parameters,
    svdf_rescales,
)
from packager.plan.layer import Variant
from packager.plan.layouts.recurrent import GateFactor, Int8LstmLayout, Int8SvdfLayout, SvdfShape
from packager.plan.layouts.shared import SmallFactor
from packager.plan.lowering.blocks import in_blocks, join_blocks
from packager.sizes import pad_bytes, round_up
from packager.target.instruction_sets import InstructionSet

_GATES = 4
_GROUP = 4  # inputs
_GATE_SHIFTS = range(-31, 8)
_SMALL_SHIFTS = range(-31, 1)
_STEP_COST = 120


def int8_lstm_variant(op: Operator, isa: InstructionSet, entry_rows: int) -> Variant | None:
    """None where its weights or scales are so unusual that only integer_lstm computes them."""

    def by_unit(operands: range) -> Array:
        return np.stack([op.input(index).values for index in operands], axis=1)

    found = lstm_parameters(op)
    for_input = _paired_constants(by_unit(INPUT_WEIGHTS), op.input(0).zero_point, biases=by_unit(GATE_BIASES))
    for_hidden = _paired_constants(by_unit(RECURRENT_WEIGHTS), op.input(HIDDEN_STATE).zero_point)
    has_usual_gates = _shift_within(_GATE_SHIFTS, *found.from_input, *found.from_hidden)
    if not (for_input and for_hidden and has_usual_gates and _shift_within(_SMALL_SHIFTS, found.update, found.hidden)):
        return None

    lowest, highest = type_range("int16") if found.cell_clip is None else (-found.cell_clip, found.cell_clip)
    params = Int8LstmLayout(
        entry_rows=entry_rows,
        input_factors=_gate_factors(found.from_input),
        hidden_factors=_gate_factors(found.from_hidden),
        update_factor=SmallFactor.of(found.update),
        lowest_cell=lowest,
        cell_span=highest - lowest,
        cell_multiplier=found.cell_input.multiplier,
        cell_rounding=(1 << found.cell_input.shift) // 2,
        cell_shift=found.cell_input.shift,
        hidden_factor=SmallFactor.of(found.hidden),
        hidden_zero=op.input(HIDDEN_STATE).zero_point,
    )
    table = np.pad(sigmoid_table() - 2**15, (0, 2), mode="edge").astype("<i2")
    block = table.tobytes() + for_input + for_hidden
    units = op.output.shape[-1]
    inputs = round_up(op.input(0).shape[-1], _GROUP) + round_up(units, _GROUP)
    prices = isa.plain_prices.gates
    per_unit = 2 * prices.shares + _GATES * inputs * prices.product + prices.cell
    cost = math.prod(op.input(0).shape[:2]) * (_STEP_COST + units * per_unit)
    return Variant(params, cost=lambda rows: cost, scratch_bytes=2 * (_GATES * units + inputs)).with_block(block)


def int8_svdf_variant(op: Operator, isa: InstructionSet, biases: Array) -> Variant | None:
    """None where only integer_svdf computes it. The biases have the state's zero point folded in."""
    features = in_blocks(op.input(1).values, _GATES)
    times = op.input(2).values
    to_state, to_output = svdf_rescales(op)
    for_features = _paired_constants(features, op.input(0).zero_point)
    if not (for_features and _shift_within(_GATE_SHIFTS, to_state) and _shift_within(_SMALL_SHIFTS, to_output)):
        return None

    params = Int8SvdfLayout(
        shape=SvdfShape(rank=op.options["rank"], memory=times.shape[1]),
        state_factors=_gate_factors([to_state] * _GATES),
        state_zero=op.input(SVDF_STATE).zero_point,
        output_factor=SmallFactor.of(to_output),
        output_zero=op.output.zero_point,
    )
    block = for_features + biases.astype("<i4").tobytes() + pad_bytes(times.tobytes(), 4)
    inputs = round_up(features.shape[2], _GROUP)
    prices = isa.plain_prices.gates
    for_newest = len(features) * (prices.shares + _GATES * inputs * prices.product)
    per_entry = _STEP_COST + 3 * inputs + for_newest + len(times) * prices.filter + times.size * prices.remembered
    return Variant(
        params, cost=lambda rows: op.output.shape[0] * per_entry, scratch_bytes=2 * (_GATES * len(features) + inputs)
    ).with_block(block)


def _paired_constants(weights: Array, zero_point: int, biases: Array | int = 0) -> bytes | None:
    """From (units, gates, inputs). None unless each pair fits a halfword, and 256 times its second sum fits a word."""
    weights = weights.astype(np.int64)
    starts = biases - zero_point * weights.sum(axis=2)
    largest_sums = np.abs(starts) + 128 * np.abs(weights).sum(axis=2)
    pairs = weights[:, 0::2] + 256 * weights[:, 1::2]
    if pairs.min() < -(2**15) or largest_sums[:, 1::2].max() >= 2**23:
        return None
    starts[:, 1::2] = starts[:, 0::2] + 256 * starts[:, 1::2]
    padded = np.pad(pairs, [(0, 0), (0, 0), (0, -pairs.shape[2] % _GROUP)])
    by_group = padded.reshape(len(pairs), _GATES // 2, -1, _GROUP).swapaxes(1, 2)
    return join_blocks(starts.astype("<i4"), by_group.astype("<i2"))


def _shift_within(shifts: range, *rescales: Rescale) -> bool:
    return all(rescale.multiplier and rescale.shift in shifts for rescale in rescales)


def _gate_factors(rescales: Sequence[Rescale]) -> tuple[GateFactor, GateFactor, GateFactor, GateFactor]:
    def factor(gate: int) -> GateFactor:
        left_shift = max(rescales[gate].shift, 0)
        return GateFactor(shift=8 - left_shift if gate % 2 else left_shift, then=SmallFactor.of(rescales[gate]))

    return factor(0), factor(1), factor(2), factor(3)
