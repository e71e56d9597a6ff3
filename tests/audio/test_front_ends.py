"""A front end as a user gives it: its settings, its samples, and what the host and the board make of them."""

from dataclasses import fields

import numpy as np
import pytest

from packager import api
from packager.audio.features import FeatureMaker
from packager.audio.parsing import as_front_end
from packager.audio.settings import LogMel
from packager.errors import InputError, UnsupportedError
from packager.graph.microfrontend import Microfrontend
from tests.audio.models import LIBRARY_FEATURES, echo_model, loudness_model, wake_word_model
from tests.support.command import ROOT, mcupack
from tests.support.sounds import frames_of, speech_like, write_wav

SOUND = speech_like(9000)
SMALL = {"preset": "tf.signal", "frame_length": 200, "frame_step": 120, "bands": 8}
CENTRED = {"preset": "torchaudio", "bands": 8, "clip_length": 1100, "log": "db"}


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("microspeech", "no front end 'microspeech'.*micro-speech"),
        ({"bands": 3}, "names its preset"),
        ("tf.signal", "frame_length and frame_step"),
        (SMALL | {"n_mels": 3}, "Did you mean bands"),
        (SMALL | {"pcan": True}, "no setting 'pcan'"),
        (SMALL | {"frame_length": 25.5}, "whole number"),
        (SMALL | {"frame_length": 0.025}, "from 2 to 8,192"),
        (SMALL | {"bands": True}, "as a number"),
        (SMALL | {"center": "false"}, "true or false"),
        (SMALL | {"window": "kaiser"}, "hann, hamming, blackman or rectangular"),
        (SMALL | {"log_offset": float("nan")}, "as a number"),
        (SMALL | {"log_offset": 0}, "logarithm of silence"),
        (SMALL | {"fft_length": 128}, "more than its fft_length"),
        (SMALL | {"coefficients": 9}, "Ask for fewer"),
        (SMALL | {"log": "none", "top_db": 80}, "follow a logarithm"),
        (SMALL | {"lowest_feature": 1, "highest_feature": 0}, "lowest_feature"),
        ({"preset": "micro-speech", "sample_rate": 8000}, "end by 4000 Hz"),
        ({"preset": "micro-speech", "smoothing_bits": 2}, "at least 3"),
        (16000, "preset's name or as a table"),
    ],
)
def test_a_wrong_setting_is_named(table, words):
    with pytest.raises(InputError, match=words):
        as_front_end(table, "front_end")


def test_settings_as_people_type_them():
    typed = {"Preset": "MLPerf_Wakeword", "Frame-Length": 1024.0, "window": "Hamming", "highest_hertz": "none"}
    assert as_front_end(typed, "front_end") == as_front_end("mlperf-wakeword", "front_end")


@pytest.mark.parametrize(
    ("shape", "options", "error", "words"),
    [
        ((49, 13), {"front_end": "micro-speech"}, InputError, r"gives 40 features.*\(49, 13\)"),
        ((8, 8), {"front_end": SMALL}, InputError, "bands_first = true or false"),
        ((5, 8), {"front_end": SMALL | {"bands_first": True}}, InputError, "contradicts"),
        ((8, 6), {"front_end": CENTRED, "hop": 1}, UnsupportedError, "center pads the ends of a whole clip"),
        ((8, 7), {"front_end": CENTRED}, InputError, "1,200 to 1,399 samples"),
        ((5, 8), {"front_end": SMALL, "image_scale": "0..1"}, InputError, "input is audio"),
        ((5, 8), {}, InputError, "nothing says how the model wants it"),
    ],
)
def test_a_front_end_that_does_not_suit_is_refused(tmp_path, shape, options, error, words):
    with pytest.raises(error, match=words):
        api.run(echo_model(tmp_path / "echo.tflite", shape), write_wav(tmp_path / "clip.wav", SOUND), **options)


@pytest.mark.parametrize("setting", [{"peak_normalize": True}, {"top_db": 80}, {"center": True}])
def test_a_model_with_state_cannot_have_what_needs_a_whole_clip(tmp_path, setting):
    (name,) = setting
    with pytest.raises(UnsupportedError, match=f"{name} needs a whole clip"):
        api.run(wake_word_model(tmp_path / "model.tflite"), SOUND, front_end=SMALL | {"bands": 40} | setting)


@pytest.mark.parametrize("wide", [{"peak_normalize": True, "power": 2}, {"log": "db", "top_db": 20, "coefficients": 8}])
def test_each_result_is_that_of_its_window_as_a_clip(tmp_path, wide):
    model = api.load(echo_model(tmp_path / "echo.tflite", (5, 8)), front_end=SMALL | wide, hop=3)
    alone = [api.run(model, clip)[0][0] for clip in frames_of(SOUND, 200 + 4 * 120, 3 * 120)]
    np.testing.assert_array_equal(api.run(model, SOUND)[0], alone)


def test_peak_normalize_makes_loudness_count_for_nothing(tmp_path):
    model = api.load(echo_model(tmp_path / "echo.tflite", (5, 8)), front_end=SMALL | {"peak_normalize": True})
    np.testing.assert_allclose(api.run(model, SOUND // 8)[0], api.run(model, SOUND // 8 * 8)[0], atol=1e-5)
    assert np.isfinite(api.run(model, np.zeros(900, np.int16))[0]).all()


@pytest.mark.parametrize(("shape", "bands_first"), [((8, 5), None), ((1, 8, 5), True), ((40,), True), ((8, 8), True)])
def test_bands_may_come_first(tmp_path, shape, bands_first):
    frames = np.prod(shape) // 8
    (usual,) = api.run(echo_model(tmp_path / "usual.tflite", (frames * 8,)), SOUND, front_end=SMALL)
    table = SMALL | {"bands_first": bands_first}
    (turned,) = api.run(echo_model(tmp_path / "turned.tflite", shape), SOUND, front_end=table)
    np.testing.assert_array_equal(turned.reshape(-1, 8, frames).swapaxes(1, 2), usual.reshape(-1, frames, 8))


FRONT_ENDS = [
    ((6, 40), "micro-speech", 2),
    ((3, 40), {"preset": "micro-speech", "frame_length": 101, "frame_step": 333}, 5),
    ((4, 10, 1), "mlperf-kws", 3),
    ((40, 3), "mlperf-wakeword", 1),
    ((8, 6), CENTRED | {"peak_normalize": True, "top_db": 40}, None),
]


@pytest.mark.parametrize(("shape", "table", "hop"), FRONT_ENDS)
def test_calibration_sees_what_the_deployed_model_computes(tmp_path, shape, table, hop):
    model = api.load(echo_model(tmp_path / "echo.tflite", shape), front_end=table, hop=hop)
    maker = FeatureMaker(model.source.network, model.options.front_end)
    windows = [window.ravel() for window in maker.inputs(np.array_split(SOUND, 37), hop)]
    assert len(windows) == maker.window_count(len(SOUND), hop)
    np.testing.assert_allclose(windows, api.run(model, SOUND)[0], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "table", "hop"), FRONT_ENDS)
def test_a_board_computes_the_same(tmp_path, shape, table, hop):
    path = echo_model(tmp_path / "echo.tflite", shape, "int8", LIBRARY_FEATURES)
    with api.connect("emu", "generic-m4") as board:
        board.flash(path, front_end=table, hop=hop)
        assert board.validate(SOUND[:4000]).passed
        assert board.validate().passed


@pytest.fixture
def clips(tmp_path):
    """Clips of several lengths, of which some are shorter than a window, with a list of them beside."""
    for seed in range(6):
        sound = speech_like(1500 + 100 * seed, seed)
        write_wav(tmp_path / "clips" / "hush" / f"{seed}.WAV", sound // 4000)
        write_wav(tmp_path / "clips" / "voice" / f"{seed}.wav", sound)
    (tmp_path / "clips" / "index.csv").write_text("file,class\n")
    return tmp_path / "clips"


def test_from_class_folders_to_a_board_with_a_recipe(tmp_path, clips):
    loudness_model(tmp_path / "model.tflite", frames=5, features=32)
    recipe = tmp_path / "model.toml"
    recipe.write_text(
        'model = "model.tflite"\ncalibration = "clips"\nlabels = ["hush", "voice"]\n'
        '[front_end]\npreset = "micro-speech"\nbands = 32\npcan = false\nfeature_scale = 0.005\n'
    )
    evaluation = api.evaluate(api.load(recipe), clips)
    assert (evaluation.samples, evaluation.float_accuracy, evaluation.int8_accuracy) == (12, 1, 1)
    result = mcupack("validate", recipe, "--input", clips, "--port", "emu", "--min-accuracy", 1, "-v")
    assert "fewer than 1,760 samples are filled up with silence" in result.err


def test_sound_of_another_format_is_not_left_out_unseen(tmp_path, clips):
    (clips / "voice" / "phone.mp3").write_bytes(b"ID3")
    with pytest.raises(InputError, match=r"phone\.mp3 is not a WAVE file\. Convert"):
        api.run(loudness_model(tmp_path / "model.tflite", 5, 40), clips, front_end="micro-speech")


def test_a_packed_image_knows_its_sample_rate(tmp_path):
    image = tmp_path / "echo.mpk"
    model = echo_model(tmp_path / "echo.tflite", (5, 8))
    api.pack(model, "generic-m4", image, front_end=SMALL | {"sample_rate": 8000})
    with api.connect("emu", "generic-m4") as board:
        board.flash(image)
        assert len(board.run(write_wav(tmp_path / "right.wav", SOUND[:800], 8000))[0]) == 2
        with pytest.raises(InputError, match="the model takes 8,000"):
            board.run(write_wav(tmp_path / "wrong.wav", SOUND))


def test_floats_from_minus_one_to_one_are_sound_too(tmp_path):
    model = api.load(echo_model(tmp_path / "echo.tflite", (5, 8)), front_end=SMALL)
    np.testing.assert_array_equal(api.run(model, SOUND / 32768), api.run(model, SOUND))


def test_a_tflite_file_is_said_to_lack_the_front_end(tmp_path, clips):
    model = loudness_model(tmp_path / "model.tflite", frames=5, features=40)
    result = mcupack(
        "quantize", model, "--front-end", "micro-speech", "--calibration", clips, "-o", tmp_path / "q.tflite"
    )
    assert "holds the network alone" in result.err
    assert "int16" not in result.out  # which the front end takes, and the file does not


def test_the_manuals_recipe_and_table_of_settings(tmp_path):
    page = (ROOT / "docs" / "front-ends.md").read_text("utf-8")
    (tmp_path / "words.toml").write_text(page.split("```toml")[1].split("```")[0])
    echo_model(tmp_path / "words.tflite", (13, 63))
    assert api.run(tmp_path / "words.toml", SOUND)[0].shape == (1, 13 * 63)
    settings = {field.name for kind in (LogMel, Microfrontend) for field in fields(kind)} - {"library"}
    assert not {name for name in settings if f"`{name}`" not in page}


def test_a_model_that_takes_no_sound_reads_the_other_recordings_of_a_folder(tmp_path):
    write_wav(tmp_path / "walk" / "microphone.wav", SOUND)
    np.save(tmp_path / "walk" / "steps.npy", np.ones((10, 3), np.float32))
    assert api.run(echo_model(tmp_path / "echo.tflite", (5, 3)), tmp_path / "walk")[0].shape == (2, 15)
