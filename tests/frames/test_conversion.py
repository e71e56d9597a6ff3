"""What a frame becomes in the C runtime, against the host's path for image files, Pillow and TensorFlow."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from packager.graph.meaning import ImageScale
from packager.image.writer import with_meaning
from packager.samples.frames import CameraMode, FrameFormat, input_from_frame
from packager.samples.loading import load_samples
from packager.stages import deployed_graph
from packager.stages.options import StageOptions
from tests.frames.models import INT8, SCALE, CameraProgram, classifier, noise_frame, random_camera
from tests.support import c_api
from tests.support.c_api import OK
from tests.support.outside import require_module
from tests.support.small_models import image_of, passing_through

ENCODINGS = {
    "int8": (INT8, SCALE),
    "int8 that clips": (("int8", (0.003, -100)), ImageScale(0, 1)),
    "uint8": (("uint8", (1 / 255, 0)), ImageScale(0, 1)),
    "plain uint8": (("uint8",), ImageScale(0, 255)),
    "int16": (("int16", (1 / 32767, 0)), SCALE),
    "int16 of pixels": (("int16", (255 / 32767, 0)), ImageScale(0, 255)),
    "float": (("float32",), ImageScale(-2.1179, 2.64)),
    "float of pixels": (("float32",), ImageScale(0, 255)),
}
SHAPES = [
    (1, 31, 50, 1),
    (1, 17, 35, 3),
    (1, 9, 18, 4),
    (1, 3, 20, 33),
    (1, 1, 12, 26),
    (1, 28, 29),
    (7, 5),
    (1, 1, 1, 3),
]


def showing(shape, encoding, scale):
    return CameraProgram.of(passing_through((shape, *encoding)), scale)


def assert_within_a_step(got, wanted, scale):
    step = 1e-5 * max(abs(scale.black), abs(scale.white)) if got.dtype.kind == "f" else 1
    np.testing.assert_allclose(got.astype(float).ravel(), wanted.astype(float).ravel(), rtol=0, atol=step)


def photographed(picture, frame_format):
    """A frame of an RGB picture, and the picture that is left in it."""
    if frame_format is FrameFormat.GRAY:
        return picture[..., 0].tobytes(), picture[..., 0]
    if frame_format is FrameFormat.RGB888:
        return picture.tobytes(), picture
    red, green, blue = np.moveaxis(picture.astype(int) >> [3, 2, 3], -1, 0)
    words = (red << 11 | green << 5 | blue).astype("<u2" if frame_format is FrameFormat.RGB565 else ">u2")
    return words.tobytes(), np.dstack([red * 33 // 4, green * 65 // 16, blue * 33 // 4]).astype(np.uint8)


@pytest.mark.parametrize("name", ENCODINGS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_frame_is_within_a_step_of_the_same_image_file(shape, name, tmp_path):
    encoding, scale = ENCODINGS[name]
    program = showing(shape, encoding, scale)
    rng = np.random.default_rng([len(name), *shape])
    for frame_format in (FrameFormat.GRAY, FrameFormat.RGB565, FrameFormat.RGB565_BE, FrameFormat.RGB888):
        for most in (6, 60, 400):
            camera = random_camera(rng, frame_format, most)
            picture = rng.integers(0, 256, (camera.height, camera.width, 3), np.uint8)
            frame, seen = photographed(picture // 2 if "clips" in name else picture, frame_format)
            Image.fromarray(seen).save(tmp_path / "frame.png", compress_level=0)
            if "clips" in name and shape[-1] == 4:
                continue  # the host refuses so much clipped alpha
            (batch,) = load_samples(tmp_path / "frame.png", program.image.interface, str(scale)).batches()
            assert_within_a_step(program.result_of(frame, camera), batch.inputs[0], scale)


@pytest.mark.slow
@pytest.mark.parametrize("name", ENCODINGS)
@pytest.mark.parametrize("frame_format", FrameFormat, ids=lambda each: each.name)
def test_any_bytes_of_any_size_are_within_a_step(frame_format, name):
    encoding, scale = ENCODINGS[name]
    rng = np.random.default_rng([frame_format, len(name)])
    extremes = [CameraMode(65534, 1, frame_format), CameraMode(2, 65535, frame_format), CameraMode(2, 1, frame_format)]
    for shape in ((1, 96, 96, 1), (1, 3, 41, 300)):
        program = showing(shape, encoding, scale)
        for camera in [*extremes, CameraMode(640, 480, frame_format), random_camera(rng, frame_format, 700)]:
            frame = noise_frame(camera)
            wanted = input_from_frame(frame, camera, program.image.inputs[0], scale)
            got = program.result_of(frame, camera)
            assert_within_a_step(got, wanted, scale)
            if got.itemsize == 1:
                assert abs(np.mean(got.astype(int) - wanted)) < 0.3, "only a tie may round the other way"


def test_every_rgb565_value_has_pillows_grey():
    program = showing((1, 256, 256, 1), ("uint8",), ImageScale(0, 255))
    words = np.arange(65536).reshape(256, 256)
    picture = np.dstack([words >> 11 << 3, words >> 5 << 2, words << 3]).astype(np.uint8)
    frame, seen = photographed(picture, FrameFormat.RGB565)
    got = program.result_of(frame, CameraMode(256, 256, FrameFormat.RGB565))
    np.testing.assert_array_equal(got[0, ..., 0], Image.fromarray(seen).convert("L"))


def test_yuv_is_jpegs():
    camera = CameraMode(64, 64, FrameFormat.YUV422)
    frame = noise_frame(camera)
    y0, u, y1, v = np.frombuffer(frame, np.uint8).reshape(-1, 4).T
    pixels = np.stack([y0, u, v, y1, u, v], axis=1)
    wanted = Image.frombytes("YCbCr", (64, 64), pixels.tobytes())
    for channels, picture in ((3, wanted.convert("RGB")), (1, wanted.getchannel("Y"))):
        got = showing((1, 64, 64, channels), ("uint8",), ImageScale(0, 255)).result_of(frame, camera)
        assert_within_a_step(got, np.asarray(picture), SCALE)


@pytest.mark.parametrize(
    ("frame_format", "frame"),
    [
        (FrameFormat.RGB565, b"\x00\xf8\x1f\x00"),  # as OpenMV's COLOR_RGB565_TO_R5 reads a word
        (FrameFormat.RGB565_BE, b"\xf8\x00\x00\x1f"),  # as esp32-camera's fmt2rgb888 and Arduino's visualizer do
        (FrameFormat.RGB888, b"\xff\x00\x00\x00\x00\xff"),
    ],
)
def test_red_and_blue_are_where_drivers_put_them(frame_format, frame):
    program = showing((1, 1, 2, 3), ("float32",), ImageScale(0, 1))
    assert program.result_of(frame, CameraMode(2, 1, frame_format)).tolist() == [[[[1, 0, 0], [0, 0, 1]]]]


@pytest.mark.slow
def test_the_resize_is_tensorflows():
    tensorflow = require_module("tensorflow")
    rng = np.random.default_rng(0)
    for height, width in rng.integers(5, 130, (12, 2)).tolist():
        program = showing((1, height, width, 3), ("int16", (255 / 32767, 0)), ImageScale(0, 255))
        camera = random_camera(rng, FrameFormat.RGB888, 400 if height % 2 else 40)
        picture = rng.integers(0, 256, (camera.height, camera.width, 3), np.uint8)
        wanted = tensorflow.image.resize(picture, (height, width)).numpy() * (32767 / 255)
        assert_within_a_step(program.result_of(picture.tobytes(), camera), wanted, SCALE)


@pytest.mark.parametrize("feed_rows", [False, True])
@pytest.mark.parametrize(
    ("size", "frame_format", "length", "status"),
    [
        ((4, 3), FrameFormat.RGB565, 23, c_api.WRONG_SIZE),
        ((4, 3), FrameFormat.RGB565, 32, c_api.WRONG_SIZE),
        ((4, 3), FrameFormat.GRAY, 24, c_api.WRONG_SIZE),
        ((3, 4), FrameFormat.YUV422, 24, c_api.WRONG_SIZE),
        ((0, 3), FrameFormat.GRAY, 0, c_api.WRONG_SIZE),
        ((65536, 1), FrameFormat.GRAY, 65536, c_api.WRONG_SIZE),
        ((43691, 32768), FrameFormat.RGB888, 32768, c_api.WRONG_SIZE),  # the length, but for an overflow
        ((4, 3), 5, 24, c_api.UNKNOWN_FORMAT),
    ],
)
def test_a_wrong_frame_is_refused_and_changes_nothing(size, frame_format, length, status, feed_rows):
    program = CameraProgram.of(classifier(), feed_rows=feed_rows)
    camera = CameraMode(8, 6, FrameFormat.GRAY)
    before = program.result_of(noise_frame(camera), camera)
    assert program.predict_frame(bytes(length), CameraMode(*size, frame_format)) == status
    np.testing.assert_array_equal(program.output(), before)


def test_a_model_needs_a_scale_and_a_pictures_shape():
    camera = CameraMode(2, 2, FrameFormat.GRAY)
    assert CameraProgram.of(classifier(), None).predict_frame(bytes(4), camera) == c_api.NEEDS_IMAGE_SCALE
    for tensor in (((1, 784), *INT8), ((1, 8, 8, 2), *INT8), ((1, 8, 8, 3), "int32")):
        program = CameraProgram.of(passing_through(tensor))
        assert not program.image.takes_frames
        assert program.predict_frame(bytes(4), camera) == c_api.NEEDS_IMAGE_SCALE


def test_the_frame_goes_to_the_picture_among_several_inputs():
    program = CameraProgram.of(passing_through(((1, 12), *INT8), ((1, 2, 2, 1), "uint8")), ImageScale(0, 255))
    program.model.write([np.arange(12, dtype=np.int8)])
    assert program.result_of(b"\x07", CameraMode(1, 1, FrameFormat.GRAY)).tolist() == [list(range(12))]
    assert program.model.stored_output("uint8", 1).tolist() == [7] * 4


def test_a_packed_image_gains_frames_with_its_scale():
    packed = image_of(classifier())
    described = with_meaning(packed, replace(packed.meaning, image_scale=SCALE))
    planned = image_of(classifier(), image_scale=SCALE)
    assert described.records["frame_probes"].tolist() == planned.records["frame_probes"].tolist() != []
    assert CameraProgram(described).call("self_test") == OK


@pytest.mark.parametrize(("scale", "warns"), [(SCALE, False), (ImageScale(0, 255), True), (ImageScale(0, 0.05), True)])
def test_a_scale_that_the_input_cannot_hold_is_pointed_out(scale, warns):
    notes = deployed_graph(classifier(), StageOptions(image_scale=scale)).notes
    assert any("--image-scale" in note for note in notes) == warns
