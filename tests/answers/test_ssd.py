"""TFLite_Detection_PostProcess. Its generator in tests/support/graphs/ holds it against TFLite Micro and the cores."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from packager import api
from packager.errors import InputError, UnsupportedError
from packager.formats.tflite.custom_options import read_custom_options
from packager.formats.tflite.writer import write_tflite
from packager.graph.operators.detection import SSD
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from tests.support import corpus
from tests.support.command import mcupack
from tests.support.graphs.builder import GraphBuilder
from tests.support.graphs.cases import RandomBuilder, assert_same_outputs
from tests.support.graphs.detection import add_ssd, ssd_options
from tests.support.host import run_on_host
from tests.support.oracles import run_in_litert, run_in_tflite_micro
from tests.support.small_models import image_of


def detector(seed, dtype="float32", anchors=30, **chosen):
    builder = RandomBuilder(np.random.default_rng(seed))
    is_float = dtype == "float32"
    encodings = builder.input((1, anchors, 4), dtype, None if is_float else (0.02, 120))
    scores = builder.input((1, anchors, 4), dtype, None if is_float else (1 / 256, 0))
    add_ssd(builder, encodings, scores, ssd_options(builder, 3, **chosen))
    inputs = [builder.values((3, anchors, 4), dtype, (0, 1) if is_float else None) for _ in range(2)]
    return builder.graph(), inputs


@pytest.mark.parametrize("seed", range(8))
def test_fewer_objects_than_rows_as_in_tflite_micro(seed):
    graph, inputs = detector(seed, max_detections=25, nms_score_threshold=0.9, nms_iou_threshold=0.25)
    ours = run(prepare(graph), inputs)
    theirs = run_in_tflite_micro(write_tflite(graph), inputs)
    assert np.array_equal(ours[3], theirs[3])
    for sample, count in enumerate(ours[3].astype(int).ravel()):
        assert 0 < count < 25
        assert_same_outputs([it[sample, :count] for it in ours[:3]], [it[sample, :count] for it in theirs[:3]])
        assert not any(it[sample, count:].any() for it in ours[:3])
    assert_same_outputs(run_on_host(image_of(graph), inputs), ours)


@pytest.mark.parametrize("regular", [False, True])
def test_uint8_as_tensorflow_1_exported_it(regular):
    graph, inputs = detector(
        0, "uint8", max_detections=4, nms_score_threshold=0.1, nms_iou_threshold=0.75, use_regular_nms=regular
    )
    anchors = graph.operators[-1].inputs[2]
    stored = GraphBuilder().constant(np.rint(anchors.values * 250), "uint8", (1 / 250, 0))
    graph.operators[-1].inputs[2] = stored
    for tensor in graph.outputs:
        tensor.shape = ()  # as its files have them
    expected = run_in_litert(write_tflite(graph), inputs)
    assert_same_outputs(run(prepare(graph), inputs), expected)
    assert_same_outputs(run_on_host(image_of(graph), inputs), expected)


def test_quantized_scores_are_never_widened():
    builder = RandomBuilder(np.random.default_rng(0))
    sources = [builder.input((1, 500, width), "int8", (1 / 256, -128)) for width in (4, 21)]
    floats = [builder.add("DEQUANTIZE", [source], "float32") for source in sources]
    add_ssd(builder, *floats, ssd_options(builder, 20))
    image = image_of(builder.graph())
    assert image.layer_layouts == ["ssd"]
    assert image.arena_bytes < 500 * (4 + 21 + 4) + 500


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"max_classes_per_detection": 2}, "max_classes_per_detection must be 1"),
        ({"num_classes": 2}, "a score for each of num_classes"),
        ({"nms_iou_threshold": 0.0}, "nms_iou_threshold above 0"),
        ({"w_scale": 0.0}, "scales must be positive"),
        ({"max_detections": 10**6}, "from 1 to 1,000"),
    ],
)
def test_options_are_refused_by_name(chosen, message):
    graph, _ = detector(0)
    graph.operators[-1].options |= chosen
    with pytest.raises(UnsupportedError, match=message):
        prepare(graph)


@pytest.mark.slow
def test_damaged_options_are_refused_or_read():
    sound = bytes(flexbuffers.Dumps(detector(0)[0].operators[-1].options))
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(3000):
        damaged = bytearray(sound)
        for at in rng.integers(len(sound) - 90, len(sound), 3):
            damaged[at] = rng.integers(256)
        try:
            read_custom_options(SSD, bytes(damaged[rng.choice([0, 0, 100, len(sound)]) :]))
        except InputError:
            refused += 1
    assert 0 < refused < 3000


@pytest.mark.slow
def test_the_shared_case_matches_its_vectors(tmp_path):
    folder = corpus.shared_folder("imports") / "ssd_postprocess"
    arguments = (folder / "model.tflite", "--input", folder / "vectors.npz")
    assert mcupack("validate", *arguments, "--port", "emu", "--json").json["compared_with"] == ["reference", "expected"]
    (tmp_path / "labels.txt").write_text("???\ncat\ndog\n")
    first, second, *_ = mcupack("run", *arguments, "--labels", tmp_path / "labels.txt", "--json").json["objects"][0]
    assert first == {"index": 0, "label": "cat", "score": 0.72265625, "x": 14, "y": 7, "width": 10, "height": 13}
    assert second["label"] == "dog"
    assert not api.inspect(folder / "model.tflite").unsupported
