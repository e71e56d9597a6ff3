"""Files from onnxruntime's quantizer keep their scales, and run as integer layers."""

import itertools

import numpy as np
import onnx
import pytest

from packager import api
from packager.graph.operators import sums_products
from packager.image.writer import write_image
from packager.plan.lowering.lower import lower
from packager.reference.execute import Reference, run
from packager.simplify.optimize import optimize
from packager.target.instruction_sets import ARMV7EM
from tests.onnx.models import OnnxNet, graph_of, kinds_in, run_in_onnxruntime, saved
from tests.support.host import run_on_host
from tests.support.oracles import run_in_litert
from tests.support.outside import require_module
from tests.support.plans import random_plan

quantization = require_module("onnxruntime.quantization")


def convolution(net, x, depth, channels, size=3, **attributes):
    weights = net.weights(channels, depth, size, size) / np.float32(size * depth**0.5)
    return net.Conv(x, weights, net.weights(channels) / 4, pads=[size // 2] * 4, **attributes)


def residual(net):
    x = net.Relu(convolution(net, net.input((1, 3, 12, 10)), 3, 8, strides=[2, 2]))
    x = net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = net.Relu(net.Add(x, convolution(net, x, 4, 8, group=2)))
    return net.Gemm(net.Flatten(net.GlobalAveragePool(x)), net.weights(5, 8), net.weights(5), transB=1)


def gated(net):
    x = net.Clip(convolution(net, net.input((1, 4, 6, 6)), 1, 8, group=4), 0.0, 6.0)
    x = net.Mul(x, net.Sigmoid(convolution(net, x, 8, 8, size=1)))
    return net.Concat(net.LeakyRelu(convolution(net, x, 8, 3), alpha=0.1), x, axis=1)


def pooled(net):
    x = convolution(net, net.input((1, 2, 8, 8)), 2, 4)
    x = net.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2])
    return net.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)


def classifier(net):
    x = net.Add(net.MatMul(net.input((1, 4, 6)), net.weights(6, 5) / 8), net.weights(5) / 4)
    return net.Softmax(net.MatMul(x, net.Transpose(x, perm=[0, 2, 1])))


def decoder(net):
    x = net.BatchNormalization(net.Relu(convolution(net, net.input((1, 2, 4, 4)), 2, 4)), *abs(net.weights(4, 4)) + 0.5)
    x = net.ConvTranspose(x, net.weights(4, 3, 4, 4) / 4, net.weights(3), strides=[2, 2], pads=[1] * 4)
    x = net.Resize(convolution(net, net.Tanh(x), 3, 3, size=1), None, [1.0, 1, 2, 2], mode="nearest")
    return convolution(net, x, 3, 2, size=1)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self._feeds = ({"input_0": sample[None]} for sample in samples)

    def get_next(self):
        return next(self._feeds, None)


def quantized_by_onnxruntime(folder, build, *, form="QDQ", activations="QInt8", weights="QInt8", **options):
    """The path of the model, and samples."""
    net = OnnxNet(opset=17)
    model = onnx.shape_inference.infer_shapes(net.model(build(net)))
    samples = net.weights(12, *net.samples[0].shape[1:])
    quantization.quantize_static(
        saved(model, folder / "float.onnx"),
        folder / "model.onnx",
        Calibration(samples),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[activations],
        weight_type=quantization.QuantType[weights],
        **options,
    )
    return folder / "model.onnx", samples


def assert_within_steps(path, samples, steps):
    model = onnx.load(path)
    graph = api.load(path).source.graph
    expected = np.concatenate([run_in_onnxruntime(model, [sample[None]])[0] for sample in samples])
    (actual,) = run(graph, [samples])
    step = [op for op in graph.operators if op.kind == "DEQUANTIZE"][-1].input(0).scale
    assert np.abs(actual - expected).max() <= (steps + 0.01) * step
    assert np.abs(actual - expected).mean() <= 0.6 * step
    return graph


def float_layers(graph):
    """Those that compute."""
    layers = [layer for layer in lower(optimize(graph), ARMV7EM).layers if layer.kind != "TRANSPOSE"]
    return [layer.kind for layer in layers if any(view.tensor.dtype == "float32" for view in layer.outputs)]


TYPES = [("QInt8", "QInt8"), ("QUInt8", "QInt8"), ("QUInt8", "QUInt8")]
SETTINGS = [
    pytest.param(build, form, *types, per_channel, id=f"{build.__name__}-{form}-{'-'.join(types)}-{per_channel}")
    for build, form, types, per_channel in itertools.product(
        [residual, gated, pooled, classifier, decoder], ["QDQ", "QOperator"], TYPES, [False, True]
    )
    if (build, form) != (decoder, "QOperator")  # which has no quantized form of most of its operators
]


@pytest.mark.parametrize(("build", "form", "activations", "weights", "per_channel"), SETTINGS)
def test_only_the_output_is_float(tmp_path, build, form, activations, weights, per_channel):
    settings = {"form": form, "activations": activations, "weights": weights, "per_channel": per_channel}
    graph = assert_within_steps(*quantized_by_onnxruntime(tmp_path, build, **settings), steps=3)
    assert float_layers(graph) == ["DEQUANTIZE"]


@pytest.mark.parametrize("build", [residual, gated, decoder])
def test_symmetric_activations_keep_their_clamps_and_run_on_the_runtime(tmp_path, build):
    options = {"ActivationSymmetric": True, "QDQKeepRemovableActivations": True}
    path, samples = quantized_by_onnxruntime(tmp_path, build, extra_options=options)
    graph = assert_within_steps(path, samples, steps=3)
    image = write_image(random_plan(graph, ARMV7EM, seed=0))
    np.testing.assert_array_equal(run_on_host(image, [samples]), run(graph, [samples]))


def test_weights_and_scales_are_the_files_own(tmp_path):
    path, samples = quantized_by_onnxruntime(tmp_path, residual, per_channel=True)
    stored = [onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer]
    graph = api.load(path).source.graph
    for op in filter(sums_products, graph.operators):
        weights, bias = op.operands[1:]
        scales = (weights.quantization.scales, op.output.quantization.scales)
        for values in (weights.values, bias.values, *scales):
            assert any(np.array_equal(np.sort(values, None), np.sort(each, None)) for each in stored), op.name

    api.pack(path, None, tmp_path / "model.tflite")
    step = graph.operators[-1].input(0).scale
    in_litert = run_in_litert((tmp_path / "model.tflite").read_bytes(), [samples])
    np.testing.assert_allclose(in_litert, run(graph, [samples]), atol=1.01 * step)


def test_inspect_lists_each_layer_with_its_integers(tmp_path):
    layers = api.inspect(quantized_by_onnxruntime(tmp_path, residual)[0]).layers
    assert [layer.kind for layer in layers][:3] == ["Conv", "MaxPool", "Conv"]
    assert [(weight.dtype, weight.shape) for weight in layers[0].weights] == [("int8", (8, 3, 3, 3)), ("int32", (8,))]


def test_a_pool_with_another_output_scale_rounds_once():
    net = OnnxNet()
    x = through_int8(net, net.input((1, 8, 20, 20)), 0.0643)
    model = net.model(through_int8(net, net.AveragePool(x, kernel_shape=[2, 2]), 0.0391))
    (actual,) = Reference(graph_of(model)).invoke(net.samples)
    assert (actual != run_in_onnxruntime(model, net.samples)[0]).mean() < 0.02


def through_int8(net, x, scale):
    return net.DequantizeLinear(net.QuantizeLinear(x, scale, np.int8(0)), scale, np.int8(0))


def test_quantization_aware_training_has_float_weights_and_unquantized_steps():
    """As PyTorch exports it: the bias and the RELU come before the next pair."""
    net = OnnxNet()
    x = through_int8(net, net.input((1, 6)), 0.03)
    x = net.Relu(net.Add(net.MatMul(x, through_int8(net, net.weights(6, 4), 0.02)), net.weights(4)))
    model = net.model(through_int8(net, x, 0.05))
    graph = graph_of(model)
    assert kinds_in(graph) == ["QUANTIZE", "FULLY_CONNECTED", "DEQUANTIZE"]
    actual = Reference(graph).invoke(net.samples)
    np.testing.assert_allclose(actual, run_in_onnxruntime(model, net.samples), atol=0.051)


def test_a_layer_without_an_output_scale_stays_in_float_and_says_so():
    net = OnnxNet()
    model = net.model(
        net.MatMul(through_int8(net, net.input((1, 6)), 0.03), through_int8(net, net.weights(6, 4), 0.02))
    )
    graph = graph_of(model)
    assert "compute in float32" in graph.notes[0]
    np.testing.assert_allclose(Reference(graph).invoke(net.samples), run_in_onnxruntime(model, net.samples), atol=1e-5)


@pytest.mark.parametrize("is_moved_first", [False, True])
def test_uint8_inputs_and_outputs_stay_uint8(is_moved_first):
    net = OnnxNet()
    x = net.input(values=net.random.integers(256, size=(1, 3, 4, 4)).astype(np.uint8))
    x = net.Transpose(x, perm=[0, 1, 3, 2]) if is_moved_first else x
    weights = net.random.integers(-127, 128, (2, 3, 1, 1)).astype(np.int8)
    x = net.QLinearConv(x, 0.02, np.uint8(100), weights, 0.01, np.int8(0), 0.05, np.uint8(120))
    model = net.model(net.Pad(net.MaxPool(x, kernel_shape=[2, 2]), [0, 0, 1, 0, 0, 0, 0, 1], np.uint8(7)))
    graph = graph_of(model)
    (actual,) = Reference(graph).invoke(net.samples)
    assert actual.dtype == np.uint8
    np.testing.assert_allclose(actual.astype(int), run_in_onnxruntime(model, net.samples)[0], atol=1)
    assert not float_layers(graph)
