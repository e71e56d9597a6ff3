"""Keras's spectrogram layers, from files that real Keras saved and ran."""

import numpy as np
import pytest

from packager import api
from packager.errors import InputError, UnsupportedError
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.target.instruction_sets import PORTABLE
from tests.audio.cases import CLIP, KERAS
from tests.support.host import run_on_host
from tests.support.sounds import frames_of, speech_like, write_wav

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(results_of):
    return results_of("tensorflow")


@pytest.mark.parametrize("name", [name for name in KERAS if name != "angle"])
def test_a_layer_gives_what_keras_gives(folder, name):
    model = api.load(folder / f"{name}.keras")
    vectors = np.load(folder / f"{name}.npz")
    graph = model.source.graph
    image = write_image(Planner(graph, PORTABLE).default())
    # Keras's kernels are a little off the Fourier basis, which the logarithm of a faint bin shows.
    tolerance = 0.02 if name in ("log", "stereo first") else 1e-3
    for (result,) in (api.run(model, vectors["input_0"]), run_on_host(image, [vectors["input_0"]])):
        np.testing.assert_allclose(result, vectors["output_0"], rtol=1e-4, atol=tolerance, strict=True)
    assert ("spectrogram" in image.layouts) == (name not in ("stft", "imag", "trained"))


def test_angles_are_refused_by_name(folder):
    with pytest.raises(UnsupportedError, match="its mode is 'angle'"):
        api.run(folder / "angle.keras", folder / "angle.npz")


def test_a_tflite_file_is_refused_with_the_remedy(folder, tmp_path):
    with pytest.raises(UnsupportedError, match=r"'spectra' runs as an FFT.*Give --calibration"):
        api.pack(folder / "mel.keras", None, tmp_path / "mel.tflite")


def test_a_wav_file_is_a_clip_from_minus_one_to_one(folder, tmp_path):
    (result,) = api.run(folder / "mel.keras", write_wav(tmp_path / "clip.wav", CLIP))
    np.testing.assert_allclose(result, np.load(folder / "mel.npz")["output_0"], atol=1e-3)
    with pytest.raises(InputError, match="8,000 samples a second, and the model takes 16,000"):
        api.run(folder / "mel.keras", write_wav(tmp_path / "slow.wav", CLIP, 8000))


@pytest.mark.parametrize("name", ["mel", "magnitude"])
def test_a_layer_that_pads_its_clip_is_no_stream(folder, name):
    with pytest.raises(UnsupportedError, match="'spectra' pads the ends of a whole clip"):
        api.run(folder / f"{name}.keras", CLIP, hop=1)


@pytest.mark.parametrize(("name", "step"), [("classifier", 100), ("psd", 128), ("trained", 48), ("stft", 50)])
def test_a_stream_gives_what_each_clip_gives(folder, name, step):
    path = folder / f"{name}.keras"
    length = api.load(path).inputs[0].shape[1]
    sound = speech_like(length + 8 * step)
    (expected,) = api.run(path, frames_of(sound, length, 2 * step) / np.float32(32768))
    np.testing.assert_allclose(api.run(path, sound, hop=2)[0], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("hop", [None, 3])
def test_a_quantized_model_takes_16_bit_samples(folder, tmp_path, hop):
    path = folder / "classifier.keras"
    calibration = write_wav(tmp_path / "calibration.wav", speech_like(40000, seed=1))
    clip = write_wav(tmp_path / "clip.wav", speech_like(4000, seed=1))
    model = api.load(path, calibration=calibration, hop=hop)
    assert model.inputs[0].dtype == "int16"
    (exact,) = api.run(path, clip, hop=hop)
    (result,) = api.real_values(model, api.run(model, clip))
    np.testing.assert_allclose(result, exact, atol=0.05 * np.ptp(exact))
    # No clip is ever whole in float.
    assert max(tensor.nbytes for tensor in model.source.graph.tensors()) < 4 * 1028
    with api.connect("emu", "generic-m4") as board:
        board.flash(model)
        assert board.validate(clip).passed
