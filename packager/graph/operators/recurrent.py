"""RECURRENT, mcupack's own float operator for Keras's LSTM, GRU and SimpleRNN.

Its input is (1, steps, features). Kernels have one row for each gate and unit, gate after gate. The states h and c
start from the operands `hidden` and `memory`, each (1, units), or else from zero. With a = kernel x + input_bias and
r = recurrent_kernel h + recurrent_bias, f for the option `activation` and s for `recurrent_activation`, one step is:

    simple              h = f(a + r)
    lstm (i, f, c, o)   c = s(a_f + r_f) c + s(a_i + r_i) f(a_c + r_c);  h = s(a_o + r_o) f(c)
    gru (z, r, h)       z = s(a_z + r_z);  g = s(a_r + r_r);  h = z h + (1 - z) f(a_h + k)

In a GRU, k = g r_h with `reset_after`; without it, k is r_h computed from g h in place of h.
`go_backwards` reads the steps from last to first. `return_sequences` puts out every h, in the order computed.
With `return_state`, the last h and, in an LSTM, the last c follow as further results.

A `mask` has a float for each step. Where that is 0, the step leaves the states as they are, and puts out h again, or
zeros with `zero_output_for_mask`.
"""

from packager.graph.model import Operator, Shape, Tensor
from packager.graph.operators.rule import Rule, constraint, require, shape_of
from packager.graph.operators.trait_types import Traits, not_quantized

GATES = {"simple": 1, "gru": 3, "lstm": 4}
# Each is slope * x + 0.5, clamped to [0, 1]. The first is Keras 3's hard_sigmoid, the second Keras 2's.
HARD_SIGMOID_SLOPES = {"hard_sigmoid": 1 / 6, "steep_hard_sigmoid": 0.2}
ACTIVATIONS = ("linear", "relu", "tanh", "sigmoid", *HARD_SIGMOID_SLOPES)
# Positions among the operands.
FIRST_STATE = 5
MASK = 7


def state_count(cell: str) -> int:
    return 2 if cell == "lstm" else 1


def initial_states(op: Operator) -> list[Tensor | None]:
    """For each of its cell's states, the operand that it starts from."""
    return [op.optional_input(FIRST_STATE + index) for index in range(state_count(op.options["cell"]))]


def _shapes(op: Operator) -> list[Shape]:
    batch, steps, features = shape_of(op, 0, rank=3)
    require(batch == 1, "It must take one sequence at a time.")
    _, units = shape_of(op, 2, rank=2)
    rows = GATES[op.options["cell"]] * units
    expected = [(rows, features), (rows, units), (rows,), (rows,)]
    weights = op.operands[1:FIRST_STATE]
    require([tensor.shape for tensor in weights] == expected, f"Its weights must have the shapes {expected}.")
    states = initial_states(op)
    mask = op.optional_input(MASK)
    require(mask is None or mask.shape == (1, steps), f"Its mask must have the shape {(1, steps)}.")
    require(
        all(state in states and state.shape == (1, units) for state in op.inputs[FIRST_STATE:MASK] if state),
        f"Its initial states must have the shape {(1, units)}, and only an LSTM has two.",
    )
    result = (1, steps, units) if op.options["return_sequences"] else (1, units)
    final_states = [(1, units)] * len(states) if op.options.get("return_state") else []
    return [result, *final_states]


def _macs(op: Operator) -> int:
    _, steps, _ = op.input(0).shape
    return steps * (op.input(1).size + op.input(2).size)


@constraint(f"Both activations must be among {', '.join(ACTIVATIONS)}.")
def _known_activations(op: Operator) -> bool:
    return op.options["activation"] in ACTIVATIONS and op.options["recurrent_activation"] in ACTIVATIONS


@constraint("With a mask, it must have no initial state.")
def _masked_from_zero(op: Operator) -> bool:
    return op.optional_input(MASK) is None or not any(initial_states(op))


RULES = (
    Rule(
        "RECURRENT",
        operands="input kernel! recurrent_kernel! input_bias! recurrent_bias! hidden? memory? mask?",
        outputs=None,
        types=("float32 -> float32",),
        shapes=_shapes,
        constraints=(_known_activations, _masked_from_zero),
        int8=not_quantized("mcupack has no int8 kernel for it"),
        traits=Traits(sequential=True, mixed_axes=lambda op: (1, 2)),
        macs=_macs,
    ),
)
