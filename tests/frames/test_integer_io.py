"""--integer-io: what it drops, what it leaves, and what `check` says of it."""

import numpy as np
import pytest

from packager import api
from packager.errors import InputError
from packager.formats.tflite.writer import write_tflite
from packager.graph.fixed_point import dequantize, quantize
from packager.reference.execute import run
from packager.stages.integer_io import drop_float_edges, has_float_edges
from packager.stages.options import StageOptions
from tests.support.command import KERAS, MODEL, mcupack
from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import add_filter

INTEGER_IO = StageOptions(integer_io=True)
ENCODING = (1 / 128, -3)


def builder():
    return RandomBuilder(np.random.default_rng(0))


def convolution(b, source):
    return add_filter(b, "CONV_2D", source, (2, 3, 3, source.shape[3]), padding="SAME", stride_h=4, stride_w=4)


def plain():
    b = builder()
    result = convolution(b, b.add("QUANTIZE", [b.input((1, 32, 32, 3))], "int8", ENCODING))
    return b.graph([b.add("DEQUANTIZE", [result], "float32")])


def behind_moves():
    b = builder()
    turned = b.add("TRANSPOSE", [b.input((1, 3, 8, 8)), b.constant([0, 2, 3, 1])])
    reals = b.add("DEQUANTIZE", [convolution(b, b.add("QUANTIZE", [turned], "int8", ENCODING))], "float32")
    return b.graph([b.add("RESHAPE", [reals, b.constant([1, 8])])])


def with_shared_values():
    """The quantized input is an output too, and two outputs come from one tensor."""
    b = builder()
    quantized = b.add("QUANTIZE", [b.input((1, 8, 8, 3))], "int8", ENCODING)
    result = convolution(b, quantized)
    return b.graph([b.add("DEQUANTIZE", [tensor], "float32") for tensor in (quantized, result, result)])


@pytest.mark.parametrize("make", [plain, behind_moves, with_shared_values])
def test_results_are_the_same(make):
    graph = make()
    integer = drop_float_edges(graph, INTEGER_IO)
    assert has_float_edges(graph)
    assert not has_float_edges(integer)
    edges = [(tensor.name, tensor.shape, "int8") for tensor in (*graph.inputs, *graph.outputs)]
    assert [(tensor.name, tensor.shape, tensor.dtype) for tensor in (*integer.inputs, *integer.outputs)] == edges
    reals = np.random.default_rng(0).uniform(-1, 1, graph.inputs[0].shape).astype(np.float32)
    stored = run(integer, [quantize(reals, integer.inputs[0])])
    for got, tensor, wanted in zip(stored, integer.outputs, run(graph, [reals]), strict=True):
        np.testing.assert_array_equal(dequantize(got, tensor), wanted)


def test_floats_that_layers_use_stay():
    b = builder()
    source = b.input((1, 8, 8, 3))
    results = [convolution(b, b.add("QUANTIZE", [source], "int8", (scale, 0))) for scale in (0.01, 0.02)]
    first, second = (b.add("DEQUANTIZE", [result], "float32") for result in results)
    integer = drop_float_edges(b.graph([first, b.add("EXP", [second])]), INTEGER_IO)
    assert [tensor.dtype for tensor in (*integer.inputs, *integer.outputs)] == ["float32", "int8", "float32"]
    assert f"leaves {source.name!r}" in integer.notes[0]


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "edges.tflite"
    path.write_bytes(write_tflite(plain()))
    return path


def test_check_says_what_it_would_save(model):
    before = api.check(model, "generic-m4")
    after = api.check(model, "generic-m4", integer_io=True)
    assert before.integer_io.ram_total == after.ram.total < before.ram.total / 2
    assert f"saves {before.ram.total - after.ram.total:,} bytes" in before.notes[0]
    assert after.integer_io is None
    assert api.check(MODEL, "generic-m4").integer_io is None

    small = ("--target", "generic-m4", "--ram", after.ram.total)
    assert "With --integer-io it would fit" in mcupack("check", model, *small, status=1).err
    mcupack("check", model, *small, "--integer-io")


def test_recipe_and_real_samples(model, tmp_path):
    recipe = tmp_path / "edges.toml"
    recipe.write_text('version = 1\nmodel = "edges.tflite"\ninteger_io = true\n')
    assert api.load(recipe).inputs[0].dtype == "int8"
    reals = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 32, 32, 3)).astype(np.float32)
    np.savez(tmp_path / "samples.npz", x=reals, output_0=run(plain(), [reals])[0])
    mcupack("validate", recipe, "--port", "emu", "--input", tmp_path / "samples.npz")


def test_float_model_is_refused():
    with pytest.raises(InputError, match="--calibration"):
        api.check(KERAS, "generic-m4", integer_io=True)
