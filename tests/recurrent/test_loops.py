"""A WHILE is run as what it computes, or refused by name. It is never taken for a cell that it only resembles."""

import numpy as np
import pytest

from packager.errors import InputError, UnsupportedError
from packager.formats.tflite.reader import parse_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph.editing import integer_constant
from packager.graph.model import Graph, Operator, Tensor
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from tests.recurrent.cells import kinds, random_inputs, recurrent_graph, scan_graph, with_while
from tests.support.graphs import GraphBuilder, assert_same_outputs
from tests.support.oracles import run_in_litert

STEPS = 4
LOOKALIKES = {"ADD": "SUB", "SUB": "ADD", "MUL": "ADD", "TANH": "LOGISTIC", "LOGISTIC": "TANH"}


def the_loop(graph):
    return next(op for op in graph.operators if op.kind == "WHILE")


def assert_runs_like_litert(graph):
    content = write_tflite(graph)
    prepared = prepare(parse_tflite(content))
    inputs = random_inputs(graph)
    assert_same_outputs(run(prepared, inputs), run_in_litert(content, inputs))
    return prepared


def other_operator(body, op):
    op.options = {name: value for name, value in op.options.items() if op.kind not in LOOKALIKES}
    op.kind = LOOKALIKES.get(op.kind, op.kind)


def other_activation(body, op):
    if op.kind in ("ADD", "SUB", "MUL", "FULLY_CONNECTED"):
        op.options["fused_activation_function"] = "RELU"


def other_operand(body, op):
    """The latest tensor of the same shape before it."""
    earlier = [*body.inputs, *(each.output for each in body.operators[: body.operators.index(op)])]
    twins = [each for each in earlier if each.shape == op.input(0).shape and each not in op.inputs]
    op.inputs[0] = twins[-1] if twins else op.inputs[0]


@pytest.mark.slow
@pytest.mark.parametrize("change", [other_operator, other_activation, other_operand])
@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("lstm", {}),
        ("gru", {}),
        ("gru", {"reset_after": False}),
        ("simple", {}),
        ("lstm", {"masked": True}),
        ("gru", {"masked": True, "zero_output_for_mask": True}),
    ],
)
def test_a_cell_that_differs_in_any_one_operator_still_runs_rightly(cell, options, change):
    def changed(position):
        graph = with_while(recurrent_graph(cell, return_sequences=True, **options))
        _, body = the_loop(graph).subgraphs
        first = next(index for index, op in enumerate(body.operators) if op.kind == "FULLY_CONNECTED")
        computing = body.operators[first:-3]  # without the counter and the history
        if position >= len(computing):
            return None
        change(body, computing[position])
        return graph

    # A change can cut the result off from the input, and then no operator is left.
    found = [kind for graph in map(changed, range(30)) if graph for kind in kinds(assert_runs_like_litert(graph))[-1:]]
    assert "SCAN" in found or cell == "simple"  # with other weights, that one is still a simple cell


def counted_loop(write, *, index_of=lambda b, counter: counter, limit=lambda b, x: b.constant(STEPS), length=STEPS):
    """A running sum of rows, with an int32 counter and a history as TensorFlow's converter makes them."""

    def variables(b):
        return [b.input((), "int32"), b.input((STEPS, 1, 3)), b.input((1, 3)), b.input((length, 1, 3))]

    test = GraphBuilder()
    counter, _, total, _ = variables(test)
    test.add("LESS", [counter, limit(test, total)], dtype="bool")

    b = GraphBuilder()
    counter, rows, total, history = variables(b)
    following = b.add("ADD", [counter, b.constant(1)])
    total = b.add("ADD", [total, b.add("GATHER", [rows, index_of(b, counter)], axis=0)])
    history = write(b, history, b.add("RESHAPE", [total, b.constant([1, 1, 3])]), counter)
    body = b.graph([following, rows, total, history])

    outer = GraphBuilder()
    x = outer.add("RESHAPE", [outer.input((1, STEPS, 3)), outer.constant([STEPS, 1, 3])])
    zeros = [outer.constant(np.zeros(shape), "float32") for shape in ((1, 3), (length, 1, 3))]
    finals = variables(GraphBuilder())
    outer.operators.append(
        Operator("WHILE", "sum", [outer.constant(0), x, *zeros], finals, subgraphs=[test.graph(), body])
    )
    return outer.graph([finals[2], finals[3], finals[0]])


def indices(b, row, rest):
    return b.add("CONCATENATION", [b.add("RESHAPE", [row, b.constant([1])]), b.constant(rest)], axis=0)


def update(b, history, value, row):
    return b.add("DYNAMIC_UPDATE_SLICE", [history, value, indices(b, row, [0, 0])])


def splice(b, history, value, row, gap=1):
    head, tail, joined = (b.tensor(shape, "float32") for shape in ((-1, 1, 3), (-1, 1, 3), history.shape))
    sizes = indices(b, row, [-1, -1])
    begins = indices(b, b.add("ADD", [row, b.constant(gap)]), [0, 0])
    b.operators += [
        Operator("SLICE", "head", [history, b.constant([0, 0, 0]), sizes], [head]),
        Operator("SLICE", "tail", [history, begins, b.constant([-1, -1, -1])], [tail]),
        Operator("CONCATENATION", "joined", [head, value, tail], [joined], {"axis": 0}),
    ]
    return joined


def from_the_end(b, counter):
    return b.add("SUB", [b.constant(STEPS - 1), counter])


def halved(b, counter):
    return b.add("FLOOR_DIV", [counter, b.constant(2)])


def scaled_by_the_counter(b, history, value, row):
    return update(b, history, b.add("MUL", [value, b.add("CAST", [row], dtype="float32")]), row)


RIGHT = {
    "update": lambda: counted_loop(update),
    "splice": lambda: counted_loop(splice),
    "reads backwards": lambda: counted_loop(splice, index_of=from_the_end),
    "reads rows twice": lambda: counted_loop(update, index_of=halved),
    "writes backwards": lambda: counted_loop(lambda b, *rest: splice(b, *rest[:2], from_the_end(b, rest[2]))),
    "writes rows twice": lambda: counted_loop(lambda b, *rest: update(b, *rest[:2], halved(b, rest[2])), length=2),
    "computes with its counter": lambda: counted_loop(scaled_by_the_counter),
    "stops early": lambda: counted_loop(update, limit=lambda b, total: b.constant(3), length=3),
}


@pytest.mark.parametrize("name", RIGHT)
def test_other_loops_run_as_in_litert(name):
    assert "SCAN" in kinds(assert_runs_like_litert(RIGHT[name]()))


def until_the_sum_is_large(b, total):
    return b.add("CAST", [b.add("SUM", [total, b.constant([0, 1])])], dtype="int32")


def reads_its_history(b, history, value, row):
    return update(b, history, b.add("ADD", [value, b.add("SUM", [history, b.constant([0])], keep_dims=True)]), row)


def with_a_custom_operator(b, history, value, row):
    result = b.tensor(value.shape, "float32")
    b.operators.append(Operator("CUSTOM:Squash", "squash", [value], [result]))
    return update(b, history, result, row)


REFUSED = {
    "depends on the data": lambda: counted_loop(update, limit=until_the_sum_is_large),
    "no step at all": lambda: counted_loop(update, limit=lambda b, total: b.constant(0)),
    "outside its sequence": lambda: counted_loop(update, limit=lambda b, total: b.constant(5), length=5),
    "must write every row": lambda: counted_loop(update, length=5),
    "its own earlier results": lambda: counted_loop(reads_its_history),
    "Its body has: SLICE": lambda: counted_loop(lambda *arguments: splice(*arguments, gap=0)),
    "custom operator Squash": lambda: counted_loop(with_a_custom_operator),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_refusal_names_the_loop_and_the_reason(reason):
    with pytest.raises(UnsupportedError, match=f"WHILE in 'sum': This loop is not supported.*{reason}"):
        prepare(REFUSED[reason]())


@pytest.mark.slow
def test_an_endless_loop_is_refused():
    graph = with_while(recurrent_graph("simple"))
    the_loop(graph).input(0).data = np.array([0.5], np.float32)
    with pytest.raises(UnsupportedError, match="more than 65,535 steps"):
        prepare(graph)


def test_lists_of_tensors_stand_for_the_sequence_and_the_history():
    def on_lists(name, inputs, shape=(), dtype="variant"):
        return Operator(f"CUSTOM:FlexTensorList{name}", name, inputs, [Tensor(name, shape, dtype)])

    plain = counted_loop(update)
    graph = counted_loop(update)
    loop = the_loop(graph)
    condition, body = loop.subgraphs
    item_shape = integer_constant("item_shape", [-1, 3])
    lists = [
        on_lists("FromTensor", [loop.input(1), item_shape]),
        on_lists("Reserve", [item_shape, integer_constant("n", STEPS)]),
    ]
    loop.inputs[1], loop.inputs[3] = (op.output for op in lists)
    for variables in (condition.inputs, body.inputs, loop.outputs):
        variables[1].dtype = variables[3].dtype = "variant"
    gather = next(op for op in body.operators if op.kind == "GATHER")
    gather.kind = "CUSTOM:FlexTensorListGetItem"
    body.operators[-1] = on_lists("SetItem", [body.inputs[3], body.inputs[0], body.outputs[2]])
    body.outputs[3] = body.operators[-1].output
    stack = on_lists("Stack", [loop.outputs[3], item_shape], (STEPS, -1, 3), "float32")
    graph = Graph(graph.inputs, [stack.output], [graph.operators[0], *lists, loop, stack])

    inputs = random_inputs(graph)
    assert_same_outputs(run(prepare(graph), inputs), run_in_litert(write_tflite(plain), inputs)[1:2])


def damage(graph, random):
    """One change anywhere in the loop, of the kinds that a file can hold."""
    loop = the_loop(graph)
    part = [graph, *loop.subgraphs][random.integers(3)]
    op = part.operators[random.integers(len(part.operators))]
    tensors = [*part.inputs, *(each for op in part.operators for each in op.operands if each.is_constant)]
    tensor = part.tensors()[random.integers(len(part.tensors()))]
    match random.integers(7):
        case 0:
            op.inputs[random.integers(len(op.inputs))] = tensors[random.integers(len(tensors))]
        case 1:
            op.inputs[random.integers(len(op.inputs))] = None
        case 2:
            del op.inputs[-1]
        case 3 if not tensor.is_constant:
            tensor.dtype = str(random.choice(["int32", "bool", "int8", "string", "variant"]))
        case 4 if tensor.is_constant:
            tensor.data = np.zeros(random.integers(3, size=random.integers(3)), tensor.dtype)
            tensor.shape = tensor.data.shape
        case 5:
            part.outputs[random.integers(len(part.outputs))] = tensor
        case _ if op is not loop:
            op.kind = str(random.choice(["LOGICAL_AND", "GATHER", "SLICE", "QUANTIZE", "DEQUANTIZE", "WHILE", "ADD"]))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_loop_is_refused_or_runs(seed, monkeypatch):
    monkeypatch.setattr("packager.simplify.loops.counters.MAX_STEPS", 20)  # many of these never end
    random = np.random.default_rng(seed)
    sources = [*RIGHT.values(), lambda: with_while(scan_graph("gru", masked=True, return_sequences=True))]
    accepted = 0
    for _ in range(100):
        graph = sources[random.integers(len(sources))]()
        damage(graph, random)
        try:
            prepared = prepare(graph)
        except InputError:
            continue
        run(prepared, random_inputs(prepared, count=1))
        accepted += 1
    assert 0 < accepted < 100
