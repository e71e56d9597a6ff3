"""The optional model corpus, in a folder `shared` beside the checkout. A test that needs it skips without it."""

from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
CORPUS = SHARED / "corpus"


def shared_folder(name):
    """`corpus` has trained models, `imports` has files of other formats, and `audio` has clips with their scores."""
    if not (SHARED / name).is_dir():
        pytest.skip(f"shared/{name} is not beside this checkout")
    return SHARED / name


def case_dir(case):
    return shared_folder("corpus") / case


def cases(pattern="model.*"):
    """Names of the cases that hold a file matching `pattern`; none without the corpus."""
    return sorted({path.parent.name for path in CORPUS.glob(f"*/{pattern}")})


def model_path(case):
    return next(path for path in sorted(case_dir(case).glob("model.*")) if path.suffix != ".json")


def vectors(case):
    """The inputs and the expected outputs, each a list of arrays with samples on the first axis."""
    with np.load(case_dir(case) / "vectors.npz") as stored:
        count = {kind: sum(name.startswith(kind) for name in stored.files) for kind in ("input_", "output_")}
        return tuple([stored[f"{kind}{index}"] for index in range(count[kind])] for kind in count)


def assert_within_bound(case, actual, expected):
    """Compares outputs by the corpus's own rule for this case."""
    assert len(actual) == len(expected)
    for got, want in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if case.endswith("_hybrid"):
            np.testing.assert_array_equal(got.argmax(-1), want.argmax(-1))
            np.testing.assert_allclose(got, want, atol=0.06, rtol=0)
        elif case == "cnn_legacy_uint8":
            np.testing.assert_allclose(got.astype(int), want.astype(int), atol=2, rtol=0)
        elif want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, atol=1e-4, rtol=1e-4)
        else:
            np.testing.assert_array_equal(got, want)
