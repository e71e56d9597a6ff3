"""Operators that are restated with others, against an interpreter's own kernels for them, and then on the device."""

import numpy as np
import pytest

from packager.errors import UnsupportedError
from packager.formats.tflite.reader import parse_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph.fixed_point import dequantize, quantize
from packager.graph.model import Operator, Quantization
from packager.graph.operators.host import COMPARISONS
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.quantize.quantizer import calibrate
from packager.reference.execute import run
from packager.samples.loader import load_samples
from packager.simplify.prepare import prepare, try_prepare
from packager.simplify.rewrites.rewriter import REWRITES
from packager.target.instruction_sets import ARMV7EM
from tests.support.graphs import GENERATORS, assert_same_outputs, random_case
from tests.support.graphs.cases import RandomBuilder
from tests.support.graphs.damage import damage_at_random
from tests.support.host import run_on_host
from tests.support.oracles import run_in_litert, run_in_tflite_micro

EXACT, NEAR = {}, {}
SCALE = (1 / 16, 3)


class Net(RandomBuilder):
    def put(self, kind, inputs, dtype=None, quantization=None, **options):
        """An operator that need have no rule. Interpreters work out its shape themselves."""
        output = self.tensor((), dtype or inputs[0].dtype, quantization or (None if dtype else inputs[0].quantization))
        self.operators.append(Operator(kind, f"layer_{len(self.operators)}", inputs, [output], options))
        return output

    def thinned(self, shape):
        return tuple(self.pick(size, size, 1) for size in shape)

    def position(self, count):
        """An int32 of known range."""
        scores = self.source((2, 3, count), "float32")
        return self.put("ARG_MAX", [scores, self.constant(2)], "int32", output_type="INT32")

    def samples(self, count=3):
        return [self.values((count, *x.shape), x.dtype, self.limits[x]) for x in self.inputs]


def case(table, kinds, dtypes="float32"):
    def register(build):
        table.update({f"{k}-{t}-{build.__name__}": (build, k, t) for k in kinds.split() for t in dtypes.split()})
        return build

    return register


def built(name, seed):
    net, (build, kind, dtype) = Net(np.random.default_rng(seed)), (EXACT | NEAR)[name]
    net.oracle = run_in_litert
    build(net, kind, dtype)
    return net


@case(EXACT, " ".join(COMPARISONS), "float32 int8 int32")
def comparison(net, kind, dtype):
    shape, scale = net.shape(), SCALE if dtype == "int8" else None
    first = net.source(shape, dtype, scale, (-3, 3))
    first = net.put("FLOOR", [first]) if dtype == "float32" else first
    net.put(kind, [first, net.constant(net.values(net.thinned(shape), "int8", (-2, 2)), dtype, scale)], "bool")


@case(EXACT, "LOGICAL_AND LOGICAL_OR LOGICAL_NOT", "bool")
def logic(net, kind, dtype):
    shape = net.shape()
    net.put(kind, [net.source(net.thinned(shape), dtype) for _ in range(1 if kind == "LOGICAL_NOT" else 2)])


@case(EXACT, "REDUCE_ANY REDUCE_ALL", "bool")
def truth_along_an_axis(net, kind, dtype):
    net.put(kind, [net.source(net.shape(2, 2, 3), dtype), net.constant([net.axis(2)])], keep_dims=net.flag())


@case(EXACT, "SELECT_V2", "float32 int8 int32")
def selection(net, kind, dtype):
    shape, scale = net.shape(), net.quantization(dtype)
    sides = [net.source(shape, dtype, scale), net.random_constant(net.thinned(shape), dtype, scale)]
    net.put(kind, [net.source(net.thinned(shape), "bool"), *sides[:: net.pick(1, -1)]], dtype, scale)


@case(EXACT, "SELECT")
def selection_beside_nan(net, kind, dtype):
    x = net.source((4, 3), dtype)
    condition = net.put("GREATER", [net.put("REDUCE_MIN", [x, net.constant([1])]), net.constant(0, dtype)], "bool")
    net.put(kind, [condition, net.put("SQRT", [x]), x], dtype)


@case(EXACT, "SIGN SIN COS")
def function(net, kind, dtype):
    limit = net.pick(2, 10, 1e5)
    x = net.source((4, 50), dtype, limits=(-limit, limit))
    net.put(kind, [net.put("FLOOR", [x]) if net.flag() else x])


@case(EXACT, "POW")
def power(net, kind, dtype):
    for exponent in (1, 2, 3, 6, -1, -2, 0.5, -0.5, 1.5, -0.3):
        x = net.source((5,), dtype, limits=(-3, 3) if exponent == int(exponent) else (0.01, 9))
        net.put(kind, [x, net.constant(exponent, dtype)])
    net.put("CONCATENATION", [op.output for op in net.operators], axis=0)


@case(EXACT, "CUMSUM")
def running_sum(net, kind, dtype):
    x = net.source(net.shape(longest=9), dtype)
    net.put(kind, [x, net.constant(net.axis(len(x.shape)))], exclusive=net.flag(), reverse=net.flag())


@case(EXACT, "FLOOR_DIV")
def float_division(net, kind, dtype):
    net.put(kind, [net.source((3, 4), dtype), net.source((4,), dtype, limits=(0.1, 1))])


@case(EXACT, "ADD SUB MUL MINIMUM MAXIMUM FLOOR_DIV FLOOR_MOD ABS NEG", "int32")
def positions(net, kind, dtype):
    x = net.put("SUB", [net.position(40), net.constant(15)])
    net.put(kind, [x] if kind in ("ABS", "NEG") else [x, net.constant([7, -3, 1000])])


@case(EXACT, "GATHER_ND", "float32 int8")
def gathering(net, kind, dtype):
    table = net.source((4, 3, 5, 2), dtype)
    shape = (*net.shape(1, 2), net.between(1, 3))
    net.put(kind, [table, net.pick(net.source, net.random_constant)(shape, "int32", limits=(0, 2))])


@case(EXACT, "EMBEDDING_LOOKUP", "float32 int8")
def lookup(net, kind, dtype):
    table = net.random_constant((9, 4), dtype, (0.1, 0) if dtype == "int8" else None)
    net.put(kind, [net.source((5,), "int32", limits=(0, 8)), table], "float32")


@case(EXACT, "GATHER")
def keras_embedding(net, kind, dtype):
    ids = net.source((2, 6), "int32", limits=(-9, 8))
    negative, wrapped = net.put("LESS", [ids, net.constant(0)], "bool"), net.put("ADD", [ids, net.constant(9)])
    net.put(kind, [net.random_constant((9, 4), dtype), net.put("SELECT_V2", [negative, wrapped, ids], "int32")], axis=0)


@case(EXACT, "BROADCAST_TO", "float32 int8")
def broadcast(net, kind, dtype):
    shape = net.shape()
    net.put(kind, [net.source(net.thinned(shape), dtype), net.constant((2, *shape))])


@case(EXACT, "FULLY_CONNECTED", "float32 int8")
def computed_weights(net, kind, dtype):
    scale = SCALE if dtype == "int8" else None
    x, weights = net.source((2, 3, 5), dtype, scale), net.source((4, 5), dtype, scale and (1 / 128, 0))
    bias = None if scale else net.source((4,), dtype)
    options = {"keep_num_dims": net.flag(), "fused_activation_function": net.activation()}
    net.add(kind, [x, weights, bias], dtype, scale and (1 / 8, -5), **options)
    net.oracle = run_in_tflite_micro


@case(EXACT, "UNIDIRECTIONAL_SEQUENCE_LSTM", "int8")
def lstm_with_a_scale_of_its_own(net, kind, dtype):
    GENERATORS[f"{kind}-{dtype}"][0](net, kind, dtype)
    output = net.operators[-1].output
    output.quantization = Quantization.per_tensor(output.scale * 1.2, 3)
    net.add("DEQUANTIZE", [output], "float32")
    net.oracle = run_in_tflite_micro


@case(NEAR, "ADD SUB MUL", "int8 int16")
def zeros_with_the_scale_0(net, kind, dtype):
    inputs = [net.source((2, 5), dtype, other_scale(net, dtype)), net.constant(np.zeros(5), dtype, (0, 0))]
    net.add(kind, inputs[:: net.pick(1, -1)], dtype, other_scale(net, dtype))


@case(EXACT, "CAST", "float32 int32")
def cast_of_an_int64_position(net, kind, dtype):
    position = net.put("ARG_MIN", [net.source((3, 9), "float32"), net.constant(1)], "int64", output_type="INT64")
    net.put(kind, [position], dtype)


def other_scale(net, dtype):
    return net.quantization(dtype, net.spread(6, 12) / 256 ** np.dtype(dtype).itemsize)


@case(NEAR, "CONCATENATION PACK MINIMUM MAXIMUM ADD_N", "int8 int16")
def joining(net, kind, dtype):
    parts = [net.source((3, 4), dtype, other_scale(net, dtype)) for _ in range(2)]
    options = {"CONCATENATION": {"axis": 1}, "PACK": {"axis": 1, "values_count": 2}}.get(kind, {})
    net.put(kind, parts, dtype, other_scale(net, dtype), **options)


@case(NEAR, "PAD PADV2 AVERAGE_POOL_2D MAX_POOL_2D REDUCE_MAX REDUCE_MIN RESIZE_BILINEAR", "int8 uint8")
def moving(net, kind, dtype):
    margins = net.constant([[0, 0], [1, 0], [0, 1], [0, 2]])
    others = {
        "PAD": [margins],
        "PADV2": [margins, net.random_constant((), dtype, other_scale(net, dtype))],
        "RES": [net.constant([8, 8])],
        "RED": [net.constant([1])],
    }
    pool = {"filter_height": 2, "filter_width": 2, "stride_h": 2, "stride_w": 2, "padding": "VALID"}
    inputs = [net.source((1, 4, 4, 2), dtype, other_scale(net, dtype)), *others.get(kind, others.get(kind[:3], []))]
    net.put(kind, inputs, dtype, other_scale(net, dtype), **(pool if "POOL" in kind else {}))


@case(NEAR, "ELU GELU EXP LOG NEG SQRT HARD_SWISH DIV LOG_SOFTMAX L2_NORMALIZATION SQUARE", "int16")
@case(NEAR, "SQUARE", "int8")
def wide_function(net, kind, dtype):
    limits = (500, 32767) if kind in ("LOG", "SQRT", "DIV") else None
    inputs = [net.source((3, 7), dtype, other_scale(net, dtype), limits) for _ in range(2 if kind == "DIV" else 1)]
    net.put(kind, inputs, dtype, other_scale(net, dtype))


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
        graph, samples = net.graph(), net.samples()
        assert_same_outputs(run_everywhere(graph, samples), net.oracle(write_tflite(graph), samples))


@pytest.mark.parametrize("name", NEAR)
def test_results_are_those_of_the_same_operator_in_float(name):
    """To within the rounding of the input's scale and the output's, which differ by a factor of 2 at most."""
    for seed in range(2):
        net = built(name, seed)
        graph, samples = net.graph(), net.samples()
        (got,) = run_everywhere(graph, samples)
        output = built(name, seed).graph().outputs[0]
        real = [dequantize(x, tensor) for x, tensor in zip(samples, graph.inputs, strict=True)]
        for tensor in graph.tensors():
            if tensor.quantization:
                tensor.data = None if tensor.data is None else dequantize(tensor.data, tensor)
                tensor.dtype, tensor.quantization = "float32", None
        (want,) = run_in_litert(write_tflite(graph), real)
        np.testing.assert_allclose(got.astype(int), quantize(want, output), atol=2, rtol=0)


def test_every_rewrite_has_a_case():
    assert {kind for each in REWRITES for kind in each.kinds.split()} <= {k for _, k, _ in (EXACT | NEAR).values()}


@pytest.mark.parametrize("name", EXACT | NEAR)
def test_a_damaged_operator_is_refused_or_runs(name):
    for seed in range(25):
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
    net = Net(np.random.default_rng(0))
    net.put(kind, [net.source((3,), "int32"), net.constant(2**24 + 1)], "bool" if kind == "LESS" else "int32")
    with pytest.raises(UnsupportedError, match=words):
        prepare(net.graph())


def test_a_float16_state_is_the_lstms_initial_state():
    given = random_case("UNIDIRECTIONAL_SEQUENCE_LSTM-float32", 0)
    net = Net(np.random.default_rng(0))
    state = next(tensor for tensor in given.graph.tensors() if tensor.is_state)
    state.initial = net.values(state.shape, "float32").astype(np.float16)
    expected = run(given.graph, given.inputs, keep_state=True)
    given.graph.operators.insert(0, Operator("DEQUANTIZE", "widen", [net.constant(state.initial, "float16")], [state]))
    state.initial = None
    assert_same_outputs(run(prepare(given.graph), given.inputs, keep_state=True), expected)


def test_quantizing_leaves_arithmetic_on_indices_exact():
    net = Net(np.random.default_rng(0))
    net.put("FLOOR_MOD", [net.put("MUL", [net.position(5), net.constant(1001)]), net.constant(997)])
    graph = prepare(net.graph())
    samples = [np.eye(5, dtype="f4")[net.rng.integers(0, 5, (30, 2, 3))]]
    quantized = prepare(calibrate(graph, load_samples(samples, graph)).graph)
    assert_same_outputs(run(quantized, [quantize(samples[0], quantized.inputs[0])]), run(graph, samples))
