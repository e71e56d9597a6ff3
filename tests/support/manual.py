"""The files that the manual's commands and examples name."""

import shutil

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


def copy_files_of_the_manual(folder):
    for name, source in FILES.items():
        shutil.copy(source, folder / name)
    numbers = ", ".join(map(hex, MODEL.read_bytes()))
    for name in ("model_data.cc", "models.h"):
        (folder / name).write_text(f"const unsigned char g_wake_word[] = {{{numbers}}};\n")
