"""The native conversions give the host's results to the bit."""

import ast

import numpy as np
import pytest

from packager.device.board import PushRequest
from packager.graph.fixed_point import dequantize, quantize, type_range
from packager.image.schema import ImageType
from packager.target.instruction_sets import X64
from tests.support.c_api import OUT_OF_RANGE, WRONG_TENSOR, open_in_c
from tests.support.micropython import Board
from tests.support.small_models import image_of, passing_through

COUNT = 6000


def random_encoding(rng, dtype):
    scale = rng.choice(
        [np.exp(rng.uniform(-25, 15)), 2.0 ** rng.integers(-12, 3), 1 / 255, np.nextafter(1, 0, dtype="f")]
    )
    return float(scale), 0 if dtype == "int16" else int(rng.integers(*type_range(dtype), endpoint=True))


def hard_values(rng, tensor):
    """Floats on and just beside the halves between steps, where every error of rounding shows."""
    steps = rng.integers(*type_range(tensor.dtype), tensor.size, endpoint=True) - tensor.zero_point
    halves = ((steps + rng.choice([0.5, -0.5, 0, 0.3], tensor.size)) * tensor.scale).astype(np.float32)
    nudges = np.where(halves == 0, 0, rng.integers(-2, 3, tensor.size)).astype(np.int32)
    values = (halves.view(np.int32) + nudges).view(np.float32)
    values[:8] = [0.0, -0.0, 1e-44, -1e-39, 3e38, -3e38, np.inf, -np.inf]
    return values


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("seed", range(12))
def test_both_directions_in_c(dtype, seed):
    rng = np.random.default_rng(seed)
    image = image_of(passing_through(((COUNT,), dtype, random_encoding(rng, dtype))))
    tensor = image.inputs[0]
    values = hard_values(rng, tensor)
    model = open_in_c(image)
    assert model.set_real(values) == 0
    stored = model.stored_input(dtype)
    assert np.array_equal(stored, quantize(values, tensor))
    model.run()
    assert model.get_real(COUNT).tobytes() == dequantize(stored, tensor).tobytes()


@pytest.mark.parametrize("dtype", ["int32", "int64", "bool", "uint8", "float32"])
def test_plain_outputs_read_as_their_values(dtype):
    values = np.array([0, 1, 77, 200, -5, 2**24 + 1, 2**24 + 3, -(2**31)]).astype(dtype)
    model = open_in_c(image_of(passing_through(((8,), dtype))))
    model.write([values])
    model.run()
    assert np.array_equal(model.get_real(8), values.astype(np.float32))


def test_what_cannot_be_right_is_reported():
    model = open_in_c(image_of(passing_through(((4,), "int8", (0.5, 0)), ((4,), "int32"))))
    assert model.set_real([64.0, -64.5, 64.2, 1]) == 0  # within a step of the range
    assert model.set_real([99, -99, 0, 1]) == 0
    assert model.set_real([99, -99, 99, 1]) == OUT_OF_RANGE
    assert model.set_real([0, np.nan, 0, 1]) == OUT_OF_RANGE
    assert [model.set_real([0] * 5), model.set_real([0] * 4, 1), model.set_real([0] * 4, 2)] == [WRONG_TENSOR] * 3
    assert model.get_real(3) is None
    assert model.get_real(4, 2) is None


def test_each_tensor_describes_itself():
    image = image_of(
        passing_through(*(((1, 2, 3), kind.name.lower()) for kind in ImageType), ((5,), "int8", (0.25, -7)))
    )
    model = open_in_c(image)
    for role, tensors in (("input", image.inputs), ("output", image.outputs)):
        for index, tensor in enumerate(tensors):
            found = model.describe(role, index)
            assert (found.type, found.elements) == (ImageType[tensor.dtype.upper()], tensor.size)
            assert tuple(found.shape[: found.rank]) == tensor.shape
            assert (found.scale, found.zero_point) == ((0.25, -7) if tensor.quantization else (0, 0))
        assert model.describe(role, len(tensors)) is None


@pytest.fixture(scope="module")
def on_micropython():
    image = image_of(passing_through(((50,), "int16", (0.0371, 0)), ((50,), "float32")), X64)
    with Board() as board:
        board.push(PushRequest(image, "model", weights="copied"))
        with board.program() as run:
            run("import mcupack, micropython\nfrom array import array")
            run("inf = float('inf')\nmodel = mcupack.load('model')")
            yield image.inputs[0], run


FORMS = ["list(v)", "tuple(v)", "array('f', v)", "array('d', v)", "memoryview(array('f', [9] + v))[1:]"]
WHOLE_FORMS = ["list(v)", "bytes(v)", "bytearray(v)", "memoryview(bytes([9] + v))[1:]"]
WHOLE_FORMS += [f"array({code!r}, v)" for code in "bBhHiI"]


@pytest.mark.parametrize(("form", "whole"), [(it, False) for it in FORMS] + [(it, True) for it in WHOLE_FORMS])
def test_every_kind_of_sequence_on_micropython_without_allocating(on_micropython, form, whole):
    tensor, run = on_micropython
    rng = np.random.default_rng(0)
    is_signed = form in ("list(v)", "array('b', v)", "array('h', v)", "array('i', v)")
    values = rng.integers(-99, 100, 50) if is_signed else rng.integers(0, 256, 50)
    if not whole:
        values = hard_values(rng, tensor).astype(np.float64) * rng.choice([1, 1 + 2**-24, 1 - 2**-25, 1 + 3e-8], 50)
    run(f"v = {values.tolist()}\nvalues = {form}\nfirst, second = model.inputs")
    run("micropython.heap_lock()\nfirst.set_real(values)\nsecond.set_real(values)\nmicropython.heap_unlock()")
    stored = [
        bytes.fromhex(text) for text in ast.literal_eval(run("print([bytes(it.raw).hex() for it in model.inputs])"))
    ]
    assert stored == [quantize(values, tensor).tobytes(), values.astype(np.float32).tobytes()]
    real = run("model.run()\nprint(bytes(model.outputs[0].get_real()).hex())")
    assert bytes.fromhex(real) == dequantize(quantize(values, tensor), tensor).tobytes()


def test_python_takes_over_for_what_native_code_cannot_read(on_micropython):
    tensor, run = on_micropython
    printed = run("model.inputs[0].set_real([True, 2**70] + [0.5] * 48)\nprint(list(model.inputs[0].get())[:3])")
    assert ast.literal_eval(printed) == quantize([1, 2.0**70, 0.5], tensor).tolist()
