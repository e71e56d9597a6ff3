"""The starter program for a stream of readings. It pushes a window of them, so that it shows one result."""

from packager.deploy.starters.results import result_in_c, result_in_micropython
from packager.deploy.starters.starter import Starter, indented
from packager.graph.stream import Stream
from packager.image.containers_c import c_string
from packager.image.reader import Image


def _suits(image: Image) -> bool:
    return image.meaning.stream is not None


def _stream_of(image: Image) -> Stream:
    assert image.meaning.stream is not None, "the starter suits it"
    return image.meaning.stream


def _when_results_come(stream: Stream) -> str:
    return f"the first result takes {stream.window_steps} steps, and each later one {stream.hop_steps}"


def _in_micropython(image: Image) -> list[str]:
    stream = _stream_of(image)
    lines = []
    if columns := image.meaning.feature_names:
        lines.append(f"# A step is {', '.join(map(ascii, columns))}.")
    loop = [
        f"readings = [0] * {stream.step_values}  # your next step, scaled as in training",
        "if model.push(readings):",
        *indented(result_in_micropython(image)),
    ]
    return [*lines, f"for _ in range({stream.window_steps}):  # {_when_results_come(stream)}", *indented(loop)]


def _in_c(image: Image) -> list[str]:
    stream = _stream_of(image)
    lines = []
    if columns := image.meaning.feature_names:
        lines.append(f"/* A step is {', '.join(map(c_string, columns))}. */")
    loop = [
        f"static float readings[{stream.step_values}]; /* your next step, scaled as in training */",
        f"int32_t results = mcupack_push(model, readings, {stream.step_values});",
        "if (results < 0) return 1;",
        "if (results == 0) continue;",
        *result_in_c(image),
    ]
    head = f"for (uint32_t step = 0; step < {stream.window_steps}; step++) {{ /* {_when_results_come(stream)} */"
    return [*lines, head, *indented(loop), "}"]


STREAMS = Starter(suits=_suits, micropython=_in_micropython, c=_in_c)
