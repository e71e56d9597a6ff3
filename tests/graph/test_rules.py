"""What `problems`, `infer_shapes` and `macs` say, above all about malformed operators."""

import math
from dataclasses import replace

import numpy as np
import pytest

from packager.errors import InputError, UnsupportedError
from packager.graph.model import Operator, Quantization
from packager.graph.operators import can_evaluate, infer_shapes, macs, problems
from packager.graph.operators.registry import RULES
from packager.graph.operators.rule import Constraint
from packager.graph.window import window
from packager.reference.execute import evaluate
from tests.support.graphs import GENERATORS, GraphBuilder, random_case
from tests.support.graphs.damage import damage_at_random
from tests.support.graphs.host import HOST_CASES, host_case

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM-int8"


def option(**options):
    return lambda op: op.options.update(options)


def operand(index, **fields):
    """Index -1 is the output."""
    return lambda op: vars([*op.inputs, op.output][index]).update(fields)


def scaled(index, scale, zero_point=0):
    return operand(index, quantization=Quantization.per_tensor(scale, zero_point))


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("CONV_2D-int8", lambda op: op.inputs.clear(), "operands must be: input, weights, [bias]"),
        ("CONV_2D-int8", lambda op: op.outputs.clear(), "must have 1 outputs"),
        ("CONV_2D-int8", operand(0, dtype="uint8"), "types are (uint8 int8"),
        ("CONV_2D-int8", operand(1, data=None), "must be constant: weights"),
        ("CONV_2D-int8", operand(0, shape=(1, 4)), "must have 4 dimensions"),
        ("CONV_2D-int8", operand(0, quantization=None), "one positive, finite scale"),
        ("CONV_2D-int8", scaled(-1, 0), "one positive, finite scale"),
        ("CONV_2D-int8", scaled(0, math.nan), "one positive, finite scale"),
        ("CONV_2D-int8", scaled(0, 1, 128), "zero point within its type"),
        ("CONV_2D-int8", scaled(1, -1), "Quantized weights"),
        ("CONV_2D-int8", scaled(-1, 1e-30), "rescaling factor"),
        ("CONV_2D-int8", option(stride_w=0), "at least 1"),
        ("CONV_2D-int8", option(stride_w=40000), "at most 32767"),
        ("CONV_2D-int8", option(fused_activation_function="TANH"), "fused activation"),
        ("CONV_2D-int16", scaled(0, 1, 3), "zero point 0"),
        ("CONV_2D-int16", scaled(1, 1e-3, 3), "0 for int16"),
        ("FULLY_CONNECTED-int8", option(weights_format="SHUFFLED4x16INT8"), "shuffled"),
        ("MAX_POOL_2D-int8", scaled(-1, 77), "same scale"),
        ("MAX_POOL_2D-int8", option(padding="EXPLICIT", explicit_padding=(9, 9, 9, 9)), "cover some"),
        ("SOFTMAX-int8", scaled(-1, 1 / 128), "scale 1/256"),
        ("SOFTMAX-int8", option(beta=0.0), "Beta"),
        ("RELU-float32", operand(0, shape=(1,) * 6), "at most 5 dimensions"),
        ("RELU-float32", operand(0, shape=(1, 0)), "empty"),
        ("RESHAPE-int8", operand(1, data=np.array([7, 11, 13], np.int32)), "cannot become"),
        ("CONCATENATION-int8", option(fused_activation_function="RELU"), "no fused activation"),
        ("MEAN-int8", operand(1, data=np.array([9], np.int32)), "axis 9"),
        (LSTM, lambda op: op.inputs.__setitem__(9, op.inputs[12]), "peepholes"),
        (LSTM, lambda op: op.inputs.__setitem__(1, None), "all four gates"),
        (LSTM, option(fused_activation_function="RELU"), "TANH"),
        (LSTM, scaled(19, 0.001), "power of two"),
        (LSTM, operand(18, is_state=False), "variable tensor"),
    ],
)
def test_a_problem_names_its_cause(name, damage, words):
    op = random_case(name, 0).graph.operators[0]
    damage(op)
    assert words in " ".join(problems(op))


@pytest.mark.parametrize(
    ("kind", "advice"),
    [
        ("IF", "Export the model without it"),
        ("CUSTOM:ethos-u", "Vela"),
        ("CUSTOM:edgetpu-custom-op", "edgetpu_compiler"),
        ("CUSTOM:FlexErf", "builtin operators only"),
        ("CUSTOM:Mine", "custom operator Mine"),
        ("TOPK_V2", "TOPK_V2 is not supported"),
    ],
)
def test_unknown_operators_get_advice(kind, advice):
    op = Operator(kind, "layer", [], [])
    assert advice in problems(op)[0]
    assert (can_evaluate(op), macs(op)) == (False, 0)
    for call in (infer_shapes, lambda op: evaluate(op, [])):
        with pytest.raises(UnsupportedError, match=advice):
            call(op)


def some_value(tensor):
    if tensor is None:
        return None
    return tensor.data if tensor.is_constant else np.ones(tensor.shape, tensor.dtype)


@pytest.mark.slow
@pytest.mark.parametrize("name", GENERATORS)
def test_a_damaged_operator_is_refused_or_runs(name):
    for seed in range(100):
        rng = np.random.default_rng([seed, len(name)])
        op = random_case(name, seed, samples=1).graph.operators[0]
        for _ in range(rng.integers(1, 3)):
            damage_at_random(op, rng)
        assert macs(op) >= 0
        try:
            shapes = infer_shapes(op)
        except InputError:
            assert problems(op)
            continue
        if not problems(op) or can_evaluate(op):
            values = [some_value(tensor) for tensor in op.inputs]
            assert [result.shape for result in evaluate(op, values)] == shapes, seed


@pytest.mark.parametrize("fault", [TypeError, AssertionError, IndexError, ZeroDivisionError])
@pytest.mark.parametrize(
    ("part", "question"),
    [
        ("shapes", problems),
        ("shapes", infer_shapes),
        ("constraints", problems),
        ("macs", macs),
        ("folds", can_evaluate),
    ],
)
def test_a_fault_in_a_rule_is_not_blamed_on_the_model(monkeypatch, fault, part, question):
    def faulty(op):
        raise fault

    (op,) = random_case("CONV_2D-int8", 0).graph.operators
    broken = (Constraint("It must hold.", faulty),) if part == "constraints" else faulty
    monkeypatch.setitem(RULES, "CONV_2D", replace(RULES["CONV_2D"], **{part: broken}))
    with pytest.raises(fault):
        question(op)


@pytest.mark.parametrize("case", HOST_CASES, ids=[case[0] for case in HOST_CASES])
def test_a_damaged_host_operator_is_refused_or_folds(case):
    for seed in range(60):
        op = host_case(*case).operators[-1]
        damage_at_random(op, np.random.default_rng(seed))
        if can_evaluate(op) and not op.variable_operands:
            results = evaluate(op, [tensor and tensor.data for tensor in op.inputs])
            assert [result.shape for result in results] == infer_shapes(op), seed


def test_macs():
    builder = GraphBuilder()

    def weights(*shape):
        return builder.constant(np.zeros(shape), "float32")

    x = builder.add("CONV_2D", [builder.input((1, 8, 6, 4)), weights(6, 3, 3, 2)], stride_h=2, stride_w=2)
    x = builder.add("DEPTHWISE_CONV_2D", [x, weights(1, 2, 2, 12)], stride_h=1, stride_w=1)
    shape = builder.constant([1, 8, 6, 5])
    x = builder.add("TRANSPOSE_CONV", [x, weights(5, 2, 2, 12), None, shape], stride_h=2, stride_w=2)
    x = builder.add("BATCH_MATMUL", [x, weights(7, 5)], adj_y=True)
    builder.add("RELU", [builder.add("FULLY_CONNECTED", [x, weights(2, 336)])])
    assert [macs(op) for op in builder.operators] == [72 * 18, 144 * 4, 144 * 20, 336 * 5, 672, 0]


def test_same_padding_puts_the_odd_cell_last():
    builder = GraphBuilder()
    operands = [builder.input((1, 8, 5, 1)), builder.constant(np.zeros((1, 3, 2, 1)), "float32")]
    builder.add("CONV_2D", operands, stride_h=2, stride_w=1, dilation_w_factor=3)
    geometry = window(builder.operators[0])
    assert (geometry.span, geometry.pads, geometry.output_size) == ((3, 4), (0, 1, 1, 2), (4, 5))
