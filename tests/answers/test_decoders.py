"""FOMO and YOLO, against plain floating-point statements of their methods, in the reference and in C."""

import numpy as np
import pytest

from packager.errors import InputError
from packager.graph.fixed_point import dequantize
from packager.image.schema import ImageFlag
from packager.reference.execute import Reference
from packager.reference.objects import found_objects
from packager.simplify.prepare import prepare
from packager.stages import deployed_graph
from packager.stages.options import StageOptions
from tests.answers.detectors import CELLS, ENCODINGS, HEIGHT, WIDTH, revealing, yolo_rows
from tests.support.c_api import open_in_c
from tests.support.graphs.builder import GraphBuilder
from tests.support.host import fuzz_on_host, run_on_host
from tests.support.outside import require_module
from tests.support.small_models import image_of


def decode(graph, inputs, frame=None, **options):
    """The real raw output, the rows of objects and the objects, once C has given the very same."""
    deployed = deployed_graph(prepare(graph), StageOptions(**options))
    outputs = Reference(deployed).invoke(inputs)
    image = image_of(graph, **options)
    assert np.array_equal(run_on_host(image, inputs)[-1], outputs[-1])
    model = open_in_c(image)
    model.write(inputs)
    model.run()
    found = found_objects(image.meaning, image.outputs, outputs, frame)
    assert model.objects(*frame or ()) == found
    rows = outputs[-1][0]
    return dequantize(outputs[0], deployed.outputs[0])[0], rows[rows[:, 1] > 0], found


def overlap(one, other):
    shared = np.maximum(np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2]), 0).prod()
    return shared / ((one[2:] - one[:2]).prod() + (other[2:] - other[:2]).prod() - shared)


def yolo_in_floats(rows, version):
    scores = rows[:, 5:] * rows[:, 4:5] if version == 5 else rows[:, 4:]
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
    kinds = scores.argmax(axis=1)
    best = scores.max(axis=1)
    remaining = [index for index in np.argsort(-best, kind="stable") if best[index] >= 0.25]
    kept = []
    while remaining and len(kept) < 20:
        first = remaining.pop(0)
        kept.append([kinds[first], best[first], *boxes[first].clip(0, 1)])
        remaining = [it for it in remaining if kinds[it] != kinds[first] or overlap(boxes[it], boxes[first]) <= 0.45]
    return np.array(kept)


@pytest.mark.parametrize("dtype", ENCODINGS)
@pytest.mark.parametrize("version", [5, 8])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("classes", [1, 50])  # with 50 there are more values than boxes
def test_yolo_in_each_form(dtype, version, transposed, classes):
    rows = yolo_rows(np.random.default_rng([version, classes]), version, classes)
    in_columns = (version == 8) != transposed
    raw, objects, _ = decode(*revealing((rows.T if in_columns else rows)[None], dtype), decode="yolo")
    expected = yolo_in_floats(raw.T if in_columns else raw, version)
    assert 3 < len(expected) < len(rows)
    np.testing.assert_allclose(objects, expected, atol=1e-4)


def test_yolo_in_pixels_as_from_onnx():
    rows = yolo_rows(np.random.default_rng(0), 8, 2)
    in_pixels = rows * [WIDTH, HEIGHT, WIDTH, HEIGHT, 1, 1]
    _, objects, _ = decode(*revealing(in_pixels.T[None], "float32"), decode="yolo")
    np.testing.assert_allclose(objects, yolo_in_floats(rows, 8), atol=1e-4)


def test_positions_labels_and_limits():
    rows = np.zeros((CELLS, 6))
    rows[3] = [0.5, 0.5, 0.25, 0.5, 0.875, 0]
    rows[4] = [0.5, 0.5, 0.25, 0.375, 0.75, 0]  # overlaps the first by 3/4
    rows[5] = [0.5, 0.5, 0.25, 0.5, 0, 0.5]  # the same place, but another class
    rows[6] = [0, 0.875, 0.5, 0.5, 0.125, 0]  # reaches out of the frame
    detector = revealing(rows.T[None], "int8")

    def places(frame=None, **options):
        found = decode(*detector, frame, decode="yolo", labels=("cat", "dog"), **options)[2]
        return [(it.label, it.score, it.x, it.y, it.width, it.height) for it in found]

    assert places() == [("cat", 0.875, 24, 8, 16, 16), ("dog", 0.5, 24, 8, 16, 16)]
    assert places((320, 240), max_objects=1) == [("cat", 0.875, 120, 60, 80, 120)]
    assert [it[1] for it in places(max_overlap=0.75)] == [0.875, 0.75, 0.5]
    assert places(min_score=0.1)[-1] == ("cat", 0.125, 0, 20, 16, 12)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("classes", [1, 3])
def test_fomo_joins_cells_as_scipy_does(seed, classes):
    ndimage = require_module("scipy.ndimage")
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 14, 2)
    grid = rng.uniform(0, 0.99, (1, height, width, classes)) ** 2
    raw, objects, _ = decode(*revealing(grid, "int8"), decode="fomo", max_objects=50)
    expected = []
    for kind in range(int(classes > 1), classes):
        regions, _ = ndimage.label(raw[..., kind] >= 0.5, np.ones((3, 3)))
        for number, (rows, columns) in enumerate(ndimage.find_objects(regions), start=1):
            edges = [columns.start / width, rows.start / height, columns.stop / width, rows.stop / height]
            expected.append([kind, raw[..., kind][regions == number].max(), *edges])
    expected.sort(key=lambda row: -row[1])
    np.testing.assert_allclose(objects, np.reshape(expected, (-1, 6)), atol=2e-5)


@pytest.mark.parametrize("dtype", ["float32", "int16", "uint8"])
def test_fomo_puts_a_softmax_after_logits(dtype):
    grid = np.zeros((1, 4, 8, 2))
    grid[..., 0] = 0.5
    grid[0, 1, 2:4, 1] = 1
    (found,) = decode(*revealing(grid, dtype), decode="fomo", labels=("bee",))[2]
    assert (found.index, found.label, found.x, found.y, found.width, found.height) == (1, "bee", 16, 8, 16, 8)
    assert found.score == pytest.approx(1 / (1 + np.exp(-0.5)), abs=0.005)


def test_fomo_with_channels_first():
    builder = GraphBuilder()
    builder.add("LOGISTIC", [builder.input((1, 3, 6, 8))])
    picture = np.full((1, 3, 6, 8), -5, np.float32)
    picture[0, 2, 1, 7] = 5
    (found,) = decode(builder.graph(), [picture], decode="fomo")[2]
    assert (found.index, found.x, found.y) == (2, 7, 1)


@pytest.mark.parametrize("kind", ["fomo", "yolo"])
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_damaged_images_are_refused_or_harmless(kind, dtype):
    rng = np.random.default_rng(0)
    raw = rng.uniform(0, 0.99, (5, 5, 3)) if kind == "fomo" else yolo_rows(rng, 8, 2).T
    image = image_of(revealing(raw[None], dtype)[0], decode=kind, labels=("a", "b"), max_objects=4)
    if dtype == "int8":  # the self-test then covers it to the bit
        assert image.records["layers"][-1]["flags"] & 1 << ImageFlag.CHECKED
    assert fuzz_on_host(image, seed=1, count=3000) > 100


def wild_scores():
    rows = yolo_rows(np.random.default_rng(0), 8, 2)
    return np.hstack([rows, rows[:, :2] * 8 - 4]).T[None]  # as a segmentation model's mask coefficients


@pytest.mark.parametrize(
    ("raw", "options", "message"),
    [
        (np.zeros((1, 10)), {"decode": "fomo"}, r"needs one output of the shape.*gives \(1, 10\)"),
        (np.zeros((1, 4, 4, 3)), {"decode": "yolo"}, "needs one output of the shape"),
        (np.zeros((1, 3, 4)), {"decode": "yolo"}, "no YOLO model gives"),
        (wild_scores(), {"decode": "yolo"}, "not from 0 to 1.*segmentation"),
        (np.zeros((1, 6, CELLS)), {"decode": "yolo", "labels": tuple("abc")}, "3 labels.*2 kinds"),
        (np.zeros((1, 4, 4, 3)), {"decode": "fomo", "labels": ("a",)}, "1 labels.*2 kinds"),
        (np.zeros((1, 4, 4, 3)), {"decode": "fomo", "max_overlap": 0.5}, "needs --decode yolo"),
        (np.zeros((1, 4, 4, 3)), {"min_score": 0.5}, "needs --decode"),
        (np.zeros((1, 4, 4, 3)), {"decode": "fomo", "max_objects": 5000}, "at most 1,000"),
    ],
)
def test_what_cannot_be_decoded_is_refused(raw, options, message):
    with pytest.raises(InputError, match=message):
        deployed_graph(prepare(revealing(raw, "float32")[0]), StageOptions(**options))


def test_scores_that_share_a_scale_with_pixels_are_refused():
    builder = GraphBuilder()
    builder.input((1, HEIGHT, WIDTH, 1))
    builder.add("DEQUANTIZE", [builder.input((1, 6, CELLS), "int8", (WIDTH / 255, -128))], "float32")
    with pytest.raises(InputError, match=r"steps of 0.251.*boxes in pixels"):
        deployed_graph(prepare(builder.graph()), StageOptions(decode="yolo"))
