"""Whatever happens to a file, reading and preparing it give a graph or an InputError."""

import contextlib
import struct

import numpy as np
import pytest

from packager.errors import InputError
from packager.formats.tflite.offline_plan import add_offline_plan
from packager.formats.tflite.reader import parse_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph.operators import problems
from packager.simplify.optimize import optimize
from packager.simplify.prepare import prepare
from tests.simplify import networks

MODELS = {
    "branching": lambda: networks.branching(3),
    "legacy": lambda: networks.branching(5, "uint8", depth=3),
    "dilated": lambda: networks.dilated(2),
    "streaming": lambda: networks.streaming(0),
    "classifier": lambda: networks.classifier(0, "float32"),
}


def mutated(content, random):
    result = bytearray(content)
    for _ in range(random.integers(1, 4)):
        position = random.integers(len(content) - 4)
        if random.random() < 0.5:
            result[position] = random.choice([0, 1, 2, 3, 4, 9, random.integers(256)])
        else:
            word = random.choice([-1, 0, 1, 2, 5, 2**31 - 1, -(2**31), 4096, random.integers(-8, 200)])
            struct.pack_into("<i", result, position & ~3, word)
    return bytes(result)


def is_accepted(content):
    with contextlib.suppress(InputError):
        add_offline_plan(content)
    try:
        graph = prepare(parse_tflite(content))
    except InputError:
        return False
    assert not any(problems(op) for op in optimize(graph).operators)
    assert len(parse_tflite(write_tflite(graph)).outputs) == len(graph.outputs)
    return True


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", MODELS)
def test_mutations(name):
    content = write_tflite(MODELS[name]()[1])
    random = np.random.default_rng(0)
    assert {is_accepted(mutated(content, random)) for _ in range(200)} == {True, False}


@pytest.mark.parametrize("name", MODELS)
def test_truncations(name):
    content = write_tflite(MODELS[name]()[1])
    # The last bytes may be padding.
    for size in range(0, len(content) - 16, 29):
        with pytest.raises(InputError, match="cut off"):
            parse_tflite(content[:size])
