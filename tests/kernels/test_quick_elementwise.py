"""The quick forms of elementwise layers, pools and softmax give the reference's bits on every kind of core.

Each core has arithmetic of its own for these, which the host's portable build does not run.
"""

import functools

import numpy as np
import pytest

from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.cores import CORES
from packager.target.instruction_sets import PORTABLE
from packager.toolchain.loader_kernels import FIRST_LAYOUTS
from tests.support.graphs import GraphBuilder
from tests.support.host import fuzz_on_host
from tests.support.trials import Trial, assert_right_in_qemu, assert_right_on_host

RANDOM = np.random.default_rng(0)
INT8S = np.arange(-128, 128, dtype=np.int8)
INT16S = np.array([-32768, 32767, *range(-30, 30), *RANDOM.integers(-32768, 32768, 66)], np.int16)
SHARES = (1 / 256, -128)


def every_pair(kind, first, second, output, dtype="int16", **options):
    values = INT16S if dtype == "int16" else INT8S
    b = GraphBuilder()
    operands = [b.input((len(values), 1), dtype, first), b.input((len(values),), dtype, second)]
    b.add(kind, operands, quantization=output, **options)
    return b.graph(), [values.reshape(1, -1, 1), values.reshape(1, -1)]


def prelu(source, slopes, output):
    b = GraphBuilder()
    b.add("PRELU", [b.input((256, 64), "int8", source), b.constant(INT8S[3::4], "int8", slopes)], quantization=output)
    return b.graph(), [np.tile(INT8S.reshape(1, -1, 1), 64)]


def unary(kind, values, source, dtype, output, **options):
    b = GraphBuilder()
    b.add(kind, [b.input(values.shape, values.dtype.name, source)], dtype, output, **options)
    return b.graph(), [values[np.newaxis]]


def quantizing(scale, dtype, zero_point=0):
    """Ties with the floats on either side, values of every size, and odd ones."""
    steps = RANDOM.integers(np.iinfo(dtype).min - 9, np.iinfo(dtype).max + 9, 400)
    with np.errstate(over="ignore"):
        ties = ((np.concatenate([steps, np.arange(-4, 4)]) + 0.5) * scale).astype(np.float32)
        near_ties = (ties.view(np.int32)[:, np.newaxis] + np.arange(-3, 4, dtype=np.int32)).view(np.float32)
        sizes = (RANDOM.normal(size=1000) * scale * 2.0 ** RANDOM.integers(-6, 34, 1000)).astype(np.float32)
    odd = np.array([0, -0.0, np.nan, np.inf, -np.inf, 1e-42, -3e38], np.float32)
    return unary("QUANTIZE", np.concatenate([near_ties.ravel(), sizes, odd]), None, dtype, (scale, zero_point))


def softmax(pixels, channels, scale, spread=128):
    values = RANDOM.integers(-spread, spread, (pixels, channels)).astype(np.int8)
    return unary("SOFTMAX", values, (scale, 0), "int8", SHARES, beta=1.0)


def float_pool(kind, activation):
    values = RANDOM.choice(np.array([-np.inf, -9, -1, -0.5, 0, 0.5, 2, 7, np.nan], np.float32), (5, 6, 7))
    options = {"padding": "SAME", "stride_h": 1, "stride_w": 2, "filter_height": 2, "filter_width": 2}
    b = GraphBuilder()
    b.add(kind, [b.input((1, *values.shape))], fused_activation_function=activation, **options)
    return b.graph(), [values[np.newaxis]]


# By the layout that each must get.
CASES = {
    "sum_int16": [
        every_pair("ADD", (0.3, 0), (0.11, 0), (0.35, 0)),
        every_pair("ADD", (0.5, 0), (0.5, 0), (1.0, 0), fused_activation_function="RELU"),
        every_pair("SUB", (0.25, 0), (1.0, 0), (0.5, 0)),
        every_pair("SUB", (0.7, 0), (0.0001, 0), (0.001, 0)),
    ],
    "product_int16": [
        every_pair("MUL", (0.003, 0), (0.011, 0), (0.9, 0)),
        every_pair("MUL", (0.5, 0), (0.25, 0), (1.0, 0), fused_activation_function="RELU"),
        every_pair("MUL", (1.0, 0), (0.75, 0), (1.0, 0)),
    ],
    "arithmetic": [every_pair("ADD", (0.001, 0), (0.001, 0), (0.001, 0), fused_activation_function="RELU6")],
    "sum_int8": [
        every_pair("ADD", (0.3, 5), (0.11, -9), (0.2, 3), "int8"),
        every_pair("SUB", (0.5, 5), (0.25, -9), (1.0, 3), "int8", fused_activation_function="RELU6"),
    ],
    "product_int8": [
        every_pair("MUL", (0.03, 5), (0.11, -9), (0.2, 3), "int8"),
        every_pair("MUL", (0.03, 5), (0.11, -9), (0.2, 3), "int8", fused_activation_function="RELU6"),
    ],
    "prelu_int8": [prelu((0.1, 7), (0.004, -20), (0.06, -60)), prelu((1.0, -128), (0.125, 0), (2.0, 0))],
    "slopes_int16": [
        unary("LEAKY_RELU", INT16S, (0.01, 0), "int16", (0.003, 0), alpha=0.2),
        unary("LEAKY_RELU", INT16S, (1.0, 0), "int16", (1.0, 0), alpha=0.25),
        unary("RELU", INT16S, (0.01, 0), "int16", (0.007, 0)),
        unary("QUANTIZE", INT16S, (0.001, 0), "int8", (0.05, -128)),
        unary("QUANTIZE", INT16S, (0.001, 0), "int8", (0.17, -9)),
    ],
    "requantize": [unary("LEAKY_RELU", INT16S, (1.0, 0), "int16", (1.0, 0), alpha=-0.25)],
    "quantize": [
        *(quantizing(scale, "int8", -7) for scale in (1.0, 1 / 255, 0.0937, 1.9999999, 1e-32, 1e33)),
        *(quantizing(scale, "int16") for scale in (0.25, 3.1e-5)),
    ],
    "softmax": [softmax(1, 63, 0.03), softmax(20, 3, 0.2), softmax(30, 2, 0.011)],
    "tabled_softmax": [softmax(40, 3, 0.1), softmax(4, 200, 0.02), softmax(9, 9, 0.9, 8), softmax(2, 3000, 0.001, 3)],
    "float_pool": [float_pool("MAX_POOL_2D", "NONE"), float_pool("MAX_POOL_2D", "RELU_N1_TO_1")],
}


@functools.cache
def trials(layout):
    found = []
    for graph, inputs in CASES[layout]:
        plan = Planner(prepare(graph), PORTABLE).fastest()
        assert plan.layouts == {layout}
        found.append(Trial.of(plan, inputs, run(graph, inputs)))
    return found


@pytest.mark.parametrize("layout", CASES)
def test_in_portable_c(layout):
    assert_right_on_host(trials(layout))


@pytest.mark.slow
@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"])
def test_on_cores(core):
    assert CORES[core].isa.runs(PORTABLE.name)
    assert_right_in_qemu([trial for layout in CASES for trial in trials(layout)], core)


@pytest.mark.parametrize("layout", sorted(CASES.keys() - FIRST_LAYOUTS))
def test_a_new_layout_is_harmless_when_damaged_and_has_a_fallback(layout):
    assert fuzz_on_host(trials(layout)[0].image, seed=5, count=300) > 0
    graph, _ = CASES[layout][0]
    assert Planner(prepare(graph), PORTABLE, PlanRequest(layouts=FIRST_LAYOUTS)).default().layouts <= FIRST_LAYOUTS
