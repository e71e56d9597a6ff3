"""State, tracing, batches and the convention for samples."""

import re

import numpy as np
import pytest

from packager.errors import InputError
from packager.reference.execute import Reference, evaluate, run
from tests.support.graphs import GraphBuilder, assert_same_outputs, random_case


def floats(values):
    return np.array(values, np.float32)


def running_total():
    builder = GraphBuilder()
    state = builder.state((1, 1), "float32", initial=floats([[10]]))
    before = builder.add("READ_VARIABLE", [state])
    after = builder.add("ADD", [before, builder.input((1, 1))])
    builder.add("ASSIGN_VARIABLE", [state, after], outputs=0)
    return builder.graph([before, after])


@pytest.mark.parametrize(("keep_state", "expected"), [(False, [11, 12, 13]), (True, [11, 13, 16])])
def test_samples_start_from_fresh_state_unless_it_is_kept(keep_state, expected):
    reports = []
    _, totals = run(running_total(), [floats([[1], [2], [3]])], keep_state, lambda *report: reports.append(report[1:]))
    assert totals.ravel().tolist() == expected
    assert reports == [(1, 3), (2, 3), (3, 3)]


def test_trace_and_reset():
    graph = running_total()
    reference = Reference(graph)
    values = reference.trace([floats([[1]])])
    assert [each.item() for each in reference.invoke([floats([[5]])])] == [11, 16]
    assert [values[tensor].item() for tensor in graph.tensors()] == [1, 11, 10, 11]
    reference.reset()
    assert [each.item() for each in reference.invoke([floats([[5]])])] == [10, 15]


@pytest.mark.parametrize("kind", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "AVERAGE_POOL_2D", "SOFTMAX"])
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_a_larger_batch_gives_each_samples_result(kind, dtype):
    case = random_case(f"{kind}-{dtype}", 1)
    (op,) = case.graph.operators
    (expected,) = run(case.graph, case.inputs)
    batch = case.inputs[0].reshape(-1, *op.input(0).shape[1:])
    (result,) = evaluate(op, [batch, *(tensor.data for tensor in op.inputs[1:])])
    assert_same_outputs([result.reshape(expected.shape)], [expected])


def offset_rows():
    builder = GraphBuilder()
    builder.add("ADD", [builder.input((1, 2)), builder.input((2,))])
    return builder.graph()


@pytest.mark.parametrize("rows", [[[1, 2], [3, 4]], [[[1, 2]], [[3, 4]]]])
@pytest.mark.parametrize("offsets", [[[10, 20], [10, 20]], [10, 20]])
def test_shapes_that_samples_may_have(rows, offsets):
    assert run(offset_rows(), [floats(rows), floats(offsets)])[0].tolist() == [[11, 22], [13, 24]]


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([floats([[1, 2]])], "has 2 inputs, but 1"),
        ([np.zeros((1, 2)), floats([[1, 2]])], "takes float32, but the samples are float64"),
        ([floats([[1, 2, 3]]), floats([[1, 2]])], "takes the shape (samples, 2)"),
        ([floats([[1, 2]] * 3), floats([[1, 2]])], "different numbers of samples"),
        ([np.zeros((0, 2), np.float32)] * 2, "no samples"),
    ],
)
def test_samples_that_do_not_suit_the_model(inputs, words):
    with pytest.raises(InputError, match=re.escape(words)):
        run(offset_rows(), inputs)
