"""Layers with a memory."""

import struct
from enum import IntEnum

from packager.plan.layouts.definition import Layout, Params, Unsigned
from packager.plan.layouts.elementwise import SigmoidInput
from packager.plan.layouts.shared import Factor, SmallFactor


class CellKind(IntEnum):
    SIMPLE = 0
    LSTM = 1
    GRU = 2
    GRU_RESET_AFTER = 3  # resets after its product


class GateFunction(IntEnum):
    LINEAR = 0
    RELU = 1
    TANH = 2
    SIGMOID = 3
    HARD_SIGMOID = 4  # with a slope of 1/6
    STEEP_HARD_SIGMOID = 5  # with a slope of 1/5


class FloatRecurrentLayout(Layout, id=68, name="float_recurrent"):
    """A float LSTM, GRU or simple recurrent layer. Each row of the input, one pixel wide, is a time step.

    With three outputs, the second and third are the hidden and the cell state, with one row for each batch entry, and
    the scratch holds 2 vectors of one float for each unit. With one output it holds 4, and the state starts at zero.
    An output of one row takes the last step's result.

    The block holds the gates in turn: for an LSTM input, candidate, forget, output; for a GRU update, reset, candidate.
    For every 4 units a gate has float bias[4] and weights[units][4] for the hidden state, then the same for the input.
    """

    entry_rows: Unsigned  # in a run of one batch entry
    cell: CellKind
    activation: GateFunction
    gating: GateFunction
    cell_clip: float
    backwards: bool  # reads the rows from last to first


class MaskedRecurrentLayout(Layout, id=49, name="masked_recurrent"):
    """As float_recurrent, with a second input that has one float for each time step.

    Where that is 0, the step is skipped: the states stay, and the output is the hidden state or zero.
    """

    layer: FloatRecurrentLayout
    zero_output: bool


class GateFactors(Params):
    """From each gate's sum to Q3.12. For int16, the multipliers are rounded to 16 bits."""

    by_gate: tuple[Factor, Factor, Factor, Factor]


class IntegerLstmLayout(Layout, id=69, name="integer_lstm"):
    """An int8 or int16 LSTM, with the three outputs of float_recurrent and an int16 cell state.

    The gates are input, forget, candidate, output. The block holds the uint16 table[256] of sigmoid_int16, then for
    each unit int64 bias[4 gates], int8 weights[inputs][4] and int8 weights[units][4].
    """

    entry_rows: Unsigned  # in a run of one batch entry
    zeros: tuple[int, int]  # by source: the input's zero point, then the hidden state's
    cell_clip: int
    cell_input: SigmoidInput  # for tanh(cell)
    forget_factor: Factor  # for the forget gate times the cell
    update_factor: Factor  # for the input gate times the candidate
    hidden_factor: Factor  # for the output gate times tanh(cell)
    gate_factors: tuple[GateFactors, GateFactors]  # by source


class GateFactor(Params):
    """For the sum of one of four gates."""

    shift: Unsigned  # left for the first gate of a pair; right for the second, whose sum is 256 times too large
    then: SmallFactor


class Int8LstmLayout(Layout, id=47, name="int8_lstm"):
    """An int8 LSTM, with the operands and the results of integer_lstm.

    The scratch holds int16 gates[units][4], the input and the hidden state; those two as int16, padded to groups of 4.

    The block holds the table of sigmoid_int16 less 2^15, with its last entry twice more; then the constants for the
    input; then those for the hidden state. For each unit, these are int32 starts[4] and int16 weights[groups][2][4].
    A weight is that of a pair of gates, as first + 256 * second. The starts are a pair's first bias, and then its
    first + 256 * second; the source's zero point is folded into them.
    """

    entry_rows: Unsigned  # in a run of one batch entry
    input_factors: tuple[GateFactor, GateFactor, GateFactor, GateFactor]  # to Q3.12
    hidden_factors: tuple[GateFactor, GateFactor, GateFactor, GateFactor]
    update_factor: SmallFactor  # for the input gate times the candidate
    lowest_cell: int
    cell_span: Unsigned  # from the lowest to the highest
    cell_multiplier: int  # with the next two, it takes a cell to the steps of tanh's table
    cell_rounding: int
    cell_shift: Unsigned
    hidden_factor: SmallFactor  # for the output gate times tanh(cell)
    hidden_zero: int


class SvdfShape(Params):
    rank: Unsigned  # the filters of one unit
    memory: Unsigned  # the features that one filter remembers


class FloatSvdfLayout(Layout, id=70, name="float_svdf"):
    """The outputs are the result and the state. Like the input, they have a row of one pixel for each batch entry.

    A block holds one unit: float bias, then for each of its filters float weights[inputs] and weights[memory].
    """

    shape: SvdfShape
    low: float  # the lowest output
    high: float


class IntegerSvdfLayout(Layout, id=71, name="integer_svdf"):
    """As float_svdf, for int8, with an int8 or int16 state.

    A block holds int32 bias, then for each filter an int32 that the input's sum starts from, weights[memory] of the
    state's type and int8 weights[inputs], padded to a word.
    """

    shape: SvdfShape
    state_zero: int
    output_zero: int
    state_factor: Factor  # from a feature's sum to the state
    output_factor: Factor


class Int8SvdfLayout(Layout, id=48, name="int8_svdf"):
    """An integer SVDF, with the operands and the results of integer_svdf.

    The scratch holds each filter's newest feature, and the input; both as int16, padded to groups of 4.

    The one block holds the weights for the features, with four filters in the place of a unit's gates in int8_lstm;
    then int32 bias[units]; then weights[filters][memory] of the state's type, padded to a word.
    """

    shape: SvdfShape
    state_factors: tuple[GateFactor, GateFactor, GateFactor, GateFactor]  # from a feature's sum to the state
    state_zero: int
    output_factor: SmallFactor
    output_zero: int


class ScanLayout(Layout, id=46, name="scan"):
    """Runs a list of *inner layers* once for each time step. They may have any layout that runs no other.

    The inputs are sequences, with a row for each step, and then the first values of states, as one row each. An output
    has a row for each step, or one row for the last. The inner layers' arena starts 48 bytes before the scratch, so
    that their offsets begin where a model's do. Before a step, a row of each sequence and each state are copied to
    their places in it; after the step, the results are copied out.

    The program is the offset of each operand's place, then the offset of each state's next value, and then the inner
    layers. Each is a Layer of image.fbs, followed by its operands and its params. Its constants count from the start
    of the scan's one block, and it runs all its rows and blocks in one step.
    """

    steps: Unsigned
    backwards: bool  # reads the sequences from their last rows to their first
    sequence_count: Unsigned
    program: tuple[Unsigned, ...]


# The structs Layer and Operand of image.fbs, and its Type. An inner layer leaves out the fields marked x.
INNER_LAYER = struct.Struct("<5I 12x 8H H 2x H x 3B 2x")
INNER_OPERAND = struct.Struct("<2I 3H 2B")
INNER_TYPES = ("int8", "uint8", "bool", "int16", "int32", "float32", "int64")
