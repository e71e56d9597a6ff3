"""What a step is, for each shape of input."""

import pytest

from packager.errors import InputError
from packager.simplify.prepare import prepare
from packager.stream.graphs import streamed
from packager.stream.windows import WindowShape, find_window
from tests.stream.models import FORMS, SequenceBuilder


def dense_on(*shape):
    """Its layers say nothing about steps."""
    b = SequenceBuilder(0, "float32")
    b.dense(b.source((1, *shape), "float32"))
    return b.graph()


@pytest.mark.parametrize("padding", ["VALID", "CAUSAL"])
@pytest.mark.parametrize(("steps", "features"), [(20, 3), (4, 30), (6, 6)])
@pytest.mark.parametrize("form", FORMS)
def test_the_first_convolution_shows_the_steps(form, steps, features, padding):
    b = SequenceBuilder(0)
    b.convolution(b.window(steps, features, form), padding=padding)
    assert find_window(prepare(b.graph())) == WindowShape(steps, features, features_first=form == "channels_first")


@pytest.mark.parametrize(
    ("shape", "features", "window"),
    [
        ((50, 3), None, WindowShape(50, 3)),
        ((20, 40, 1), None, WindowShape(20, 40)),
        ((50, 1), None, WindowShape(50, 1)),
        ((150,), 3, WindowShape(50, 3)),
        ((3, 50), 3, WindowShape(50, 3, features_first=True)),
        ((3, 50), 50, WindowShape(3, 50)),
        ((40, 20, 1), 40, WindowShape(20, 40, features_first=True)),
        ((10, 4, 3), 12, WindowShape(10, 12)),
    ],
)
def test_otherwise_the_shape_or_the_option_does(shape, features, window):
    assert find_window(dense_on(*shape), features) == window


@pytest.mark.parametrize(
    ("shape", "features", "words"),
    [
        ((150,), None, "how many values make a step.*--features"),
        ((3, 50), None, "3 steps of 50 values, or 50 steps of 3.*--features 50 or --features 3"),
        ((10, 4, 3), None, "which axis.*--features 12"),
        ((150,), 4, "does not divide into steps of 4"),
        ((50, 3), 6, "does not divide into steps of 6"),
    ],
)
def test_what_is_open_or_wrong_is_refused(shape, features, words):
    with pytest.raises(InputError, match=words):
        find_window(dense_on(*shape), features)


def test_a_stream_has_one_input_and_a_bounded_hop():
    b = SequenceBuilder(0, "float32")
    b.add("ADD", [b.source((1, 9, 2), "float32"), b.source((1, 9, 2), "float32")])
    with pytest.raises(InputError, match="one input, and this model has 2"):
        streamed(b.graph(), 1)
    with pytest.raises(InputError, match="smaller --hop"):
        streamed(dense_on(50, 3), 10**12)


def test_the_window_replaces_a_channels_first_models_own_transposition():
    b = SequenceBuilder(0)
    steps = b.add("TRANSPOSE", [b.source((1, 3, 20), "int8", (0.1, 0)), b.constant([0, 2, 1])])
    b.convolution(b.reshape(steps, (1, 1, 20, 3)))
    assert "TRANSPOSE" not in [op.kind for op in streamed(prepare(b.graph()), 5).operators]
