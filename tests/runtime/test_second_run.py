"""A second run with no new input gives the same answer, and a new input is never taken for none."""

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.plan import CONTEXT_BYTES
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.reference.execute import run
from packager.target.instruction_sets import PORTABLE
from tests.runtime.program import OpenModel
from tests.support.c_api import NO_NEW_INPUT, OK
from tests.support.graphs.builder import GraphBuilder
from tests.support.networks import random_network, tower
from tests.support.plans import random_plan
from tests.support.speed import mostly_slow


def noise(tensor, seed=0):
    return np.random.default_rng(seed).integers(-100, 100, tensor.shape).astype(tensor.dtype)


def dense(b, source, units):
    weights = np.random.default_rng(units).integers(-127, 128, (units, source.size))
    if source.dtype == "float32":
        return b.add("FULLY_CONNECTED", [source, b.constant(weights, "float32")])
    return b.add("FULLY_CONNECTED", [source, b.constant(weights, "int8", (0.01 / source.size**0.5, 0))])


def perceptron(*sizes, dtype="int8"):
    b = GraphBuilder()
    tensor = b.input((1, sizes[0]), dtype, (1.0, 0) if dtype == "int8" else None)
    for units in sizes[1:]:
        tensor = dense(b, tensor, units)
    return b.graph()


def opened(graph, keep_input=False):
    image = write_image(Planner(graph, PORTABLE, PlanRequest(keep_input=keep_input)).smallest())
    return OpenModel(image), image


def answer(graph, arrays):
    return [output.tobytes() for output in run(graph, arrays)]


@pytest.mark.parametrize(
    "graph", [tower([32, 2]), perceptron(49, 30, 60, 5), perceptron(1, 16, 16, 1, dtype="float32")]
)
def test_second_run_leaves_the_answer_and_says_why(graph):
    model, image = opened(graph)
    assert not image.keeps_input
    model.write([noise(graph.inputs[0])])
    first = model.run()
    assert model.run() == first
    assert model.check_inputs() == NO_NEW_INPUT
    model.write([noise(graph.inputs[0])])
    assert model.check_inputs() == OK
    assert model.run() == first


def in_place(count):
    b = GraphBuilder()
    b.add("LEAKY_RELU", [b.input((1, count), "int8", (1.0, 0))], quantization=(1.0, 5), alpha=0.5)
    return b.graph()


def many_inputs(count):
    b = GraphBuilder()
    inputs = [b.input((1, 8), "int8", (1.0, 0)) for _ in range(count)]
    dense(b, dense(b, dense(b, b.add("CONCATENATION", inputs, axis=1), 4), 400), 2)
    return b.graph()


# Left to itself, the smallest plan of each would put the output exactly over the input.
LIKE_FOR_LIKE = {
    "one byte": lambda: perceptron(1, 16, 16, 1),
    "seven bytes": lambda: perceptron(7, 16, 7),
    "autoencoder": lambda: perceptron(64, 8, 64),
    "in place": lambda: in_place(30),
    "in place and tiny": lambda: in_place(3),
}


@pytest.mark.parametrize("make", LIKE_FOR_LIKE.values(), ids=LIKE_FOR_LIKE)
def test_answer_fed_back_is_a_new_input(make):
    graph = make()
    model, _ = opened(graph)
    values = noise(graph.inputs[0])
    for _ in range(4):
        model.write([values])
        assert model.check_inputs() == OK
        assert model.run() == answer(graph, [values])
        assert model.run() == answer(graph, [values])
        (values,) = run(graph, [values])


def test_sparing_an_input_costs_no_more_than_its_mark():
    assert opened(in_place(32))[1].arena_bytes == CONTEXT_BYTES + 32 + 8


def test_inputs_past_those_that_can_be_marked_are_kept():
    graph = many_inputs(20)
    model, _ = opened(graph)
    values = [noise(tensor, seed) for seed, tensor in enumerate(graph.inputs)]
    model.write(values)
    model.run()
    for view, array in zip(model.inputs[:16], values, strict=False):
        view[:] = array
    assert model.check_inputs() == OK
    assert model.run() == answer(graph, values)


@pytest.mark.parametrize("seed", mostly_slow(range(60)))
def test_any_plan_answers_the_same_twice_and_takes_any_new_input(seed):
    graph, (samples,) = random_network(seed, layers=2 + seed % 3)
    model = OpenModel(write_image(random_plan(graph, PORTABLE, seed)))
    for values in (samples[:1], np.zeros_like(samples[:1]), np.zeros_like(samples[:1])):
        model.write([values])
        assert model.check_inputs() == OK
        assert [model.run(), model.run()] == [answer(graph, [values])] * 2


def test_kept_input_stays_and_runs_again():
    graph = tower([32, 2])
    model, _ = opened(graph, keep_input=True)
    values = noise(graph.inputs[0])
    model.write([values])
    model.run()
    assert model.inputs[0].tolist() == values.ravel().tolist()
    model.inputs[0][5] = values.flat[5] = 99
    assert model.check_inputs() == OK
    assert model.run() == answer(graph, [values])


def test_no_constant_input_is_taken_for_none():
    graph = perceptron(49, 30, 60, 5)
    model, _ = opened(graph)
    for value in range(-128, 128):
        values = np.full((1, 49), value, np.int8)
        model.write([values])
        assert model.run() == answer(graph, [values])


@pytest.mark.parametrize("part", [slice(None, 20), slice(-20, None)])
def test_half_written_input_is_none(part):
    graph = perceptron(49, 30, 200, 5)
    model, _ = opened(graph)
    model.write([noise(graph.inputs[0])])
    model.run()
    model.inputs[0][part] = 1
    assert model.check_inputs() == NO_NEW_INPUT


def test_part_of_an_input_that_survives_is_left_alone():
    graph = perceptron(200, 16, 30, 4)
    model, image = opened(graph)
    values = noise(graph.inputs[0])
    model.write([values])
    model.run()
    assert not image.keeps_input
    assert model.inputs[0][:100].tolist() == values[0, :100].tolist()
    model.inputs[0][100:] = values[0, 100:] = 7
    assert model.run() == answer(graph, [values])


def two_inputs(reads_the_second):
    b = GraphBuilder()
    first, second = (b.input((1, 40), "int8", (1.0, 0)) for _ in range(2))
    tensor = dense(b, first, 8)
    if reads_the_second:
        tensor = b.add("ADD", [tensor, dense(b, second, 8)])
    dense(b, dense(b, tensor, 300), 2)
    return b.graph()


@pytest.mark.parametrize("written", [0, 1])
def test_each_consumed_input_must_be_written(written):
    graph = two_inputs(reads_the_second=True)
    model, _ = opened(graph)
    model.write([noise(tensor) for tensor in graph.inputs])
    model.run()
    model.inputs[written][:] = 1
    assert model.check_inputs() == NO_NEW_INPUT
    model.inputs[1 - written][:] = 1
    assert model.check_inputs() == OK


def test_ignored_input_need_not_be_written():
    graph = two_inputs(reads_the_second=False)
    model, _ = opened(graph)
    for seed in range(3):
        values = [noise(tensor, seed) for tensor in graph.inputs]
        model.inputs[0][:] = values[0]
        assert model.run() == answer(graph, values)


def test_self_test_consumes_the_input_too():
    graph = tower([32, 2])
    model, _ = opened(graph)
    model.write([noise(graph.inputs[0])])
    assert model.self_test() == OK
    assert model.check_inputs() == NO_NEW_INPUT


def running_sum():
    b = GraphBuilder()
    total = b.state((1, 2), "int8", (1.0, 0))
    step = dense(b, dense(b, dense(b, b.input((1, 40), "int8", (1.0, 0)), 8), 300), 2)
    result = b.add("ADD", [b.add("READ_VARIABLE", [total]), step])
    b.add("ASSIGN_VARIABLE", [total, result], outputs=0)
    return b.graph([result])


@pytest.mark.parametrize("keep_input", [False, True])
def test_state_advances_only_on_a_real_input(keep_input):
    graph = running_sum()
    values = noise(graph.inputs[0]) // 8
    (sums,) = run(graph, [np.concatenate([values] * 3)], keep_state=True)
    assert sums[0].tolist() != sums[1].tolist()
    model, _ = opened(graph, keep_input)
    model.write([values])
    answers = [model.run(), model.run()]
    model.write([values])
    answers.append(model.run())
    expected_steps = [0, 1, 2] if keep_input else [0, 0, 1]
    assert answers == [[sums[step].tobytes()] for step in expected_steps]
