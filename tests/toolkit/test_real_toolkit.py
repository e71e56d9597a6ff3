"""Against models that the real toolkit pruned, clustered and quantized, and that Keras saved and ran."""

import numpy as np
import pytest

from packager import api
from packager.reference.execute import run
from tests.keras.mutations import count_accepted
from tests.support.generated import generated_folder
from tests.support.oracles import run_in_tflite_micro
from tests.toolkit.models import BUILDERS, CONVERTED, FORMATS, WITHOUT_H5

pytestmark = pytest.mark.slow
FILES = [(name, file) for name in BUILDERS for file in FORMATS if file != "model.h5" or name not in WITHOUT_H5]
FILES += [(name, "model.tflite") for name in CONVERTED]
WHOLLY_AWARE = [name for name in BUILDERS if name.startswith("aware") and name != "aware_in_part"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    needs = ("tensorflow", "tf_keras", "tensorflow_model_optimization")
    return generated_folder(tmp_path_factory, "tests.toolkit.models", needs)


def vectors(folder):
    with np.load(folder / "vectors.npz") as stored:
        return stored["input_0"], stored["output_0"]


def share_within(actual, expected, tolerance):
    """Of the samples. A value on the border between two steps may round either way, and changes what follows."""
    return np.mean(np.abs(actual - expected).max(axis=1) <= tolerance)


@pytest.mark.parametrize(("name", "file"), FILES)
def test_the_model_as_stored_computes_what_keras_did(saved, name, file):
    inputs, expected = vectors(saved / name)
    graph = api.load(saved / name / file).source.as_stored
    assert not any(tensor.is_state for tensor in graph.tensors())
    assert share_within(run(graph, [inputs])[0], expected, 1e-5) >= (0.9 if name.startswith("aware") else 1)


@pytest.mark.parametrize("name", WHOLLY_AWARE)
def test_an_aware_model_becomes_an_int8_file_for_tflite_micro(saved, name, tmp_path):
    inputs, expected = vectors(saved / name)
    model = api.quantize(saved / name / "model.h5")
    assert "float32" not in {tensor.dtype for tensor in model.source.graph.tensors()}
    outputs = api.run(model, inputs)
    assert share_within(api.real_values(model, outputs)[0], expected, 3 * model.outputs[0].scale) >= 0.9

    api.pack(model, None, tmp_path / "int8.tflite")
    stored = np.random.default_rng(0).integers(-128, 128, inputs.shape, np.int8)
    (theirs,) = run_in_tflite_micro((tmp_path / "int8.tflite").read_bytes(), [stored])
    np.testing.assert_array_equal(theirs, api.run(model, stored)[0])


@pytest.mark.parametrize("name", ["aware_in_part", "aware_fixed_input", "pruned_nested", "clustered_by_channel"])
def test_any_wrong_value_in_an_architecture_is_refused_or_harmless(saved, name):
    assert 0 < count_accepted(saved / name / "model.h5", rounds=100) < 100
