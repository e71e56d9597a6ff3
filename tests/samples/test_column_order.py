"""Columns reach a model by name, from a CSV file or a DataFrame, and also under the names that skl2onnx gives them."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from packager import api
from packager.errors import InputError, MismatchError
from packager.notes import is_loud
from tests.onnx.models import saved
from tests.samples.models import Tiny, X, clear_winners, identity, largest_of_three, text_file

NAMES = ["width (cm)", "2nd.peak", "Größe+1 %"]
EXPORTED = ["width__cm_", "_2nd_peak", "Größe+1__"]  # as skl2onnx 1.20 spells them


class DataFrame:
    """As much of pandas's as mcupack looks at."""

    def __init__(self, values, columns):
        self._values = values
        self.columns = columns

    def __array__(self, dtype=None, copy=None):
        return self._values


@pytest.fixture
def exported(tmp_path):
    """It has an input for each column, as from a DataFrame, and gives its row back."""
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, 1)) for name in EXPORTED]
    output = helper.make_tensor_value_info("joined", TensorProto.FLOAT, (1, 3))
    graph = helper.make_graph([helper.make_node("Concat", EXPORTED, ["joined"], axis=1)], "table", inputs, [output])
    model = helper.make_model(graph, producer_name="skl2onnx", opset_imports=[helper.make_opsetid("", 17)])
    return saved(model, tmp_path / "exported.onnx")


def backwards(folder, names=NAMES):
    rows = [names, *X.tolist()]
    return text_file(folder, "\n".join(",".join(map(str, row[::-1])) for row in rows))


@pytest.mark.parametrize("names", [NAMES, EXPORTED])
def test_a_header_needs_no_respelling(exported, tmp_path, names):
    np.testing.assert_array_equal(api.run(exported, backwards(tmp_path, names))[0], X)


def test_columns_cannot_reorder_the_names_that_a_file_respelt(exported, tmp_path):
    np.testing.assert_array_equal(api.run(exported, backwards(tmp_path), columns=NAMES)[0], X)
    with pytest.raises(InputError, match="in another order"):
        api.run(exported, backwards(tmp_path), columns=NAMES[::-1])


def test_the_very_name_wins_and_two_lookalikes_are_refused(tmp_path):
    model = api.load(identity(tmp_path, 2), columns=["a_b", "c"])
    assert api.run(model, text_file(tmp_path, "a b,c,a_b\n1,2,3\n"))[0].tolist() == [[3, 2]]
    with pytest.raises(InputError, match="a name repeats"):
        api.run(model, text_file(tmp_path, "a b,c,a-b\n1,2,3\n"))


@pytest.mark.parametrize("wrapped", [lambda table: table, lambda table: {"x": table}], ids=["alone", "in a mapping"])
def test_a_data_frame_goes_by_name(exported, wrapped):
    np.testing.assert_array_equal(api.run(exported, wrapped(DataFrame(X[:, ::-1], NAMES[::-1])))[0], X)
    np.testing.assert_array_equal(api.run(exported, wrapped(DataFrame(X, [0, 1, 2])))[0], X)
    with pytest.raises(InputError, match="no column called width__cm_"):
        api.run(exported, wrapped(DataFrame(X, ["id", *NAMES[1:]])))


@pytest.mark.parametrize(("label", "is_printed"), [("1", False), ("2.5", True)], ids=["a class", "a value"])
def test_a_mean_error_does_not_vouch_for_the_order(tmp_path, label, is_printed):
    net = Tiny(2)
    scores = 1 if is_printed else 2
    model = net.save(tmp_path / "net.tflite", net.dense(net.x, np.ones((scores, 2))))
    notes = api.load_samples(model, text_file(tmp_path, f"speed,heat,label\n1,2,{label}\n")).notes
    assert "in their order: speed, heat." in notes[0]
    assert is_loud(notes[0]) == is_printed


def test_a_failed_validation_carries_its_likely_cause(tmp_path):
    rows, classes = clear_winners()
    with api.connect("emu") as board:
        board.flash(largest_of_three(tmp_path), labels=["a", "b", "c"])
        with pytest.raises(MismatchError, match="under the floor") as failure:
            board.validate({"x": rows[:, ::-1], "y": classes}, min_accuracy=0.9)
    assert "It gets 100%" in "".join(failure.value.__notes__)
