"""Front ends whose results the real libraries compute: `python -m tests.audio.cases LIBRARY FOLDER`.

Each library gets a process of its own, since they do not all load beside each other or beside tflite-micro.
"""

import sys
import types
from pathlib import Path

import numpy as np

from tests.support.sounds import speech_like

CLIP = speech_like(4001)
REAL_CLIP = CLIP / np.float32(32768)

# By name, a front end's table. The functions below say the same in each library's words.
TF_SIGNAL = {
    "log mel": {"frame_length": 400, "frame_step": 160, "bands": 32, "lowest_hertz": 80, "highest_hertz": 7600},
    "mfcc": {"frame_length": 480, "frame_step": 320, "bands": 40, "coefficients": 13},
    "odd window": {"frame_length": 255, "frame_step": 128, "bands": 0, "log": "none"},
    "no power of two": {"frame_length": 300, "frame_step": 400, "fft_length": 360, "window": "hamming", "power": 2},
    "odd transform": {"frame_length": 441, "frame_step": 200, "fft_length": 441, "periodic": False},
}
_CENTRED = {"sample_rate": 16000, "clip_length": len(CLIP)}
_SMALL = {"fft_length": 512, "frame_step": 256, "bands": 40}
LIBROSA = {
    "defaults": _CENTRED,
    "decibels from the loudest": _CENTRED | _SMALL | {"log": "db", "subtract_max": True, "top_db": 60},
    "mfcc": _CENTRED | _SMALL | {"log": "db", "top_db": 80, "coefficients": 13, "pad_mode": "reflect"},
    "not centred": _SMALL | {"sample_rate": 16000, "center": False, "frame_length": 401, "log": "db", "top_db": 50},
    "odd transform": _CENTRED | _SMALL | {"fft_length": 551, "mel": "htk", "area_normalize": False, "power": 1},
}
TORCHAUDIO = {
    "defaults": _CENTRED,
    "mfcc": _CENTRED | {"bands": 40, "log": "db", "top_db": 80, "coefficients": 20},
    "slaney": _CENTRED | _SMALL | {"frame_length": 400, "mel": "slaney", "area_normalize": True, "log": "db"},
    "not centred": {"center": False, "fft_length": 321, "bands": 23, "window": "hamming", "preemphasis": 0.97},
}
MICROFRONTEND = {
    "short frames": {"frame_length": 240, "frame_step": 80, "bands": 20},
    "long frames": {"frame_length": 1024, "bands": 64, "lowest_hertz": 60, "highest_hertz": 7000},
    "no gain": {"pcan": False, "scale_shift": 4, "even_smoothing": 0.2, "min_signal_remaining": 0.5},
    "no logarithm": {"log": False, "pcan_strength": 0.8, "pcan_offset": 40, "gain_bits": 20, "smoothing_bits": 8},
}
KERAS = {
    "mel": ("MelSpectrogram", {"fft_length": 512, "sequence_stride": 256, "num_mel_bins": 24}),
    "mel cut at top_db": ("MelSpectrogram", {"fft_length": 400, "sequence_length": 301, "top_db": 30, "ref_power": 2}),
    "mel magnitudes": ("MelSpectrogram", {"fft_length": 256, "window": "hamming", "mag_exp": 1, "power_to_db": False}),
    "mel to another power": ("MelSpectrogram", {"fft_length": 256, "mag_exp": 1.5, "window": None, "min_freq": 0}),
    "log": ("STFTSpectrogram", {}),
    "magnitude": ("STFTSpectrogram", {"mode": "magnitude", "frame_length": 200, "padding": "same", "window": "boxcar"}),
    "psd": ("STFTSpectrogram", {"mode": "psd", "fft_length": 300, "expand_dims": True, "scaling": None}),
    "stft": ("STFTSpectrogram", {"mode": "stft", "frame_length": 64, "frame_step": 50}),
    "imag": ("STFTSpectrogram", {"mode": "imag", "frame_length": 64, "data_format": "channels_first"}),
    "stereo": ("STFTSpectrogram", {"mode": "magnitude", "frame_length": 64}),
    "stereo first": ("STFTSpectrogram", {"frame_length": 64, "data_format": "channels_first", "expand_dims": True}),
    "trained": ("STFTSpectrogram", {"frame_length": 64, "frame_step": 48}),
    "angle": ("STFTSpectrogram", {"mode": "angle", "frame_length": 64}),
}


def _tf_signal(table):
    import tensorflow as tf

    window = {"hann": tf.signal.hann_window, "hamming": tf.signal.hamming_window}[table.get("window", "hann")]
    spectra = tf.signal.stft(
        REAL_CLIP,
        table["frame_length"],
        table["frame_step"],
        table.get("fft_length"),
        window_fn=lambda length, dtype: window(length, table.get("periodic", True), dtype),
    )
    values = tf.abs(spectra) ** table.get("power", 1)
    if table.get("bands") == 0:
        return values
    edges = [table[key] for key in ("lowest_hertz", "highest_hertz") if key in table]
    filters = tf.signal.linear_to_mel_weight_matrix(table.get("bands", 20), values.shape[-1], 16000, *edges)
    values = tf.math.log(values @ filters + 1e-6)
    if "coefficients" in table:
        return tf.signal.mfccs_from_log_mel_spectrograms(values)[:, : table["coefficients"]]
    return values


def _microfrontend(table):
    import tensorflow as tf
    from tensorflow.lite.experimental.microfrontend.python.ops.audio_microfrontend_op import audio_microfrontend

    names = {"bands": "num_channels", "lowest_hertz": "lower_band_limit", "highest_hertz": "upper_band_limit"}
    names |= {"pcan": "enable_pcan", "log": "enable_log"}
    given = {names.get(key, key): value for key, value in ({"bands": 40} | table).items()}
    size = given.pop("frame_length", 480) // 16
    step = given.pop("frame_step", 320) // 16
    return audio_microfrontend(tf.constant(CLIP), window_size=size, window_step=step, **given)


def _renamed(table, **names):
    return {name: table[key] for name, key in names.items() if key in table}


def _librosa(table):
    import librosa

    given = _renamed(table, n_fft="fft_length", hop_length="frame_step", win_length="frame_length", n_mels="bands")
    given |= _renamed(table, center="center", pad_mode="pad_mode", power="power")
    if "coefficients" in table:
        return librosa.feature.mfcc(y=REAL_CLIP, sr=16000, n_mfcc=table["coefficients"], **given)
    if table.get("mel") == "htk":
        given |= {"htk": True, "norm": None}
    values = librosa.feature.melspectrogram(y=REAL_CLIP, sr=16000, **given)
    if "log" not in table:
        return values
    return librosa.power_to_db(values, ref=np.max if table.get("subtract_max") else 1.0, top_db=table["top_db"])


def _torchaudio(table):
    import torch

    # Its compiled part needs PyTorch's CUDA build, and these transforms need none of it.
    extension = sys.modules["torchaudio._extension"] = types.ModuleType("torchaudio._extension")
    extension._IS_TORCHAUDIO_EXT_AVAILABLE = False
    extension.fail_if_no_align = lambda function: function
    from torchaudio import functional, transforms

    given = _renamed(table, n_fft="fft_length", hop_length="frame_step", win_length="frame_length", n_mels="bands")
    given |= _renamed(table, center="center", mel_scale="mel")
    if table.get("area_normalize"):
        given["norm"] = "slaney"
    if table.get("window") == "hamming":
        given["window_fn"] = torch.hamming_window
    samples = functional.preemphasis(torch.tensor(REAL_CLIP), table.get("preemphasis", 0))
    if "coefficients" in table:
        return transforms.MFCC(n_mfcc=table["coefficients"], melkwargs=given)(samples)
    values = transforms.MelSpectrogram(**given)(samples)
    return transforms.AmplitudeToDB()(values) if "log" in table else values


def _save_keras_models(folder):
    import keras

    for name, (kind, settings) in KERAS.items():
        clip = REAL_CLIP
        if kind == "STFTSpectrogram":
            clip = np.stack([clip, clip[::-1]] if "stereo" in name else [clip])
            clip = clip if settings.get("data_format") == "channels_first" else clip.T
        layer = getattr(keras.layers, kind)(**settings, name="spectra")
        model = keras.Sequential([keras.Input(clip.shape), layer])
        if name == "trained":
            rng = np.random.default_rng(0)
            layer.set_weights([kernel + rng.normal(0, 0.01, kernel.shape) for kernel in layer.get_weights()])
        model.save(folder / f"{name}.keras")
        np.savez(folder / f"{name}.npz", input_0=clip[None], output_0=model(clip[None]))

    keras.utils.set_random_seed(0)
    spectra = keras.layers.STFTSpectrogram(frame_length=128, frame_step=100, expand_dims=True)
    head = [keras.layers.Conv2D(4, 3, activation="relu"), keras.layers.GlobalMaxPooling2D(), keras.layers.Dense(3)]
    keras.Sequential([keras.Input((1028, 1)), spectra, *head]).save(folder / "classifier.keras")


LIBRARIES = {
    "tensorflow": {"tf.signal": (_tf_signal, TF_SIGNAL), "micro-speech": (_microfrontend, MICROFRONTEND)},
    "librosa": {"librosa": (_librosa, LIBROSA)},
    "torchaudio": {"torchaudio": (_torchaudio, TORCHAUDIO)},
}

if __name__ == "__main__":
    library, folder = sys.argv[1], Path(sys.argv[2])
    for preset, (compute, tables) in LIBRARIES[library].items():
        np.savez(folder / f"{preset}.npz", **{name: np.asarray(compute(table)) for name, table in tables.items()})
    if library == "tensorflow":
        _save_keras_models(folder)
