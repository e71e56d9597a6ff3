"""RECURRENT in a .tflite file: step by step where it is short, and as a loop where it is long."""

import numpy as np
import pytest

from packager.errors import UnsupportedError
from packager.formats.tflite.reader import parse_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph.fixed_point import dequantize, quantize
from packager.graph.model import Graph
from packager.graph.operators.recurrent import ACTIVATIONS, GATES
from packager.quantize.export import export_tflite
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.simplify.recurrent_loops import as_loop
from tests.quantize.nets import Net
from tests.support.command import mcupack
from tests.support.graphs import assert_same_outputs
from tests.support.oracles import run_in_litert, run_in_tflite_micro

UNITS = 4
USUAL = {
    "activation": "tanh",
    "recurrent_activation": "sigmoid",
    "reset_after": True,
    "go_backwards": False,
    "return_sequences": False,
}


def add_recurrent(net, cell, **options):
    rows = GATES[cell] * UNITS
    weights = [net.normal(rows, net.x.shape[-1]), net.normal(rows, UNITS), net.normal(rows), net.normal(rows)]
    return net.op("RECURRENT", net.x, *(values / 4 for values in weights), cell=cell, **USUAL | options)


def with_loop(graph):
    (recurrent,) = graph.operators
    return Graph(graph.inputs, graph.outputs, as_loop(recurrent))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("cell", GATES)
def test_both_forms_give_the_same_results_everywhere(cell, seed):
    net = Net((1 + 2 * seed, 3), seed=seed)
    flags = {name: bool(net.random.integers(2)) for name in ("reset_after", "go_backwards", "return_sequences")}
    activations = {name: str(net.random.choice(ACTIVATIONS)) for name in ("activation", "recurrent_activation")}
    graph = net.done(add_recurrent(net, cell, **flags, **activations))
    samples = net.arrays(2)
    expected = run(graph, samples)

    looped = write_tflite(with_loop(graph))
    for content in (export_tflite(graph), looped):
        # The interpreters are not reset between samples, and need not be.
        assert_same_outputs(run_in_tflite_micro(content, samples, keep_state=True), expected)
        assert_same_outputs(run_in_litert(content, samples, keep_state=True), expected)
        assert_same_outputs(run(prepare(parse_tflite(content)), samples), expected)
    assert "RECURRENT" in [op.kind for op in prepare(parse_tflite(looped)).operators]


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_long_sequence_quantizes_to_a_small_file(cell, tmp_path):
    net = Net((1200, 3))
    graph = net.done(net.dense(add_recurrent(net, cell), 2))
    source = tmp_path / "float.tflite"
    source.write_bytes(export_tflite(graph))
    calibration = tmp_path / "calibration.npy"
    np.save(calibration, net.arrays(8)[0])
    mcupack("quantize", source, "--calibration", calibration, "-o", tmp_path / "int8.tflite")
    content = (tmp_path / "int8.tflite").read_bytes()
    assert len(content) < 20_000

    quantized = prepare(parse_tflite(content))
    x = np.load(calibration)
    stored = [quantize(x, quantized.inputs[0])]
    (ours,) = run(quantized, stored)
    np.testing.assert_allclose(dequantize(ours, quantized.outputs[0]), run(graph, [x])[0], atol=0.03)
    np.testing.assert_allclose(run_in_tflite_micro(content, stored)[0].astype(int), ours, atol=1)


def other_operator(graph, loop):
    loop.subgraphs[1].operators[-1].kind = "ADD"


def other_option(graph, loop):
    loop.subgraphs[1].operators[-1].options["fused_activation_function"] = "RELU"


def fewer_steps(graph, loop):
    loop.input(0).data = loop.input(0).data - 1


def other_start(graph, loop):
    loop.input(2).data = loop.input(2).data + 1


def memory_read_too(graph, loop):
    graph.outputs.append(loop.outputs[3])


@pytest.mark.parametrize("change", [other_operator, other_option, fewer_steps, other_start, memory_read_too])
def test_a_loop_that_differs_in_anything_is_refused(change):
    net = Net((5, 3))
    graph = with_loop(net.done(add_recurrent(net, "lstm")))
    change(graph, next(op for op in graph.operators if op.kind == "WHILE"))
    with pytest.raises(UnsupportedError, match="Control flow"):
        prepare(parse_tflite(write_tflite(graph)))
