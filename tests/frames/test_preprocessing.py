"""--image-mean, --image-std and --bgr: the model computes what it did behind its training script's transforms."""

import numpy as np
import pytest
from PIL import Image

from packager import api
from packager.errors import InputError
from tests.onnx.models import OnnxNet, assert_close, run_in_onnxruntime, saved
from tests.support.command import KERAS, MODEL, SAMPLES, mcupack

MEAN = [0.485, 0.456, 0.406]
STD = [0.229, 0.224, 0.225]
NORMALIZED = {"image_scale": "0..1", "image_mean": MEAN, "image_std": STD}
PIXELS = np.random.default_rng(0).integers(0, 256, (60, 3, 8, 8), dtype=np.uint8)


def network(batch=1, channels=3, **convolution):
    """As from PyTorch, with the channels first."""
    net = OnnxNet()
    x = net.input((batch, channels, 8, 8))
    features = net.Relu(net.Conv(x, net.weights(4, channels, 3, 3), **convolution))
    return net.model(net.Gemm(net.Flatten(net.GlobalAveragePool(features)), net.weights(4, 3)))


def as_in_training(model, pixels, mean=0, std=1):
    by_channel = (-1, 1, 1)
    inputs = ((pixels / 255 - np.reshape(mean, by_channel)) / np.reshape(std, by_channel)).astype(np.float32)
    return np.concatenate([run_in_onnxruntime(model, [picture[None]])[0] for picture in inputs])


@pytest.mark.parametrize("bgr", [False, True])
@pytest.mark.parametrize("convolution", [{}, {"pads": [1] * 4}, {"pads": [1] * 4, "strides": [2, 2]}], ids=str)
def test_results_are_those_of_training_and_at_most_one_layer_is_added(convolution, bgr, tmp_path):
    model = network(**convolution)
    loaded = api.load(saved(model, tmp_path / "net.onnx"), bgr=bgr, **NORMALIZED)
    pixels = PIXELS[:4]
    assert_close(api.run(loaded, pixels)[0], as_in_training(model, pixels[:, ::-1] if bgr else pixels, MEAN, STD))
    added = [op.kind for op in loaded.source.network.operators if op.kind in ("ADD", "MUL", "GATHER")]
    assert added == (["ADD"] if convolution else [])


def test_one_value_serves_a_grey_picture_with_its_channel_last():
    pixels = np.load(SAMPLES)["x"]
    expected = api.run(KERAS, (pixels - 100.0) / 0.5)[0]
    assert_close(api.run(KERAS, pixels, image_scale="0..255", image_mean=100, image_std="0.5")[0], expected)


def test_a_quantized_file_holds_them(tmp_path):
    model = network(pads=[1] * 4)
    np.save(tmp_path / "pixels.npy", PIXELS)
    flags = ("--image-scale", "0..1", "--image-mean", "0.485,0.456,0.406", "--image-std", "(0.229, 0.224, 0.225)")
    written = tmp_path / "int8.tflite"
    path = saved(model, tmp_path / "net.onnx")
    mcupack("quantize", path, "--calibration", tmp_path / "pixels.npy", *flags, "-o", written)
    (scores,) = api.real_values(api.load(written), api.run(written, PIXELS[:4], image_scale="0..1"))
    expected = as_in_training(model, PIXELS[:4], MEAN, STD)
    assert np.abs(scores - expected).max() < 0.03 * np.abs(expected).max()
    assert "holds them already" in mcupack("check", written, *flags, "--target", "generic-m4", status=2).err


def test_a_float_tflite_file_is_not_passed_on_without_them(tmp_path):
    api.pack(KERAS, None, tmp_path / "float.tflite")
    options = {"image_scale": "0..255", "image_mean": 100}
    api.pack(tmp_path / "float.tflite", None, tmp_path / "planned.tflite", **options)
    assert_close(api.run(tmp_path / "planned.tflite", SAMPLES)[0], api.run(KERAS, SAMPLES, **options)[0])


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"image_mean": MEAN}, "with --image-scale"),
        ({"image_mean": MEAN, "image_scale": "0..255"}, "does not suit pixels of 0..255"),
        ({"image_mean": [124, 116, 104], "image_scale": [0, 1]}, "does not suit pixels of 0..1"),
        (NORMALIZED | {"image_std": [0.2, 0.2]}, "one value for each channel"),
        (NORMALIZED | {"image_std": 0}, "above 0"),
        (NORMALIZED | {"image_mean": "imagenet"}, "a number for each channel"),
    ],
)
def test_values_that_cannot_be_right(options, remedy, tmp_path):
    with pytest.raises(InputError, match=remedy):
        api.run(saved(network(), tmp_path / "net.onnx"), PIXELS[:1], **options)


def test_models_that_cannot_take_them(tmp_path):
    with pytest.raises(InputError, match="3 channels"):
        api.run(saved(network(channels=1), tmp_path / "grey.onnx"), PIXELS[:1, :1], bgr=True)
    api.pack(MODEL, "generic-m4", tmp_path / "packed.mpk")
    with pytest.raises(InputError, match="packed image, which --bgr cannot change"):
        api.load(tmp_path / "packed.mpk", bgr=True)


def test_a_model_that_was_exported_for_a_whole_batch(tmp_path):
    path = saved(network(batch=32), tmp_path / "net.onnx")
    Image.new("RGB", (8, 8)).save(tmp_path / "photo.png")
    remedy = "Export it again for one, with the shape (1, 3, 8, 8)"
    with pytest.raises(InputError, match="a batch of 32 pictures"):
        api.run(path, tmp_path / "photo.png", image_scale="0..1")
    assert remedy in mcupack("check", path, "--image-scale", "0..1", "--target", "generic-m4").err
    with pytest.raises(InputError, match="Export it for one picture"):
        api.check(path, "generic-m4", **NORMALIZED)
    with pytest.raises(InputError, match="If 32 is a batch's size, export the model again with one sample"):
        api.run(path, PIXELS)
    assert remedy in api.check(path, "generic-m4", ram="8K").refusal
