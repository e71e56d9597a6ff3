"""The operators for audio; `graph.operators.audio` gives the equations."""

from packager.graph.model import Array, Operator
from packager.graph.operators.audio import DETECTIONS, FIRST_SCORE, SINCE_DETECTION
from packager.reference.microfrontend import microfrontend
from packager.reference.spectrogram import spectrogram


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
