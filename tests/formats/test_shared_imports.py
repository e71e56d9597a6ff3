"""Every case in the optional folder `shared/imports`: it gives its recorded outputs, or is refused by name."""

import csv

import numpy as np
import pytest

from packager import api
from packager.errors import InputError
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.target.instruction_sets import ARMV7EM
from tests.support.bare import run_in_unicorn
from tests.support.corpus import SHARED

pytestmark = pytest.mark.slow

IMPORTS = SHARED / "imports"
INDEX = IMPORTS / "index.csv"
CASES = {row["case"]: row for row in csv.DictReader(INDEX.read_text().splitlines())} if INDEX.exists() else {}
NAMED_AS = {"savedmodel": "SavedModel", "tfjs": "TF.js", "conv3d": "Conv3D"}
CONSECUTIVE = ("stateful_keras",)
SIMULATED_INTEGERS = ("qat_", "onnx_q")  # their oracles compute in floats
STEPS_ALLOWED = 3


def cases_that_must(outcome):
    return [case for case, row in CASES.items() if row["must"] == outcome]


def path_of(case):
    return IMPORTS / case / CASES[case]["file"]


def arrays_of(case, kind):
    with np.load(IMPORTS / case / "vectors.npz") as stored:
        return [stored[f"{kind}_{index}"] for index in range(sum(name.startswith(kind) for name in stored.files))]


def step_of(graph, output):
    """The scale of the integers that a float output is made from."""
    producers = graph.producers()
    while not output.is_quantized:
        output = producers[output].input(0)
    return output.scale


def in_the_reference(graph, inputs, keep_state):
    return run(graph, inputs, keep_state)


def on_the_m4(graph, inputs, keep_state):
    image = write_image(Planner(graph, ARMV7EM).default())
    return run_in_unicorn(image, "cortex-m4", inputs, keep_state=keep_state).outputs


@pytest.mark.parametrize("runner", [in_the_reference, on_the_m4])
@pytest.mark.parametrize("case", cases_that_must("run"))
def test_the_case_gives_its_recorded_outputs(case, runner):
    graph = api.load(path_of(case)).source.graph
    outputs = runner(graph, arrays_of(case, "input"), keep_state=case in CONSECUTIVE)
    for tensor, actual, expected in zip(graph.outputs, outputs, arrays_of(case, "output"), strict=True):
        assert actual.shape == expected.shape
        if expected.dtype.kind == "U":  # text classes become an index and the model's labels
            assert [graph.meaning.labels[index] for index in actual] == expected.tolist()
        elif expected.dtype.kind != "f":
            np.testing.assert_array_equal(actual, expected)
        elif case.startswith(SIMULATED_INTEGERS):
            np.testing.assert_allclose(actual, expected, atol=STEPS_ALLOWED * step_of(graph, tensor), rtol=1e-6)
        else:
            np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("case", cases_that_must("refuse"))
def test_the_case_is_refused_by_name(case):
    with pytest.raises(InputError, match=NAMED_AS[case]) as caught:
        api.run(path_of(case), arrays_of(case, "input"))
    assert "damaged" not in str(caught.value)
