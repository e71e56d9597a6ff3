"""Our float arithmetic against this machine's hardware, and our float functions against float64."""

import ctypes
import subprocess

import numpy as np
import pytest

from packager.files import FIRMWARE_DIR
from tests.support.outside import require_program

ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
FUNCTIONS = {"exp": np.exp, "log": np.log, "tanh": np.tanh, "logistic": lambda x: 1 / (1 + np.exp(-x))}
CALLS = {
    **{name: f"__{name}sf3(a[i], b[i])" for name in ARITHMETIC},
    **{name: f"__{name}sf2(a[i], b[i])" for name in (*COMPARISONS, "unord")},
    **{name: f"__{name}(a[i])" for name in ("fixsfsi", "fixunssfsi", "floatsisf", "floatunsisf")},
    **{name: f"mpk_bits_of(mpk_{name}f(mpk_float_of(a[i])))" for name in (*FUNCTIONS, "sqrt")},
    "clamp": "mpk_bits_of(mpk_clampf(mpk_float_of(a[i]), -1, 6))",
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    library = tmp_path_factory.mktemp("float") / "float.so"
    source = '#include "support/soft_float.c"\n#include "runtime/kernels/float_math.c"\n' + "".join(
        f"void each_{name}(uint32_t *r, uint32_t *a, uint32_t *b, int i) {{ while (i--) r[i] = {text}; }}\n"
        for name, text in CALLS.items()
    )
    flags = ["-O1", "-shared", "-fPIC", "-ffp-contract=off", f"-I{FIRMWARE_DIR}", "-xc", "-", "-o", library]
    subprocess.run([require_program("gcc"), *flags], input=source.encode(), check=True)

    def run(name, first, second=None, dtype="float32"):
        result = np.empty(len(first), dtype)
        arrays = (result, first, first if second is None else second)
        ctypes.CDLL(library)[f"each_{name}"](*(ctypes.c_void_p(array.ctypes.data) for array in arrays), len(first))
        return result

    return run


def awkward_floats(seed, count=1_000_000):
    """Mostly with extreme or close exponents, and with runs of equal digits, which make ties and long carries."""
    rng = np.random.default_rng(seed)
    favoured = rng.choice([0, 0, 1, 2, 24, 63, 64, 103, 126, 127, 128, 150, 151, 190, 253, 254, 255], count)
    kinds = rng.integers(0, 3, count)
    anywhere = rng.integers(0, 256, count)
    close = rng.integers(110, 140, count)
    exponents = np.choose(kinds, [favoured, anywhere, close])
    runs = (1 << rng.integers(0, 24, count)) - (1 << rng.integers(0, 24, count))
    digits = np.choose(rng.integers(0, 4, count), [0, runs, *rng.integers(0, 2**23, (2, count))]) % 2**23
    signs = rng.integers(0, 2, count)
    return (signs << 31 | exponents << 23 | digits).astype(np.uint32).view(np.float32)


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(*(np.where(np.isnan(x), 1, x.view(np.uint32)) for x in (actual, expected)))
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))


@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic_is_exact(call, name):
    first = awkward_floats(1)
    second = awkward_floats(2)
    assert_same_bits(call(name, first, second), ARITHMETIC[name](first, second))


def test_comparisons_are_exact(call):
    first = awkward_floats(3)
    second = awkward_floats(4)
    for name, compare in COMPARISONS.items():
        np.testing.assert_array_equal(compare(call(name, first, second, "int32"), 0), compare(first, second), name)
    np.testing.assert_array_equal(call("unord", first, second, "int32"), np.isnan(first) | np.isnan(second))


@pytest.mark.parametrize(
    ("dtype", "to_integer", "to_float"), [("int32", "fixsfsi", "floatsisf"), ("uint32", "fixunssfsi", "floatunsisf")]
)
def test_conversions_are_exact(call, dtype, to_integer, to_float):
    floats = awkward_floats(5)
    limits = np.iinfo(dtype)
    integers = floats.view(dtype) >> (np.arange(len(floats)) % 32).astype(dtype)
    assert_same_bits(call(to_float, integers), integers.astype(np.float32))
    floats = floats[(floats >= limits.min) & (floats < limits.max + 1)]
    np.testing.assert_array_equal(call(to_integer, floats, dtype=dtype), floats.astype(dtype))


def test_square_root_and_clamp_are_exact(call):
    x = awkward_floats(6)
    assert_same_bits(call("sqrt", x), np.sqrt(x))
    assert_same_bits(call("clamp", x), np.clip(x, -1, 6))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_is_within_a_millionth(call, name):
    x = np.append(awkward_floats(7), np.linspace(-110, 110, 100_000, dtype=np.float32))
    expected = FUNCTIONS[name](x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(call(name, x), expected, rtol=1e-6, atol=np.finfo(np.float32).tiny)
