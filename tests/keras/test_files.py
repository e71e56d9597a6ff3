"""Old and odd files, written here by hand."""

import json

import h5py
import numpy as np
import pytest

from packager.errors import InputError, UnsupportedError
from packager.formats.keras import container
from packager.formats.keras.reader import read_keras
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from tests.keras.handmade import KERNEL, config, write_h5, write_sequential, write_zip


def assert_is_the_model(graph):
    assert run(prepare(graph), [np.ones((1, 3), np.float32)])[0].tolist() == [[9, 12]]


def test_oldest_keras_2_layout(tmp_path):
    assert_is_the_model(read_keras(write_h5(tmp_path / "model.hdf5", config())))


@pytest.mark.parametrize("inner", ["_layer_checkpoint_dependencies/dense/vars/0", "layers\\dense/vars/0"])
def test_zips_of_keras_2_13_and_of_windows(tmp_path, inner):
    assert_is_the_model(read_keras(write_zip(tmp_path / "model.keras", inner)))


@pytest.mark.slow
def test_architecture_is_looked_for_beside_the_weights(tmp_path):
    weights = write_h5(tmp_path / "best.weights.h5")
    with pytest.raises(InputError, match="no JSON file lies beside it"):
        read_keras(weights)
    (tmp_path / "net.json").write_text(json.dumps(config()), "utf-8-sig")
    assert_is_the_model(read_keras(weights))
    (tmp_path / "other.json").write_text("{}")
    with pytest.raises(InputError, match="several JSON files"):
        read_keras(weights)
    with pytest.raises(InputError, match="holds no Keras architecture"):
        read_keras(weights, tmp_path / "other.json")


def test_mismatch_names_the_layer_and_both_shapes(tmp_path):
    with pytest.raises(InputError, match=r"'head' needs a kernel of shape \(3, 5\).*\(3, 2\)"):
        read_keras(write_h5(tmp_path / "model.h5", config(units=5)))


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"lora_rank": 4}, "lora_rank=4"),
        ({"activation": "sparsemax"}, "sparsemax"),
        ({"activation": {"module": "builtins", "class_name": "function", "config": "mine>relu"}}, "mine>relu"),
        ({"dtype": {"class_name": "QuantizedDTypePolicy", "config": {"mode": "int8"}}}, "QuantizedDTypePolicy"),
    ],
)
def test_unknown_settings_are_refused_by_name(tmp_path, settings, reason):
    with pytest.raises(UnsupportedError, match=reason):
        read_keras(write_h5(tmp_path / "model.h5", config(**settings)))


def test_diverged_weights_and_theano_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="kernel of layer 'head' holds NaN"):
        read_keras(write_h5(tmp_path / "model.h5", config(), KERNEL * np.nan))
    with h5py.File(path := write_h5(tmp_path / "model.h5", config()), "r+") as file:
        file.attrs["backend"] = b"theano"
    with pytest.raises(UnsupportedError, match="Theano"):
        read_keras(path)


def test_subclassed_model_is_refused(tmp_path):
    with pytest.raises(UnsupportedError, match="custom class MyNet"):
        read_keras(write_h5(tmp_path / "model.h5", {"class_name": "MyNet", "config": {}}))


def test_data_in_other_files_is_not_followed(tmp_path):
    other = write_h5(tmp_path / "other.h5")
    linked = write_h5(tmp_path / "linked.h5", config(), h5py.ExternalLink(other, "head/head/kernel:0"))
    with pytest.raises(InputError, match="follows no links"):
        read_keras(linked)
    (tmp_path / "raw.bin").write_bytes(KERNEL.tobytes())
    with h5py.File(stored := write_h5(tmp_path / "stored.h5", config()), "r+") as file:
        del file[name := "model_weights/head/head/kernel:0"]
        file.create_dataset(name, KERNEL.shape, "f4", external=[(tmp_path / "raw.bin", 0, KERNEL.nbytes)])
    with pytest.raises(InputError, match="lie in another file"):
        read_keras(stored)


def test_unpacked_sizes_are_bounded(tmp_path, monkeypatch):
    with h5py.File(sparse := write_h5(tmp_path / "sparse.h5", config()), "r+") as file:
        del file[name := "model_weights/head/head/kernel:0"]
        file.create_dataset(name, (2**20, 2**20), "f4", chunks=True)
    with pytest.raises(InputError, match="exceed the limit"):
        read_keras(sparse)
    monkeypatch.setattr(container, "MAX_FILE_BYTES", 100)
    with pytest.raises(UnsupportedError, match="unpacks to"):
        read_keras(write_zip(tmp_path / "model.keras"))


@pytest.mark.parametrize(
    ("declared", "notes"),
    [("int32", []), ("float32", ["Input 'input' is float32 in Keras; it takes the same values as int32."])],
)
def test_the_note_on_the_type_of_ids_is_true(tmp_path, declared, notes):
    embedding = ("Embedding", {"input_dim": 3, "output_dim": 2})
    weights = {"layers/embedding/vars/0": KERNEL}
    path = write_sequential(tmp_path / "ids.keras", {"batch_shape": [None, 5], "dtype": declared}, [embedding], weights)
    graph = read_keras(path)
    assert (graph.inputs[0].dtype, graph.notes) == ("int32", notes)


def test_an_int16_input_is_not_taken_for_a_half_float(tmp_path):
    path = write_sequential(tmp_path / "audio.keras", {"batch_shape": [None, 5], "dtype": "int16"}, [("ReLU", {})])
    assert read_keras(path).notes == ["Input 'input' is int16 in Keras; it takes the same values as float32."]


@pytest.mark.parametrize("factor", [2, 3, 7, 41, 55])
def test_upsampling_repeats_each_step_equally_often(tmp_path, factor):
    path = write_sequential(tmp_path / "m.keras", {"batch_shape": [None, 9, 1]}, [("UpSampling1D", {"size": factor})])
    steps = np.arange(9, dtype=np.float32).reshape(1, 9, 1)
    np.testing.assert_array_equal(run(prepare(read_keras(path)), [steps])[0], steps.repeat(factor, axis=1))
