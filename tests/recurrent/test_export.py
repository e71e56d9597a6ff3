"""RECURRENT and SCAN in a .tflite file: step by step where they are short, and as a loop where they are long."""

import numpy as np
import pytest

from packager.api import inspect
from packager.formats.tflite.reader import parse_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph.emitter import Emitter
from packager.graph.fixed_point import dequantize, quantize
from packager.graph.model import Graph
from packager.graph.operators.recurrent import ACTIVATIONS, GATES
from packager.quantize.export import export_tflite
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from tests.recurrent.cells import kinds, random_inputs, recurrent_graph, scan_graph, with_while
from tests.support.command import mcupack
from tests.support.graphs import assert_same_outputs
from tests.support.oracles import run_in_litert, run_in_tflite_micro


def assert_both_forms_agree_everywhere(graph):
    samples = random_inputs(graph, count=2)
    expected = run(graph, samples)
    for content in (export_tflite(graph), write_tflite(with_while(graph))):
        # The interpreters are not reset between samples, and need not be.
        assert_same_outputs(run_in_tflite_micro(content, samples, keep_state=True), expected)
        assert_same_outputs(run_in_litert(content, samples, keep_state=True), expected)
        assert_same_outputs(run(prepare(parse_tflite(content)), samples), expected)


def random_flags(random, *names):
    return {name: bool(random.integers(2)) for name in names}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("cell", GATES)
def test_a_recurrent_layer_is_the_same_in_both_forms_and_is_recognised_again(cell, seed):
    random = np.random.default_rng([seed, len(cell)])
    options = random_flags(random, "reset_after", "go_backwards", "return_sequences", "return_state", "takes_states")
    activations = {name: str(random.choice(ACTIVATIONS)) for name in ("activation", "recurrent_activation")}
    graph = recurrent_graph(cell, steps=1 + 2 * seed, seed=seed, **options, **activations)
    assert_both_forms_agree_everywhere(graph)
    # A rarer choice comes back as a SCAN, since a gate without a function around it cannot be told from a sum.
    if activations["activation"] in ("tanh", "relu", "sigmoid") and activations["recurrent_activation"] != "linear":
        assert kinds(prepare(parse_tflite(write_tflite(with_while(graph))))) == ["RECURRENT"]


@pytest.mark.parametrize("seed", range(6))
def test_a_masked_cell_is_the_same_in_both_forms(seed):
    random = np.random.default_rng(seed)
    options = random_flags(random, "go_backwards", "return_sequences", "zero_output_for_mask", "takes_states")
    graph = scan_graph("lstm", masked=True, reads=(0, 2), seed=seed, **options)
    graph.operators[1].kind = "RELU6"  # TFLite Micro lacks RELU_0_TO_1, and this needs no true mask
    assert_both_forms_agree_everywhere(graph)


def long_model(cell):
    graph = recurrent_graph(cell, steps=1200)
    emitter = Emitter("dense")
    scores = emitter.emit("FULLY_CONNECTED", graph.outputs[0], np.eye(2, 4), np.zeros(2))
    return Graph(graph.inputs, [scores], graph.operators + emitter.operators)


@pytest.mark.slow
@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_long_sequence_quantizes_to_a_small_file(cell, tmp_path):
    graph = long_model(cell)
    source = tmp_path / "float.tflite"
    source.write_bytes(export_tflite(graph))
    (x,) = random_inputs(graph, count=8)
    np.save(tmp_path / "calibration.npy", x)
    mcupack("quantize", source, "--calibration", tmp_path / "calibration.npy", "-o", tmp_path / "int8.tflite")
    content = (tmp_path / "int8.tflite").read_bytes()
    assert len(content) < 20_000

    quantized = prepare(parse_tflite(content))
    stored = [quantize(x, quantized.inputs[0])]
    (ours,) = run(quantized, stored)
    np.testing.assert_allclose(dequantize(ours, quantized.outputs[0]), run(graph, [x])[0], atol=0.03)
    np.testing.assert_allclose(run_in_tflite_micro(content, stored)[0].astype(int), ours, atol=1)


def test_a_file_with_a_loop_packs_to_itself_and_shows_its_weights_and_result(tmp_path):
    source = tmp_path / "loop.tflite"
    source.write_bytes(write_tflite(with_while(recurrent_graph("gru"))))
    mcupack("pack", source, "-o", tmp_path / "packed.tflite")
    assert (tmp_path / "packed.tflite").read_bytes() == source.read_bytes()

    (loop,) = [layer for layer in inspect(source).layers if layer.kind == "WHILE"]
    assert loop.output_shape == (1, 4)
    assert [weight.shape for weight in loop.weights] == [(12, 3), (12,), (12, 4), (12,)]
    assert loop.macs == 5 * 12 * (3 + 4)
