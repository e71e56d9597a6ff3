"""`prepare` gives static shapes and supported operators, or lists what stands in the way."""

import numpy as np
import pytest

from packager.errors import InputError, UnsupportedError
from packager.formats.tflite.reader import parse_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph.editing import integer_constant
from packager.graph.limits import MAX_OPERATORS
from packager.graph.model import DYNAMIC, Graph, Operator, Quantization, Tensor
from packager.reference.execute import run
from packager.simplify.prepare import prepare, try_prepare
from tests.simplify import networks
from tests.simplify.networks import Network, assert_same
from tests.support.graphs import kinds
from tests.support.oracles import run_in_litert, run_in_tflite_micro
from tests.support.speed import mostly_slow


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_a_dynamic_batch_becomes_1_and_shape_work_folds(dtype):
    net, graph = networks.classifier(0, dtype)
    before = write_tflite(graph)
    samples = net.samples()
    prepared = prepare(graph)
    assert write_tflite(graph) == before
    assert kinds(prepared) == ["CONV_2D", "MAX_POOL_2D", "RESHAPE", "FULLY_CONNECTED"]
    assert_same(run(prepared, samples), run_in_tflite_micro(before, samples), 1e-4)


@pytest.fixture
def any_size():
    net = Network(0, (1, 8, 8, 2))
    graph = net.graph(net.conv(net.input, 3, stride=2))
    net.input.shape = (DYNAMIC, DYNAMIC, DYNAMIC, 2)
    graph.outputs[0].shape = (1, 1, 1, 1)
    return graph


@pytest.mark.parametrize("given", [{0: (1, 9, 6, 2)}, {"0": (1, 9, 6, 2)}, {"input": (9, 6, 2)}])
def test_shapes_follow_from_the_given_input_shape(any_size, given):
    assert prepare(any_size, given).outputs[0].shape == (1, 5, 3, 3)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "--input-shape, as 1,N,N,2"),
        ({"image": (1, 9, 6, 2)}, r"inputs are 0 \('input'\)"),
        ({0: (1, 9, 6, 3)}, "does not suit"),
        ({0: (1, 0, 6, 2)}, "does not suit"),
        ({0: (9, 2)}, "does not suit"),
        ({0: (1, 10**5, 10**5, 2)}, "the limit is"),
    ],
)
def test_missing_or_wrong_input_shapes(any_size, given, cause):
    with pytest.raises(InputError, match=cause):
        prepare(any_size, given)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("seed", mostly_slow(range(40)))
def test_batch_moves_become_dilation(seed, dtype):
    net, graph = networks.dilated(seed, dtype)
    samples = net.samples(2)
    prepared = prepare(graph)
    assert not any("BATCH" in kind for kind in kinds(prepared))
    expected = run_in_litert(write_tflite(graph), samples)
    assert_same(run(prepared, samples), expected, 1e-3)
    assert_same(run_in_tflite_micro(write_tflite(prepared), samples), expected, 1e-3)


def test_batch_moves_around_anything_else_are_refused():
    net = Network(0, (1, 8, 8, 2))
    blocks = net.move("SPACE_TO_BATCH_ND", net.input, [2, 2], [[0, 0], [0, 0]])
    result = net.move("BATCH_TO_SPACE_ND", net.conv(blocks, 2, padding="SAME"), [2, 2], [[0, 0], [0, 0]])
    with pytest.raises(UnsupportedError, match="only in a pair"):
        prepare(net.graph(result))


@pytest.mark.parametrize("seed", mostly_slow(range(30)))
def test_legacy_uint8_runs_in_int8_between_uint8_edges(seed):
    net, graph = networks.branching(seed, "uint8", depth=2)
    samples = net.samples()
    prepared = prepare(graph)
    edges = {*prepared.inputs, *prepared.outputs}
    assert {tensor for tensor in prepared.tensors() if tensor.dtype == "uint8"} == edges
    assert_same(run(prepared, samples), run_in_litert(write_tflite(graph), samples), 2)


def test_legacy_concatenation_rescales_and_cast_sees_uint8():
    net = Network(1, (1, 4, 4, 2), "uint8")
    joined = net.add("CONCATENATION", net.input, net.conv(net.input, 2), axis=3)
    graph = net.graph(net.add("CAST", joined, like=Tensor("", (), "float32")))
    samples = net.samples()
    assert_same(run(prepare(graph), samples), run_in_litert(write_tflite(graph), samples), 1)


def test_uint8_edges_around_int8_stay_as_they_are():
    net = Network(0, (1, 8), "uint8")
    inner = net.add("QUANTIZE", net.input, like=Tensor("", (), "int8", Quantization.per_tensor(0.1, 0)))
    prepared = prepare(net.graph(net.add("QUANTIZE", inner)))
    assert (kinds(prepared), prepared.notes) == (["QUANTIZE", "QUANTIZE"], [])


@pytest.mark.parametrize("stored_as", ["float16", "int8", "uint8"])
def test_narrow_weights_become_float32(stored_as):
    net = Network(0, (1, 16), "float32")
    graph = net.graph(net.dense(net.input, 4))
    weights = graph.operators[0].input(1)
    if stored_as == "float16":
        narrow = Tensor("narrow", weights.shape, "float16", data=weights.data.astype(np.float16))
        graph.operators.insert(0, Operator("DEQUANTIZE", "widen", [narrow], [weights]))
        weights.data = None
    else:
        weights.dtype = stored_as
        weights.quantization = Quantization.per_tensor(1 / 32, 0)
        weights.data = np.int8(weights.data * 32).view(stored_as)
    samples = net.samples()
    prepared = prepare(graph)
    assert {tensor.dtype for tensor in prepared.tensors()} == {"float32"}
    # LiteRT quantizes the activations of a dynamic-range layer on the fly.
    tolerance = 1e-4 if stored_as == "float16" else 0.1
    assert_same(run(prepared, samples), run_in_litert(write_tflite(graph), samples), tolerance)


def test_reshapes_that_undo_each_other_and_dead_operators_go():
    net = Network(0, (1, 1, 8, 2))
    x = net.move("EXPAND_DIMS", net.move("SQUEEZE", net.conv(net.input, 3), squeeze_dims=(1,)), 1)
    net.operators.append(Operator("CUSTOM:unused", "unused", [x], [Tensor("unused", (1,), "int8")]))
    graph = net.graph(net.pool("MAX_POOL_2D", x))
    samples = net.samples()
    prepared = prepare(graph)
    assert kinds(prepared) == ["CONV_2D", "MAX_POOL_2D"]
    del graph.operators[-2]
    assert_same(run(prepared, samples), run_in_tflite_micro(write_tflite(graph), samples))


def test_each_output_gets_a_layer_of_its_own():
    net = Network(0, (1, 8))
    result = net.dense(net.input, 2)
    samples = net.samples()
    prepared = prepare(net.graph(result, result, net.input))
    assert [op.output for op in prepared.operators] == prepared.outputs
    first, second, third = run(prepared, samples)
    assert_same([second, third], [first, samples[0]])


def test_everything_unsupported_is_listed_at_once():
    steps = ["CUSTOM:edgetpu-custom-op", "RFFT2D", "IF", "RFFT2D", "POW", "RELU"]
    tensors = [Tensor(f"layer{index}", (DYNAMIC, 4), "float32") for index in range(len(steps) + 1)]
    operators = [Operator(kind, "", [a], [b]) for kind, a, b in zip(steps, tensors, tensors[1:], strict=False)]
    tensors[-1].dtype = "float64"
    graph = parse_tflite(write_tflite(Graph(tensors[:1], tensors[-1:], operators)))
    best, problems = try_prepare(graph)
    assert len(best.operators) == len(steps)
    causes = ["Edge TPU", "RFFT2D in 'layer2', 'layer4'", "Control flow", "POW in 'layer5'", "'float64'"]
    assert [cause in problem for cause, problem in zip(causes, problems, strict=True)] == [True] * len(causes)
    with pytest.raises(UnsupportedError) as refusal:
        prepare(graph)
    assert all(problem in str(refusal.value) for problem in problems)


def test_the_stored_shape_of_an_unsupported_operator_is_not_trusted():
    net = Network(0, (1, 4), "float32")
    found = Tensor("found", (1, 2), "int64")
    net.operators.append(Operator("WHERE", "where", [net.input], [found]))
    with pytest.raises(UnsupportedError, match="WHERE"):
        prepare(net.graph(net.add("SHAPE", found, like=Tensor("", (), "int32"), out_type="INT32")))


def test_computed_constants_are_limited():
    one = Tensor("one", (), "float32", data=np.array(1, np.float32))
    result = Tensor("result", (), "float32")
    with pytest.raises(InputError, match="the limit is"):
        prepare(
            Graph([], [result], [Operator("FILL", "fill", [integer_constant("shape", [2**20] * 2), one], [result])])
        )


@pytest.mark.slow
def test_the_longest_chain_needs_no_recursion_and_a_longer_one_is_refused():
    net = Network(0, (1, 4), "float32")
    x = net.input
    for _ in range(MAX_OPERATORS):
        x = net.move("RESHAPE", x, [2, 2])
    assert kinds(prepare(net.graph(x))) == ["RESHAPE"]
    with pytest.raises(InputError, match="operators; the limit is"):
        prepare(net.graph(net.move("RELU", x)))
