"""The files that the manual's commands and examples name."""

import shutil

import numpy as np

from packager.formats.tflite.writer import write_tflite
from tests.stream.models import gesture_case
from tests.support.command import CALIBRATION, KERAS, LABELS, MODEL, ROOT, SAMPLES, TEST

# A Keras file is recognised by its content, and a whole model can stand for a checkpoint.
FILES = {
    **dict.fromkeys(["model.tflite", "kws.tflite"], MODEL),
    **dict.fromkeys(["model.h5", "model.keras", "best.weights.h5"], KERAS),
    "train.npz": TEST,
    "test.npz": TEST,
    "samples.npz": SAMPLES,
    "samples.npy": CALIBRATION,
    "labels.txt": LABELS,
    "vectors.npz": ROOT / "examples" / "ci" / "vectors.npz",
}


def _write_gesture_files(folder):
    """A float model of three axes and three classes, and a recording of each."""
    case = gesture_case(dtype="float32", steps=100)
    (folder / "gesture.tflite").write_bytes(write_tflite(case.network))
    (folder / "recordings").mkdir()
    for seed, name in enumerate(("circle", "flex", "punch")):
        path = folder / "recordings" / f"{name}.csv"
        np.savetxt(path, case.recording(20, seed), "%.3f", ",", header="ax,ay,az", comments="")


def copy_files_of_the_manual(folder):
    for name, source in FILES.items():
        shutil.copy(source, folder / name)
    _write_gesture_files(folder)
    numbers = ", ".join(map(hex, MODEL.read_bytes()))
    for name in ("model_data.cc", "models.h"):
        (folder / name).write_text(f"const unsigned char g_wake_word[] = {{{numbers}}};\n")
