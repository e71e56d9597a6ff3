"""Operators that are restated with others, against an interpreter's own kernels for them, and then on the device."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from packager.errors import UnsupportedError
from packager.formats.tflite.reader import parse_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph.fixed_point import dequantize, quantize
from packager.graph.model import Operator
from packager.graph.operators.host import COMPARISONS
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.quantize.quantizer import calibrate
from packager.reference.execute import run
from packager.samples.loading import load_samples
from packager.simplify.prepare import prepare, try_prepare
from packager.simplify.rewrites import rewriter
from packager.simplify.rewrites.rewriter import REWRITES
from packager.target.instruction_sets import ARMV7EM
from tests.simplify.rewrite_cases import EXACT, NEAR, RewriteCase, built
from tests.support.graphs import assert_same_outputs, random_case
from tests.support.graphs.damage import damage_at_random
from tests.support.host import run_on_host
from tests.support.oracles import run_in_litert


def run_everywhere(graph, samples):
    prepared = prepare(parse_tflite(write_tflite(graph)))
    outputs = run(prepared, samples)
    on_device = run_on_host(write_image(Planner(prepared, ARMV7EM).default()), samples)
    if any("float32" in note for note in prepared.notes):
        np.testing.assert_allclose(on_device[0].astype(int), outputs[0], atol=1, rtol=0)
    else:
        assert_same_outputs(on_device, outputs)
    return outputs


@pytest.mark.parametrize("name", EXACT)
def test_results_equal_those_of_an_interpreter(name):
    for seed in range(3):
        net = built(name, seed)
        graph = net.graph()
        samples = net.samples()
        assert_same_outputs(run_everywhere(graph, samples), net.oracle(write_tflite(graph), samples))


@pytest.mark.parametrize("name", NEAR)
def test_results_are_those_of_the_same_operator_in_float(name):
    """To within the rounding of the input's scale and the output's, which differ by a factor of 2 at most."""
    for seed in range(2):
        net = built(name, seed)
        graph = net.graph()
        samples = net.samples()
        (got,) = run_everywhere(graph, samples)
        output = built(name, seed).graph().outputs[0]
        real = [dequantize(x, tensor) for x, tensor in zip(samples, graph.inputs, strict=True)]
        for tensor in graph.tensors():
            if tensor.quantization:
                tensor.data = None if tensor.data is None else dequantize(tensor.data, tensor)
                tensor.dtype = "float32"
                tensor.quantization = None
        (want,) = run_in_litert(write_tflite(graph), real)
        np.testing.assert_allclose(got.astype(int), quantize(want, output), atol=2, rtol=0)


def test_every_rewrite_has_a_case():
    restated = {kind for rewrite in REWRITES for kind in rewrite.kinds.split()}
    with_a_case = {kind for _, kind, _ in (EXACT | NEAR).values()}
    assert not restated - with_a_case, "write a case for it in tests/simplify/rewrite_cases.py"


@pytest.mark.slow
@pytest.mark.parametrize("name", EXACT | NEAR)
def test_a_damaged_operator_is_refused_or_runs(name):
    for seed in range(60):
        net = built(name, seed)
        graph = net.graph()
        damage_at_random(graph.operators[-1], net.rng)
        graph.inputs = [t for t in graph.tensors() if t.data is None and t not in graph.producers()]
        prepared, problems = try_prepare(graph)
        if not problems and prepared.inputs:
            outputs = run(prepared, [np.ones((1, *x.shape), x.dtype) for x in prepared.inputs])
            assert [y.size for y in outputs] == [y.size for y in prepared.outputs]


@pytest.mark.parametrize(("kind", "words"), [("ADD", "types are"), ("FLOOR_DIV", "2\\^23"), ("LESS", "2\\^23")])
def test_integers_that_float_might_round_are_refused(kind, words):
    net = RewriteCase(np.random.default_rng(0))
    net.put(kind, [net.source((3,), "int32"), net.constant(2**24 + 1)], "bool" if kind == "LESS" else "int32")
    with pytest.raises(UnsupportedError, match=words):
        prepare(net.graph())


def test_a_float16_state_is_the_lstms_initial_state():
    given = random_case("UNIDIRECTIONAL_SEQUENCE_LSTM-float32", 0)
    net = RewriteCase(np.random.default_rng(0))
    state = next(tensor for tensor in given.graph.tensors() if tensor.is_state)
    state.initial = net.values(state.shape, "float32").astype(np.float16)
    expected = run(given.graph, given.inputs, keep_state=True)
    given.graph.operators.insert(0, Operator("DEQUANTIZE", "widen", [net.constant(state.initial, "float16")], [state]))
    state.initial = None
    assert_same_outputs(run(prepare(given.graph), given.inputs, keep_state=True), expected)


def test_quantizing_leaves_arithmetic_on_indices_exact():
    net = RewriteCase(np.random.default_rng(0))
    net.put("FLOOR_MOD", [net.put("MUL", [net.position(5), net.constant(1001)]), net.constant(997)])
    graph = prepare(net.graph())
    samples = [np.eye(5, dtype="f4")[net.rng.integers(0, 5, (30, 2, 3))]]
    quantized = prepare(calibrate(graph, load_samples(samples, graph)).graph)
    assert_same_outputs(run(quantized, [quantize(samples[0], quantized.inputs[0])]), run(graph, samples))


@pytest.mark.parametrize("fault", [TypeError, AssertionError, KeyError])
def test_a_fault_in_a_rewrite_is_not_blamed_on_the_model(monkeypatch, fault):
    def faulty(draft):
        raise fault

    monkeypatch.setattr(rewriter, "REWRITES", [replace(each, apply=faulty) for each in REWRITES])
    with pytest.raises(fault):
        prepare(built("SIN-float32-function", 0).graph())


SPECIAL = np.array([np.nan, -np.inf, np.finfo("f4").min, -1, -0.0, 0, 1e-30, 0.5, np.finfo("f4").max, np.inf], "f4")


@pytest.mark.parametrize("constant", [None, 0.0, -np.inf, np.nan])
@pytest.mark.parametrize("kind", COMPARISONS)
def test_comparisons_of_nan_and_infinities(kind, constant):
    first, second = np.array(list(itertools.product(SPECIAL, repeat=2))).T[:, np.newaxis]
    net = RewriteCase(np.random.default_rng(0))
    x = net.input(first.shape)
    net.put(kind, [x, net.input(second.shape) if constant is None else net.constant(constant, "float32")], "bool")
    graph = net.graph()
    samples = [first, second] if constant is None else [first]
    assert_same_outputs(run_everywhere(graph, samples), run_in_litert(write_tflite(graph), samples))
