"""mcupack's own operators for audio. docs/audio.md says how front ends are made of them.

MICROFRONTEND takes a frame of samples in each row, and gives a row of bands. Its option `settings` is a
`Microfrontend`. A feature is stored as round(feature * `factor`) plus the output's zero point, saturated.

SPECTROGRAM takes a signal in each row, and gives its frames' spectra. Its options are the fields of
`SpectrogramOptions`. With x for the signal's real values, and w for the window:

    y[i] = x[i] - preemphasis x[i - 1]           x[-1] is 0
    frame t = w[j] y[first + t step + j]         outside the signal, y is 0 or its reflection
    result = weights |DFT(frame t)|^2            the frame is filled up with zeros to fft_length

`magnitude` takes the root of each bin before it is weighted. Without weights, each bin is a result.

WAKE_WORD passes a score through, and decides as ESPHome does whether the word was said: when the last `length` scores
add up to more than `threshold`. After a reset and after each detection it forgets its scores, and lets `pause` of them
go by. Its state holds the count of detections, the scores since the last one, and then the last scores.
"""

import math
from dataclasses import dataclass

from packager.graph.model import Operator, Shape
from packager.graph.operators.constraints import SYMMETRIC_INT16
from packager.graph.operators.rule import Rule, constraint, require, same_shape, shape_of
from packager.graph.operators.trait_types import Traits, not_quantized

LONGEST_FFT = 8192
DETECTIONS, SINCE_DETECTION, FIRST_SCORE = range(3)  # places in the state of WAKE_WORD


@dataclass(frozen=True, kw_only=True)
class SpectrogramOptions:
    fft_length: int
    step: int
    frames: int
    first: int = 0  # where the first frame starts; it is negative where the signal is padded
    reflects: bool = False
    preemphasis: float = 0.0
    magnitude: bool = False


def _microfrontend_shapes(op: Operator) -> list[Shape]:
    settings = op.options["settings"]
    frames, length = shape_of(op, 0, rank=2)
    require(length == settings.frame_length, f"A frame must have {settings.frame_length} samples.")
    require(op.input(1).size == settings.bands, "It must have a noise estimate for each band.")
    return [(frames, settings.bands)]


@constraint("One step of the output must be from 2^-15 to 2^30 of a feature's.")
def _factor_in_range(op: Operator) -> bool:
    return 2**-30 <= op.options["factor"] <= 2**15


def _spectrogram_shapes(op: Operator) -> list[Shape]:
    options = SpectrogramOptions(**op.options)
    shape = op.input(0).shape
    require(len(shape) >= 2 and math.prod(shape[1:]) == max(shape[1:]), "Its input must have a signal in each row.")
    signals = shape[0]
    (length,) = shape_of(op, 1, rank=1)
    require(
        length <= options.fft_length and 2 <= options.fft_length <= LONGEST_FFT,
        f"Its transform must have from 2 to {LONGEST_FFT:,} points, and no fewer than its window.",
    )
    require(options.frames > 0, "Its signal must be long enough for one frame.")
    bins = options.fft_length // 2 + 1
    if op.optional_input(2) is None:
        return [(signals, options.frames, bins)]
    bands, weighted_bins = shape_of(op, 2, rank=2)
    require(weighted_bins == bins, f"Each band must have {bins} weights.")
    return [(signals, options.frames, bands)]


@constraint("A signal that is padded by reflection must be longer than the padding.")
def _reflects_once(op: Operator) -> bool:
    options = SpectrogramOptions(**op.options)
    samples = max(op.input(0).shape[1:])
    end = options.first + (options.frames - 1) * options.step + op.input(1).size
    return not options.reflects or max(-options.first, end - samples) < samples


@constraint("The pre-emphasis must be a number.")
def _finite_preemphasis(op: Operator) -> bool:
    return math.isfinite(op.options.get("preemphasis", 0))


def _wake_word_shapes(op: Operator) -> list[Shape]:
    require(op.input(0).size == 1, "It must take one score.")
    require(op.input(1).size > FIRST_SCORE, "Its state must have room for a score.")
    return same_shape(op)


@constraint("Its state must be a variable tensor.")
def _has_state(op: Operator) -> bool:
    return op.input(1).is_state and not op.input(1).is_constant


_INTEGER_ALREADY = not_quantized("it works on integers already")

RULES = (
    Rule(
        "MICROFRONTEND",
        operands="frames noise",
        types=("int16 int32 -> int8/uint8/int16/int32",),
        shapes=_microfrontend_shapes,
        constraints=(_has_state, _factor_in_range),
        int8=_INTEGER_ALREADY,
    ),
    Rule(
        "SPECTROGRAM",
        operands="signals window! weights!?",
        types=("int16/float32 float32 -> float32",),
        shapes=_spectrogram_shapes,
        constraints=(SYMMETRIC_INT16, _reflects_once, _finite_preemphasis),
        int8=not_quantized("a spectrum spans more than 8 bits can hold"),
        traits=Traits(reads_pcm=True),
    ),
    Rule(
        "WAKE_WORD",
        operands="score state",
        types=("uint8 int32 -> uint8",),
        shapes=_wake_word_shapes,
        constraints=(_has_state,),
        int8=_INTEGER_ALREADY,
    ),
)
