"""What converters leave of pruning, clustering, fake quantization and preprocess_input."""

import numpy as np
import pytest

from packager.graph.emitter import Emitter
from packager.graph.model import Graph, Operator, Quantization, Tensor
from packager.reference.execute import run
from packager.simplify.fuse import fuse
from packager.simplify.prepare import prepare
from tests.support.graphs import kinds

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(2, 3)).astype("float32")
ROWS = RANDOM.normal(size=(4, 3)).astype("float32")
MASK = np.array([[1, 0, 1], [0, 0, 1]], "float32")
STEPPING = {"stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1}


def with_updated_weights(factor, reads_first=False):
    """A dense layer whose weights are multiplied in each inference, and read before or after that."""
    x = Tensor("x", (1, 3), "float32")
    variable = Tensor("weights", WEIGHTS.shape, "float32", is_state=True, initial=WEIGHTS)
    before, product, after = (Tensor(name, WEIGHTS.shape, "float32") for name in ("before", "product", "after"))
    y = Tensor("y", (1, 2), "float32")
    operators = [
        Operator("READ_VARIABLE", "read", [variable], [before]),
        Operator("MUL", "mask", [before, Tensor.constant("factor", factor)], [product]),
        Operator("ASSIGN_VARIABLE", "assign", [variable, product], []),
        Operator("READ_VARIABLE", "reread", [variable], [after]),
        Operator("FULLY_CONNECTED", "dense", [x, before if reads_first else after], [y]),
    ]
    return prepare(Graph([x], [y], operators))


def test_masked_weights_become_constants():
    graph = with_updated_weights(MASK)
    assert kinds(graph) == ["FULLY_CONNECTED"]
    np.testing.assert_allclose(run(graph, [ROWS])[0], ROWS @ (WEIGHTS * MASK).T, rtol=1e-5)


def test_weights_that_differ_between_inferences_stay_variables():
    assert "READ_VARIABLE" in kinds(with_updated_weights(MASK / 2))
    assert "READ_VARIABLE" in kinds(with_updated_weights(MASK, reads_first=True))


def test_a_variable_that_is_never_read_is_dropped():
    x = Tensor("x", (1, 3), "float32")
    emitter = Emitter()
    graph = emitter.graph([x], [emitter.emit("RELU", x)])
    choices = Tensor("choices", (2,), "int64", is_state=True)
    graph.operators.append(Operator("ASSIGN_VARIABLE", "assign", [choices, Tensor.constant("", np.arange(2))], []))
    assert kinds(prepare(graph)) == ["RELU"]


@pytest.mark.parametrize(("dtype", "zero_point"), [("uint8", 128), ("uint4", 8)])
def test_weights_are_rounded_by_channel(dtype, zero_point):
    scales = np.array([0.05, 0.2], "float32")
    x = Tensor("x", (1, 3), "float32")
    stored = Tensor("stored", (), dtype, Quantization(scales, np.full(2, zero_point), axis=0))
    rounded = Tensor("rounded", (), "float32")
    y = Tensor("y", (1, 2), "float32")
    operators = [
        Operator("QUANTIZE", "quantize", [Tensor.constant("weights", WEIGHTS)], [stored]),
        Operator("DEQUANTIZE", "dequantize", [stored], [rounded]),
        Operator("FULLY_CONNECTED", "dense", [x, rounded], [y]),
    ]
    (dense,) = prepare(Graph([x], [y], operators)).operators
    steps = np.clip(np.rint(WEIGHTS / scales[:, None]), -zero_point, zero_point - 1)
    np.testing.assert_allclose(dense.input(1).values, steps * scales[:, None], rtol=1e-6)


def backwards(emitter, x, axis):
    return emitter.strided_slice(x, [slice(None, None, -1 if each == axis else 1) for each in range(4)])


def stacked(emitter, x, order):
    return emitter.join([emitter.strided_slice(x, [*[slice(None)] * 3, slice(n, n + 1)]) for n in order], axis=3)


@pytest.mark.parametrize("padding", ["VALID", "SAME"])
@pytest.mark.parametrize(
    ("pick", "how", "folds"),
    [(backwards, 3, True), (stacked, (1, 2, 0), True), (backwards, 2, False), (stacked, (0, 0, 1), False)],
)
def test_only_a_change_of_channel_order_moves_into_the_weights(pick, how, folds, padding):
    rng = np.random.default_rng(1)
    x = Tensor("x", (1, 4, 3, 3), "float32")
    emitter = Emitter()
    centred = emitter.emit("ADD", pick(emitter, x, how), np.array([1.0, -2.0, 3.0]))
    y = emitter.emit("CONV_2D", centred, rng.normal(size=(2, 3, 3, 3)), np.zeros(2), padding=padding, **STEPPING)
    graph = prepare(emitter.graph([x], [y]))
    fused = fuse(graph)
    assert ("STRIDED_SLICE" not in kinds(fused)) == folds
    images = rng.normal(size=(2, 4, 3, 3)).astype("float32")
    np.testing.assert_allclose(run(fused, [images])[0], run(graph, [images])[0], atol=1e-4)
