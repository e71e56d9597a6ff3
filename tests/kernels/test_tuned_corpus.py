"""The corpus's int8 models on each tuned core in QEMU, with the default plan and the smallest."""

import pytest

from packager.formats.tflite.reader import read_tflite
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.simplify.prepare import prepare
from packager.target.cores import CORES
from tests.support import corpus
from tests.support.bare import run_many_in_qemu

pytestmark = pytest.mark.slow

CASES = ["kws_int8", "vww_int8", "resnet_int8", "ad01_int8", "wakeword_int8", "micro_speech", "person_detect"]


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"])
@pytest.mark.parametrize("case", CASES)
def test_tuned_layouts_alone_give_the_stored_outputs(case, core):
    planner = Planner(prepare(read_tflite(corpus.model_path(case))), CORES[core].isa)
    plans = [planner.default(), planner.smallest()]
    assert not any(plan.layouts & {"convolution", "add"} for plan in plans)
    inputs, expected = ([array[:2] for array in arrays] for arrays in corpus.vectors(case))
    for result in run_many_in_qemu([(write_image(plan), inputs) for plan in plans], core):
        corpus.assert_within_bound(case, result.outputs, expected)
