"""The corpus's Keras models, in floats and quantized."""

import numpy as np
import pytest

from packager import api
from packager.formats.keras.reader import describe_keras, read_keras
from packager.graph import fixed_point
from packager.quantize.export import export_tflite
from packager.quantize.quantizer import calibrate
from packager.reference.execute import run
from packager.samples.loading import load_samples
from packager.simplify.fuse import fuse
from packager.simplify.prepare import prepare
from tests.support import corpus
from tests.support.graphs import assert_same_outputs
from tests.support.oracles import run_in_tflite_micro

pytestmark = pytest.mark.slow

KERAS_CASES = corpus.cases("model*.h5") + corpus.cases("model.keras")


@pytest.mark.parametrize("case", KERAS_CASES)
def test_float_outputs_match_the_vectors(case):
    inputs, expected = corpus.vectors(case)
    graph = prepare(read_keras(corpus.model_path(case)))
    corpus.assert_within_bound(case, run(graph, inputs), expected)
    corpus.assert_within_bound(case, run(fuse(graph), inputs), expected)


@pytest.mark.parametrize("case", KERAS_CASES)
def test_quantized_model_runs_the_same_in_tflite_micro_and_on_the_m4(case):
    inputs, expected = corpus.vectors(case)
    source = prepare(read_keras(corpus.model_path(case)))
    graph = calibrate(source, load_samples(inputs, source)).graph
    stored = [fixed_point.quantize(x, tensor) for x, tensor in zip(inputs, graph.inputs, strict=True)]
    theirs = run_in_tflite_micro(export_tflite(graph), stored)
    with api.connect("emu", "generic-m4") as board:
        board.flash(api.quantize(corpus.model_path(case), inputs))
        assert_same_outputs(board.run(stored), theirs)
    for ours, got, want, tensor in zip(run(graph, stored), theirs, expected, graph.outputs, strict=True):
        np.testing.assert_array_equal(ours, got)
        np.testing.assert_allclose(fixed_point.dequantize(got, tensor), want, atol=0.1 * max(1, abs(want).max()))


def test_description_lists_layers_in_order_with_their_weights():
    model = describe_keras(corpus.model_path("cnn_keras3_weights"))
    assert [layer.kind for layer in model.layers][:3] == ["InputLayer", "Conv2D", "MaxPooling2D"]
    assert model.layers[-1].output_shape == (1, 10)
    assert [weight.name for weight in model.layers[1].weights] == ["conv_1/kernel", "conv_1/bias"]
    assert model.constants["conv_1/kernel"].shape[:3] == (3, 3, 1)
