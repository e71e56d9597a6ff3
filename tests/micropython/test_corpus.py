"""Real models on real MicroPython."""

import pytest

from packager.deploy.micropython.verdict import assess
from packager.device.board import PushRequest
from packager.fit.verdict import Budget
from packager.formats.tflite.reader import read_tflite
from packager.progress import silent
from packager.simplify.prepare import prepare
from tests.micropython.heap import COUNT_READS, boundaries, use_in_every_way
from tests.support import corpus
from tests.support.micropython import UNIX, Board, infer_all

pytestmark = pytest.mark.slow


def read_case(case):
    return prepare(read_tflite(corpus.model_path(case)))


@pytest.mark.parametrize(
    ("case", "ram", "weights"),
    [
        ("kws_int8", 48, "paged"),
        ("kws_int8", 48, "in-place"),
        ("kws_int8", 96, "copied"),
        ("ad01_int8", 96, "paged"),
        ("person_detect", 96, "paged"),
    ],
)
def test_models_match_their_vectors(case, ram, weights):
    inputs, expected = corpus.vectors(case)
    with Board(ram=ram * 1024, romfs=weights == "in-place") as board:
        with board.connect() as link:
            verdict = assess(read_case(case), link.target(UNIX), Budget(ram=ram * 1024))
            assert (verdict.fits, verdict.weights) == (True, weights)
            image = verdict.deployable.image
            link.push(PushRequest(image, "model", weights=weights), silent)
            if case == "kws_int8":
                assert link.bytes_sent <= 70_000
            corpus.assert_within_bound(case, infer_all(link, image, inputs), expected)
        with board.program() as run:
            assert int(run(COUNT_READS)) <= len(image.data)


@pytest.mark.parametrize("case", ["hello_int8", "kws_int8"])
def test_the_least_heap_that_is_accepted_is_enough(case):
    graph = read_case(case)
    use_in_every_way(graph, min(boundaries(graph, False)), False)


@pytest.mark.parametrize("case", sorted(set(corpus.cases("model.tflite")) - {"person_detect_vela"}))
def test_every_model_runs_in_its_least_heap(case):
    inputs, expected = ([array[:2] for array in arrays] for arrays in corpus.vectors(case))
    verdict = assess(read_case(case), UNIX, Budget(optimize="ram"))
    with Board(ram=verdict.ram_bytes) as board, board.connect() as link:
        image = verdict.deployable.image
        link.push(PushRequest(image, "model", weights=verdict.weights), silent)
        corpus.assert_within_bound(case, infer_all(link, image, inputs), expected)
