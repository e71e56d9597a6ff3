"""The operators for audio; `graph.operators.audio` gives the equations."""

import numpy as np

from packager.graph.model import Array, Operator
from packager.graph.operators.audio import DETECTIONS, FIRST_SCORE, SINCE_DETECTION, SpectrogramOptions
from packager.reference.microfrontend import microfrontend


def spectrogram(op: Operator, signals: Array, window: Array, weights: Array | None = None) -> Array:
    options = SpectrogramOptions(**op.options)
    emphasized = signals.reshape(len(signals), -1) * np.float64(op.input(0).scale)
    if options.preemphasis:
        emphasized[:, 1:] -= options.preemphasis * emphasized[:, :-1]

    places = options.first + options.step * np.arange(options.frames)[:, None] + np.arange(len(window))
    before = max(-options.first, 0)
    after = max(places[-1, -1] + 1 - signals.shape[1], 0)
    if options.reflects:
        padded = np.pad(emphasized, [(0, 0), (before, after)], "reflect")
    else:
        padded = np.pad(emphasized, [(0, 0), (before, after)])

    magnitudes = np.abs(np.fft.rfft(padded[:, places + before] * window, options.fft_length))
    bins = magnitudes if options.magnitude else magnitudes**2
    return bins if weights is None else bins @ weights.T


def wake_word(op: Operator, score: Array, state: Array) -> Array:
    follow_score(state.reshape(-1), score.item(), threshold=op.options["threshold"], pause=op.options["pause"])
    return score


def follow_score(state: Array, score: int, *, threshold: int, pause: int) -> bool:
    """Takes one more score into a WAKE_WORD's state, and returns whether the word was said."""
    state[FIRST_SCORE:] = [*state[FIRST_SCORE + 1 :], score]
    state[SINCE_DETECTION] = min(state[SINCE_DETECTION] + 1, pause)
    if state[SINCE_DETECTION] < pause or state[FIRST_SCORE:].sum() <= threshold:
        return False
    state[DETECTIONS] += 1
    state[SINCE_DETECTION:] = 0
    return True


KERNELS = {"MICROFRONTEND": microfrontend, "SPECTROGRAM": spectrogram, "WAKE_WORD": wake_word}
