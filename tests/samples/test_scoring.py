"""`quantize --test`, `validate` and the API give one score for the same samples."""

import numpy as np
import pytest

from packager import api
from packager.errors import InputError
from packager.graph.model import Graph, Tensor
from packager.measure.demands import Demands
from packager.samples.loading import Answers, load_samples
from tests.samples.models import (
    EMU,
    Tiny,
    X,
    clear_winners,
    identity,
    largest_of_three,
    npy_file,
    npz_file,
    taking,
    text_file,
)
from tests.support.command import mcupack

WINNERS, CLASSES = clear_winners()
NAMES = np.array(["cat", "dog", "fish"])
SIGNED = np.array([[0.3], [0.2], [-0.4], [2.0]], np.float32)


def csv_of(folder, name, order, rows=slice(None)):
    columns = dict(zip("abc", WINNERS.T, strict=True)) | {"label": NAMES[CLASSES]}
    cells = np.array([columns[column][rows] for column in order]).T
    return text_file(folder, "\n".join(",".join(row) for row in [order, *cells]), name)


def quantized(model, calibration, test, *flags, status=0):
    output = model.with_name("int8.tflite")
    arguments = ["--calibration", calibration, "--test", test, "-o", output, "--json"]
    return mcupack("quantize", model, *arguments, *flags, status=status).json


def validated(model, samples, *flags, status=0):
    return mcupack("validate", model, *EMU, "--input", samples, "--json", *flags, status=status).json


def assert_both_score(model, samples, accuracy, *flags):
    found = quantized(model, samples, samples, *flags)
    assert found["float_accuracy"] == accuracy
    assert found["int8_accuracy"] == accuracy
    assert validated(model, samples, *flags)["accuracy"] == accuracy
    assert validated(found["path"], samples, *flags)["accuracy"] == accuracy


@pytest.mark.slow
def test_columns_go_by_name_from_calibration_to_test_and_input(tmp_path):
    model = largest_of_three(tmp_path)
    train = csv_of(tmp_path, "train.csv", ["a", "b", "c", "label"])
    test = csv_of(tmp_path, "test.csv", ["label", "c", "a", "b"])
    found = quantized(model, train, test)
    assert (found["float_accuracy"], found["int8_accuracy"]) == (1, 1)
    assert validated(model, test, "--calibration", train)["accuracy"] == 1
    assert validated(found["path"], test)["accuracy"] == 1


def test_every_repeated_source_is_used(tmp_path):
    small = npz_file(tmp_path, "small.npz", x=WINNERS, y=CLASSES)
    large = npz_file(tmp_path, "large.npz", x=10 * WINNERS[:20], y=(CLASSES[:20] + 1) % 3)
    model = largest_of_three(tmp_path)
    found = quantized(model, large, large, "--calibration", small, "--test", small)
    assert (found["samples"], found["float_accuracy"]) == (80, 0.75)
    assert api.load(found["path"]).inputs[0].scale > 9 / 255
    assert validated(model, large, "--input", small)["accuracy"] == 0.75
    assert mcupack("run", model, "--input", large, "--input", small, "--json").json["samples"] == 80


@pytest.mark.slow
def test_an_absent_class_does_not_renumber_the_others(tmp_path):
    model = largest_of_three(tmp_path)
    without_cats = csv_of(tmp_path, "some.csv", ["a", "b", "c", "label"], CLASSES > 0)
    assert "--labels" in validated(model, without_cats, status=2)["error"]
    assert "--labels" in quantized(model, without_cats, without_cats, status=2)["error"]
    assert_both_score(model, without_cats, 1, "--labels", text_file(tmp_path, "cat\ndog\nfish\n", "labels.txt"))
    with api.connect("emu") as board:
        board.flash(model)
        assert board.validate(without_cats, labels=list(NAMES)).accuracy == 1


def test_loaded_samples_are_not_scored_by_other_class_names_in_silence(tmp_path):
    model = largest_of_three(tmp_path)
    arrays = {"x": WINNERS, "y": NAMES[CLASSES]}
    with api.connect("emu") as board:
        board.flash(model)
        with pytest.raises(InputError, match="with other labels"):
            board.validate(api.load_samples(model, arrays), labels=list(NAMES[::-1]))
        with pytest.raises(InputError, match="without their answers"):
            board.validate(api.load_samples(model, arrays, answers=False))
    with pytest.raises(InputError, match="other inputs"):
        api.run(api.quantize(model, WINNERS), api.load_samples(model, arrays))


@pytest.mark.slow
def test_the_output_after_a_softmax_is_scored(tmp_path):
    net = Tiny(3)
    embedding = net.dense(net.x, -np.eye(3), "embedding")
    model = net.save(tmp_path / "two.tflite", embedding, net.softmax(net.dense(net.x, 8 * np.eye(3))))
    assert_both_score(model, npz_file(tmp_path, x=WINNERS, y=CLASSES), 1)


@pytest.mark.slow
def test_of_two_heads_the_user_names_one(tmp_path):
    net = Tiny(3)
    smallest = net.softmax(net.dense(net.x, -8 * np.eye(3), "down"), "smallest")
    largest = net.softmax(net.dense(net.x, 8 * np.eye(3), "up"), "largest")
    model = net.save(tmp_path / "heads.tflite", smallest, largest)
    samples = npz_file(tmp_path, x=WINNERS, y=CLASSES)
    assert "'smallest', 'largest'. Name one with --scored-output" in validated(model, samples, status=2)["error"]
    assert_both_score(model, samples, 1, "--scored-output", "largest")
    assert validated(model, samples, "--scored-output", "0")["accuracy"] == 0


@pytest.mark.parametrize("labels", [[1, 1, 0, 1], ["yes", "yes", "no", "yes"], np.eye(2)[[1, 1, 0, 1]]])
def test_a_logit_is_cut_at_0(tmp_path, labels):
    assert_both_score(identity(tmp_path, 1), npz_file(tmp_path, x=SIGNED, y=labels), 1)


def test_a_sigmoid_is_cut_at_a_half_also_in_a_packed_image(tmp_path):
    net = Tiny(1)
    model = net.save(tmp_path / "sigmoid.tflite", net.add("LOGISTIC", [net.dense(net.x, [[4]])], "chance"))
    samples = npz_file(tmp_path, x=SIGNED, y=[1, 1, 0, 1])
    assert_both_score(model, samples, 1)
    mcupack("pack", model, "--calibration", samples, "--target", "generic-m4", "-o", tmp_path / "sigmoid.mpk")
    assert validated(tmp_path / "sigmoid.mpk", samples)["accuracy"] == 1


def test_a_score_that_may_be_a_probability_needs_the_users_word(tmp_path):
    model = identity(tmp_path, 1)
    samples = npz_file(tmp_path, x=[[0.1], [0.9]], y=[0, 1])
    assert "--score-kind" in validated(model, samples, status=2)["error"]
    assert_both_score(model, samples, 1, "--score-kind", "probability")
    assert validated(model, samples, "--score-kind", "logit")["accuracy"] == 0.5
    assert validated(model, samples, "--score-kind", "value")["mean_error"] == pytest.approx(0.1)


@pytest.mark.parametrize("inputs", [SIGNED, np.array([[0.5], [1.5], [4.5]]), X])
def test_values_are_compared_by_their_mean_error(tmp_path, inputs):
    model = identity(tmp_path, inputs.shape[1])
    samples = npz_file(tmp_path, x=inputs, y=np.squeeze(inputs + 0.5))
    on_board = validated(model, samples)
    assert on_board["accuracy"] is None
    assert on_board["mean_error"] == pytest.approx(0.5)
    assert "mean absolute error on the board is 0.5" in mcupack("validate", model, *EMU, "--input", samples).out
    found = quantized(model, samples, samples)
    assert found["float_mean_error"] == pytest.approx(0.5)
    assert found["int8_mean_error"] == pytest.approx(validated(found["path"], samples)["mean_error"])
    assert "are values" in validated(model, samples, "--min-accuracy", "0.5", status=2)["error"]


def test_a_mean_error_can_fail_a_build(tmp_path):
    model = identity(tmp_path, 3)
    samples = npz_file(tmp_path, x=X, y=X + 0.5)
    assert validated(model, samples, "--max-error", "0.5")["passed"]
    failed = validated(model, samples, "--max-error", "0.4", status=1)
    assert failed["failure"] == "The mean absolute error on the board is 0.5, over the limit of 0.4."
    assert "is a number" in validated(model, samples, "--max-error", "nan", status=2)["error"]


def test_a_limit_on_the_error_is_never_met_for_want_of_values(tmp_path):
    model = largest_of_three(tmp_path)
    classes = npz_file(tmp_path, x=WINNERS, y=CLASSES)
    assert "are classes" in validated(model, classes, "--max-error", "9", status=2)["error"]
    unlabelled = npz_file(tmp_path, x=WINNERS)
    assert "their right values" in validated(model, unlabelled, "--max-error", "9", status=2)["error"]


def test_an_error_of_nan_is_over_every_limit():
    assert "nan, over the limit" in Demands(max_error=1e30).shortfall(None, float("nan"))


@pytest.mark.parametrize("labels", [CLASSES + 1, CLASSES - 1, CLASSES / 2])
def test_labels_that_are_no_classes_are_refused_by_both(tmp_path, labels):
    model = largest_of_three(tmp_path)
    samples = npz_file(tmp_path, x=WINNERS, y=labels)
    assert "from 0 to 2" in validated(model, samples, status=2)["error"]
    assert "from 0 to 2" in quantized(model, samples, samples, status=2)["error"]


def test_an_output_that_is_a_class_number_is_scored_first():
    outputs = [Tensor("scores", (1, 3), "float32"), Tensor("class", (1,), "int32")]
    graph = Graph(taking((1, 3)).inputs, outputs, [])
    named = {"x": X, "y": ["fish", "cat"]}
    with pytest.raises(InputError, match="--labels"):
        load_samples(named, graph)
    samples = load_samples(named, graph, answers=Answers(list(NAMES)))
    score = samples.new_score()
    score.add(np.array([2, 1]), next(samples.batches()).labels)
    assert (samples.scoring.output, score.accuracy()) == (1, 0.5)


def test_a_map_of_scores_has_no_accuracy():
    graph = Graph(taking((1, 3)).inputs, [Tensor("map", (1, 4, 4, 2), "float32")], [])
    samples = load_samples({"x": X, "y": [0, 1]}, graph)
    assert not samples.has_labels
    assert "the labels are not used" in samples.notes[0]


def test_run_prints_a_name_that_begins_with_a_number_whole(tmp_path):
    labels = text_file(tmp_path, "1 finger\n2 fingers\n3 fingers\n", "labels.txt")
    printed = mcupack("run", largest_of_three(tmp_path), "--input", npy_file(tmp_path, X[0]), "--labels", labels)
    assert "3 fingers" in printed.out
