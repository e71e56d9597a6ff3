"""RECURRENT as a WHILE loop that any interpreter runs, and such a loop as RECURRENT again.

The loop's variables are, in order:

    remaining   float32 (1,)          counts the steps down; the loop ends at 0
    sequence    (steps, features)     the input, which does not change
    hidden      (1, units)
    memory      (1, units)            only for an LSTM
    history     (steps, units)        only with return_sequences; each step drops the first row and appends `hidden`

A loop is recognised by writing it again: from its weights and a guess at its options comes a RECURRENT, and if that
gives the very same loop, the two compute the same. So no other loop can be mistaken for one.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from packager.formats.tflite.options import default_options
from packager.graph.editing import GraphEditor, reshape
from packager.graph.emitter import Emitter
from packager.graph.model import Graph, Operator, Tensor
from packager.graph.operators import problems
from packager.graph.operators.recurrent import ACTIVATIONS, GATES
from packager.graph.passes import graph_pass
from packager.simplify.recurrent_step import StepWriter, zero_states

_HIDDEN = 2  # its position among the variables


def as_loop(recurrent: Operator) -> list[Operator]:
    """The operators that take its place."""
    _, steps, features = recurrent.input(0).shape
    emitter = Emitter(recurrent.name)
    initial = [_step_count(recurrent), emitter.reshape(recurrent.input(0), (steps, features)), *zero_states(recurrent)]
    if recurrent.options["return_sequences"]:
        # Made at run time, so that the file does not store the zeros.
        initial.append(emitter.emit("PAD", initial[_HIDDEN], [(0, steps - 1), (0, 0)]))

    final = _variables(recurrent, "final")
    final[0].name = recurrent.name  # a file names a layer by its first result
    loop = Operator("WHILE", recurrent.name, [*initial], final, subgraphs=[_condition(recurrent), _body(recurrent)])
    unpack = reshape(f"{recurrent.name}/result", final[_result_position(recurrent)], recurrent.output)
    return [*emitter.operators, loop, unpack]


def _step_count(recurrent: Operator) -> Tensor:
    _, steps, _ = recurrent.input(0).shape
    return Tensor.constant(f"{recurrent.name}/steps", np.array([steps], np.float32))


def _result_position(recurrent: Operator) -> int:
    return -1 if recurrent.options["return_sequences"] else _HIDDEN


def _variables(recurrent: Operator, role: str) -> list[Tensor]:
    _, steps, features = recurrent.input(0).shape
    _, units = recurrent.input(2).shape
    shapes = {"remaining": (1,), "sequence": (steps, features), "hidden": (1, units)}
    if recurrent.options["cell"] == "lstm":
        shapes["memory"] = (1, units)
    if recurrent.options["return_sequences"]:
        shapes["history"] = (steps, units)
    return [Tensor(f"{recurrent.name}/{role}/{name}", shape, "float32") for name, shape in shapes.items()]


def _condition(recurrent: Operator) -> Graph:
    variables = _variables(recurrent, "condition")
    emitter = Emitter(f"{recurrent.name}/condition")
    return emitter.graph(variables, [emitter.emit("CAST", variables[0], dtype="bool")])


def _body(recurrent: Operator) -> Graph:
    variables = _variables(recurrent, "body")
    remaining, sequence = variables[:_HIDDEN]
    states = variables[_HIDDEN : _HIDDEN + len(zero_states(recurrent))]
    emitter = Emitter(f"{recurrent.name}/body")

    fewer = emitter.emit("SUB", remaining, np.ones(1))
    position = fewer if recurrent.options["go_backwards"] else emitter.emit("SUB", _step_count(recurrent), remaining)
    row = emitter.emit("GATHER", sequence, emitter.emit("CAST", position, dtype="int32"), axis=0)
    states = StepWriter(emitter, recurrent).step(row, states)
    results = [fewer, sequence, *states]
    if recurrent.options["return_sequences"]:
        longer = emitter.join([variables[-1], states[0]], axis=0)
        results.append(emitter.strided_slice(longer, [slice(1, None), slice(None)]))
    return emitter.graph(variables, results)


@graph_pass()
def recognise_loops(graph: Graph) -> None:
    """Turns the loops that `as_loop` wrote back into RECURRENT. Any other stays, to be refused."""
    with GraphEditor(graph) as editor:
        for loop in editor.operators():
            if loop.kind != "WHILE":
                continue
            recurrent = next((guess for guess in _guesses(loop) if _gives(guess, loop)), None)
            if recurrent is None:
                continue
            result = loop.outputs[_result_position(recurrent)]
            others = [tensor for tensor in loop.outputs if tensor is not result]
            if any(editor.consumers(tensor) or tensor in graph.outputs for tensor in others):
                continue
            emitter = Emitter(loop.name)
            sequence = emitter.copy(loop.input(1), recurrent.input(0).shape)
            computed = emitter.emit_like(recurrent, sequence, *recurrent.operands[1:])
            editor.replace(loop, emitter.writing(result, emitter.reshape(computed, result.shape)))


def _guesses(loop: Operator) -> Iterator[Operator]:
    """The supported RECURRENT operators that have this loop's weights and variables, one for each set of options."""
    if len(loop.subgraphs) != 2 or len(loop.inputs) <= _HIDDEN or None in loop.inputs:
        return
    _, body = loop.subgraphs
    products = [op for op in body.operators if op.kind == "FULLY_CONNECTED" and len(op.operands) == 3]
    if len(products) < 2:
        return
    _, kernel, input_bias = products[0].operands
    _, feedback, feedback_bias = products[1].operands
    sequence = replace(loop.input(1), shape=(1, *loop.input(1).shape))
    operands: list[Tensor | None] = [sequence, kernel, feedback, input_bias, feedback_bias]

    choices: dict[str, tuple[object, ...]] = {
        "cell": tuple(GATES),
        "return_sequences": (False, True),
        "go_backwards": (False, True),
        "reset_after": (False, True),
        "activation": ACTIVATIONS,
        "recurrent_activation": ACTIVATIONS,
    }
    for chosen in itertools.product(*choices.values()):
        options = dict(zip(choices, chosen, strict=True))
        guess = Operator("RECURRENT", loop.name, operands, [Tensor(loop.name, (), "float32")], options)
        if not problems(guess) and _outline(_variables(guess, "")) == _outline(loop.operands) == _outline(loop.outputs):
            yield guess


def _gives(recurrent: Operator, loop: Operator) -> bool:
    # What the history starts with makes no difference, as the steps push all of it out.
    starts = [(loop.input(0), _step_count(recurrent))]
    starts += zip(loop.operands[_HIDDEN:], zero_states(recurrent), strict=False)
    if not all(found.is_constant and np.array_equal(found.values, written.values) for found, written in starts):
        return False
    condition, body = loop.subgraphs
    if _structure(condition) != _structure(_condition(recurrent)):
        return False
    return _structure(body) == _structure(_body(recurrent))


def _outline(tensors: list[Tensor]) -> list[object]:
    return [(tensor.shape, tensor.dtype, tensor.is_state) for tensor in tensors]


def _structure(graph: Graph) -> list[object]:
    """All that decides a float graph's results, in a form that compares by value."""
    numbers = {tensor: number for number, tensor in enumerate(graph.tensors())}

    def numbered(tensors: list[Tensor]) -> list[int]:
        return [numbers[tensor] for tensor in tensors]

    constants = [tensor.values.tobytes() if tensor.is_constant else None for tensor in numbers]
    operators = [(op.kind, numbered(op.tensors), default_options(op.kind) | op.options) for op in graph.operators]
    return [_outline(list(numbers)), constants, operators, numbered(graph.inputs), numbered(graph.outputs)]
