"""No transpose survives between a network's layers, and removing them changes no result."""

import numpy as np
import pytest

from packager.formats.tflite.writer import write_tflite
from packager.graph.model import Operator, Tensor
from packager.graph.operators import infer_shapes
from packager.reference.execute import run
from packager.simplify.fuse import fuse
from packager.simplify.optimize import optimize
from packager.simplify.prepare import prepare
from packager.simplify.transposes import remove_transposes
from packager.simplify.transposes.orders import ElementOrder
from tests.support.channels_first import BETWEEN_LAYERS, ChannelsFirst, tangle
from tests.support.oracles import run_in_tflite_micro
from tests.support.speed import mostly_slow

DTYPES = ["float32", "int8"]
PICTURE = (1, 3, 5, 6)
SEQUENCE = (1, 3, 7)


def kinds(graph):
    return [op.kind for op in graph.operators if op.kind != "RESHAPE"]


def transposed_bytes(graph):
    return sum(op.output.nbytes for op in graph.operators if op.kind == "TRANSPOSE")


def prepared_with_same_results(net, graph):
    """Integers are equal. A float sum may round otherwise, as its terms come in another order."""
    samples = net.samples()
    expected = run(graph, samples)
    prepared = prepare(graph)
    assert [(each.name, each.shape) for each in prepared.outputs] == [(each.name, each.shape) for each in graph.outputs]
    assert prepared.inputs[0].shape == net.input.shape
    for op in prepared.operators:
        assert infer_shapes(op) == [result.shape for result in op.outputs]
    for actual, wanted in zip(run(prepared, samples), expected, strict=True):
        tolerance = 1e-6 * np.abs(wanted).max() if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance)
    return prepared


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [PICTURE, SEQUENCE])
@pytest.mark.parametrize("name", BETWEEN_LAYERS)
def test_only_the_transpose_of_the_input_survives(name, shape, dtype):
    net = ChannelsFirst(shape, dtype)
    x = BETWEEN_LAYERS[name](net, net.convolution(net.input, 4))
    prepared = prepared_with_same_results(net, net.graph(net.dense(net.convolution(x, 2), 5)))
    assert [op.input(0) for op in prepared.operators if op.kind == "TRANSPOSE"] == prepared.inputs


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("seed", mostly_slow(range(20)))
def test_random_networks_with_one_channel_keep_no_transpose(seed, dtype):
    net = ChannelsFirst((1, 1, 5, 6) if seed % 3 else (1, 1, 9), dtype, seed)
    x = net.input
    for _ in range(3):
        x = net.convolution(x, 4)
        for _ in range(3):
            if x.shape[1] == 4 and min(x.shape[2:]) > 3 and x.size < 400:
                x = net.choose(*BETWEEN_LAYERS.values())(net, x)
    assert "TRANSPOSE" not in kinds(prepared_with_same_results(net, net.graph(net.dense(x, 5))))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_any_tangle_keeps_its_results_and_transposes_no_more_than_before(dtype):
    before = after = 0
    for seed in range(100):
        net, graph = tangle(seed, dtype)
        prepared = prepared_with_same_results(net, graph)
        assert transposed_bytes(prepared) <= transposed_bytes(graph)
        before += transposed_bytes(graph)
        after += transposed_bytes(prepared)
    assert after < before / 2


@pytest.mark.parametrize("name", sorted(BETWEEN_LAYERS.keys() - {"tile", "pick_channels"}))  # which it lacks
def test_tflite_micro_runs_the_result_as_the_reference_ran_the_original(name):
    net = ChannelsFirst(PICTURE)
    graph = net.graph(net.convolution(BETWEEN_LAYERS[name](net, net.convolution(net.input, 4)), 2))
    samples = net.samples()
    (actual,) = run_in_tflite_micro(write_tflite(prepare(graph)), samples)
    np.testing.assert_allclose(actual, run(graph, samples)[0], rtol=1e-4, atol=1e-3)


def test_scalings_and_padding_of_the_input_end_up_in_the_first_convolution():
    net = ChannelsFirst(PICTURE)
    scaled = net.emit("MUL", net.emit("SUB", net.input, net.per_channel(net.input)), np.float32([[[1]], [[2]], [[3]]]))
    x = net.emit("RELU", net.convolution(scaled, 4, padding="VALID"))
    x = net.convolution(net.emit("PAD", x, [(0, 0), (0, 0), (1, 1), (1, 1)]), 2, padding="VALID")
    prepared = prepared_with_same_results(net, net.graph(net.emit("RELU", x)))
    assert kinds(optimize(fuse(prepared))) == ["TRANSPOSE", "CONV_2D", "CONV_2D", "TRANSPOSE"]


def test_the_edges_are_transposed_as_int8_where_the_model_takes_and_gives_floats():
    net = ChannelsFirst(PICTURE, "int8")
    like = net.input
    net.input = Tensor("input", PICTURE, "float32")
    graph = net.graph(net.emitter.real(net.convolution(net.emitter.convert(net.input, like), 4)))
    assert kinds(prepare(graph)) == ["QUANTIZE", "TRANSPOSE", "CONV_2D", "TRANSPOSE", "DEQUANTIZE"]


def test_a_class_map_needs_no_transpose():
    net = ChannelsFirst((1, 1, 5, 6))
    classes = net.emit("ARG_MAX", net.convolution(net.input, 4), 1, dtype="int32")
    assert kinds(prepared_with_same_results(net, net.graph(classes))) == ["CONV_2D", "ARG_MAX"]


def test_a_channel_shuffle_moves_only_the_channels_once():
    net = ChannelsFirst((1, 1, 5, 6))
    groups = net.reshape(net.convolution(net.input, 6), 1, 2, 3, 5, 6)
    shuffled = net.reshape(net.transpose(groups, (0, 2, 1, 3, 4)), 1, 6, 5, 6)
    prepared = prepared_with_same_results(net, net.graph(net.convolution(shuffled, 1)))
    assert kinds(prepared) == ["CONV_2D", "TRANSPOSE", "CONV_2D"]


def test_a_stage_that_gives_channels_last_cancels_the_transpose_of_the_input():
    net = ChannelsFirst(PICTURE)
    graph = prepare(net.graph(net.dense(net.convolution(net.emit("RELU", net.input), 4), 2)))
    (sample,) = net.samples(1)
    expected = run(graph, [sample])

    frame = Tensor("frame", (1, 5, 6, 3), "float32")
    order = Tensor.constant("order", np.int32([0, 3, 1, 2]))
    graph.operators.insert(0, Operator("TRANSPOSE", "planes", [frame, order], graph.inputs))
    graph.inputs = [frame]
    remove_transposes(graph)
    assert "TRANSPOSE" not in kinds(graph)
    np.testing.assert_array_equal(run(graph, [sample.transpose(0, 2, 3, 1)]), expected)


def test_state_is_transposed_before_it_changes():
    net = ChannelsFirst((1, 2, 3))
    state = Tensor("state", (1, 2, 3), "float32", is_state=True)
    last = net.transpose(net.emit("READ_VARIABLE", state), (0, 2, 1))
    net.emitter.emit_many("ASSIGN_VARIABLE", state, net.input, count=0)
    graph = net.graph(net.transpose(net.emit("NEG", last), (0, 2, 1)))
    (samples,) = net.samples()
    prepared = prepare(graph)
    assert "TRANSPOSE" not in kinds(prepared)
    np.testing.assert_array_equal(run(prepared, [samples], keep_state=True)[0][1:], -samples[:-1])


@pytest.mark.parametrize(
    ("dtype", "fill", "folds"),
    [("float32", -np.inf, True), ("float32", 0, False), ("int8", -128, True), ("int8", 3, False)],
)
def test_a_max_pool_takes_in_padding_with_the_lowest_value(dtype, fill, folds):
    net = ChannelsFirst((1, 1, 6, 6), dtype)
    value = Tensor.constant("fill", np.array(fill, dtype), net.input.quantization)
    padded = net.emit("PADV2", net.input, [(0, 0), (0, 0), (1, 1), (1, 1)], value)
    options = {"filter_height": 3, "filter_width": 3, "stride_h": 2, "stride_w": 2, "padding": "VALID"}
    graph = net.graph(net.on_image(padded, lambda image: net.emit("MAX_POOL_2D", image, **options)))
    optimized = optimize(prepare(graph))
    assert ("PADV2" not in kinds(optimized)) == folds
    samples = net.samples(8)
    np.testing.assert_array_equal(run(optimized, samples), run(graph, samples))


@pytest.mark.parametrize(
    ("shape", "stored"),
    [((1, 8, 4, 5), (1, 4, 5, 8)), ((1, 160), (1, 20, 8)), ((1, 2, 80), (1, 20, 2, 4)), ((1, 5, 32), None)],
)
def test_the_examples_of_arrangements_hold(shape, stored):
    arrangement = ElementOrder.of((8, 20), (1, 0)).arrangement(shape)
    assert (arrangement and arrangement.stored_shape(shape)) == stored
