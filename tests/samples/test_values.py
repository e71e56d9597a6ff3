"""What numbers mean: real values, stored values, pixels or ids."""

import numpy as np
import pytest

from packager import api
from packager.errors import InputError
from packager.graph.model import Quantization
from packager.samples.loading import load_samples
from tests.samples.models import (
    EMU,
    Tiny,
    X,
    constant,
    identity,
    int8_picture_from_0_to_1,
    npy_file,
    taking,
    text_file,
    values_of,
)
from tests.support.command import mcupack

PIXELS = np.arange(0, 256, 16, dtype=np.uint8).reshape(1, 4, 4, 1)
READINGS = np.random.default_rng(0).integers(-40, 41, (100, 3))


def outputs(*arguments):
    return np.array(mcupack("run", *arguments, "--json").json["outputs"][0])


def test_real_values_are_quantized_and_stored_ones_are_not():
    graph = taking((1, 3), dtype="int8", quantization=Quantization.per_tensor(1 / 32, 10))
    real = load_samples(X, graph)
    assert values_of(real).tolist() == [[58, -54, 106], [127, 18, -128]]
    assert "scale 0.03125" in real.notes[0]
    assert "2 of 6 values" in real.notes[1]
    stored = load_samples(X.astype(np.int8), graph)
    assert values_of(stored).tolist() == X.astype(int).tolist()


def test_a_plain_integer_input_takes_only_values_of_its_type():
    with pytest.raises(InputError, match=r"holds 1\.5, but the input 'in0' takes int32"):
        load_samples(X, taking((1, 3), dtype="int32"))


@pytest.mark.parametrize("calibration_type", ["int8", "float32"])
def test_a_float_model_takes_int8_as_real_values_even_while_it_is_quantized(tmp_path, calibration_type):
    calibration = npy_file(tmp_path, READINGS.astype(calibration_type), "calibration.npy")
    sample = npy_file(tmp_path, np.array([[10, -20, 30]], np.int8))
    got = outputs(identity(tmp_path, 3), "--calibration", calibration, "--input", sample)
    np.testing.assert_allclose(got, [[10, -20, 30]], atol=0.4)


def test_made_up_samples_are_stored_values_even_then(tmp_path):
    calibration = npy_file(tmp_path, READINGS / 100)
    assert mcupack("validate", identity(tmp_path, 3), "--calibration", calibration, *EMU, "--json").json["passed"]


def test_the_model_that_quantize_returns_takes_stored_values_unless_its_calibration_was_int8(tmp_path):
    sample = np.array([[10, -20, 30]], np.int8)
    as_float = api.quantize(identity(tmp_path, 3), READINGS.astype(np.float32))
    as_int8 = api.quantize(identity(tmp_path, 3), READINGS.astype(np.int8))
    real = (sample - as_float.inputs[0].zero_point) * as_float.inputs[0].scale
    np.testing.assert_array_equal(api.run(as_float, sample), api.run(as_float, real))
    np.testing.assert_array_equal(api.run(as_int8, sample), api.run(as_int8, sample.astype(float)))


@pytest.mark.parametrize("option", [{"activations": "int8"}, {"input_shape": (1, 3)}, {"name": "other"}])
def test_it_takes_stored_values_whatever_option_comes_with_them(tmp_path, option):
    sample = np.array([[10, -20, 30]], np.int8)
    model = api.quantize(identity(tmp_path, 3), READINGS.astype(np.float32) / 4)
    np.testing.assert_array_equal(api.run(model, sample, **option), api.run(model, sample))
    np.testing.assert_array_equal(api.run(api.load(model, name="again"), sample, **option), api.run(model, sample))


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS.astype(np.float32), PIXELS * (PIXELS > 200)])
def test_unscaled_pixels_are_refused_and_the_image_scale_then_applies(tmp_path, pixels):
    arguments = [int8_picture_from_0_to_1(tmp_path), "--input", npy_file(tmp_path, pixels)]
    assert "--image-scale" in mcupack("run", *arguments, status=2).err
    np.testing.assert_allclose(outputs(*arguments, "--image-scale", "0..1"), pixels.reshape(1, 16) / 255, atol=1e-6)


def test_the_image_scale_applies_to_csv_and_to_float_models(tmp_path):
    got = outputs(identity(tmp_path, 3), "--input", text_file(tmp_path, "0,51,255\n"), "--image-scale=-1..1")
    np.testing.assert_allclose(got, [[-1, -0.6, 1]])


def test_a_float_model_gets_bytes_as_they_are_and_says_so():
    samples = load_samples(PIXELS, taking((1, 4, 4, 1)))
    assert values_of(samples).tolist() == PIXELS.tolist()
    assert "--image-scale" in samples.notes[0]


def test_an_image_scale_that_does_not_suit_the_input_is_refused(tmp_path):
    arguments = [int8_picture_from_0_to_1(tmp_path), "--input", npy_file(tmp_path, PIXELS), "--image-scale=-1..1"]
    assert "range of the input 'x', 0 to 1" in mcupack("run", *arguments, status=2).err


def test_scaled_and_stored_values_are_not_scaled_again(tmp_path):
    model = int8_picture_from_0_to_1(tmp_path)
    for array in (PIXELS / 255, (PIXELS.astype(int) - 128).astype(np.int8)):
        got = outputs(model, "--input", npy_file(tmp_path, array), "--image-scale", "0..1")
        np.testing.assert_allclose(got, PIXELS.reshape(1, 16) / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("values", "message"), [([0.0, 1.0, 1.0], "may be pixels or"), ([0, 9, 300], "neither"), ([0, 9.5, 200], "neither")]
)
def test_values_that_may_or_may_not_be_pixels_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        load_samples(np.array([values]), taking((1, 3)), "0..1")


@pytest.mark.parametrize("wrong", [4, 5000, -1])
def test_ids_outside_the_table_are_refused(tmp_path, wrong):
    net = Tiny(2, dtype="int32")
    table = constant("table", np.array([[10], [11], [12], [13]], np.float32))
    model = net.save(tmp_path / "ids.tflite", net.add("GATHER", [table, net.x], "rows", (1, 2, 1), axis=0))
    assert outputs(model, "--input", text_file(tmp_path, "3,0\n")).tolist() == [[[13], [10]]]
    refusal = mcupack("run", model, "--input", text_file(tmp_path, f"3,0\n1,{wrong}\n"), status=2).err
    assert f"holds {wrong}, but the input 'x' takes ids from 0 to 3" in refusal
