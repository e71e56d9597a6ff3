"""For each audio operator, seeded random graphs with their inputs."""

import numpy as np

from packager.graph.microfrontend import Microfrontend
from packager.graph.operators.audio import FIRST_SCORE
from tests.support.graphs import GraphBuilder
from tests.support.sounds import extreme_sounds, frames_of, speech_like


def random_settings(rng):
    rate = int(rng.choice([8000, 16000, 22050, 48000]))
    return Microfrontend(
        sample_rate=rate,
        frame_length=int(2 ** rng.uniform(3.2, 12)),
        bands=int(rng.integers(1, 65)),
        lowest_hertz=rng.uniform(0, 300),
        highest_hertz=rate * rng.choice([0.3, 0.47, 0.5]),
        smoothing_bits=int(rng.integers(6, 16)),
        even_smoothing=rng.uniform(0, 1),
        odd_smoothing=rng.choice([0, 0.06, 1]),
        min_signal_remaining=rng.uniform(0, 1),
        pcan=rng.random() < 0.7,
        pcan_strength=rng.uniform(0, 1),
        pcan_offset=rng.uniform(1, 200),
        gain_bits=int(rng.integers(18, 26)),
        log=rng.random() < 0.7,
        scale_shift=int(rng.integers(0, 12)),
    )


def microfrontend_case(seed):
    """Seed 0 has micro_speech's settings, and gives the features themselves."""
    rng = np.random.default_rng(seed)
    settings = random_settings(rng) if seed else Microfrontend()
    length = settings.frame_length
    sound = np.concatenate([speech_like(4 * length, seed), *extreme_sounds(2 * length).values()])
    builder = GraphBuilder()
    operands = [builder.input((1, length), "int16"), builder.state((settings.bands,), "int32")]
    dtype, quantization, factor = [
        ("int32", None, 1.0),
        ("int8", (0.1, -128), 256 / 666),
        ("uint8", (0.1, 7), 0.21),
        ("int16", (0.001, 0), 39.0625),
    ][seed % 4]
    builder.add("MICROFRONTEND", operands, dtype, quantization, settings=settings, factor=factor)
    return builder.graph(), [frames_of(sound, length, length // 2).copy()]


FFT_LENGTHS = [512, 400, 2, 1024, 3, 255, 30, 7, 64, 441, 106, 16]


def spectrogram_case(seed):
    rng = np.random.default_rng(seed)
    fft_length = FFT_LENGTHS[seed % len(FFT_LENGTHS)]
    window = rng.uniform(0, fft_length**-0.5, rng.integers(fft_length // 2, fft_length + 1))
    step = int(rng.integers(1, fft_length + 1))
    frames = int(rng.integers(1, 6))
    padding = int(rng.choice([-1, 0, len(window) // 3]))
    length = (frames - 1) * step + len(window) - 2 * padding
    builder = GraphBuilder()
    shape = (1 + seed % 2, length)
    signals = builder.input(shape, "int16", (1 / 32768, 0)) if seed % 3 else builder.input(shape, "float32")
    weights = np.triu(np.tril(rng.uniform(-1, 1, (5, fft_length // 2 + 1)), fft_length // 4))
    spectra = builder.add(
        "SPECTROGRAM",
        [signals, builder.constant(window, "float32"), builder.constant(weights, "float32") if seed % 5 else None],
        "float32",
        fft_length=fft_length,
        step=step,
        frames=frames,
        first=-padding,
        reflects=bool(rng.integers(2)),
        preemphasis=float(rng.choice([0, 0.97])),
        magnitude=bool(rng.integers(2)),
    )
    builder.add("RELU", [spectra])
    values = rng.uniform(-1, 1, (2, *shape[shape[0] == 1 :])) / signals.scale
    return builder.graph(), [values.astype(signals.dtype)]


def wake_word_case(seed):
    builder = GraphBuilder()
    operands = [builder.input((1, 1), "uint8", (1 / 256, 0)), builder.state((FIRST_SCORE + 1 + seed,), "int32")]
    builder.add("WAKE_WORD", operands, threshold=150 * (1 + seed), pause=3 * seed)
    builder.add("READ_VARIABLE", operands[1:])
    outputs = [op.output for op in builder.operators]
    return builder.graph(outputs), [np.random.default_rng(seed).integers(0, 256, (60, 1), np.uint8)]
