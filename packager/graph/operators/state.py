"""Operators whose state lasts from one inference to the next."""

import math

from packager.graph.activation_parameters import power_of_two
from packager.graph.model import Operator, Shape
from packager.graph.operators.constraints import FUSED_ACTIVATION, QUANTIZED, rescale_below, share_quantization
from packager.graph.operators.rule import Constraint, Rule, constraint, is_float, require, same_shape, shape_of
from packager.graph.operators.trait_types import not_quantized
from packager.graph.state_parameters import (
    CELL_STATE,
    GATE_BIASES,
    HIDDEN_STATE,
    INPUT_WEIGHTS,
    RECURRENT_WEIGHTS,
    SVDF_STATE,
    lstm_parameters,
    svdf_rescales,
)

_WEIGHTS = (*INPUT_WEIGHTS, *RECURRENT_WEIGHTS)
_GATES = ("input", "forget", "cell", "output")
_LSTM_OPERANDS = " ".join(
    [
        "input",
        *(f"{source}_to_{gate}!?" for source in ("input", "hidden") for gate in _GATES),
        *(f"peephole_{gate}?" for gate in _GATES if gate != "cell"),
        *(f"{gate}_bias!?" for gate in _GATES),
        "projection? projection_bias? hidden_state cell_state",
        *(f"{gate}_norm?" for gate in _GATES),
    ]
)


def _lstm_shapes(op: Operator) -> list[Shape]:
    # The leading axes are the batch and the steps, in either order.
    *leading, _ = shape_of(op, 0, rank=3)
    hidden_to_output = RECURRENT_WEIGHTS[-1]
    require(op.optional_input(hidden_to_output) is not None, _plain_lstm.sentence)
    _, units = shape_of(op, hidden_to_output, rank=2)
    return [(*leading, units)]


def _lstm_macs(op: Operator) -> int:
    weights = [op.inputs[index] for index in _WEIGHTS]
    return math.prod(op.input(0).shape[:2]) * sum(tensor.size for tensor in weights if tensor is not None)


@constraint("It must have all four gates, and no peepholes, projection or layer normalization.")
def _plain_lstm(op: Operator) -> bool:
    given = {index for index, tensor in enumerate(op.inputs) if tensor is not None}
    return given == {0, *_WEIGHTS, *GATE_BIASES, HIDDEN_STATE, CELL_STATE}


@constraint("The weights, biases and states must agree with the input's shape and on the number of units.")
def _lstm_sizes(op: Operator) -> bool:
    shape = op.input(0).shape
    units = op.input(GATE_BIASES[0]).size
    batch = shape[1 if op.options.get("time_major", False) else 0]
    return (
        all(op.input(index).shape == (units, shape[2]) for index in INPUT_WEIGHTS)
        and all(op.input(index).shape == (units, units) for index in RECURRENT_WEIGHTS)
        and all(op.input(index).shape == (units,) for index in GATE_BIASES)
        and all(op.input(index).size == batch * units for index in (HIDDEN_STATE, CELL_STATE))
    )


@constraint(
    "Unless all is float32, weights must be int8, biases int32 (int64 for an int16 input), "
    "the cell state int16, and the hidden state of the input's type."
)
def _lstm_types(op: Operator) -> bool:
    if is_float(op):
        return all(tensor.dtype == "float32" for tensor in op.operands)
    bias_type = "int64" if op.output.dtype == "int16" else "int32"
    return (
        all(op.input(index).dtype == "int8" for index in _WEIGHTS)
        and all(op.input(index).dtype == bias_type for index in GATE_BIASES)
        and op.input(CELL_STATE).dtype == "int16"
        and op.input(HIDDEN_STATE).dtype == op.output.dtype
    )


@constraint("The cell state's scale must be a power of two up to 1, and the output be quantized like the hidden state.")
def _lstm_scales(op: Operator) -> bool:
    if is_float(op):
        return True
    exponent = power_of_two(op.input(CELL_STATE).scale)
    return exponent in range(-30, 1) and share_quantization([op.output, op.input(HIDDEN_STATE)])


@constraint("The scales must give rescaling factors below 2^7.")
def _lstm_rescales(op: Operator) -> bool:
    if is_float(op):
        return True
    parameters = lstm_parameters(op)
    return all(each.shift <= 7 for each in (*parameters.from_input, *parameters.from_hidden, parameters.hidden))


@constraint("The activation must be TANH, and the cell's clip a number.")
def _lstm_options(op: Operator) -> bool:
    return op.activation == "TANH" and not math.isnan(op.options.get("cell_clip", 0))


def _svdf_shapes(op: Operator) -> list[Shape]:
    batch, depth = shape_of(op, 0, rank=2)
    filters, memory = shape_of(op, 2, rank=2)
    bias = op.optional_input(3)
    rank = op.options.get("rank", 0)
    require(rank > 0 and filters % rank == 0, f"{filters} filters do not divide by the rank {rank}.")
    require(
        op.input(1).shape == (filters, depth)
        and op.input(SVDF_STATE).size == batch * filters * memory
        and (bias is None or bias.shape == (filters // rank,)),
        "The shapes of its weights, bias and state do not agree.",
    )
    return [(batch, filters // rank)]


def _svdf_macs(op: Operator) -> int:
    batch, _ = op.input(0).shape
    return batch * (op.input(1).size + op.input(2).size)


def _assign_shapes(op: Operator) -> list[Shape]:
    state, value = op.operands
    require(state.size == value.size, f"A variable of shape {state.shape} cannot take a value of shape {value.shape}.")
    return []


def _states(*indices: int) -> Constraint:
    @constraint("Each state must be a variable tensor of its own.")
    def are_states(op: Operator) -> bool:
        states = [op.input(index) for index in indices]
        return all(state.is_state and not state.is_constant and op.inputs.count(state) == 1 for state in states)

    return are_states


def _symmetric_weights(*indices: int) -> Constraint:
    return Constraint(
        "Quantized weights must have one scale and the zero point 0.",
        lambda op: is_float(op) or all(op.input(index).zero_point == 0 for index in indices),
    )


_KEEPS_STATE = not_quantized("the quantizer gives a state no scale")

RULES = (
    Rule(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        operands=_LSTM_OPERANDS,
        types=tuple(f"{dtype} any -> {dtype}" for dtype in ("int8", "int16", "float32")),
        shapes=_lstm_shapes,
        constraints=(
            _plain_lstm,
            _lstm_options,
            _lstm_sizes,
            _lstm_types,
            _states(HIDDEN_STATE, CELL_STATE),
            *QUANTIZED,
            _symmetric_weights(*_WEIGHTS),
            _lstm_scales,
            _lstm_rescales,
        ),
        int8=_KEEPS_STATE,
        macs=_lstm_macs,
    ),
    Rule(
        "SVDF",
        operands="input feature_weights! time_weights! bias!? state",
        types=("int8 int8 int16 int32 int16 -> int8", "int8 int8 int8 int32 int8 -> int8", "float32 -> float32"),
        shapes=_svdf_shapes,
        constraints=(
            FUSED_ACTIVATION,
            _states(SVDF_STATE),
            *QUANTIZED,
            _symmetric_weights(1, 2),
            rescale_below(30, lambda op: svdf_rescales(op).to_state, lambda op: svdf_rescales(op).to_output),
        ),
        int8=_KEEPS_STATE,
        macs=_svdf_macs,
    ),
    Rule(
        "READ_VARIABLE",
        operands="state",
        types=("T -> T",),
        shapes=same_shape,
        constraints=(_states(0),),
        int8=_KEEPS_STATE,
    ),
    Rule(
        "ASSIGN_VARIABLE",
        operands="state value",
        outputs=0,
        types=("T T ->",),
        shapes=_assign_shapes,
        constraints=(_states(0),),
        int8=_KEEPS_STATE,
    ),
)
