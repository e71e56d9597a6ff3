"""The corpus's models keep their outputs through `prepare` and `optimize`."""

import pytest

from packager.errors import UnsupportedError
from packager.formats.tflite.reader import parse_tflite, read_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph.operators import macs, problems
from packager.reference.execute import run
from packager.simplify.optimize import optimize
from packager.simplify.prepare import prepare
from tests.support import corpus

pytestmark = pytest.mark.slow

RUNNABLE = [case for case in corpus.cases("model.tflite") if case != "person_detect_vela"]


def prepared(case):
    return prepare(read_tflite(corpus.model_path(case)))


@pytest.mark.parametrize("case", RUNNABLE)
def test_case_meets_its_bound_prepared_optimized_and_written_again(case):
    inputs, expected = corpus.vectors(case)
    graph = prepared(case)
    for variant in (optimize(graph), graph, prepare(parse_tflite(write_tflite(graph)))):
        assert not any(problems(op) for op in variant.operators)
        corpus.assert_within_bound(case, run(variant, inputs), expected)


def test_model_for_an_npu_says_so():
    with pytest.raises(UnsupportedError, match="Ethos-U NPU"):
        prepared("person_detect_vela")


def test_vww_loses_its_dead_weights():
    layers = [op for op in optimize(prepared("vww_int8")).operators if macs(op)]
    assert sum(op.input(1).size for op in layers) <= 36_843
    assert sum(map(macs, layers)) <= 3_850_000
