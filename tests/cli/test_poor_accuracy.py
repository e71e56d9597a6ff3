"""A model that does poorly on labelled samples gets a warning with the likely cause."""

import itertools
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from packager import api
from packager.model.mistakes.label_order import reordered_labels
from packager.notes import is_loud
from tests.onnx.models import OnnxNet, saved
from tests.support.command import mcupack

COLOURS = {
    "dim": (50, 45, 40),
    "grey": (95, 95, 90),
    "orange": (200, 120, 40),
    "pale": (200, 190, 180),
    "sky": (40, 120, 200),
}
MEAN = np.array([0.485, 0.456, 0.406])
STD = np.array([0.229, 0.224, 0.225])
NORMALIZED = {"image_scale": "0..1", "image_mean": MEAN, "image_std": STD}
BLUE_FIRST = {"image_scale": "0..1", "bgr": True}
TRAININGS = {
    "0..1": lambda pixels: pixels / 255,
    "0..255": lambda pixels: pixels,
    "Normalize": lambda pixels: (pixels / 255 - MEAN) / STD,
    "BGR": lambda pixels: pixels[:, ::-1] / 255,
}


def nearest_centre(net, values, centres, path):
    """The scores of a classifier that gives each row the class of the nearest centre."""
    weights = centres.T.astype(np.float32)
    biases = -(weights**2).sum(axis=0) / 2
    return saved(net.model(net.Gemm(values, weights, biases)), path)


def trained_with(training, folder):
    """It tells pictures apart by their mean colour, as that training would have shown them."""
    net = OnnxNet()
    mean_colour = net.Flatten(net.GlobalAveragePool(net.input((1, 3, 5, 5))))
    centres = TRAININGS[training](np.array(list(COLOURS.values()), float))
    return nearest_centre(net, mean_colour, centres, folder / "net.onnx")


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    random = np.random.default_rng(0)
    for (name, colour), number in itertools.product(COLOURS.items(), range(15)):
        (folder / name).mkdir(exist_ok=True)
        pixels = colour + random.integers(-30, 30, (5, 5, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{number}.png")
    return folder


def warning_in(notes):
    found = [note for note in notes if "The model gets" in note and " right" in note]
    assert len(found) <= 1
    assert all(map(is_loud, found))
    return "".join(found)


@pytest.mark.parametrize(
    ("training", "wrong", "right", "remedy"),
    [
        ("Normalize", {"image_scale": "0..1"}, NORMALIZED, "--image-mean 0.485,0.456,0.406 --image-std 0.229,"),
        ("0..1", NORMALIZED, {"image_scale": "0..1"}, "without --image-mean"),
        ("0..1", {"image_scale": "0..255"}, {"image_scale": "0..1"}, "with --image-scale=0..1"),
        ("0..255", {"image_scale": "-1..1"}, {"image_scale": "0..255"}, "with --image-scale=0..255"),
        ("BGR", {"image_scale": "0..1"}, BLUE_FIRST, "with --bgr"),
        ("0..1", BLUE_FIRST, {"image_scale": "0..1"}, "without --bgr"),
        ("BGR", {**BLUE_FIRST, "image_scale": "0..255"}, BLUE_FIRST, "with --image-scale=0..1"),
        ("BGR", {**BLUE_FIRST, "image_mean": (0.2, 0.5, 0.8), "image_std": 0.25}, BLUE_FIRST, "without --image-mean"),
    ],
)
def test_pictures_that_are_not_as_in_training(training, wrong, right, remedy, pictures, tmp_path):
    model = trained_with(training, tmp_path)
    warning = warning_in(api.load(model, calibration=pictures, activations="int8", **wrong).notes)
    assert any(line.startswith("- It gets 100% ") and remedy in line for line in warning.splitlines())
    assert not warning_in(api.load(model, calibration=pictures, **right).notes)


def test_a_loaded_model_refuses_a_scale_that_its_mean_does_not_suit(pictures, tmp_path):
    model = api.load(trained_with("Normalize", tmp_path), **NORMALIZED)
    with pytest.raises(api.InputError, match="does not suit pixels"):
        api.run(model, pictures, image_scale="0..255")


def test_labels_in_another_order_than_the_classes(pictures, tmp_path):
    options = {"calibration": pictures, "image_scale": "0..1"}
    model = api.load(trained_with("0..1", tmp_path), labels=["dim", "orange", "pale", "sky", "grey"], **options)
    assert "20% of the samples" in warning_in(model.notes)
    assert "100% with the labels in the order dim, grey, orange, pale, sky" in warning_in(model.notes)
    assert not warning_in(api.load(model, labels=list(COLOURS)).notes)


def test_validate_and_test_find_it_where_calibration_has_no_labels(pictures, tmp_path):
    model = trained_with("BGR", tmp_path)
    np.save(tmp_path / "pixels.npy", np.random.default_rng(0).integers(0, 256, (60, 3, 5, 5), np.uint8))
    flags = ("--image-scale", "0..1", "--calibration", tmp_path / "pixels.npy")
    assert "with --bgr" in mcupack("validate", model, *flags, "--port", "emu", "--input", pictures).err
    assert "with --bgr" in mcupack("quantize", model, *flags, "--test", pictures, "-o", tmp_path / "a.tflite").err


def test_calibration_takes_labels_that_suit_nothing(pictures, tmp_path):
    options = {"calibration": pictures, "image_scale": "0..1", "labels": list("abcde")}
    assert not any("label" in note for note in api.load(trained_with("0..1", tmp_path), **options).notes)


def test_a_misspelt_label_does_not_turn_the_check_off_silently(pictures, tmp_path):
    options = {"calibration": pictures, "image_scale": "0..1", "labels": ["gray", "dim", "orange", "pale", "sky"]}
    loud_notes = filter(is_loud, api.load(trained_with("0..1", tmp_path), **options).notes)
    assert "the class 'grey', which is none of the labels (gray, dim," in "".join(loud_notes)


@pytest.mark.parametrize(
    ("order", "gain", "remedy"),
    [
        ([0, 1, 2], 1, None),
        ([1, 0, 2], 1, "give its file with --columns"),
        ([0, 1, 2], 0, "little better than guessing"),
        ([0, 1, 2], 0, "the labels and the columns are in the order of training"),
    ],
)
def test_tables(order, gain, remedy, tmp_path):
    net = OnnxNet()
    model = nearest_centre(net, net.input((1, 3)), np.eye(3), tmp_path / "net.onnx")
    classes = np.arange(30) % 3
    table = np.column_stack([gain * np.eye(3)[classes][:, order], classes])
    np.savetxt(tmp_path / "test.csv", table, "%g", ",", header="speed,current,heat,label", comments="")
    with api.connect("emu") as board:
        board.flash(model)
        warning = warning_in(board.validate(tmp_path / "test.csv").notes)
    assert remedy in warning if remedy else not warning


@pytest.mark.parametrize(("classes", "each"), [(2, 5), (2, 50), (4, 10), (10, 1), (10, 3), (100, 1)])
def test_chance_is_not_taken_for_another_order(classes, each):
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(classes), each)
    names = [str(number) for number in range(classes)]
    for _ in range(200):
        pairs = Counter(zip(labels.tolist(), random.permutation(labels).tolist(), strict=True))
        assert reordered_labels(pairs, names) is None
