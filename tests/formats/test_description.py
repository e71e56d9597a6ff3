"""What `inspect` says of a model's file."""

import numpy as np
import pytest

from packager import api
from packager.formats.tflite.writer import write_tflite
from packager.graph.model import Graph, Operator, Quantization, Tensor
from tests.keras.handmade import write_sequential
from tests.support.command import MODEL, mcupack


def test_a_layer_s_macs_are_those_of_all_the_operators_that_it_became(tmp_path):
    separable = ("SeparableConv2D", {"filters": 5, "kernel_size": 3, "use_bias": False})
    weights = {
        "layers/separable_conv2d/vars/0": np.ones((3, 3, 2, 1)),
        "layers/separable_conv2d/vars/1": np.ones((1, 1, 2, 5)),
    }
    path = write_sequential(tmp_path / "model.keras", {"batch_shape": [None, 6, 6, 2]}, [separable], weights)
    description = api.inspect(path)
    assert description.layers[-1].macs == description.macs == 4 * 4 * (3 * 3 * 2 + 2 * 5)


def test_inspect_says_where_a_model_differs_from_tflite_micro(tmp_path):
    """TFLite Micro joins values of different scales as they are."""
    fine, coarse, joined = (
        Tensor(name, (1, size), "int8", Quantization.per_tensor(scale, 0))
        for name, size, scale in [("fine", 2, 0.1), ("coarse", 2, 0.5), ("joined", 4, 0.5)]
    )
    join = Operator("CONCATENATION", "joined", [fine, coarse], [joined], {"axis": 1})
    (tmp_path / "model.tflite").write_bytes(write_tflite(Graph([fine, coarse], [joined], [join])))
    (departure,) = api.inspect(tmp_path / "model.tflite").departures
    assert "joined" in departure
    assert "differ from TFLite Micro's on purpose" in mcupack("inspect", tmp_path / "model.tflite").out
    assert api.inspect(MODEL).departures == []


@pytest.mark.parametrize(
    ("file", "name"),
    [("net.TFLITE", "net"), ("net.h5.tflite", "net"), ("net.c.tflite", "net.c"), ("net.v2", "net.v2")],
)
def test_a_model_is_named_after_its_file(tmp_path, file, name):
    (tmp_path / file).write_bytes(MODEL.read_bytes())
    assert api.load(tmp_path / file).name == name
