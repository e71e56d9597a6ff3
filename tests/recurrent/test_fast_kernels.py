"""The fast forms of the recurrent kernels give the very bits of the plain ones."""

import ctypes
import functools
from dataclasses import replace

import numpy as np
import pytest

from packager.graph.model import Quantization
from packager.graph.operators import problems
from packager.image.writer import write_image
from packager.plan.layouts.recurrent import GateFunction
from packager.plan.lowering.lower import lower
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.target.cores import CORES
from packager.target.instruction_sets import PORTABLE
from tests.support.bare import run_many_in_qemu
from tests.support.graphs import assert_same_outputs, random_case
from tests.support.host import fuzz_on_host, run_on_host, shared_library
from tests.support.plans import random_plan

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM-int8"
FAST_LAYOUTS = {LSTM: "int8_lstm", "SVDF-int8": "int8_svdf", "SVDF-int8-int8_state": "int8_svdf"}


def layouts(graph):
    (layer,) = lower(graph, PORTABLE).layers
    return [variant.layout for variant in layer.variants]


@functools.cache
def trials(name):
    """Every other input has a much larger scale, so that factors shift left and gates saturate."""
    found = []
    for seed in range(30):
        case = random_case(name, seed)
        (source,) = case.graph.inputs
        source.quantization = Quantization.per_tensor(source.scale * (1, 30, 1, 300)[seed % 4], source.zero_point)
        if not problems(case.graph.operators[0]) and layouts(case.graph)[0] == FAST_LAYOUTS[name]:
            found.append((case.graph, case.inputs, run(case.graph, case.inputs, keep_state=True)))
    assert len(found) > 20
    return found


@pytest.mark.slow
@pytest.mark.parametrize("name", FAST_LAYOUTS)
def test_both_variants_in_plain_c(name):
    for seed, (graph, inputs, expected) in enumerate(trials(name)[:12]):
        for variant in (0, 1):
            image = write_image(random_plan(graph, PORTABLE, seed, variant))
            assert_same_outputs(run_on_host(image, inputs, keep_state=True, expected=expected), expected)
    assert fuzz_on_host(write_image(random_plan(graph, PORTABLE, 0, variant=0)), 1, 3000) > 0


@pytest.mark.slow
@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"])
def test_the_fast_variants_on_each_core(core):
    graphs, inputs, expected = zip(*(trial for name in FAST_LAYOUTS for trial in trials(name)), strict=True)
    images = [write_image(random_plan(graph, CORES[core].isa, 0, variant=0)) for graph in graphs]
    run_many_in_qemu(list(zip(images, inputs, strict=True)), core, keep_state=True, expected=expected, trimmed=True)


@pytest.mark.slow
def test_the_fast_variant_is_the_default_and_the_released_one_stays():
    graph, _, _ = trials(LSTM)[0]
    assert layouts(graph) == ["int8_lstm", "integer_lstm"]
    assert all(Planner(graph, core.isa).default().layouts == {"int8_lstm"} for core in CORES.values())


@pytest.mark.parametrize("change", ["a pair past a halfword", "a sum past 23 bits"])
def test_constants_that_cannot_be_paired_keep_the_plain_layout(change):
    case = random_case(LSTM, 0)
    (op,) = case.graph.operators
    fills = {1: -1, 2: -128} if change == "a pair past a halfword" else {13: 2**23}
    for index, value in fills.items():
        op.inputs[index] = replace(op.input(index), data=np.full_like(op.input(index).values, value))
    assert layouts(case.graph) == ["integer_lstm"]


@pytest.mark.parametrize(("function", "single"), [("SIGMOID", "mpk_logisticf"), ("TANH", "mpk_tanhf")])
def test_a_whole_gate_is_activated_as_each_value_would_be(function, single):
    library = ctypes.CDLL(str(shared_library()))
    one_by_one = getattr(library, single)
    one_by_one.restype = ctypes.c_float
    one_by_one.argtypes = [ctypes.c_float]
    random = np.random.default_rng(0)
    edges = np.array([0, 1e-40, 0.25, 40, 80, 88, 104, 1e30, np.inf], np.float32)
    sizes = np.concatenate([edges, np.nextafter(edges, 0), random.uniform(0, 45, 3000), random.exponential(1, 3000)])
    values = np.concatenate([sizes, -sizes, [np.nan]]).astype(np.float32)

    results = np.empty_like(values)
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in (results, values)]
    library.mpk_activate_all(*pointers, len(values), int(GateFunction[function]))
    expected = np.array([one_by_one(value) for value in values], np.float32)
    np.testing.assert_array_equal(results[:-1].view(np.uint32), expected[:-1].view(np.uint32))
    assert np.isnan(results[-1])
