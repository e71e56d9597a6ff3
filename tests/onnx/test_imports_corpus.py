"""The ONNX cases of the optional folder `shared/imports` match their vectors."""

import numpy as np
import pytest

from packager import api
from packager.graph.operators import sums_products
from tests.support.corpus import CORPUS

IMPORTS = CORPUS.with_name("imports")
CASES = sorted(path.name for path in IMPORTS.glob("onnx_*") if not path.name.startswith("onnx_sk_"))
MOST_STEPS = 3  # onnxruntime computes a quantized model's layers in float


def assert_matches(case, run):
    model = api.load(IMPORTS / case / "model.onnx")
    with np.load(IMPORTS / case / "vectors.npz") as vectors:
        (actual,) = run(model, vectors["input_0"])
        expected = vectors["output_0"]
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if not case.startswith("onnx_q"):
        np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=1e-4)
        return
    weighted = list(filter(sums_products, model.source.graph.operators))
    assert {op.output.dtype for op in weighted} == {"int8"}
    np.testing.assert_allclose(actual, expected, atol=(MOST_STEPS + 0.01) * weighted[-1].output.scale, rtol=0)


@pytest.mark.parametrize("case", CASES)
def test_in_the_reference(case):
    assert_matches(case, api.run)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_on_the_emulated_m4(case):
    with api.connect("emu", target="generic-m4") as board:

        def run_on_board(model, samples):
            board.flash(model)
            return board.run(samples)

        assert_matches(case, run_on_board)
