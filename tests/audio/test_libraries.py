"""Front ends give what the libraries give that models are trained with."""

import numpy as np
import pytest

from packager import api
from packager.audio.settings import PRESETS
from packager.reference.microfrontend import microfrontend_features
from tests.audio.cases import CLIP, LIBROSA, MICROFRONTEND, TF_SIGNAL, TORCHAUDIO
from tests.audio.models import LIBRARY_FEATURES, echo_model, shared_audio
from tests.support.outside import require_module
from tests.support.sounds import extreme_sounds, frames_of, read_plain_wav, speech_like

pytestmark = pytest.mark.slow


def micro_features(samples, step=160):
    return microfrontend_features(PRESETS["micro-speech"], frames_of(samples, 480, step), np.zeros(40, np.int32))


def features_in_the_library(samples):
    front_end = require_module("pymicro_features").MicroFrontend()
    results = [front_end.process_samples(piece.tobytes()).features for piece in samples.reshape(-1, 160)]
    return np.rint(np.array([row for row in results if row]) * 25.6)


@pytest.mark.parametrize("name", ["speech", *extreme_sounds(1)])
def test_the_microfrontend_is_the_librarys_to_the_bit(name):
    samples = speech_like(48000) if name == "speech" else extreme_sounds(16000)[name]
    np.testing.assert_array_equal(micro_features(samples), features_in_the_library(samples))


def test_an_int8_model_gets_the_librarys_own_conversion(tmp_path):
    samples = speech_like(8000)
    model = echo_model(tmp_path / "echo.tflite", (1, 40), "int8", LIBRARY_FEATURES)
    (stored,) = api.run(model, samples, front_end="micro-wake-word")
    expected = np.clip((256 * features_in_the_library(samples) + 333) // 666 - 128, -128, 127)
    np.testing.assert_array_equal(stored, expected)


@pytest.mark.parametrize(("dtype", "quantization"), [("int8", (0.2, -100)), ("int16", (0.001, 0)), ("float32", None)])
def test_any_other_model_gets_features_in_its_own_scale(tmp_path, dtype, quantization):
    samples = speech_like(8000)
    model = api.load(echo_model(tmp_path / "echo.tflite", (1, 40), dtype, quantization), front_end="micro-speech")
    (real,) = api.real_values(model, api.run(model, samples))
    half_step = quantization[0] / 2 if quantization else 0
    np.testing.assert_allclose(real, micro_features(samples, 320) / 25.6, rtol=0, atol=half_step + 1e-5)


def test_the_tables_and_features_that_were_stored_from_the_library():
    folder = shared_audio()
    tables = np.load(folder / "microfrontend_tables.npz")
    np.testing.assert_array_equal(PRESETS["micro-speech"].window, tables["window"])
    np.testing.assert_array_equal(PRESETS["micro-speech"].triangles.matrix(), tables["mel"][:, :-1])
    for clip in sorted(folder.glob("*.wav")):
        stored = np.load(clip.with_suffix(".npz"))["micro_step10"]
        np.testing.assert_array_equal(micro_features(read_plain_wav(clip)), stored)


def features_like(expected, tmp_path, table):
    """From a network whose window is the whole clip."""
    (features,) = api.run(echo_model(tmp_path / "echo.tflite", expected.shape), CLIP, front_end=table)
    return features.reshape(expected.shape)


@pytest.mark.parametrize("name", MICROFRONTEND)
def test_other_settings_of_the_microfrontend(results_of, tmp_path, name):
    """TensorFlow's copy of the library rounds a few entries of its tables otherwise."""
    expected = np.load(results_of("tensorflow") / "micro-speech.npz")[name]
    table = {"preset": "micro-speech", "feature_scale": 1, **MICROFRONTEND[name]}
    assert np.mean(features_like(expected, tmp_path, table) == expected) > 0.95
    assert np.count_nonzero(expected) > expected.size / 3


@pytest.mark.parametrize(
    ("library", "preset", "name", "table"),
    [
        *(("tensorflow", "tf.signal", *case) for case in TF_SIGNAL.items()),
        *(("librosa", "librosa", *case) for case in LIBROSA.items()),
        *(("torchaudio", "torchaudio", *case) for case in TORCHAUDIO.items()),
    ],
)
def test_float_front_ends(results_of, tmp_path, library, preset, name, table):
    expected = np.load(results_of(library) / f"{preset}.npz")[name]
    features = features_like(expected, tmp_path, {"preset": preset, **table})
    is_logarithmic = table.get("log", "ln" if preset == "tf.signal" else "none") != "none"
    tolerance = 2e-3 if is_logarithmic else 2e-6 * expected.max()
    np.testing.assert_allclose(features, expected, rtol=1e-4, atol=tolerance)
