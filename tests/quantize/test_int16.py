"""Quantizing with int16 activations."""

import numpy as np
import pytest

from packager.graph.fixed_point import dequantize
from packager.graph.operators import int8_form
from packager.graph.operators.registry import RULES
from packager.graph.operators.trait_types import Scaling
from packager.quantize.calibration import as_stored
from packager.quantize.export import export_tflite
from packager.quantize.quantizer import calibrate
from packager.reference.execute import run
from packager.samples.loading import load_samples
from packager.simplify.prepare import prepare
from tests.quantize.nets import random_net, sqnr_in_tflite_micro
from tests.support.graphs import GENERATORS, random_case
from tests.support.oracles import run_in_tflite_micro

CASES = [
    name
    for name, (_, kind, _, _) in GENERATORS.items()
    if name.endswith("-float32") and RULES[kind].int8.scaling is not Scaling.NONE
]


@pytest.mark.parametrize("name", CASES)
def test_every_operator_is_faithful_among_int16_ones_and_runs_in_tflite_micro(name):
    case = random_case(name, 1, samples=30)
    graph = prepare(case.graph)
    divides = int8_form(graph.operators[0]).divides
    samples = [np.clip(np.abs(x), 1, 4) for x in case.inputs] if divides else case.inputs
    quantized = prepare(calibrate(graph, load_samples(samples, graph), activations="int16").graph)
    assert "int8" not in {tensor.dtype for tensor in quantized.tensors() if not tensor.is_constant}

    stored = as_stored(quantized, samples)
    results = run(quantized, stored)
    for exact, result, tensor in zip(run(graph, samples), results, quantized.outputs, strict=True):
        assert np.sqrt(np.mean((dequantize(result, tensor) - exact) ** 2)) <= 0.005 * np.ptp(exact)
    if case.oracle == "tflite-micro":
        # The last bit of an operator that stays in float can decide a rounding.
        computes_in_float = any(tensor.dtype == "float32" for tensor in quantized.tensors())
        for theirs, ours in zip(run_in_tflite_micro(export_tflite(quantized), stored), results, strict=True):
            np.testing.assert_allclose(theirs.astype(int), ours, rtol=0, atol=1 if computes_in_float else 0)


@pytest.mark.parametrize("seed", range(10))
def test_random_models_in_int16(seed):
    net, graph = random_net(seed)
    quantized = calibrate(graph, net.samples(graph, 100), activations="int16").graph
    assert {tensor.dtype for tensor in quantized.inputs + quantized.outputs} == {"int16"}
    assert sqnr_in_tflite_micro(graph, quantized, net.arrays(10)) > 30
