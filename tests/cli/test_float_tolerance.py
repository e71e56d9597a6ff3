"""How far `validate` lets a board's floats differ from the reference's."""

import numpy as np
import pytest

from packager.graph.model import Tensor
from packager.measure.differences import allowed_error, first_wrong


@pytest.mark.parametrize(
    ("largest", "error", "passes"),
    [(200, 1e-2, True), (200, 3e-2, False), (0.01, 9e-5, True), (0.01, 2e-4, False), (np.inf, 2e-4, False)],
)
def test_a_small_value_may_carry_the_rounding_of_its_tensors_large_ones(largest, error, passes):
    wanted = np.array([0, -largest, np.nan], np.float32)
    got = wanted + np.array([error, 0, 0], np.float32)
    allowed = allowed_error(Tensor("y", (3,), "float32"), wanted, set())
    assert (first_wrong(got, wanted, allowed) is None) == passes
