"""A small file that describes a huge model is refused by a stated limit, before the work that it asks for is begun."""

import numpy as np
import pytest

from packager import api
from packager.errors import InputError
from packager.formats.keras import values
from packager.formats.keras.reader import read_keras
from packager.formats.tflite.reader import parse_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph import limits
from packager.graph.model import Graph, Operator, Tensor
from tests.keras.handmade import write_keras_3, write_sequential
from tests.support.speed import slow

TANH = ("Activation", {"activation": "tanh"})


def tanh_graph(shape, count, in_a_row):
    """Each operator reads the one before it, or else each reads the input and gives an output of the model."""
    source = Tensor("input", shape, "float32")
    results = [Tensor(f"tanh_{index}", shape, "float32") for index in range(count)]
    operands = [source, *results[:-1]] if in_a_row else [source] * count
    operators = [Operator("TANH", y.name, [x], [y]) for x, y in zip(operands, results, strict=True)]
    return Graph([source], results[-1:] if in_a_row else results, operators)


@pytest.mark.parametrize(
    ("shape", "count", "in_a_row", "excess"),
    [
        ((1, 4), limits.MAX_PLANNED_OPERATORS, True, "5,001 operators"),
        ((1, 4), limits.MAX_LIVE_TENSORS - 1, False, "1,001 tensors in use at once"),
        ((1, 2**20), 15, False, "71,303,168 bytes of tensors in use at once"),
        ((1, 2**20), 64, True, "272,629,760 bytes of tensors to write"),
    ],
)
def test_each_limit_on_planning_holds_exactly(shape, count, in_a_row, excess):
    limits.check_plannable(tanh_graph(shape, count, in_a_row))
    with pytest.raises(InputError, match=excess):
        limits.check_plannable(tanh_graph(shape, count + 1, in_a_row))


@pytest.mark.parametrize(
    ("shape", "count", "cause"),
    [
        ([4096, 4096, 2], 3, "bytes of tensors in use at once"),
        slow([4], limits.MAX_PLANNED_OPERATORS + 1, "operators"),
    ],
)
def test_check_refuses_a_huge_model_and_inspect_says_why(tmp_path, shape, count, cause):
    model = api.load(write_sequential(tmp_path / "huge.keras", {"batch_shape": [None, *shape]}, [TANH] * count))
    with pytest.raises(InputError, match=f"{cause}; the limit for a board is"):
        api.check(model, "generic-m4")
    assert cause in api.inspect(model).unsupported[0]


def test_a_constant_counts_at_each_use():
    weights = Tensor.constant("weights", np.zeros((1, 2**18), np.float32))
    graph = tanh_graph(weights.shape, limits.MAX_CONSTANT_USE_BYTES // weights.nbytes + 1, in_a_row=True)
    for op in graph.operators:
        op.kind = "ADD"
        op.inputs.append(weights)
    with pytest.raises(InputError, match="counting each use; the limit is"):
        parse_tflite(write_tflite(graph))


def keras_tensor(layer, call):
    return {"class_name": "__keras_tensor__", "config": {"keras_history": [layer, call, 0]}}


def calling_repeatedly(layer, times):
    """A functional model that feeds one layer its own result."""
    name = layer["config"]["name"]
    arguments = [keras_tensor("input", 0), *(keras_tensor(name, call) for call in range(times - 1))]
    layers = [
        {"class_name": "InputLayer", "config": {"name": "input", "batch_shape": [None, 8]}},
        {**layer, "inbound_nodes": [{"args": [argument]} for argument in arguments]},
        {
            "class_name": "Identity",
            "config": {"name": "output", "trainable": True},
            "inbound_nodes": [{"args": [keras_tensor(name, times - 1)]}],
        },
    ]
    config = {"name": "model", "layers": layers, "input_layers": ["input", 0, 0], "output_layers": ["output", 0, 0]}
    return {"class_name": "Functional", "config": config}


def test_the_weights_of_a_shared_keras_layer_count_at_each_call(tmp_path, monkeypatch):
    monkeypatch.setattr(values, "MAX_CONSTANT_BYTES", 1000)
    dense = {"class_name": "Dense", "config": {"name": "dense", "trainable": True, "units": 8, "use_bias": False}}
    weights = {"layers/dense/vars/0": np.eye(8)}
    assert len(read_keras(write_keras_3(tmp_path / "3.keras", calling_repeatedly(dense, 3), weights)).operators) == 3
    with pytest.raises(InputError, match="bytes of constants; the limit is"):
        read_keras(write_keras_3(tmp_path / "4.keras", calling_repeatedly(dense, 4), weights))


@pytest.mark.slow
def test_nested_keras_models_cannot_multiply_their_calls_without_bound(tmp_path):
    model = {"class_name": "Identity", "config": {"name": "innermost", "trainable": True}}
    for _ in range(9):
        model = calling_repeatedly(model, 10)
    with pytest.raises(InputError, match="calls of its layers; the limit is"):
        read_keras(write_keras_3(tmp_path / "billion.keras", model))
