"""Seeded random geometries and older opsets, which the node tests leave out."""

import math

import numpy as np
import pytest

from packager.reference.execute import Reference
from tests.onnx.models import OnnxNet, assert_close, assert_runs_like_onnxruntime, graph_of, kinds_in
from tests.support.speed import mostly_slow

SEEDS = mostly_slow(range(60))


def check(net, *outputs):
    return assert_runs_like_onnxruntime(net.model(*outputs), net.samples)


def integers(net, low, high, count):
    return net.random.integers(low, high + 1, count).tolist()


def pick(net, *choices):
    return choices[net.random.integers(len(choices))]


@pytest.mark.parametrize("seed", SEEDS)
def test_convolutions(seed):
    net = OnnxNet(seed=seed)
    rank = pick(net, 1, 2)
    groups, depth, multiplier = integers(net, 1, 3, 3)
    x = net.input((pick(net, 1, 2), groups * depth, *integers(net, 7, 12, rank)))
    weights = net.weights(groups * multiplier, depth, *integers(net, 1, 3, rank))
    explicit = {"pads": integers(net, 0, 3, 2 * rank), "dilations": integers(net, 1, 3, rank)}
    padding = pick(net, explicit, explicit, {"auto_pad": pick(net, "SAME_UPPER", "SAME_LOWER", "VALID")})
    bias = pick(net, None, net.weights(len(weights)))
    check(net, net.Conv(x, weights, bias, group=groups, strides=integers(net, 1, 3, rank), **padding))


@pytest.mark.parametrize("seed", SEEDS)
def test_transposed_convolutions(seed):
    net = OnnxNet(seed=seed)
    rank = pick(net, 1, 2)
    groups = pick(net, 1, 1, 2, 3)
    depth, multiplier = integers(net, 1, 2, 2)
    x = net.input((1, groups * depth, *integers(net, 6, 8, rank)))
    strides = integers(net, 1, 3, rank)
    explicit = {
        "pads": integers(net, 0, 2, 2 * rank),
        "dilations": integers(net, 1, pick(net, 1, 2), rank),
        "output_padding": net.random.integers(strides).tolist(),
    }
    padding = pick(net, explicit, explicit, {"auto_pad": pick(net, "SAME_UPPER", "SAME_LOWER", "VALID")})
    weights = net.weights(groups * depth, multiplier, *integers(net, 1 if padding is explicit else 3, 4, rank))
    check(
        net, net.ConvTranspose(x, weights, net.weights(groups * multiplier), group=groups, strides=strides, **padding)
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
def test_pools(kind, seed):
    net = OnnxNet(seed=seed)
    rank = pick(net, 1, 2, 2, 3)
    kernel = integers(net, 1, 4, rank)
    attributes = {
        "strides": integers(net, 1, 3, rank),
        "pads": net.random.integers(kernel * 2).tolist(),
        "dilations": integers(net, 1, pick(net, 1, 1, 2), rank),
        "ceil_mode": pick(net, 0, 1),
    }
    if kind == "AveragePool" and not (attributes["ceil_mode"] and max(attributes["dilations"]) > 1):
        attributes["count_include_pad"] = pick(net, 0, 1)
    check(net, net.add(kind, net.input((1, 2, *integers(net, 7, 11, rank))), kernel_shape=kernel, **attributes))


@pytest.mark.parametrize("seed", SEEDS)
def test_resizing(seed):
    net = OnnxNet(seed=seed, opset=pick(OnnxNet(seed=seed), 13, 19))
    x = net.input((1, 2, *integers(net, 4, 9, 2)))
    by_scales = [None, [1, 1, *(pick(net, 0.5, 0.6, 1.0, 1.5, 2.0, 3.0) for _ in range(2))]]
    to_sizes = [None, None, [1, 2, *integers(net, 2, 14, 2)]]
    attributes = {
        "mode": pick(net, "nearest", "nearest", "linear", "linear", "cubic"),
        "nearest_mode": pick(net, "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
        "coordinate_transformation_mode": pick(net, "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"),
    }
    check(net, net.Resize(x, *pick(net, by_scales, to_sizes), **attributes))


@pytest.mark.parametrize("seed", mostly_slow(range(20)))
def test_transpositions_of_many_dimensions(seed):
    net = OnnxNet(seed=seed)
    shape = integers(net, 1, 3, pick(net, 6, 7, 8))
    moved = net.Transpose(net.Reshape(net.input((1, np.prod(shape))), shape), perm=net.random.permutation(len(shape)))
    check(net, net.Flatten(moved, axis=0))


@pytest.mark.parametrize("seed", mostly_slow(range(30)))
@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(kind, gates, seed):
    net = OnnxNet(seed=seed)
    direction = pick(net, "forward", "reverse", "bidirectional")
    count = 2 if direction == "bidirectional" else 1
    batch = pick(net, 1, 1, 2)
    x = net.input((5, batch, 3))
    weights = [net.weights(count, gates * 4, 3), net.weights(count, gates * 4, 4) / 2, net.weights(count, gates * 8)]
    lengths = pick(net, None, np.array(integers(net, 1, 5, batch), np.int32))
    states = [pick(net, None, net.weights(count, batch, 4), "input") for _ in range(2 if kind == "LSTM" else 1)]
    states = [net.input((count, batch, 4)) if isinstance(state, str) else state for state in states]
    attributes = {"linear_before_reset": pick(net, 0, 1)} if kind == "GRU" else {}
    if kind != "RNN" and seed % 3 == 0:
        attributes["activations"] = ["HardSigmoid", "Relu", "Relu"][: gates - 1] * count
    outputs = net.add(
        kind, x, *weights, lengths, *states, outputs=1 + len(states), hidden_size=4, direction=direction, **attributes
    )
    assert kinds_in(check(net, *outputs)).count("RECURRENT") == count * batch


@pytest.mark.parametrize(
    ("direction", "step", "keeps_sequence"), [("forward", -1, False), ("forward", -2, True), ("reverse", -1, True)]
)
def test_the_last_step_alone_needs_no_sequence(direction, step, keeps_sequence):
    net = OnnxNet()
    y = net.LSTM(net.input((5, 1, 3)), net.weights(1, 16, 3), net.weights(1, 16, 4), hidden_size=4, direction=direction)
    graph = check(net, net.Gather(net.Transpose(net.Squeeze(y, [1]), perm=[1, 0, 2]), step, axis=1))
    (layer,) = (op for op in graph.operators if op.kind == "RECURRENT")
    assert layer.options["return_sequences"] == keeps_sequence


UNUSUAL_CELLS = [
    ("LSTM", {"clip": 0.8}),
    ("LSTM", {"input_forget": 1}),
    (
        "LSTM",
        {
            "activations": ["HardSigmoid", "Softsign", "Elu"] * 2,
            "activation_alpha": [0.3, 0.5] * 2,
            "activation_beta": [0.4, 0.6],
        },
    ),
    ("GRU", {"clip": 0.8, "linear_before_reset": 1}),
    (
        "GRU",
        {"activations": ["Sigmoid", "ScaledTanh"] * 2, "activation_alpha": [0.9, 2.0], "activation_beta": [0.5, 1.0]},
    ),
    ("GRU", {}),
    ("RNN", {"clip": 0.8}),
]


@pytest.mark.parametrize(("kind", "attributes"), UNUSUAL_CELLS)
def test_unusual_cells_with_lengths_at_run_time_are_loops(kind, attributes):
    net = OnnxNet()
    rows = {"RNN": 4, "GRU": 12, "LSTM": 16}[kind]
    x = net.input((50, 2, 3))
    operands = [net.weights(2, rows, 3), net.weights(2, rows, 4) / 4, net.weights(2, 2 * rows)]
    operands += [net.input(values=np.array([50, 17], np.int32)), net.weights(2, 2, 4)]
    if kind == "LSTM":
        operands += [None, net.weights(2, 12) / 4]
    outputs = net.add(kind, x, *operands, outputs=2, hidden_size=4, direction="bidirectional", **attributes)
    assert kinds_in(check(net, *outputs)).count("SCAN") == 4


def test_attributes_that_later_became_inputs():
    net = OnnxNet(opset=8)
    x = net.input((1, 4, 5, 6))
    x = net.Pad(net.Clip(x, min=-0.5, max=1.0), pads=[0, 0, 1, 0, 0, 0, 0, 2], value=0.25)
    x = net.Slice(net.Upsample(x, scales=[1.0, 1.0, 2.0, 1.5], mode="linear"), starts=[1], ends=[-2], axes=[2])
    first, second = net.Split(x, axis=1, split=[1, 3], outputs=2)
    total = net.Squeeze(net.ReduceSum(second, axes=[1]), axes=[1])
    value, index = net.TopK(total, k=1, outputs=2)
    check(net, net.Softmax(second), net.Unsqueeze(total, axes=[0, 2]), net.Dropout(first, ratio=0.4), value, index)


@pytest.mark.parametrize(("kind", "opset"), [("Upsample", 9), ("Resize", 10)])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resizing_before_opset_11(kind, opset, mode):
    net = OnnxNet(opset=opset)
    check(net, net.add(kind, net.input((1, 2, 7, 5)), [1, 1, 0.6 if kind == "Resize" else 2, 2.5], mode=mode))


def test_group_normalization_with_weights_for_each_group():
    net = OnnxNet(opset=18)
    check(net, net.GroupNormalization(net.input((1, 6, 3, 2)), net.weights(2), net.weights(2), num_groups=2))


def test_sequences():
    net = OnnxNet()
    parts = net.SplitToSequence(net.input((1, 7)), 3, axis=1)
    chosen = net.SequenceConstruct(
        net.SequenceAt(parts, 1), net.SequenceAt(parts, net.Sub(net.SequenceLength(parts), 3))
    )
    single = net.SequenceInsert(net.SequenceEmpty(), net.SequenceAt(parts, -1))
    check(net, net.ConcatFromSequence(chosen, axis=-1, new_axis=1), net.ConcatFromSequence(single, axis=0))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_negative_index_at_run_time_counts_from_the_end(dtype):
    net = OnnxNet()
    check(net, net.Gather(net.weights(6, 3), net.input(values=np.array([[0, -1, 5, -6, 2]], dtype))))


def test_an_exponent_for_each_feature():
    net = OnnxNet()
    check(net, net.Pow(net.input(values=np.array([[0, 0.5, 7, -1]], np.float32)), [0.3, -1.5, 2.25, 0.5]))


def test_the_row_and_column_of_a_peak():
    net = OnnxNet()
    position = net.Sub(net.ArgMax(net.Flatten(net.input((1, 1, 6, 7))), axis=1), 40)
    check(net, net.Div(position, 7), net.Mod(position, 7), net.Cast(position, to=1))


def erf_gate(net, x):
    return net.Add(net.Erf(net.Div(x, 2**0.5)), 1.0)


@pytest.mark.parametrize(
    ("spell", "kinds"),
    [
        (lambda net, x: net.Mul(net.Mul(x, erf_gate(net, x)), 0.5), ["GELU"]),
        (lambda net, x: net.Mul(net.Mul(0.5, x), erf_gate(net, x)), ["GELU"]),
        (lambda net, x: net.Mul(net.Mul(erf_gate(net, x), 0.5), x), ["GELU"]),
        (lambda net, x: net.Mul(x, net.HardSigmoid(x, alpha=1 / 6)), ["HARD_SWISH"]),
        (lambda net, x: net.Div(net.Mul(x, net.Clip(net.Add(x, 3.0), 0.0, 6.0)), 6.0), ["HARD_SWISH"]),
        (lambda net, x: net.Mul(x, net.HardSigmoid(x)), ["MUL", "ADD", "MUL", "MUL"]),
        (lambda net, x: net.Mul(net.Abs(x), net.HardSigmoid(x, alpha=1 / 6)), ["ABS", "ADD", "MUL", "MUL"]),
    ],
)
def test_activations_that_are_spelled_out(spell, kinds):
    net = OnnxNet(opset=13)
    assert kinds_in(check(net, spell(net, net.input(values=3 * net.weights(1, 50))))) == kinds


def test_erf_is_within_its_stated_error():
    net = OnnxNet()
    x = np.linspace(-6, 6, 2001, dtype=np.float32)[None]
    actual = Reference(graph_of(net.model(net.Erf(net.input(values=x))))).invoke([x])
    assert_close(actual, [np.vectorize(math.erf)(x).astype(np.float32)], tolerance=1e-6)
