"""What `validate` gives as the cause when a board differs from the expected outputs."""

import numpy as np

from packager.graph.model import Quantization
from tests.samples.models import EMU, Tiny, X, identity, npz_file
from tests.support.command import mcupack
from tests.support.oracles import run_in_tflite_micro


def test_a_deliberate_difference_from_tflite_micro_is_named(tmp_path):
    net = Tiny(3, dtype="int8", quantization=Quantization.per_tensor(0.1, 0))
    clamped = net.add("RELU6", [net.x], "clamp")
    clamped.quantization = Quantization.per_tensor(0.05, 0)
    model = net.save(tmp_path / "relu6.tflite", clamped)
    inputs = np.array([[10, 20, 30]], np.int8)
    (theirs,) = run_in_tflite_micro(model.read_bytes(), [inputs])
    failure = mcupack("validate", model, *EMU, "--input", npz_file(tmp_path, x=inputs, output_0=theirs), status=1).err
    assert "a deliberate difference is the likely cause" in failure
    assert "TFLite Micro clamps without rescaling" in failure


def test_without_one_the_model_has_changed(tmp_path):
    samples = npz_file(tmp_path, x=X, output_0=-X)
    failure = mcupack("validate", identity(tmp_path, 3), *EMU, "--input", samples, status=1).err
    assert "The model is not the one that gave these outputs" in failure
    assert "deliberate" not in failure
