"""The best class, on the host, in C and on MicroPython."""

import ast
from dataclasses import replace

import numpy as np
import pytest

from packager.device.board import PushRequest
from packager.graph.meaning import Meaning
from packager.reference.answers import TopClass, top_class
from packager.samples.scoring import ScoringOptions
from packager.target.instruction_sets import X64
from tests.support.c_api import open_in_c
from tests.support.graphs.builder import GraphBuilder
from tests.support.micropython import Board
from tests.support.small_models import image_of, passing_through

SOFTMAX = (1 / 256, -128)
ROW = ((1, 3), "int8", (0.5, 1))
PROBABILITIES = ((1, 3), "int8", SOFTMAX)
ONE_PROBABILITY = ((1, 1), "int8", SOFTMAX)
ONE_FLOAT = ((1, 1), "float32")
INDEX = ((1,), "int64")
ABC = {"labels": tuple("abc")}
NO_YES = {"labels": ("no", "yes")}

# The outputs, the options, one result, and its answer.
CASES = {
    "row": ([ROW], {}, [[3, 9, 9]], TopClass(1, None, 4.0)),
    "labelled row": ([ROW], ABC, [[3, -9, 1]], TopClass(0, "a", 1.0)),
    "floats": ([((3,), "float32")], ABC, [[np.nan, -2, -1]], TopClass(2, "c", -1.0)),
    "likely": ([ONE_PROBABILITY], {}, [[64]], TopClass(1, None, 0.75)),
    "unlikely": ([ONE_PROBABILITY], NO_YES, [[-96]], TopClass(0, "no", 0.875)),
    "even": ([ONE_PROBABILITY], NO_YES, [[0]], TopClass(0, "no", 0.5)),
    "one label": ([ONE_PROBABILITY], {"labels": ("word",)}, [[-96]], TopClass(0, "word", 0.125)),
    "logit": ([ONE_FLOAT], NO_YES, [[0.25]], TopClass(1, "yes", 0.25)),
    "negative logit": ([ONE_FLOAT], NO_YES, [[-3]], TopClass(0, "no", 3.0)),
    "stated": ([ONE_FLOAT], {"scoring": ScoringOptions(score_kind="probability")}, [[0.25]], TopClass(0, None, 0.75)),
    "index": ([INDEX], {}, [[7]], TopClass(7, None, 1.0)),
    "labelled index": ([INDEX], ABC, [[2]], TopClass(2, "c", 1.0)),
    "float index": ([ONE_FLOAT], ABC, [[2]], TopClass(2, "c", 1.0)),
    "negative index": ([INDEX], ABC, [[-1]], None),
    "index and row": ([((1, 3), "float32"), INDEX], ABC, [[0.25, 0.75, 0], [1]], TopClass(1, "b", 0.75)),
    "probabilities first": ([ROW, PROBABILITIES], {}, [[9, 0, 0], [0, 0, 64]], TopClass(2, None, 0.75)),
    "labels choose": ([((1, 2), "int8", SOFTMAX), ROW], ABC, [[0, 9], [0, 0, 3]], TopClass(2, "c", 1.0)),
    "chosen": ([ROW, ROW], {"scoring": ScoringOptions(1)}, [[9, 0, 0], [0, 3, 0]], TopClass(1, None, 1.0)),
    "two rows": ([ROW, ROW], {}, [[9, 0, 0], [0, 3, 0]], None),
    "one value": ([ONE_FLOAT], {}, [[0.7]], None),
    "values": ([ROW], {"scoring": ScoringOptions(score_kind="value")}, [[1, 2, 3]], None),
    "a map": ([((1, 2, 3), "int8", SOFTMAX)], ABC, [[1, 2, 3, 4, 5, 6]], None),
}


def packed(name):
    tensors, options, values, expected = CASES[name]
    image = image_of(passing_through(*tensors), X64, **options)
    return image, [np.array(row, tensor.dtype) for row, tensor in zip(values, image.inputs, strict=True)], expected


def top_in_c(image, values):
    model = open_in_c(image)
    model.write(values)
    model.run()
    return model.top()


@pytest.mark.parametrize("name", CASES)
def test_on_the_host_and_in_c(name):
    image, values, expected = packed(name)
    assert top_class(image.meaning, image.outputs, values) == expected
    assert top_in_c(image, values) == expected


@pytest.mark.parametrize("name", ["row", "likely", "index", "probabilities first", "two rows", "one value"])
def test_an_image_says_nothing_that_a_board_can_guess(name):
    """So these are the images of the first release too."""
    assert packed(name)[0].meaning == Meaning()


def test_a_float_sigmoid_is_known_for_one():
    builder = GraphBuilder()
    builder.add("LOGISTIC", [builder.input((1, 1))])
    found = top_in_c(image_of(builder.graph()), [np.float32([-1])])
    assert replace(found, score=round(found.score, 5)) == TopClass(0, None, 0.73106)


@pytest.mark.parametrize("kind", ["probability", "logit"])
def test_single_scores_agree_to_the_bit(kind):
    image = image_of(passing_through(ONE_FLOAT), scoring=ScoringOptions(score_kind=kind))
    rng = np.random.default_rng(0)
    for value in np.float32([0, -0.0, 1e-30, 0.5, 1, -4, 9, *rng.uniform(0, 1, 100)]):
        assert top_in_c(image, [value]) == top_class(image.meaning, image.outputs, [np.array(value)])


ASK = """
try:
    print(model.top())
except ValueError:
    print(None)
"""


@pytest.mark.slow
def test_on_micropython():
    with Board() as board:
        with board.connect() as link:
            for number, name in enumerate(CASES):
                link.push(PushRequest(packed(name)[0], f"m{number}", weights="copied"), lambda *_: None)
        with board.program() as run:
            for number, name in enumerate(CASES):
                _, values, expected = packed(name)
                run(f"import mcupack\nmodel = mcupack.load('m{number}')")
                for index, array in enumerate(values):
                    run(f"model.inputs[{index}].raw[:] = {array.tobytes()!r}")
                wanted = expected and (expected.label or expected.index, expected.score)
                assert ast.literal_eval(run("model.run()" + ASK)) == wanted, name
