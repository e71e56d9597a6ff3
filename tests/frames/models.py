"""Camera models, frames for them, and mcupack.h's calls for frames."""

import numpy as np

from packager.graph.meaning import ImageScale
from packager.samples.frames import CameraMode, FrameFormat
from tests.support.c_api import OK, open_in_c
from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import add_filter
from tests.support.small_models import image_of

SCALE = ImageScale(-1, 1)
INT8 = ("int8", (2 / 255, -1))


def builder(seed=0):
    return RandomBuilder(np.random.default_rng(seed))


def classifier(shape=(1, 20, 28, 3), channels_first=False, float_input=False):
    """Two convolutions and a dense layer, whose scores change with nearly any pixel."""
    b = builder()
    tensor = b.add("QUANTIZE", [b.input(shape)], *INT8) if float_input else b.input(shape, *INT8)
    if channels_first:
        tensor = b.add("TRANSPOSE", [tensor, b.constant([0, 2, 3, 1])])
    for depth in (4, 6):
        options = {"padding": "SAME", "stride_h": 2, "stride_w": 2, "fused_activation_function": "NONE"}
        tensor = add_filter(b, "CONV_2D", tensor, (depth, 3, 3, tensor.shape[3]), **options)
    add_filter(b, "FULLY_CONNECTED", tensor, (8, tensor.size), fused_activation_function="NONE")
    return b.graph()


def showing_its_input(shape, dtype, quantization=None, channels_first=False):
    """A model that can be fed by rows, and whose output is its input with the channels last."""
    b = builder()
    tensor = b.input(shape, dtype, quantization)
    if channels_first:
        tensor = b.add("TRANSPOSE", [tensor, b.constant([0, 2, 3, 1])])
    options = {"padding": "VALID", "stride_h": 1, "stride_w": 1, "filter_height": 1, "filter_width": 1}
    b.add("MAX_POOL_2D", [tensor], **options)
    return b.graph()


def random_camera(rng, frame_format, most=70):
    width, height = rng.integers(1, most, 2).tolist()
    return CameraMode(width + width % 2 if frame_format is FrameFormat.YUV422 else width, height, frame_format)


def noise_frame(camera, seed=0):
    return np.random.default_rng(seed).bytes(camera.frame_bytes)


class CameraProgram:
    """A model in the C runtime. The calls return what the C functions do."""

    def __init__(self, image):
        self.image = image
        self.model = open_in_c(image)

    @classmethod
    def of(cls, graph, image_scale=SCALE, **options):
        return cls(image_of(graph, image_scale=image_scale, **options))

    def call(self, name, *arguments):
        return self.model.call(name, *arguments)

    def predict_frame(self, frame, camera):
        return self.call("predict_frame", frame, len(frame), camera.width, camera.height, int(camera.format))

    def begin_frame(self, camera):
        return self.call("begin_frame", camera.width, camera.height, int(camera.format))

    def feed_rows(self, rows):
        return self.call("feed_rows", rows, len(rows))

    def output(self):
        tensor = self.image.outputs[0]
        return self.model.stored_output(tensor.dtype).reshape(tensor.shape)

    def result_of(self, frame, camera):
        assert self.predict_frame(frame, camera) == OK
        return self.output()
