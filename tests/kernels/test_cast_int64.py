"""Casts at the edges of int64, which the random graphs do not reach."""

import numpy as np
import pytest

from packager.graph.emitter import Emitter
from packager.graph.model import Tensor
from packager.image.writer import write_image
from packager.reference.execute import run
from packager.target.instruction_sets import ARMV6M
from tests.support.bare import run_in_unicorn
from tests.support.host import run_on_host
from tests.support.plans import random_plan

LOWEST = -(2**63)
HIGHEST = 2**63 - 1
# Halfway between two floats, and just beyond halfway by a bit that the first halving drops.
TIES = [2**40 + 2**16, 2**40 + 2**16 + 1, 2**40 + 3 * 2**16]
INTEGERS = [0, -1, 2**31, -(2**31) - 1, 2**32, LOWEST, HIGHEST, *TIES, *(-tie for tie in TIES)]
FLOATS = [-0.9, 2.5, 2.0**31, -(2.0**31), -3 * 2.0**40, 2.0**62, 2.0**63, -1e30, np.inf, np.nan]
CASES = [
    ("int64", "float32", INTEGERS, np.array(INTEGERS).astype(np.float32).tolist()),
    ("int64", "bool", INTEGERS, [number != 0 for number in INTEGERS]),
    ("float32", "int64", FLOATS, [0, 2, 2**31, -(2**31), -3 * 2**40, 2**62, HIGHEST, LOWEST, HIGHEST, 0]),
]


@pytest.mark.parametrize(("source_type", "result_type", "values", "expected"), CASES)
def test_extreme_values(source_type, result_type, values, expected):
    emitter = Emitter()
    source = Tensor("source", (1, len(values)), source_type)
    graph = emitter.graph([source], [emitter.emit("CAST", source, dtype=result_type)])
    inputs = [np.array([values], source_type)]
    image = write_image(random_plan(graph, ARMV6M, seed=0))
    assert run(graph, inputs)[0].tolist() == [expected]
    assert run_on_host(image, inputs)[0].tolist() == [expected]
    assert run_in_unicorn(image, "cortex-m0plus", inputs).outputs[0].tolist() == [expected]
