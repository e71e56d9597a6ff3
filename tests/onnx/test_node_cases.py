"""ONNX's own node tests give the right values, or are refused for one of the reasons that the manual states."""

import re

import pytest

from packager.errors import UnsupportedError
from packager.formats.onnx.operators.registry import CONVERTERS
from packager.image.writer import write_image
from packager.reference.execute import Reference
from packager.reference.samples import stack_samples
from packager.target.instruction_sets import ARMV7EM
from tests.onnx.models import assert_close, graph_of
from tests.onnx.node_cases import cases_by_operator, forms, has_short_floats
from tests.support.host import run_on_host
from tests.support.plans import random_plan

pytestmark = pytest.mark.slow

# Why a case may fail to run with any input computed at run time.
FOR_ANY_OPERATOR = "is of the type|the type \\w+ is not supported|is empty|more than 5 dimensions|larger than 2\\^23"
FOR_SOME_OPERATORS = {
    "Attention MaxPool": "its output [13] is not",
    "ConvTranspose": "3 spatial axes",
    "AveragePool": "is ambiguous",
    "BatchNormalization Dropout": "training mode",
    "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor ConstantOfShape Mod Range": "must be constant",
    "CastLike DequantizeLinear QuantizeLinear": "4 bits|must have one scale|to uint16",
    "Einsum": "diagonal",
    "Pow": "its exponent must be|must be a float",
    "Resize": "tf_crop_and_resize",
    "ScatterElements ScatterND": "reduction=",
    "SplitToSequence": "is a sequence",
    "TopK": "must choose one value",
}
WITHOUT_NODE_TESTS = [
    "ConcatFromSequence",
    "Erfc",
    "SequenceAt",
    "SequenceConstruct",
    "SequenceEmpty",
    "SequenceLength",
]
TESTED = [kind for kind in CONVERTERS if "." not in kind and kind not in WITHOUT_NODE_TESTS]


def may_be_refused(kind, message):
    own = [reason for kinds, reason in FOR_SOME_OPERATORS.items() if kind in kinds.split()]
    return re.search("|".join([FOR_ANY_OPERATOR, *own]), message)


def tolerance_for(case):
    return 2e-2 if has_short_floats(case) else 1e-4


@pytest.mark.parametrize("kind", TESTED)
def test_each_form_is_right_or_refused(kind):
    assert cases_by_operator()[kind]
    for case in cases_by_operator()[kind]:
        refusal = None
        has_run = not case.model.graph.input
        for form in forms(case):
            try:
                graph = graph_of(form.model)
            except UnsupportedError as error:
                refusal = str(error) if form.inputs else refusal
                continue
            assert_close(Reference(graph).invoke(form.inputs), form.expected, tolerance_for(case), case.name)
            has_run = has_run or bool(form.inputs)
        # One that spells its operator out may use others, which we do not claim.
        assert has_run or "_expanded" in case.name or may_be_refused(kind, refusal), f"{case.name}: {refusal}"


def first_form_that_runs(case):
    for form in forms(case):
        try:
            return form, graph_of(form.model)
        except UnsupportedError:
            continue
    return None, None


@pytest.mark.parametrize("kind", TESTED)
def test_the_runtime_gives_the_same(kind):
    """For a few cases of each operator, spread over them all."""
    cases = [case for case in cases_by_operator()[kind] if "_expanded" not in case.name]
    for case in cases[:: max(len(cases) // 3, 1)]:
        form, graph = first_form_that_runs(case)
        if form and form.inputs:
            image = write_image(random_plan(graph, ARMV7EM, seed=0))
            actual = run_on_host(image, stack_samples([form.inputs]))
            assert_close(actual, stack_samples([form.expected]), tolerance_for(case), case.name)
