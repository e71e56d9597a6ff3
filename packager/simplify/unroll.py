"""Writes RECURRENT in standard operators, for interpreters other than mcupack's.

Step by step, which needs the least of an interpreter, as long as mcupack could still plan the result for a board. A
longer sequence becomes a loop, whose size does not depend on the number of steps.
"""

import math

from packager.graph.editing import GraphEditor, copy_graph, reshape
from packager.graph.emitter import Emitter
from packager.graph.limits import MAX_PLANNED_OPERATORS
from packager.graph.model import Graph, Operator, Tensor
from packager.graph.operators.recurrent import initial_states
from packager.graph.passes import condition, graph_pass, remove_dead_operators
from packager.simplify.recurrent_loops import as_loop
from packager.simplify.recurrent_step import StepWriter, zero_states


def unroll_recurrent(prepared: Graph) -> Graph:
    graph = copy_graph(prepared)
    _replace_recurrent(graph)
    remove_dead_operators(graph)
    return graph


def needs_loops(prepared: Graph) -> bool:
    """Whether its recurrent operators are too long to be written out step by step."""
    added = sum(_unrolled_size(op) - 1 for op in prepared.operators if op.kind == "RECURRENT")
    return added > 0 and len(prepared.operators) + added > MAX_PLANNED_OPERATORS


@condition("no operator is RECURRENT")
def _only_standard_operators(graph: Graph) -> bool:
    return all(op.kind != "RECURRENT" for op in graph.operators)


@graph_pass(ensures=[_only_standard_operators])
def _replace_recurrent(graph: Graph) -> None:
    recurrent = [op for op in graph.operators if op.kind == "RECURRENT"]
    loops = needs_loops(graph)
    # One emitter serves all, so that the two halves of a bidirectional layer get different names.
    emitter = Emitter()
    with GraphEditor(graph) as editor:
        for op in recurrent:
            editor.replace(op, as_loop(op) if loops and len(op.tensors) == 6 else _unrolled(emitter, op))


def _unrolled_size(op: Operator) -> int:
    """At most so many operators take its place."""
    _, steps, features = op.input(0).shape
    emitter = Emitter()
    StepWriter(emitter, op).step(Tensor("row", (1, features), "float32"), zero_states(op))
    slices = steps
    # Results are joined ten at a time, then those ten at a time: 1/10 + 1/100 + ... is 1/9, and each level rounds up.
    joins = steps // 9 + math.ceil(math.log10(steps)) if op.options["return_sequences"] else 0
    reshapes = 2
    return steps * len(emitter.operators) + slices + joins + reshapes


def _unrolled(emitter: Emitter, op: Operator) -> list[Operator]:
    _, steps, features = op.input(0).shape
    writer = StepWriter(emitter, op)
    states = [first or zeros for first, zeros in zip(initial_states(op), zero_states(op), strict=True)]
    history = []
    with emitter.named(f"{op.name}/unrolled"):
        sequence = emitter.reshape(op.input(0), (steps, features))
        for step in reversed(range(steps)) if op.options["go_backwards"] else range(steps):
            row = emitter.strided_slice(sequence, [slice(step, step + 1), slice(None)])
            states = writer.step(row, states)
            history.append(states[0])
        result = emitter.join(history, axis=0) if op.options["return_sequences"] else history[-1]
        result = emitter.copy(result, op.output.shape)
    finals = [reshape(last.name, state, last) for state, last in zip(states, op.outputs[1:], strict=False)]
    return emitter.writing(op.output, result) + finals
