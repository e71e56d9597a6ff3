"""Files that TensorFlow's converter made, against Keras, LiteRT and TFLite Micro."""

import numpy as np
import pytest

from packager.formats.tflite.reader import read_tflite
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.quantize.export import export_tflite
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.instruction_sets import ARMV7EM
from tests.recurrent.cells import kinds
from tests.recurrent.converted import FILES
from tests.support.bare import run_in_unicorn
from tests.support.command import mcupack
from tests.support.graphs import assert_same_outputs
from tests.support.oracles import run_in_litert, run_in_tflite_micro

pytestmark = pytest.mark.slow


def load(folder, name):
    """The prepared graph, its inputs, and Keras's outputs in the graph's order."""
    graph = prepare(read_tflite(folder / f"{name}.tflite"))
    samples, *outputs = np.load(folder / f"{name}.npz").values()
    numbers = [int(tensor.name.rpartition(":")[2]) for tensor in graph.outputs]
    first = min(numbers)
    has_batch = graph.inputs[0].shape[0] > 1
    return (
        graph,
        [samples],
        [outputs[number - first][None] if has_batch else outputs[number - first] for number in numbers],
    )


@pytest.mark.parametrize("name", [name for name, (*_, how) in FILES.items() if how in ("float", "flex")])
def test_a_float_file_equals_keras(converted, name):
    graph, inputs, expected = load(converted, name)
    assert_same_outputs(run(graph, inputs), expected)
    if name != "batch_of_three":
        assert kinds(graph).count("SCAN") == name.startswith("masked")  # for the ELU
    if "flex" not in name:
        assert_same_outputs(run_in_litert((converted / f"{name}.tflite").read_bytes(), inputs), expected)


def test_dynamic_range_weights_become_those_of_a_recurrent_layer(converted):
    graph, inputs, (expected,) = load(converted, "dynamic_range")
    assert kinds(graph) == ["RECURRENT", "FULLY_CONNECTED"]
    assert any("Dynamic-range" in note for note in graph.notes)
    np.testing.assert_allclose(run(graph, inputs)[0], expected, atol=0.01)


def test_an_int8_loop_equals_tflite_micro_to_the_bit(converted):
    graph, _, _ = load(converted, "int8")
    (scan,) = [op for op in graph.operators if op.kind == "SCAN"]
    assert scan.input(0).dtype == "int8"
    inputs = [np.random.default_rng(0).normal(size=(50, *graph.inputs[0].shape[1:])).astype(np.float32)]
    (expected,) = run_in_tflite_micro((converted / "int8.tflite").read_bytes(), inputs)
    np.testing.assert_array_equal(run(graph, inputs)[0], expected)


def test_int8_histories_which_tflite_micro_gets_wrong_are_as_in_litert(converted):
    graph, inputs, _ = load(converted, "int8_stacked")
    (ours,) = run(graph, inputs)
    (expected,) = run_in_litert((converted / "int8_stacked.tflite").read_bytes(), inputs)
    step = graph.operators[-1].input(0).scale
    np.testing.assert_allclose(ours, expected, atol=3.1 * step)  # LiteRT's tanh and logistic round otherwise
    np.testing.assert_array_equal(ours, run_in_tflite_micro(export_tflite(graph), inputs)[0])


@pytest.mark.parametrize("name", ["stacked", "masked_flex", "states_flex"])
def test_packing_to_tflite_gives_a_file_that_tflite_micro_runs(converted, name, tmp_path):
    _, inputs, expected = load(converted, name)
    mcupack("pack", converted / f"{name}.tflite", "-o", tmp_path / "packed.tflite")
    assert_same_outputs(run_in_tflite_micro((tmp_path / "packed.tflite").read_bytes(), inputs), expected)


@pytest.mark.parametrize("name", FILES)
def test_it_runs_on_the_m4(converted, name):
    graph, inputs, _ = load(converted, name)
    run_in_unicorn(write_image(Planner(graph, ARMV7EM).default()), "cortex-m4", inputs, expected=run(graph, inputs))
