"""A float function between two 8-bit tensors runs as one table, with the reference's results."""

import numpy as np
import pytest

from packager.graph.emitter import Emitter
from packager.graph.model import Quantization, Tensor
from packager.plan.lowering.lower import lower
from packager.target.instruction_sets import ARMV6M
from tests.support.graphs import GraphBuilder
from tests.support.plans import assert_runs_like_reference, random_plan

EVERY_VALUE = [np.arange(-128, 128, dtype=np.int8).reshape(1, 64, 4)]
UNIT_RANGE = Tensor("", (), "int8", Quantization.per_tensor(1 / 255, -128))


def gate(emitter, x, slope=0.3):
    floats = emitter.emit("LOGISTIC", emitter.emit("MUL", emitter.real(x), slope))
    return floats, emitter.convert(floats, UNIT_RANGE)


def alone(emitter, x):
    return [gate(emitter, x)[1]]


def times_its_input(emitter, x):
    return [emitter.emit("MUL", x, gate(emitter, x)[1])]


def with_its_gate_as_an_output(emitter, x):
    _, quantized = gate(emitter, x)
    return [emitter.emit("MUL", x, quantized), quantized]


def with_its_floats_as_an_output(emitter, x):
    return list(gate(emitter, x))


def with_a_slope_for_each_channel(emitter, x):
    return [gate(emitter, x, slope=np.array([0.1, 0.2, 0.3, 0.4]))[1]]


@pytest.mark.parametrize(
    ("build", "layer_count"),
    [
        (alone, 1),
        (times_its_input, 1),
        (with_its_gate_as_an_output, 2),
        (with_its_floats_as_an_output, 4),
        (with_a_slope_for_each_channel, 4),
    ],
)
def test_layers_and_results(build, layer_count):
    emitter = Emitter()
    x = Tensor("x", (1, 64, 4), "int8", Quantization.per_tensor(0.05, 11))
    graph = emitter.graph([x], build(emitter, x))
    assert len(lower(graph, ARMV6M).layers) == layer_count
    assert_runs_like_reference(random_plan(graph, ARMV6M, seed=0), graph, EVERY_VALUE)


def test_variable_that_is_assigned_in_the_middle_of_a_function():
    """The table stands where the function ends, and must still see the value that was read where it began."""
    b = GraphBuilder()
    x = b.input((1, 64, 4), "int8", (0.05, 11))
    state = b.state(x.shape, "int8", x.quantization)
    before = b.add("DEQUANTIZE", [b.add("READ_VARIABLE", [state])], "float32")
    b.add("ASSIGN_VARIABLE", [state, x], outputs=0)
    b.add("QUANTIZE", [b.add("LOGISTIC", [before])], "int8", UNIT_RANGE.quantization)
    graph = b.graph()
    plan = random_plan(graph, ARMV6M, seed=0)
    assert "lookup" in plan.layouts
    assert_runs_like_reference(plan, graph, EVERY_VALUE)
