"""Models that reach a MicroPython board as a .zip, and a program that shows whether each works there."""

import io
import zipfile
from dataclasses import replace

import numpy as np

from packager.deploy.micropython.archive import zip_with_model
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.samples.frames import CameraMode, FrameFormat
from packager.simplify.prepare import prepare
from packager.stages import deployed_graph
from packager.stages.options import StageOptions
from tests.frames.models import SCALE, CameraProgram, classifier, noise_frame
from tests.stream.models import gesture_case
from tests.support.micropython import answer, dense_model

DENSE = dense_model(2, (12, 40, 4))
LABELLED = replace(DENSE, meaning=replace(DENSE.meaning, labels=tuple("abcd")))
GESTURES = gesture_case()
READINGS = GESTURES.recording(3).astype(np.float32)
PICTURES = prepare(classifier())
CAMERA = CameraMode(14, 30, FrameFormat.RGB565)
FRAME = noise_frame(CAMERA)
FRAMES = deployed_graph(PICTURES, StageOptions(image_scale=SCALE))

PROGRAM = f"""
import mcupack
from binascii import unhexlify
labelled, stream, frames = map(mcupack.load, ('labelled', 'stream', 'frames'))
print(list(labelled.predict(list(range(12)))), labelled.top()[0], labelled.weights)
print(stream.push({READINGS.ravel().tolist()}), list(stream.outputs[0].get()))
print(list(frames.predict_frame(unhexlify('{FRAME.hex()}'), 14, 30, 'rgb565')))
"""


def expected_lines():
    return [
        f"{answer(DENSE)} {'abcd'[np.argmax(answer(DENSE))]} paged",
        f"3 {GESTURES.each_window_alone(READINGS)[-1][0].tolist()}",
        str(CameraProgram.of(PICTURES).result_of(FRAME, CAMERA)[0].tolist()),
    ]


def image_for(graph, target, weights="copied"):
    request = PlanRequest(1024 if weights == "paged" else 0)
    return write_image(Planner(graph, target.core.isa, request).default())


def unpack(graph, target, name, folder, weights="copied"):
    content = zip_with_model(image_for(graph, target, weights), weights, target, name)
    zipfile.ZipFile(io.BytesIO(content)).extractall(folder)


def unpack_all(target, folder):
    """What PROGRAM needs: three zips, one over the other."""
    unpack(LABELLED, target, "labelled", folder, "paged")
    unpack(GESTURES.stream, target, "stream", folder)
    unpack(FRAMES, target, "frames", folder)
