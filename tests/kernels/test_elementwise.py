"""The elementwise kernels where random operators seldom go: every input, odd floats, every broadcast, and rings."""

import itertools

import numpy as np
import pytest

from packager.errors import UnsupportedError
from packager.image.self_test import probe_counts
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.instruction_sets import PORTABLE, X64
from tests.support.bare import run_in_unicorn
from tests.support.graphs import GENERATORS, GraphBuilder, assert_same_outputs, random_case
from tests.support.graphs.cases import RandomBuilder
from tests.support.host import fuzz_on_host, run_on_host
from tests.support.plans import random_plan

EVERY_INT8 = np.arange(-128, 128, dtype=np.int8)
SIZES = [
    *(0, 1e-42, 1e-20, 0.3, 0.49999997, 0.5, 1, 1.5, 2.5, 3, 20, 89, 127.5),
    *(8388607.5, 2**23 + 1, 2**31, 1e30, np.inf),
]
ODD_FLOATS = np.array([np.nan, *SIZES, *np.negative(SIZES)], np.float32)


def assert_runs_right(graph, inputs, plan=None):
    plan = plan or Planner(prepare(graph), PORTABLE).smallest()
    expected = run(graph, inputs)
    assert_same_outputs(run_on_host(write_image(plan), inputs, expected=expected), expected)
    return plan


def random_inputs(b):
    return [b.values((2, *tensor.shape), tensor.dtype) for tensor in b.inputs]


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE"])
def test_every_pair_of_int8_values(kind):
    for seed in range(8):
        (op,) = random_case(f"{kind}-int8", seed).graph.operators
        b = GraphBuilder()
        column = b.input((256, 1), "int8", op.input(0).quantization)
        row = b.input((256,), "int8", op.input(1).quantization)
        b.add(kind, [column, row], quantization=op.output.quantization, **op.options)
        assert_runs_right(b.graph(), [EVERY_INT8.reshape(1, 256, 1), EVERY_INT8[None]])


@pytest.mark.parametrize("kind", ["RELU6", "ABS", "LEAKY_RELU", "LOGISTIC", "TANH", "RSQRT"])
def test_every_int16_value(kind):
    for seed in range(3):
        (op,) = random_case(f"{kind}-int16", seed).graph.operators
        b = GraphBuilder()
        source = b.input((65536,), "int16", op.input(0).quantization)
        b.add(kind, [source], quantization=op.output.quantization, **op.options)
        assert_runs_right(b.graph(), [np.arange(-32768, 32768, dtype=np.int16)[None]])


@pytest.mark.parametrize("core", ["host", "cortex-m0plus", "cortex-m4", "rv32imc"])
def test_zeros_ties_infinities_and_nan(core):
    b = GraphBuilder()
    row = b.input(ODD_FLOATS.shape)
    column = b.input((len(ODD_FLOATS), 1))
    unary = "RELU RELU6 ABS NEG SQUARE FLOOR CEIL ROUND HARD_SWISH SQRT RSQRT EXP LOG LOGISTIC TANH ELU GELU"
    outputs = [b.add(kind, [row]) for kind in unary.split()]
    outputs += [b.add("LEAKY_RELU", [row], alpha=0.1), b.add("GELU", [row], approximate=True)]
    outputs += [b.add("CAST", [row], dtype) for dtype in ("int8", "int32", "bool")]
    outputs += [b.add("QUANTIZE", [row], dtype, (1, 3)) for dtype in ("int8", "uint8", "int16")]
    outputs += [b.add(kind, [row, column]) for kind in ("ADD", "SUB", "MUL", "DIV", "PRELU", "MINIMUM", "MAXIMUM")]
    sums = b.add("ADD", [row, column])
    outputs += [b.add(kind, [sums, b.constant(0)]) for kind in ("REDUCE_MAX", "REDUCE_MIN")]
    outputs += [b.add(kind, [sums, b.constant(1)], "int32") for kind in ("ARG_MAX", "ARG_MIN")]
    graph = b.graph(outputs)
    inputs = [ODD_FLOATS[None], ODD_FLOATS[None, :, None]]
    image = write_image(Planner(prepare(graph), PORTABLE).fastest())
    actual = run_on_host(image, inputs) if core == "host" else run_in_unicorn(image, core, inputs).outputs
    assert_same_outputs(actual, run(graph, inputs))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_every_way_to_broadcast_five_axes(dtype):
    """Each axis is whole in both operands, or in one of them. The types share the ways out between them."""
    all_ways = list(itertools.product(("ab", "a", "b"), repeat=5))
    ways = all_ways[["int8", "int16", "float32"].index(dtype) :: 3]
    b = RandomBuilder(np.random.default_rng(1))
    for way in ways:
        shapes = [[size if name in has else 1 for size, has in zip((2, 3, 2, 2, 3), way, strict=True)] for name in "ab"]
        quantization = b.quantization(dtype, 0.01)
        second = b.pick(b.source, b.random_constant)(shapes[1], dtype, quantization)
        b.add("SUB", [b.source(shapes[0], dtype, quantization), second])
    assert_runs_right(b.graph([op.output for op in b.operators]), random_inputs(b))


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_every_set_of_axes_to_reduce(dtype):
    b = RandomBuilder(np.random.default_rng(2))
    for shape in (2, 3, 2, 4, 3), (1, 3, 1, 2):
        source = b.source(shape, dtype)
        for count in range(len(shape) + 1):
            for axes in itertools.combinations(range(len(shape)), count):
                for kind in ("MEAN", "REDUCE_MAX"):
                    b.add(kind, [source, b.constant(axes)])
        for axis in range(len(shape)):
            b.add("ARG_MIN", [source, b.constant(axis)], b.pick("int32", "int64"))
    assert_runs_right(b.graph([op.output for op in b.operators]), random_inputs(b))


def random_chain(b):
    """From floats to some type, through a few layers in it, and out again or down to one pixel."""
    dtype = b.pick("int8", "int16", "float32")
    shape = (1, b.between(2, 9), *b.shape(1, 2, 5))
    quantization = b.quantization(dtype, 0.05 if dtype == "int8" else 2e-4)
    x = b.source(shape, "float32")
    x = b.add("QUANTIZE", [x], dtype, quantization) if quantization else x
    for _ in range(b.between(2, 5)):
        others = [b.pick(b.source, b.random_constant)([b.pick(1, size) for size in shape], dtype, quantization)]
        if b.flag():
            others = [b.add(b.pick("MEAN", "REDUCE_MIN"), [x, b.constant([b.pick(-1, 2)])], keep_dims=True)]
        x = b.add(b.pick("ADD", "SUB", "MUL", "MAXIMUM"), b.pick([x, *others], [*others, x]))
        x = b.add("ABS", [x]) if b.flag() else x
    x = b.add("DEQUANTIZE", [x], "float32") if quantization and b.flag() else x
    if b.flag():
        b.add(b.pick("SUM", "REDUCE_MAX"), [x, b.constant(b.pick([1], [1, 2], [1, -1]))])
    elif x.dtype == "float32":
        b.add(b.pick("LOG_SOFTMAX", "L2_NORMALIZATION"), [x])
    return b.graph()


@pytest.mark.slow
def test_chains_stream_through_rings():
    streamed = []
    for seed in range(60):
        b = RandomBuilder(np.random.default_rng(seed))
        graph = random_chain(b)
        plan = assert_runs_right(graph, random_inputs(b), random_plan(prepare(graph), X64, seed))
        if plan.streamed:
            streamed.append(plan)
    assert len(streamed) > 30
    assert all(fuzz_on_host(write_image(plan), seed=3, count=300) for plan in streamed[:10])


def test_integer_body_between_float_edges_is_checked_exactly():
    b = GraphBuilder()
    scaled = b.add("SUB", [b.add("DIV", [b.input((1, 4, 4, 3)), b.constant(3, "float32")]), b.constant(1, "float32")])
    b.add("DEQUANTIZE", [b.add("RELU6", [b.add("QUANTIZE", [scaled], "int8", (0.01, 0))])], "float32")
    assert not probe_counts(Planner(prepare(b.graph()), PORTABLE).default())


@pytest.mark.parametrize("name", [name for name in GENERATORS if name.startswith(("ABS", "SOFTMAX-f", "DEQUANTIZE"))])
def test_runs_in_place(name):
    graphs = (prepare(random_case(name, seed).graph) for seed in range(20))
    graph = next(graph for graph in graphs if graph.inputs[0].nbytes >= 16)  # a tiny input is kept
    plan = Planner(graph, PORTABLE).smallest()
    source, output = (plan.placements[tensor] for tensor in (*plan.graph.inputs, *plan.graph.outputs))
    assert output.offset <= source.offset < output.offset + output.nbytes


def test_too_many_rows_to_broadcast_are_refused():
    b = GraphBuilder()
    b.add("ADD", [b.input((65537, 2)), b.input((2,))])
    with pytest.raises(UnsupportedError, match="more than 65535 rows"):
        Planner(prepare(b.graph()), PORTABLE)
