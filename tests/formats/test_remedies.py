"""The Python that a refusal shows ends in a file that computes what the refused model did."""

import numpy as np
import pytest

from packager import api
from packager.reference.execute import run
from tests.formats.follow_remedies import FILES, INPUTS
from tests.support.generated import generated_folder


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    needs = ("tensorflow", "keras", "tf_keras", "sklearn", "skl2onnx")
    return generated_folder(tmp_path_factory, "tests.formats.follow_remedies", needs)


@pytest.mark.slow
@pytest.mark.parametrize("form", FILES)
def test_the_remedy_ends_in_a_model_that_runs(followed, form):
    _, made = FILES[form]
    (outputs,) = run(api.load(followed / form / made).source.graph, [INPUTS])
    np.testing.assert_allclose(outputs, np.load(followed / form / "expected.npy"), atol=1e-4)
