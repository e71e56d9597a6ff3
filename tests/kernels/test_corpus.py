"""Every corpus case meets its bound on the emulated Cortex-M4, and the integer ones on the Cortex-M0+ and RV32 too."""

import functools

import pytest

from packager.formats.keras.reader import read_keras
from packager.formats.tflite.reader import read_tflite
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.simplify.fuse import fuse
from packager.simplify.prepare import prepare
from packager.target.cores import CORES
from tests.support import corpus
from tests.support.bare import run_in_unicorn

pytestmark = pytest.mark.slow

CASES = [case for case in corpus.cases() if case != "person_detect_vela"]  # which holds a custom operator
QUICK_COST = 5e6  # estimated instructions for all samples; at least two are run


@functools.lru_cache(maxsize=1)
def read(case):
    path = corpus.model_path(case)
    return prepare(read_tflite(path)) if path.suffix == ".tflite" else fuse(prepare(read_keras(path)))


def assert_meets_bound(case, core):
    plan = Planner(read(case), CORES[core].isa).default()
    count = max(2, int(QUICK_COST / plan.cost))
    inputs, expected = ([array[:count] for array in arrays] for arrays in corpus.vectors(case))
    corpus.assert_within_bound(case, run_in_unicorn(write_image(plan), core, inputs).outputs, expected)


@pytest.mark.parametrize("case", CASES)
def test_case_meets_its_bound(case):
    assert_meets_bound(case, "cortex-m4")
    if any(op.output.dtype != "float32" for op in read(case).operators if op.outputs):
        assert_meets_bound(case, "cortex-m0plus")
        assert_meets_bound(case, "rv32imc")
