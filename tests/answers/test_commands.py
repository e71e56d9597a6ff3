"""From the command line to an answer, on each kind of board."""

import ast
import subprocess
from dataclasses import astuple

import numpy as np
import pytest
from PIL import Image

from packager import api
from packager.errors import InputError
from packager.formats.tflite.writer import write_tflite
from tests.answers.boards import LoaderBoard, model_file, opened
from tests.answers.detectors import HEIGHT, WIDTH, picture_network, pictures
from tests.answers.starters import printed_by_export, printed_on_micropython
from tests.support.c_api import open_in_c
from tests.support.command import LABELS, MODEL, SAMPLES, mcupack
from tests.support.graphs.builder import GraphBuilder
from tests.support.host import driver_objects
from tests.support.outside import require_program

pytestmark = pytest.mark.slow

KINDS = ["fomo", "yolo", "ssd"]
HOSTILE = ['*/ "); abort(); /*', "??/\\", "'); raise SystemExit #", "größe %s%n"]


def detector(kind, folder, quantized=True, **options):
    path = folder / f"{kind}.tflite"
    path.write_bytes(write_tflite(picture_network(kind)))
    decode = None if kind == "ssd" else kind
    calibration = pictures(8) if quantized else None
    return api.load(path, decode=decode, calibration=calibration, labels=["cat", "dog"], **options)


def test_run_shows_a_packed_images_labels(tmp_path):
    mcupack("pack", MODEL, "--target", "generic-m4", "--labels", LABELS, "-o", tmp_path / "net.mpk")
    arguments = ("run", tmp_path / "net.mpk", "--input", SAMPLES, "--port", "emu")
    assert mcupack(*arguments).out == mcupack("run", MODEL, "--input", SAMPLES, "--labels", LABELS).out
    printed = mcupack(*arguments, "--json").json
    names = LABELS.read_text().split()
    for best, scores in zip(printed["top"], printed["outputs"][0], strict=True):
        assert best == {"index": np.argmax(scores), "label": names[np.argmax(scores)], "score": max(scores)}


def test_a_packed_image_knows_its_image_scale_and_columns(tmp_path):
    builder = GraphBuilder()
    builder.add("RELU", [builder.input((1, 3))])
    (tmp_path / "net.tflite").write_bytes(write_tflite(builder.graph()))
    (tmp_path / "train.csv").write_text("a,b,c\n" + "1,2,3\n0,1,0\n" * 20)
    (tmp_path / "other.csv").write_text("c,a,b\n3,1,2\n")
    api.pack(tmp_path / "net.tflite", "generic-m4", tmp_path / "net.mpk", calibration=tmp_path / "train.csv")
    assert open_in_c(api.load(tmp_path / "net.mpk").subject).feature_names() == ["a", "b", "c"]
    (row,) = next(api.load_samples(tmp_path / "net.mpk", tmp_path / "other.csv").batches()).inputs[0]
    assert row.argsort().tolist() == [0, 1, 2]

    api.pack(detector("fomo", tmp_path, False, image_scale="-0.7..1.1"), "generic-m4", tmp_path / "fomo.mpk")
    Image.new("RGB", (9, 9), (0, 255, 0)).save(tmp_path / "green.png")
    pixels = next(api.load_samples(tmp_path / "fomo.mpk", tmp_path / "green.png").batches()).inputs[0]
    assert pixels[0, 0, 0].tolist() == np.float32([-0.7, 1.1, -0.7]).tolist()
    with pytest.raises(InputError, match="--min-score cannot change a packed image"):
        api.check(tmp_path / "fomo.mpk", "generic-m4", min_score=0.3)


def test_run_places_objects_in_each_pictures_own_pixels(tmp_path):
    detector("fomo", tmp_path, quantized=False)
    blocks = np.random.default_rng(0).integers(0, 256, (HEIGHT // 8, WIDTH // 8, 3), dtype=np.uint8)
    (tmp_path / "photos").mkdir()
    for name, factor in (("a.png", 8), ("b.png", 24)):
        Image.fromarray(blocks.repeat(factor, 0).repeat(factor, 1)).save(tmp_path / "photos" / name)
    arguments = (
        "run",
        tmp_path / "fomo.tflite",
        "--input",
        tmp_path / "photos",
        "--image-scale=-1..1",
        "--decode",
        "FOMO",
    )
    small, large = mcupack(*arguments, "--json").json["objects"]
    assert small
    assert [[3 * it[key] for key in ("x", "y", "width", "height")] for it in small] == [
        [*it.values()][3:] for it in large
    ]
    heading, first, *_ = mcupack(*arguments).out.splitlines()
    assert heading.split() == ["File", "Object", "Score", "X", "Y", "Width", "Height"]
    assert first.split()[:3] == [str(tmp_path / "photos" / "a.png"), str(small[0]["index"]), f"{small[0]['score']:.3f}"]
    assert "(nothing)" in mcupack(*arguments, "--min-score", "1").out


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("target", "quantized"), [("generic-m4", False), ("generic-m0plus", True), ("generic-rv32", True)]
)
def test_detectors_on_emulated_cores(kind, target, quantized, tmp_path):
    model = detector(kind, tmp_path, quantized)
    outputs = api.run(model, pictures())
    assert all(api.objects(model, outputs))
    networks_own = outputs if kind == "ssd" else outputs[:1]
    with api.connect("emu", target) as board:
        board.flash(model)
        assert board.validate({"x": pictures()} | {f"output_{at}": it for at, it in enumerate(networks_own)}).passed


@pytest.mark.parametrize("kind", KINDS)
def test_objects_on_micropython(kind, tmp_path):
    model = detector(kind, tmp_path, optimize="ram")
    image = next(api.load_samples(model, pictures(1)).batches()).inputs[0]
    (expected,) = api.objects(model, api.run(model, pictures(1)))
    with opened("micropython") as board:
        with board.connect() as connection:
            flashed = connection.flash(model)
        assert flashed.weights == "paged" or kind == "fomo"  # which is smaller than a page
        with board.board.program() as run:
            assert run(flashed.snippet).startswith("[")
            run(f"model.inputs[0].raw[:] = {image.tobytes()!r}\nmodel.run()")
            found = ast.literal_eval(run("print([tuple(it) for it in model.objects()])"))
            assert found == [astuple(it)[1:] for it in expected]
            doubled = int(run(f"print(model.objects({2 * WIDTH}, {2 * HEIGHT})[0].width)"))
            assert abs(doubled - 2 * expected[0].width) <= 2


def test_a_decoder_counts_in_the_verdict(tmp_path):
    decoding = detector("yolo", tmp_path, quantized=False)
    for target in ("generic-m4", "pico-micropython"):
        with_it = api.check(decoding, target)
        assert with_it.flash.runtime > api.check(tmp_path / "yolo.tflite", target).flash.runtime + 1000


@pytest.fixture
def classifier(tmp_path):
    """With labels and column names that would end a string or a comment."""
    builder = GraphBuilder()
    weights = builder.constant(np.eye(4), "float32")
    scores = builder.add("FULLY_CONNECTED", [builder.input((1, 4)), weights, builder.constant([0, 0, 0, 1], "float32")])
    builder.add("SOFTMAX", [scores], beta=1.0)
    graph = builder.graph()
    graph.inputs[0].feature_names = (*HOSTILE[:3], "two\nlines")
    (tmp_path / "net.tflite").write_bytes(write_tflite(graph))
    model = api.load(tmp_path / "net.tflite", labels=HOSTILE)
    assert model.subject.meaning.feature_names == graph.inputs[0].feature_names
    return model


def test_a_classifiers_starter_programs_run(classifier, tmp_path):
    assert ast.literal_eval(printed_on_micropython(classifier)) == (HOSTILE[3], pytest.approx(0.475, abs=1e-3))
    assert printed_by_export(classifier, tmp_path) == f"3 {HOSTILE[3]} 0.475\n"


def test_the_other_starter_programs_in_c_run(tmp_path):
    path = model_file(tmp_path / "plain.tflite")
    expected = api.real_values(api.load(path), api.run(path, np.zeros((1, 12), np.float32)))[0][0]
    assert [float(word) for word in printed_by_export(path, tmp_path).split()] == pytest.approx(expected, rel=1e-5)
    (tmp_path / "yolo").mkdir()
    model = detector("yolo", tmp_path, quantized=False)
    best = api.objects(model, api.run(model, 0 * pictures(1)))[0][0]
    line = f"0 cat {best.score:.3f} at {best.x}, {best.y}: {best.width} x {best.height}"
    assert printed_by_export(model, tmp_path / "yolo").splitlines()[0] == line


ONE_POLL = """
#include <stdlib.h>
#include "mcupack_loader.h"
#include "net_image.h"
const mcupack_loader_config mcupack_board;
static mcupack_model *model;
static uint64_t arena[NET_ARENA_BYTES / 8 + 1];
void mcupack_loader_start(const mcupack_loader_config *config) { (void)config; }
void mcupack_loader_poll(void) { if (model) exit(0); }
mcupack_model *mcupack_loader_model(uint32_t *checksum) {
    (void)checksum;
    mcupack_open(net_image, sizeof net_image, arena, sizeof arena, &model);
    return model;
}
"""


def test_the_loaders_starter_program_runs(classifier, tmp_path):
    """Against a stand-in for the loader, which ends the program at its second poll."""
    with LoaderBoard().connect() as connection:
        program = connection.flash(classifier).snippet
    folder = tmp_path / "out"
    assert api.export(classifier, "generic-m4", folder, with_loader=True).snippet == program
    (folder / "main.c").write_text(program)
    (folder / "stand_in.c").write_text(ONE_POLL)
    sources = ["main.c", "stand_in.c", "net_image.c", *driver_objects()[1:]]
    flags = ("-Wall", "-Werror", "-fsanitize=address,undefined")
    subprocess.run([require_program("gcc"), *flags, *sources], cwd=folder, check=True)
    assert subprocess.check_output([folder / "a.out"], text=True) == f"3 {HOSTILE[3]} 0.475\n"
