"""Every operator and type gives what TFLite Micro gives or, where that cannot judge, LiteRT."""

import numpy as np
import pytest

from packager.formats.tflite.writer import write_tflite
from packager.graph.model import Operator
from packager.graph.operators import can_evaluate, infer_shapes, problems
from packager.graph.operators.registry import RULES
from packager.reference.execute import KERNELS, evaluate, run
from tests.support.graphs import GENERATORS, GraphBuilder, assert_same_outputs, random_case
from tests.support.graphs.host import HOST_CASES, host_case
from tests.support.oracles import run_in_litert, run_in_tflite_micro

ORACLES = {"tflite-micro": run_in_tflite_micro, "litert": run_in_litert}
EVERY_INT8 = np.arange(-128, 128, dtype=np.int8)[np.newaxis]


def assert_like_tflite_micro(builder, inputs):
    graph = builder.graph()
    assert_same_outputs(run(graph, inputs), run_in_tflite_micro(write_tflite(graph), inputs))


@pytest.mark.parametrize("name", GENERATORS)
def test_random_graphs(name):
    for seed in range(12):
        case = random_case(name, seed)
        assert [problem for op in case.graph.operators for problem in problems(op)] == [], seed
        expected = ORACLES[case.oracle](write_tflite(case.oracle_graph), case.inputs, case.keep_state)
        assert_same_outputs(run(case.graph, case.inputs, case.keep_state), expected)


def test_every_rule_has_a_generator_for_each_activation_type():
    covered = {(kind, dtype) for _, kind, dtype, _ in GENERATORS.values()}
    # RECURRENT and SCAN are tested against Keras and loops. A stream's are tested against whole windows.
    # Those for audio have their oracles in tests/audio/.
    own_kinds = {"RECURRENT", "SCAN", "INTAKE", "SLIDE", "GATE", "MICROFRONTEND", "SPECTROGRAM", "WAKE_WORD"}
    own_kinds |= {"DECODE_FOMO", "DECODE_YOLO"}  # in tests/answers/
    own_kinds |= {"TREE_ENSEMBLE", "IMPUTE"}  # against onnxruntime, in tests/scikit_learn/
    for rule in (rule for rule in RULES.values() if rule.types and rule.kind not in own_kinds):
        outputs = {signature.split()[-1] for signature in rule.types} & {"int8", "int16", "float32"}
        needed = {"int8"} if rule.kind == "DEQUANTIZE" else outputs or {"int8"}
        lacking = [dtype for dtype in needed if (rule.kind, dtype) not in covered]
        assert not lacking, f"write a @generator for {rule.kind} in tests/support/graphs/"


def test_every_rule_that_a_device_runs_has_a_reference_kernel():
    lacking = [kind for kind, rule in RULES.items() if rule.types and kind not in KERNELS]
    assert not lacking, "add it to the KERNELS of a module in packager/reference/"


@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL", "RELU", "ABS", "LEAKY_RELU", "QUANTIZE"])
@pytest.mark.parametrize("scales", [(0.03, 0.02), (0.07, 0.02), (0.09, 0.06), (0.7, 0.2), (0.05, 0.02)])
def test_ties_fall_as_with_factors_formed_in_float64(kind, scales):
    builder = GraphBuilder()
    operands = [builder.input((1, 256), "int8", (scales[0], 0))]
    if kind in ("ADD", "SUB", "MUL"):
        operands.append(builder.constant([1], "int8", (1.0, 0)))
    builder.add(kind, operands, quantization=(scales[1], 0), **({"alpha": 0.2} if kind == "LEAKY_RELU" else {}))
    assert_like_tflite_micro(builder, [EVERY_INT8])


@pytest.mark.parametrize("scales", [(0.3, 0.1, 0.02), (0.7, 0.1, 0.02), (0.5, 0.09, 0.03), (0.1, 0.1, 0.004)])
def test_ties_in_svdf(scales):
    state_scale, time_scale, output_scale = scales
    builder = GraphBuilder()
    operands = [
        builder.input((1, 1), "int8", (0.3, 0)),
        builder.constant([[1]], "int8", (0.5, 0)),
        builder.constant([[1]], "int16", (time_scale, 0)),
        builder.constant([0], "int32", (state_scale * time_scale, 0)),
        builder.state((1, 1), "int16", (state_scale, 0)),
    ]
    builder.add("SVDF", operands, quantization=(output_scale, 0), rank=1)
    assert_like_tflite_micro(builder, [EVERY_INT8[:, ::3].T])


def test_hard_swish_at_scales_where_float32_would_round_a_multiplier_otherwise():
    builder = GraphBuilder()
    builder.add("HARD_SWISH", [builder.input((1, 256), "int8", (0.031166201, 0))], quantization=(0.025962988, -100))
    assert_like_tflite_micro(builder, [EVERY_INT8])


@pytest.mark.parametrize("kind", ["LOGISTIC", "TANH"])
def test_every_int16_input_of_the_sigmoid_table(kind):
    builder = GraphBuilder()
    builder.add(kind, [builder.input((1, 65536), "int16", (1 / 3000, 0))], quantization=(1 / 32768, 0))
    assert_like_tflite_micro(builder, [np.arange(-32768, 32768, dtype=np.int16)[np.newaxis]])


@pytest.mark.parametrize(("kind", "values", "dtype", "options"), HOST_CASES, ids=[case[0] for case in HOST_CASES])
def test_operators_that_only_fold(kind, values, dtype, options):
    graph = host_case(kind, values, dtype, options)
    op = graph.operators[-1]
    assert can_evaluate(op)
    assert problems(op)
    (result,) = evaluate(op, [tensor.data for tensor in op.inputs])
    oracle = run_in_tflite_micro if kind == "BROADCAST_TO" else run_in_litert
    (expected,) = oracle(write_tflite(graph), [np.zeros((1, 1), np.float32)])
    assert result.shape == op.output.shape
    assert_same_outputs([result.reshape(expected.shape)], [expected])


def test_shapes_around_a_dilated_convolution():
    builder = GraphBuilder()
    source = builder.input((1, 7, 4, 3))
    blocks = builder.constant([3, 2])
    spread = builder.add("SPACE_TO_BATCH_ND", [source, blocks, builder.constant([[1, 1], [2, 0]])])
    gather = Operator("BATCH_TO_SPACE_ND", "", [spread, blocks, builder.constant([[0, 2], [1, 1]])], [source])
    assert (spread.shape, infer_shapes(gather)) == ((6, 3, 3, 3), [(1, 7, 4, 3)])
