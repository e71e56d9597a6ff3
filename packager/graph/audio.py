"""What is known about a model that listens."""

from dataclasses import dataclass, field

from packager.graph.microfrontend import Microfrontend
from packager.graph.model import Quantization

FULL_SCALE = 32768  # of a 16-bit sample
PCM = Quantization.per_tensor(1 / FULL_SCALE, 0)
LONGEST_SLIDING_WINDOW = 1000  # of a wake word's scores


@dataclass(frozen=True, kw_only=True)
class WakeWordRule:
    """When a model's scores mean that its word was said. `graph.operators.audio` has the rule."""

    length: int  # the scores that are added up
    threshold: int  # which their sum must pass
    pause: int  # in results


@dataclass(frozen=True)
class Audio:
    """The input is one channel of sound: 16-bit samples, or real values from -1 to 1."""

    sample_rate: int | None  # None where the model's file does not say
    wake_word: WakeWordRule | None = None
    # The front end that a model's file names. Its network takes that one's features, until a stage has joined the two.
    front_end: Microfrontend | None = field(default=None, compare=False)
