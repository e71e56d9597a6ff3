"""Keras layers that the model optimization toolkit has pruned, clustered or made aware of quantization."""

import numpy as np
import pytest

from packager import api
from packager.errors import InputError, UnsupportedError
from packager.quantize.aware.grids import grid_scales
from tests.support.command import mcupack
from tests.toolkit.handmade import aware_dense, dense, rounding, wrapped, write_h5

RANDOM = np.random.default_rng(0)
FIRST = RANDOM.normal(0, 0.5, (6, 5)).astype("float32")
SECOND = RANDOM.normal(0, 0.5, (5, 3)).astype("float32")
SAMPLES = RANDOM.uniform(-1, 1, (40, 6)).astype("float32")


@pytest.fixture
def aware(tmp_path):
    layers = [aware_dense("hidden", FIRST, "relu", 0.0, 2.55), aware_dense("head", SECOND, "softmax", -4.0, 4.0)]
    return write_h5(tmp_path / "aware.h5", rounding(-1.0, 1.55), *layers)


@pytest.fixture
def aware_in_part(tmp_path):
    middle = aware_dense("hidden", FIRST, "relu", 0.0, 2.55)
    layers = [dense("before", np.eye(6) / 2), rounding(-1.0, 1.55), middle, dense("after", SECOND, "sigmoid")]
    return write_h5(tmp_path / "part.h5", *layers)


def dense_layers(model):
    return [op for op in model.source.graph.operators if op.kind == "FULLY_CONNECTED"]


def test_a_pruned_layer_computes_with_its_mask(tmp_path):
    mask = (np.abs(FIRST) > 0.4).astype("float32")
    layer = wrapped("PruneLowMagnitude", dense("head", FIRST), {"mask": mask, "threshold": 0.4, "pruning_step": 9})
    (op,) = dense_layers(api.load(write_h5(tmp_path / "pruned.h5", layer)))
    np.testing.assert_array_equal(op.input(1).values.T, FIRST * mask)


def test_a_clustered_layer_takes_the_nearest_centroids_and_not_the_stored_choices(tmp_path):
    layer, weights = dense("head", FIRST)
    own = {"cluster_centroids_kernel": [0.5, -0.5], "pulling_indices_kernel": np.zeros(FIRST.shape, int)}
    clustered = wrapped("ClusterWeights", (layer, dict(reversed(weights.items()))), own)
    (op,) = dense_layers(api.load(write_h5(tmp_path / "clustered.h5", clustered)))
    np.testing.assert_array_equal(op.input(1).values.T, np.sign(FIRST) / 2)


def test_an_aware_model_runs_in_int8_with_its_own_ranges(aware):
    model = api.load(aware)
    hidden, head = dense_layers(model)
    encodings = [(tensor.scale, tensor.zero_point) for tensor in (hidden.input(0), hidden.output)]
    np.testing.assert_allclose(encodings, [(0.01, -28), (0.01, -128)], rtol=1e-6)
    np.testing.assert_allclose(head.input(1).quantization.scales, [np.abs(SECOND).max() / 127], rtol=1e-6)
    assert [tensor.dtype for tensor in model.inputs + model.outputs] == ["float32", "float32"]
    assert "quantization-aware" in " ".join(api.inspect(aware).departures)


def test_quantize_needs_no_samples_for_it_and_can_test_it(aware, tmp_path):
    np.save(tmp_path / "test.npy", SAMPLES)
    arguments = ("quantize", aware, "--test", tmp_path / "test.npy", "-o", tmp_path / "int8.tflite")
    assert mcupack(*arguments, "--json").json["output_sqnr_db"] > 35
    assert "Layers that lose most" not in mcupack(*arguments).out
    written = api.load(tmp_path / "int8.tflite")
    assert [tensor.dtype for tensor in written.inputs + written.outputs] == ["int8", "int8"]


def test_what_quantize_returns_keeps_its_int8_edges_when_an_option_reads_it_again(aware):
    again = api.load(api.quantize(aware), input_shape=(1, 6))
    assert [tensor.dtype for tensor in again.inputs + again.outputs] == ["int8", "int8"]


def test_calibration_adds_only_the_ranges_that_are_missing(aware_in_part):
    alone = api.load(aware_in_part)
    assert [op.output.dtype for op in dense_layers(alone)] == ["float32", "int8", "float32"]
    assert any("--calibration" in note for note in alone.notes)

    completed = api.quantize(aware_in_part, SAMPLES)
    assert "float32" not in {tensor.dtype for tensor in completed.source.graph.tensors()}
    assert dense_layers(completed)[1].output.has_encoding_of(dense_layers(alone)[1].output)
    assert api.evaluate(completed, SAMPLES).output_sqnr_db > 35


@pytest.mark.parametrize(
    ("cause", "layer"),
    [
        ("custom class MyConfig", aware_dense("head", FIRST, "relu", 0.0, 1.0, config="MyConfig")),
        ("learned no range yet", rounding(0.0, 0.0)),
        ("ends are swapped", rounding(1.0, -1.0)),
        ("are no numbers", rounding(0.0, np.nan)),
    ],
)
def test_what_cannot_be_followed_is_refused(tmp_path, cause, layer):
    with pytest.raises(UnsupportedError, match=cause):
        api.run(write_h5(tmp_path / "model.h5", layer), SAMPLES)


def test_a_missing_range_is_refused(tmp_path):
    layer, weights = aware_dense("head", FIRST, "relu", 0.0, 1.0)
    weights.popitem()
    with pytest.raises(InputError, match="not those of a QuantizeWrapperV2"):
        api.run(write_h5(tmp_path / "model.h5", (layer, weights)), SAMPLES)


@pytest.mark.parametrize(("lowest", "highest"), [(-127, 127), (-7, 7), (-128, 127), (-3, 100)])
def test_the_scales_of_rounded_weights_are_found(lowest, highest):
    random = np.random.default_rng(1)
    steps = random.integers(lowest, highest + 1, (20, 50))
    steps[:, -1] = lowest
    rows = (steps * random.uniform(1e-4, 1, (20, 1))).astype("float32")
    found = rows / grid_scales(rows)[:, None]
    np.testing.assert_allclose(found, np.clip(np.rint(found), -128, 127), atol=1e-3)
    assert not grid_scales(random.normal(size=(20, 50))).any()
