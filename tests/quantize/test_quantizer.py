"""A float model keeps its results in int8, or is refused with the reason."""

import numpy as np
import pytest

from packager.errors import InputError
from packager.formats.tflite.reader import read_tflite
from packager.graph import fixed_point
from packager.graph.model import Tensor
from packager.quantize.estimate import LABEL, estimate_int8
from packager.quantize.evaluation import evaluate
from packager.quantize.export import export_tflite
from packager.quantize.quantizer import calibrate
from packager.reference.execute import run
from packager.samples.loading import load_samples
from packager.simplify.prepare import prepare
from tests.quantize.nets import Net, random_net, sqnr_in_tflite_micro
from tests.support import corpus
from tests.support.oracles import run_in_tflite_micro
from tests.support.speed import mostly_slow

RELU = {"fused_activation_function": "RELU"}


def quantize(graph, samples):
    return calibrate(graph, samples).graph


def sqnr(net, graph, count=100):
    return sqnr_in_tflite_micro(graph, quantize(graph, net.samples(graph, count)), net.arrays(10))


@pytest.mark.parametrize("seed", mostly_slow(range(40)))
def test_random_models_keep_their_results(seed):
    assert sqnr(*random_net(seed)) > 20


@pytest.mark.parametrize(
    ("kind", "operands", "options"),
    [
        *((kind, "x", {}) for kind in ("ABS", "NEG", "SQUARE", "ELU", "HARD_SWISH", "LOGISTIC", "TANH", "RELU6")),
        *((kind, "x", {}) for kind in ("LOG_SOFTMAX", "L2_NORMALIZATION")),
        *((kind, "xy", {}) for kind in ("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "MINIMUM", "MAXIMUM")),
        *((kind, "xa", {"keep_dims": True}) for kind in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")),
        ("DIV", "xp", {}),
        ("RSQRT", "p", {}),
        ("PRELU", "xc", {}),
        ("MAXIMUM", "xc", {}),
        ("BATCH_MATMUL", "xy", {"adj_y": True}),
        ("CONCATENATION", "xyp", {"axis": 2}),
        ("PACK", "xy", {"axis": 1, "values_count": 2}),
        ("REVERSE_V2", "xa", {}),
        ("GATHER", "xa", {"axis": 1}),
    ],
)
def test_operators_run_in_int8(kind, operands, options):
    net = Net((3, 4), (3, 4))
    positive = net.op("ADD", net.op("LOGISTIC", net.inputs[1]), np.array([1.0]))
    given = {"x": net.x, "y": net.inputs[1], "p": positive, "c": net.normal(4), "a": np.array([1])}
    graph = net.done(net.op(kind, *(given[name] for name in operands), **options))
    quantized = quantize(graph, net.samples(graph, 100))
    assert "float32" not in {tensor.dtype for tensor in quantized.tensors()}
    assert sqnr_in_tflite_micro(graph, quantized, net.arrays(10)) > 25


def test_operators_without_a_good_int8_form_stay_float_with_a_note():
    net = Net((4,))
    small = net.op("EXP", net.op("TANH", net.x))
    graph = net.done(
        net.dense(small, 3), net.op("DIV", small, net.op("ADD", net.op("MUL", net.x, net.x), np.array([0.2])))
    )
    quantized = quantize(graph, net.samples(graph, 100))
    assert [op.kind for op in quantized.operators if op.output.dtype == "float32" and op.kind != "DEQUANTIZE"] == [
        "EXP",
        "MUL",
        "ADD",
        "DIV",
    ]
    assert any("'exp' (EXP), 'mul' (MUL), 'add' (ADD), 'div' (DIV)" in note for note in quantized.notes)
    assert sqnr_in_tflite_micro(graph, quantized, net.arrays(10)) > 15


def test_a_wide_concatenation_does_not_coarsen_its_other_readers():
    net = Net((8,))
    fine = net.dense(net.x, 8)
    joined = net.op("CONCATENATION", fine, net.op("TANH", fine), net.dense(net.x, 8, gain=300.0), axis=1)
    graph = net.done(net.dense(fine, 4), net.dense(joined, 4, gain=0.003))
    assert sqnr(net, graph) > 28


def test_channels_of_very_different_ranges_are_balanced():
    net = Net((16,))
    gains = np.geomspace(1, 100, 16)
    hidden = net.dense(net.x, 16, gain=gains, **RELU)
    graph = net.done(net.op("FULLY_CONNECTED", hidden, net.normal(4, 16) / gains, np.zeros(4)))
    assert sqnr(net, graph) > 26  # rounding each tensor within its extremes gives about 10


def test_dead_channels_and_tiny_weights_keep_their_biases():
    net = Net((6,))
    gains = np.array([1, 1, 0, 1e-12, 1e-30, 1e-9])
    biases = np.array([0, 1, 2, 3, -1e6, -1e-9])
    graph = net.done(net.dense(net.dense(net.x, 6, gains, biases, **RELU), 3))
    assert sqnr(net, graph) > 30


def test_layers_that_are_always_zero_or_constant():
    net = Net((6,))
    silent = net.dense(net.x, 4, bias=np.full(4, -100.0), **RELU)
    graph = net.done(net.op("ADD", net.dense(silent, 3), net.dense(net.x, 3)), net.dense(net.x, 2, 0.0, np.ones(2)))
    assert sqnr(net, graph) > 30


def test_a_layer_with_many_more_inputs_than_samples():
    net = Net((5000,))
    assert sqnr(net, net.done(net.dense(net.x, 8)), count=60) > 28


@pytest.mark.parametrize(("low", "high", "step"), [(0, 255, 1 / 255), (20, 200, 1.0), (-100, 90, 0.58), (0, 16, 0.5)])
def test_inputs_on_a_grid_lose_nothing(low, high, step):
    net = Net((50,))
    graph = net.done(net.dense(net.x, 2))
    pixels = (net.random.integers(low, high + 1, (60, 50)) * step).astype(np.float32)
    (tensor,) = quantize(graph, load_samples(pixels, graph)).inputs
    np.testing.assert_allclose(fixed_point.dequantize(fixed_point.quantize(pixels, tensor), tensor), pixels, rtol=1e-5)


def test_result_is_deterministic_and_cannot_be_quantized_again():
    net, graph = random_net(3)
    samples = net.samples(graph, 700)
    first = quantize(graph, samples)
    assert export_tflite(first) == export_tflite(quantize(graph, samples))
    with pytest.raises(InputError, match="quantized already"):
        quantize(first, samples)


def test_overflow_in_the_float_model_is_refused():
    net = Net((4,))
    graph = net.done(net.op("EXP", net.dense(net.x, 4, gain=1000.0)))
    with pytest.raises(InputError, match="'exp' is NaN or infinite"):
        quantize(graph, net.samples(graph, 50))


@pytest.mark.parametrize("fill", [-np.inf, np.finfo(np.float32).min])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_max_pool_that_is_padded_as_pytorch_pads_it(fill, transposed):
    net = Net((8, 8, 2))
    # All values are negative, so padding with zero would show.
    features = net.op("SUB", net.conv(net.x), np.array([9.0]))
    padded = net.op("PADV2", features, [(0, 0), (1, 1), (1, 1), (0, 0)], np.array(fill))
    if transposed:
        padded = net.op("TRANSPOSE", padded, [0, 2, 1, 3])
    window = {"filter_height": 3, "filter_width": 3, "stride_h": 2, "stride_w": 2, "padding": "VALID"}
    graph = net.done(net.op("MAX_POOL_2D", padded, **window))

    quantized = calibrate(graph, net.samples(graph, 100))
    assert "float32" not in {tensor.dtype for tensor in quantized.graph.tensors()}
    assert sqnr_in_tflite_micro(graph, quantized.graph, net.arrays(10)) > 40
    assert evaluate(quantized, net.samples(graph, 10)).output_sqnr_db > 40


def test_an_infinity_that_is_chosen_is_refused():
    net = Net((4,))
    graph = net.done(net.dense(net.op("PADV2", net.x, [(0, 0), (1, 1)], -np.inf), 2))
    with pytest.raises(InputError, match="'padv2' is NaN or infinite"):
        quantize(graph, net.samples(graph, 50))


def test_rounding_errors_do_not_pile_up_in_a_state():
    net = Net((1,))
    state = Tensor("total", (1, 1), "float32", is_state=True)
    total = net.op("ADD", net.op("READ_VARIABLE", state), net.x)
    net.emit_many("ASSIGN_VARIABLE", state, total, count=0)
    graph = net.done(total)
    steps = net.random.uniform(0, 1, (300, 1)).astype(np.float32)

    quantized = quantize(graph, load_samples(steps, graph))
    (stored,) = run(quantized, [fixed_point.quantize(steps, quantized.inputs[0])], keep_state=True)
    (output,) = quantized.outputs
    np.testing.assert_allclose(fixed_point.dequantize(stored, output).ravel(), np.cumsum(steps), atol=output.scale)


def test_warnings_about_the_data():
    net = Net((4,))
    graph = net.done(net.dense(net.x, 2))

    def warnings(x):
        return " ".join(calibrate(graph, load_samples(x, graph)).warnings)

    assert warnings(net.normal(100, 4)) == ""
    assert "only 5 calibration samples" in warnings(net.normal(5, 4))
    assert "are constant" in warnings(np.zeros((100, 4)))
    assert "1 of the 4 features" in warnings(net.normal(100, 4) * [1, 1, 1, 0.001])
    pixels = np.random.default_rng(0).integers(0, [256, 256, 256, 3], (100, 4)) / 255
    assert warnings(pixels) == "", "a pixel that is always dark loses nothing"
    quantized = calibrate(graph, net.samples(graph, 100))
    assert evaluate(quantized, net.samples(graph, 100)).notes == []
    assert "scaled as in training" in evaluate(quantized, load_samples(255 * net.normal(9, 4), graph)).notes[0]


@pytest.mark.slow
def test_evaluation_equals_what_tflite_micro_gives():
    net = Net((8,))
    graph = net.done(net.op("SOFTMAX", net.dense(net.dense(net.x, 8, **RELU), 4, gain=4.0), beta=1.0))
    quantized = calibrate(graph, net.samples(graph, 100))
    (x,) = net.arrays(200)
    exact = run(graph, [x])[0].argmax(1)
    stored = fixed_point.quantize(x, quantized.graph.inputs[0])
    rounded = run_in_tflite_micro(export_tflite(quantized.graph), [stored])[0].argmax(1)
    labels = np.where(np.arange(200) < 150, exact, (exact + 1) % 4)
    for y in (labels, np.eye(4)[labels]):
        result = evaluate(quantized, load_samples({"x": x, "y": y}, graph))
        assert (result.float_accuracy, result.int8_accuracy) == (0.75, (rounded == labels).mean())
        assert result.top1_agreement == (rounded == exact).mean()
    assert result.output_sqnr_db == pytest.approx(sqnr_in_tflite_micro(graph, quantized.graph, [x]), abs=1e-3)


def test_the_layer_that_loses_most_is_found():
    net = Net((8,))
    lifted = net.op("TANH", net.dense(net.x, 8, gain=0.02))
    graph = net.done(net.dense(lifted, 4))
    found = evaluate(calibrate(graph, net.samples(graph, 100)), net.samples(graph, 50))
    worst = max(found.layers, key=lambda layer: layer.loss_db)
    assert worst.name == "tanh"
    assert worst.loss_db > 10


def test_estimate_has_the_structure_of_the_real_graph_and_is_labelled():
    net, graph = random_net(5)
    estimate = estimate_int8(graph).uncalibrated
    real = quantize(graph, net.samples(graph, 50))
    assert [(t.shape, t.dtype) for t in estimate.tensors()] == [(t.shape, t.dtype) for t in real.tensors()]
    assert LABEL in estimate.notes
    with pytest.raises(AssertionError, match="size estimate"):
        export_tflite(estimate)


@pytest.mark.parametrize("case", ["hello_float", "kws_float", "kws_hybrid", "cnn_float16", "mnist_lstm_float"])
def test_float_tflite_files(case):
    source = prepare(read_tflite(corpus.model_path(case)))
    inputs, _ = corpus.vectors(case)
    assert sqnr_in_tflite_micro(source, quantize(source, load_samples(inputs, source)), inputs) > 25


@pytest.mark.parametrize("shut_out", [1e4, 1e9, np.inf])
@pytest.mark.parametrize("masking", ["ADD", "SUB"])
@pytest.mark.parametrize("before", ["FULLY_CONNECTED", "ADD"])
def test_a_mask_is_not_rounded_with_the_layer_before_it(before, masking, shut_out):
    net = Net((8,))
    operands = [net.normal(8, 8), net.normal(8)] if before == "FULLY_CONNECTED" else [net.normal(8)]
    mask = np.where(np.arange(8) % 3 == 2, -shut_out if masking == "ADD" else shut_out, 0)
    masked = net.op(masking, net.op(before, net.x, *operands), mask)
    graph = prepare(net.done(net.op("SOFTMAX", masked, beta=1.0)))
    (samples,) = net.arrays(200)
    quantized = calibrate(graph, load_samples(samples, graph)).graph
    (stored,) = run(quantized, [fixed_point.quantize(samples, quantized.inputs[0])])
    (expected,) = run(graph, [samples])
    assert np.abs(fixed_point.dequantize(stored, quantized.outputs[0]) - expected).mean() < 0.005
