"""Frames and rows on the emulated cores, in an export, and through the commands."""

import subprocess

import numpy as np
import pytest

from packager import api
from packager.deploy.starters import export_program
from packager.errors import DeviceError, InputError
from packager.formats.tflite.writer import write_tflite
from packager.image.reader import read_image
from packager.reference.execute import run
from packager.samples.frames import CameraMode, FrameFormat
from packager.target.catalog import load_target
from packager.target.cores import CORES
from tests.answers.boards import LoaderBoard
from tests.frames.models import INT8, SCALE, CameraProgram, classifier, noise_frame, showing_its_input
from tests.micropython.native import give_frame_natively
from tests.support.boards import need_emulator
from tests.support.broken_runtime import break_pooling, editable_runtime
from tests.support.command import MODEL, SAMPLES, mcupack
from tests.support.outside import require_program
from tests.support.small_models import image_of
from tools.bare.jobs import Job
from tools.bare.run import run_jobs_in_qemu

pytestmark = pytest.mark.slow

EMU = ("--port", "emu")
PIXELS = ("--image-scale", "0..255")


def model_file(folder, graph):
    path = folder / "camera.tflite"
    path.write_bytes(write_tflite(graph))
    return path


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"])
def test_every_core_gives_this_machines_values(core):
    need_emulator("generic-m55")  # which needs QEMU
    graphs = [
        showing_its_input((1, 7, 30, 1), *INT8),
        showing_its_input((1, 3, 6, 19), "int16", (1 / 32767, 0), channels_first=True),
        showing_its_input((1, 5, 6, 4), "float32"),
    ]
    jobs = []
    wanted = []
    for graph in graphs:
        images = [image_of(graph, CORES[core].isa, image_scale=SCALE, feed_rows=fed) for fed in (False, True)]
        for frame_format in FrameFormat:
            camera = CameraMode(22, 9, frame_format)
            frame = noise_frame(camera)
            jobs += [Job(image, [np.frombuffer(frame, np.uint8)[np.newaxis]], camera=camera) for image in images]
            wanted += [CameraProgram.of(graph).result_of(frame, camera)] * len(images)
    for result, values in zip(run_jobs_in_qemu(jobs, CORES[core]), wanted, strict=True):
        assert result.self_test_passed
        np.testing.assert_array_equal(result.outputs[0], values)


@pytest.mark.parametrize("feed_rows", [False, True])
@pytest.mark.parametrize("name", ["pico-micropython", "esp32-c3-micropython", "esp32-micropython"])
def test_micropythons_native_code_on_its_cores(name, feed_rows):
    target = load_target(name)
    graph = classifier((1, 12, 30, 1))
    camera = CameraMode(22, 9, FrameFormat.RGB565_BE)
    frame = noise_frame(camera)
    image = image_of(graph, target.core.isa, image_scale=SCALE, feed_rows=feed_rows)
    (output,) = give_frame_natively(target, image, frame, camera)
    np.testing.assert_array_equal(output, CameraProgram.of(graph).result_of(frame, camera))


@pytest.mark.parametrize("target", ["generic-m4", "unix-micropython"])
def test_run_validate_and_profile_feed_by_rows(tmp_path, target):
    need_emulator(target)
    graph = classifier((1, 3, 20, 70), channels_first=True, float_input=True)  # a row is longer than a request
    reals = np.random.default_rng(0).uniform(-1, 1, (2, 3, 20, 70)).astype(np.float32)
    np.save(tmp_path / "samples.npy", reals)
    flags = (model_file(tmp_path, graph), "--feed-rows", *EMU, "--target", target)
    done = mcupack("run", *flags, "--input", tmp_path / "samples.npy", "--output", tmp_path / "out.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["output_0"], run(graph, [reals])[0])
    assert "state" not in done.err
    assert mcupack("validate", *flags, "--json").json["passed"]
    assert mcupack("profile", *flags, "--json").json["layers"][0]["kind"] == "FEED"


def test_a_wrong_layer_is_found_behind_the_rows(tmp_path, monkeypatch):
    break_pooling(tmp_path, monkeypatch, "1")
    failure = mcupack("validate", MODEL, "--feed-rows", *EMU, status=1)
    assert "'pool'" in failure.out + failure.err


@pytest.mark.parametrize("target", ["generic-m4", "unix-micropython"])
def test_the_self_test_finds_a_wrong_conversion(tmp_path, monkeypatch, target):
    need_emulator(target)
    gather = editable_runtime(tmp_path, monkeypatch) / "frames/gather.c"
    gather.write_text(gather.read_text().replace("__builtin_bswap16", ""))
    with api.connect("emu", target) as board:
        board.flash(MODEL)
        with pytest.raises(api.McupackError, match=r"self-test|other results"):
            board.flash(MODEL, image_scale="0..255")


def test_the_first_loader_takes_an_image_scale_and_names_what_rows_need(tmp_path):
    path = model_file(tmp_path, classifier())
    with LoaderBoard(released=True).connect() as board:
        board.flash(path, image_scale="-1..1")
        with pytest.raises(DeviceError, match="Export again"):
            board.flash(path, feed_rows=True)


def test_a_program_beside_the_loader_takes_frames(tmp_path):
    camera = CameraMode(40, 30, FrameFormat.YUV422)
    frame = noise_frame(camera)
    loader = LoaderBoard()
    for feed_rows in (False, True):
        with loader.connect() as board:
            board.flash(model_file(tmp_path, classifier()), image_scale="-1..1", feed_rows=feed_rows)
        model = loader.programs_model()
        assert model.library.mcupack_predict_frame(model.address, frame, len(frame), 40, 30, int(camera.format)) == 0
        assert (
            model.stored_output("int8").tolist() == CameraProgram.of(classifier()).result_of(frame, camera)[0].tolist()
        )


@pytest.mark.parametrize("flags", [PIXELS, ("--feed-rows",), (*PIXELS, "--feed-rows")], ids=" ".join)
def test_an_exports_example_and_starter_program_run(tmp_path, flags):
    mcupack("export", MODEL, *flags, "--target", "generic-m4", "--name", "net", "-o", tmp_path / "net")
    mcupack("pack", MODEL, *flags, "--target", "generic-m4", "-o", tmp_path / "net.mpk")
    (tmp_path / "main.c").write_text(export_program(read_image((tmp_path / "net.mpk").read_bytes()), "net"))
    sources = [path for path in (tmp_path / "net").rglob("*.c") if path.parent.name != "example"]
    gcc = [require_program("gcc"), "-Wall", "-Wextra", "-Werror", "-Inet"]
    subprocess.run([*gcc, "-r", *sources, "-onet.o"], cwd=tmp_path, check=True)
    for program in ("net/example/main.c", "main.c"):
        subprocess.run([*gcc, program, "net.o", "-omain"], cwd=tmp_path, check=True)
        printed = subprocess.run(tmp_path / "main", capture_output=True, check=True).stdout
    assert float(printed.split()[-1]) > 0.25
    held = (tmp_path / "net" / "runtime" / "mpk_held_kernels.h").read_text()
    assert ("MPK_TESTS_FRAMES" in held) == (PIXELS[0] in flags)


def test_a_packed_image_is_fed_as_it_was_packed(tmp_path):
    for name, flags in (("fed.mpk", ["--feed-rows"]), ("whole.mpk", [])):
        mcupack("pack", MODEL, *flags, "--target", "generic-m4", "-o", tmp_path / name)
    run_flags = (*EMU, *PIXELS, "--input", SAMPLES, "--json")
    whole = mcupack("run", tmp_path / "whole.mpk", *run_flags).json
    for flags in ([], ["--feed-rows"]):
        assert mcupack("run", tmp_path / "fed.mpk", *run_flags, *flags).json["outputs"] == whole["outputs"]
    assert "original model" in mcupack("run", tmp_path / "whole.mpk", *run_flags, "--feed-rows", status=2).err


def test_the_verdict_counts_the_conversion():
    plain = api.check(MODEL, "generic-m4")
    camera = api.check(MODEL, "generic-m4", image_scale="0..255")
    assert camera.ram.arena == plain.ram.arena
    assert camera.ram.stack > plain.ram.stack
    assert camera.flash.runtime > plain.flash.runtime + 2000


def test_a_refusal_names_the_flags_that_would_make_it_fit(tmp_path):
    path = model_file(tmp_path, classifier((1, 64, 64, 3), float_input=True))

    def ram_with(**options):
        return api.check(path, "generic-m4", optimize="ram", **options).ram.total

    def remedies(ram):
        lines = api.check(path, "generic-m4", ram=ram).refusal.splitlines()
        return [line.partition(" it would fit")[0] for line in lines if line.startswith("With")]

    assert remedies(ram_with(integer_io=True)) == ["With --integer-io", "With --feed-rows"]
    assert remedies(ram_with(feed_rows=True)) == ["With --feed-rows"]
    assert remedies(ram_with(feed_rows=True, integer_io=True)) == ["With --integer-io and --feed-rows"]
    assert remedies(500) == []


@pytest.mark.parametrize(("options", "words"), [({"keep_input": True}, "--keep-input"), ({"hop": 2}, "readings")])
def test_options_that_exclude_rows(tmp_path, options, words):
    with pytest.raises((InputError, api.UnsupportedError), match=words):
        api.check(model_file(tmp_path, classifier((1, 20, 1, 6))), "generic-m4", feed_rows=True, **options)
