"""SCAN, mcupack's own operator for any loop with a fixed number of steps.

Its one subgraph is its *step*: a prepared graph without variables, which runs `steps` times.

    its operands       sequences...   initial states...
    the step's inputs  rows...        states...
    the step's outputs                next states...      results...
    its results                                           histories...  last values...

The first `sequences` operands are each cut into `steps` rows, which the steps take in turn: from the last to the first
with `go_backwards`. A state starts as its operand, and is then what the step before gave. Of the step's results, the
first `histories` are put out for every step, as (steps, elements) in the order computed, and the others for the last.
Values go in and out as they are stored, so only their types and sizes must agree.
"""

from dataclasses import dataclass

from packager.graph.model import Graph, Operator, Shape, Tensor
from packager.graph.operators.rule import Rule, require
from packager.graph.operators.trait_types import not_quantized

MAX_STEPS = 65_535  # an image counts rows in 16 bits


@dataclass(frozen=True)
class ScanParts:
    """The tensors of a SCAN and of its step, by their roles in the table above."""

    step: Graph
    sequences: list[Tensor]
    initial_states: list[Tensor]
    rows: list[Tensor]
    states: list[Tensor]
    next_states: list[Tensor]
    results: list[Tensor]

    @classmethod
    def of(cls, op: Operator) -> "ScanParts":
        (step,) = op.subgraphs
        sequence_count = op.options["sequences"]
        state_count = len(op.inputs) - sequence_count
        return cls(
            step,
            sequences=op.operands[:sequence_count],
            initial_states=op.operands[sequence_count:],
            rows=step.inputs[:sequence_count],
            states=step.inputs[sequence_count:],
            next_states=step.outputs[:state_count],
            results=step.outputs[state_count:],
        )


def _holds(whole: Tensor, part: Tensor, count: int = 1) -> bool:
    return whole.dtype == part.dtype and whole.size == count * part.size


def _shapes(op: Operator) -> list[Shape]:
    parts = ScanParts.of(op)
    steps = op.options["steps"]
    require(0 < steps <= MAX_STEPS, f"It must have from 1 to {MAX_STEPS:,} steps.")
    sequences = zip(parts.sequences, parts.rows, strict=True)
    require(all(_holds(sequence, row, steps) for sequence, row in sequences), "It must read one row in each step.")
    states = zip(parts.states, parts.initial_states, parts.next_states, strict=True)
    require(
        all(_holds(state, first) and _holds(state, following) for state, first, following in states),
        "Each state must keep its type and size from one step to the next.",
    )
    histories = op.options["histories"]
    kept = [(steps, result.size) for result in parts.results[:histories]]
    return kept + [result.shape for result in parts.results[histories:]]


RULES = (
    Rule(
        "SCAN",
        operands="value*",
        outputs=None,
        types=("any -> any",),
        shapes=_shapes,
        int8=not_quantized("rounding errors would pile up in its states"),
    ),
)
