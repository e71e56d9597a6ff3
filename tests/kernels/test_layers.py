"""Movement, int16, float and recurrent layers inside networks: streamed, paged, overlapped, and at their extremes."""

import itertools
import random

import numpy as np
import pytest

from packager.graph.operators.recurrent import ACTIVATIONS, GATES
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.instruction_sets import PORTABLE
from tests.support.graphs import assert_same_outputs, random_case
from tests.support.graphs.cases import RandomBuilder
from tests.support.host import fuzz_on_host, run_on_host
from tests.support.mixed_networks import mixed_network
from tests.support.plans import random_plan
from tests.support.speed import mostly_slow

TYPES = ("int8", "int16", "float32")


def builder(seed=0):
    return RandomBuilder(np.random.default_rng(seed))


def samples(b, graph, count=2):
    return [b.values((count, *tensor.shape[1:]), tensor.dtype) for tensor in graph.inputs]


def assert_plan_is_right(graph, inputs, plan=None, keep_state=False):
    """Against the reference. Returns the plan, which by default is the smallest."""
    plan = plan or Planner(graph, PORTABLE).smallest()
    expected = run(graph, inputs, keep_state)
    outputs = run_on_host(
        write_image(plan), inputs, keep_state=keep_state, page_bytes=plan.page_bytes, expected=expected
    )
    assert_same_outputs(outputs, expected)
    return plan


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("seed", mostly_slow(range(40)))
def test_random_schedule(seed, dtype):
    graph, inputs = mixed_network(seed, dtype)
    plan = random_plan(graph, PORTABLE, seed, page_bytes=random.Random(seed).choice([0, 0, 64, 2048]))
    assert_plan_is_right(graph, inputs, plan)
    if seed < 4:
        assert fuzz_on_host(write_image(plan), seed, 200) > 0


def test_upsampling_and_joining_stream():
    b = builder()
    coarse = b.source((1, 16, 16, 8), "float32")
    fine = b.source((1, 32, 32, 1), "float32")
    joined = b.add("CONCATENATION", [b.add("RESIZE_NEAREST_NEIGHBOR", [coarse, b.constant([32, 32])]), fine], axis=3)
    b.add("CONV_2D", [joined, b.random_constant((1, 3, 3, 9), "float32")], stride_h=1, stride_w=1)
    plan = assert_plan_is_right(b.graph(), samples(b, b.graph()))
    assert plan.arena_bytes < joined.nbytes


def test_slice_takes_its_inputs_place():
    b = builder()
    source = b.source((1, 100, 8), "int8")
    b.add("SLICE", [source, b.constant([0, 3, 0]), b.constant([1, 97, 8])])
    assert assert_plan_is_right(b.graph(), samples(b, b.graph())).arena_bytes < source.nbytes + 100


@pytest.mark.slow
def test_more_parts_than_a_layer_has_inputs():
    b = builder()
    parts = b.add("UNPACK", [b.source((1, 2, 300), "int16")], outputs=300, axis=2)
    b.add("PACK", parts[::-1], axis=2)
    assert_plan_is_right(b.graph(), samples(b, b.graph()))


@pytest.mark.parametrize("dtype", ["int64", "bool"])
def test_rare_types_move(dtype):
    b = builder()
    padded = b.add("PAD", [b.source((1, 3, 5), dtype), b.constant([[0, 0], [1, 2], [2, 0]])])
    b.add("TRANSPOSE", [b.add("CONCATENATION", [padded, padded], axis=2), b.constant([0, 2, 1])])
    assert_plan_is_right(b.graph(), samples(b, b.graph()))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_computed_indices_are_clamped(dtype):
    b = builder()
    limits = np.iinfo(dtype)
    indices = np.array([[limits.min, -1, 0, 2, 4, 5, limits.max // 2 + 1, limits.max]], dtype)
    b.add("GATHER", [b.constant(range(10, 15), "int16"), b.source(indices.shape, dtype)], "int16")
    (picked,) = run_on_host(write_image(Planner(b.graph(), PORTABLE).default()), [indices])
    assert picked.tolist() == [[10, 10, 10, 12, 14, 14, 14, 14]]


@pytest.mark.parametrize("level", [-32768, 32767])
def test_int16_sums_pass_32_bits(level):
    b = builder()
    source = b.source((1, 300, 300, 1), "int16", (1.0, 0))
    pooled = b.add(
        "AVERAGE_POOL_2D", [source], padding="VALID", stride_h=1, stride_w=1, filter_height=300, filter_width=299
    )
    weights = b.constant(np.full((1, source.size), -128), "int8", (1.0, 0))
    summed = b.add("FULLY_CONNECTED", [source, weights], quantization=(2.0**24, 0))
    assert_plan_is_right(b.graph([pooled, summed]), [np.full(source.shape, level, "int16")])


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_product_with_a_constant_matrix_pages(dtype):
    b = builder()
    matrix = b.random_constant((32, 64), dtype, b.quantization(dtype, 0.001))
    b.add("BATCH_MATMUL", [b.source((1, 5, 32), dtype), matrix])
    plan = Planner(b.graph(), PORTABLE, PlanRequest(page_bytes=64)).default()
    assert assert_plan_is_right(b.graph(), samples(b, b.graph()), plan).page_bytes < matrix.nbytes / 8


@pytest.mark.parametrize("cell", ["simple", "lstm", "gru", "gru_reset_after"])
@pytest.mark.parametrize(("sequences", "backwards"), list(itertools.product([False, True], repeat=2)))
def test_keras_recurrent_layer(cell, sequences, backwards):
    for seed, activation in enumerate(ACTIVATIONS):
        b = builder([seed, len(cell), sequences, backwards])
        kind = cell.split("_")[0]
        steps, features, units = b.shape(3, 3, 9)
        rows = GATES[kind] * units

        def dense(source, outputs, b=b):
            weights = b.random_constant((outputs, source.shape[-1]), "float32", limits=(-0.4, 0.4))
            return b.add("FULLY_CONNECTED", [source, weights], keep_num_dims=True)

        shapes = (rows, features), (rows, units), (rows,), (rows,)
        weights = [b.random_constant(shape, "float32", limits=(-0.4, 0.4)) for shape in shapes]
        options = {"cell": kind, "reset_after": cell != kind, "return_sequences": sequences, "go_backwards": backwards}
        options |= {"activation": activation, "recurrent_activation": b.pick(*ACTIVATIONS[2:])}
        dense(b.add("RECURRENT", [dense(b.source((1, steps, 3), "float32"), features), *weights], **options), 2)
        plan = assert_plan_is_right(b.graph(), samples(b, b.graph()), random_plan(b.graph(), PORTABLE, seed))
    assert fuzz_on_host(write_image(plan), 1, 200) > 0


@pytest.mark.parametrize("name", ["SVDF-int8", "SVDF-int8-int8_state", "SVDF-float32"])
def test_svdf_pages_unit_by_unit(name):
    for seed in range(3):
        case = random_case(name, seed)
        plan = Planner(prepare(case.graph), PORTABLE, PlanRequest(page_bytes=4)).default()
        assert_plan_is_right(plan.graph, case.inputs, plan, keep_state=True)
        assert plan.page_bytes == plan.layers[0].variant.block_bytes


@pytest.mark.parametrize(
    "name", ["SVDF-int8", "UNIDIRECTIONAL_SEQUENCE_LSTM-int8", "TRANSPOSE_CONV-int8-variable_shape"]
)
def test_constant_input_that_cannot_be_folded(name):
    case = random_case(name, 1)
    source = case.graph.inputs.pop(0)
    source.data = builder().values(source.shape, source.dtype)
    case.graph.inputs.append(builder().input((1, 1), "int8"))
    inputs = [*case.inputs[1:], np.zeros((len(case.inputs[0]), 1), "int8")]
    assert_plan_is_right(case.graph, inputs, keep_state=case.keep_state)


def test_streaming_buffer_is_neither_read_nor_assigned_by_a_copy():
    b = builder()
    source = b.source((1, 3, 8), "int8")
    state = b.state((1, 20, 8), "int8", source.quantization)
    joined = b.add("CONCATENATION", [b.add("READ_VARIABLE", [state]), source], axis=1)
    b.add(
        "ASSIGN_VARIABLE", [state, b.add("SLICE", [joined, b.constant([0, 3, 0]), b.constant(state.shape)])], outputs=0
    )
    graph = b.graph([joined])
    plan = assert_plan_is_right(graph, samples(b, graph, 20), keep_state=True)
    assert [planned.layer.kind for planned in plan.layers] == ["CONCATENATION", "SLICE"]


@pytest.mark.parametrize("seed", mostly_slow(range(80)))
def test_variables_read_and_assigned_in_any_order(seed):
    b = builder(seed)
    shape = (1, 4, 32)
    values = [b.source(shape, "int16")]
    states = [b.state(shape, "int16", values[0].quantization, b.values(shape, "int16")) for _ in range(2)]

    def halves():
        return [b.add("SLICE", [recent(), b.constant([0, 0, 16]), b.constant([1, 4, 16])]) for _ in range(2)]

    def recent():
        return b.pick(*values[-4:], values[-1])

    steps = (
        lambda: b.add("READ_VARIABLE", [b.pick(*states)]),
        lambda: b.add("ASSIGN_VARIABLE", [b.pick(*states), recent()], outputs=0),
        lambda: b.add("RESHAPE", [recent(), b.constant(shape)]),
        lambda: b.add("REVERSE_V2", [recent(), b.constant([b.between(1, 2)])]),
        lambda: b.add("CONCATENATION", halves(), axis=2),
    )
    for _ in range(12):
        values += filter(None, [b.pick(*steps, *steps[:2])()])
    seen = b.add("CONCATENATION", [values[0], recent(), b.pick(*values), b.add("READ_VARIABLE", states[:1])], axis=2)
    another = recent()
    graph = b.graph([seen, another] if b.flag() else [seen])
    assert_plan_is_right(graph, samples(b, graph, 4), random_plan(graph, PORTABLE, seed), keep_state=True)
