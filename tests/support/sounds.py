"""Generated audio, as int16 samples, and .wav files of it."""

import wave

import numpy as np


def speech_like(length, seed=0, sample_rate=16000):
    """Gliding harmonics in bursts, over a little noise."""
    rng = np.random.default_rng(seed)
    seconds = np.arange(length) / sample_rate
    pitch = rng.uniform(90, 250) * (1 + 0.3 * np.sin(2 * np.pi * rng.uniform(1, 4) * seconds))
    phase = 2 * np.pi * np.cumsum(pitch) / sample_rate
    voice = sum(rng.uniform(0, 1) / number * np.sin(number * phase) for number in range(1, 25))
    bursts = np.maximum(np.sin(2 * np.pi * rng.uniform(3, 6) * seconds + 1), 0) ** 2
    return np.rint(rng.uniform(2000, 9000) * voice * bursts + rng.normal(0, 30, length)).astype(np.int16)


def extreme_sounds(length):
    """By name, signals that make fixed-point arithmetic wrap, or leave it with nothing."""
    rng = np.random.default_rng(1)
    steps = np.arange(length)
    sounds = {
        "loud noise": rng.integers(-32768, 32768, length),
        "loudest noise": rng.choice([-32768, 32767], length),
        "square": np.where(steps // 16 % 2, 32767, -32768),
        "most negative": np.full(length, -32768),
        "sweep": 32767 * np.sin(np.pi * steps**2 / (2 * length)),
        "one step": rng.integers(0, 2, length),
        "impulses": np.where(steps % 237 == 0, -32768, 0),
        "silence": np.zeros(length),
    }
    return {name: values.astype(np.int16) for name, values in sounds.items()}


def frames_of(samples, length, step):
    return np.lib.stride_tricks.sliding_window_view(samples, length)[::step]


def write_wav(path, samples, sample_rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(sample_rate)
        file.writeframes(samples.astype("<i2").tobytes())
    return path


def read_plain_wav(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2")
