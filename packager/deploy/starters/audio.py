"""The starter program for a stream of sound. It pushes silence in blocks, as a microphone's driver would give them."""

import math

from packager.audio.wake_word import word_of
from packager.deploy.starters.results import result_in_c, result_in_micropython
from packager.deploy.starters.starter import Starter, indented
from packager.image.containers_c import c_string
from packager.image.reader import Image

_BLOCK_SAMPLES = 160


def _suits(image: Image) -> bool:
    return image.meaning.audio is not None and image.meaning.stream is not None


def _wake_word(image: Image) -> str | None:
    audio = image.meaning.audio
    return word_of(image.meaning.labels) if audio and audio.wake_word else None


def _blocks(image: Image) -> int:
    """Enough for one result."""
    assert image.meaning.stream is not None, "the starter suits it"
    return math.ceil(image.meaning.stream.window_steps / _BLOCK_SAMPLES)


def _what_samples_are(image: Image) -> str:
    assert image.meaning.audio is not None, "the starter suits it"
    rate = image.meaning.audio.sample_rate
    return f"16-bit samples of one channel, {f'{rate} a second' if rate else 'at the rate of training'}"


def _in_micropython(image: Image) -> list[str]:
    word = _wake_word(image)
    loop = ["# Fill them from your microphone here, as with i2s.readinto(samples)."]
    if word:
        loop += ["model.push(samples)", "if model.heard():", f"    print({word!a})"]
    else:
        loop += ["if model.push(samples):", *indented(result_in_micropython(image))]
    return [
        f"samples = bytearray({2 * _BLOCK_SAMPLES})  # {_what_samples_are(image)}",
        f"for _ in range({_blocks(image)}):  # or for ever",
        *indented(loop),
    ]


def _in_c(image: Image) -> list[str]:
    word = _wake_word(image)
    loop = [
        "/* Fill them from your microphone here. */",
        f"int32_t results = mcupack_push_int16(model, samples, {_BLOCK_SAMPLES});",
        "if (results < 0) return 1;",
    ]
    if word:
        loop.append(f"if (mcupack_heard(model)) puts({c_string(word)});")
    else:
        loop += ["if (results == 0) continue;", *result_in_c(image)]
    return [
        f"static int16_t samples[{_BLOCK_SAMPLES}]; /* {_what_samples_are(image)} */",
        f"for (uint32_t block = 0; block < {_blocks(image)}; block++) {{ /* or for ever */",
        *indented(loop),
        "}",
    ]


AUDIO = Starter(suits=_suits, micropython=_in_micropython, c=_in_c)
