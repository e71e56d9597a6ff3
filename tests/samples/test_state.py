"""What happens to a model's state between samples."""

import numpy as np
import pytest

from packager import api
from packager.formats.tflite.writer import write_tflite
from packager.graph.model import Operator, Tensor
from tests.samples.models import EMU, Tiny, npz_file
from tests.support.command import mcupack
from tests.support.graphs.cases import random_case
from tests.support.oracles import run_in_tflite_micro

ONES = np.ones((3, 1), np.float32)


@pytest.fixture
def running_total(tmp_path):
    net = Tiny(1)
    state = Tensor("total", (1, 1), "float32", is_state=True, initial=np.zeros((1, 1), np.float32))
    total = net.add("ADD", [net.add("READ_VARIABLE", [state], "before"), net.x], "after")
    net.operators.append(Operator("ASSIGN_VARIABLE", "keep", [state, total], []))
    return net.save(tmp_path / "total.tflite", net.dense(total, [[1]]))


def sequence_lstm():
    cases = (random_case("UNIDIRECTIONAL_SEQUENCE_LSTM-int8", seed) for seed in range(50))
    return next(case for case in cases if min(case.graph.inputs[0].shape[:2]) > 1)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["streaming", "sequence"])
def test_an_arrays_samples_start_afresh_and_that_is_said(tmp_path, kind):
    case = random_case("SVDF-int8", 1) if kind == "streaming" else sequence_lstm()
    model = tmp_path / "model.tflite"
    model.write_bytes(write_tflite(case.graph))
    image = tmp_path / "model.mpk"
    mcupack("pack", model, "--target", "generic-m4", "-o", image)
    samples = npz_file(tmp_path, input_0=case.inputs[0])
    fresh, kept = (run_in_tflite_micro(model.read_bytes(), case.inputs, keep_state=keep)[0] for keep in (False, True))
    assert not np.array_equal(fresh, kept)

    for where in ([model], [model, *EMU], [image, *EMU]):
        for flags, expected in (([], fresh), (["--keep-state"], kept), (["--reset-state"], fresh)):
            done = mcupack("run", *where, "--input", samples, "-o", tmp_path / "out.npz", "-v", *flags)
            np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["output_0"], expected)
            assert ("--keep-state" in done.err) == (not flags)


def test_an_lstm_that_takes_one_step_streams_also_in_a_packed_image(tmp_path):
    cases = (random_case("UNIDIRECTIONAL_SEQUENCE_LSTM-int8", seed) for seed in range(200))
    case = next(case for case in cases if case.graph.inputs[0].shape[:2] == (1, 1))
    model = tmp_path / "model.tflite"
    model.write_bytes(write_tflite(case.graph))
    mcupack("pack", model, "--target", "generic-m4", "-o", tmp_path / "model.mpk")
    samples = npz_file(tmp_path, input_0=case.inputs[0])
    for name in ("model.tflite", "model.mpk"):
        assert "The model streams" in mcupack("run", tmp_path / name, *EMU, "--input", samples).err


def test_state_is_kept_through_each_recording(running_total, tmp_path):
    path = tmp_path / "steps.csv"
    path.write_text("level\n1\n1\n1\n")
    assert "state is kept" in mcupack("run", running_total, "--input", path, "-v").err
    assert api.run(running_total, [path, path])[0].ravel().tolist() == [1, 2, 3, 1, 2, 3]


def test_validate_points_to_the_state_when_outputs_were_made_the_other_way(running_total, tmp_path):
    arguments = [running_total, *EMU, "--input", npz_file(tmp_path, x=ONES, output_0=ONES.cumsum(axis=0))]
    assert "with state kept, give --keep-state" in mcupack("validate", *arguments, status=1).err
    mcupack("validate", *arguments, "--keep-state")


def test_a_streaming_model_is_calibrated_and_tested_as_it_runs(running_total):
    steps = np.random.default_rng(0).uniform(0, 1, (300, 1)).astype(np.float32)
    totals = np.cumsum(steps)
    model = api.quantize(running_total, steps, keep_state=True)
    (real,) = api.real_values(model, api.run(model, steps))
    np.testing.assert_allclose(real.ravel(), totals, atol=2)
    found = api.evaluate(model, {"x": steps, "y": totals})
    assert found.float_mean_error < 1e-3
    assert found.int8_mean_error == pytest.approx(np.abs(real.ravel() - totals).mean(), rel=1e-3)
