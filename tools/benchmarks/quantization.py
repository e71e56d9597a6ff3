"""Quantizes five models with mcupack and with TensorFlow's converter, and scores both in TFLite Micro.

It needs trained models and their test sets, so it runs only on the corpus. Exits with 1 where a goal is missed.
"""

import argparse
import os
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from packager.formats.keras.reader import read_keras
from packager.formats.tflite.reader import read_tflite
from packager.graph.fixed_point import dequantize, quantize
from packager.graph.model import Array
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from tools.benchmarks.cases import corpus_in
from tools.benchmarks.measuring import ProcessCost, time_process
from tools.benchmarks.results import Goals, MarkdownTable

# What TensorFlow 2.22's converter reached in an earlier run, by the method below. A gain is over the better of the two.
RECORDED_SQNR_DB = {
    "cnn_keras2_h5": 40.2,
    "kws_h5": 27.46,
    "mnist_dw_h5": 26.32,
    "mnist_resnet_h5": 41.82,
    "resnet_h5": 20.84,
}
LEAST_MEAN_GAIN_DB = 5.0
LEAST_GAIN_DB = 1.0
ACCURACY_SLACK = 0.005
MOST_TIME_SHARE = 0.25
MOST_MB = 300

CONVERTER = """
import os, sys
os.environ["TF_USE_LEGACY_KERAS"] = "1"
import numpy, tensorflow, tf_keras
model, calibration, output = sys.argv[1:]
converter = tensorflow.lite.TFLiteConverter.from_keras_model(tf_keras.models.load_model(model, compile=False))
converter.optimizations = [tensorflow.lite.Optimize.DEFAULT]
converter.representative_dataset = lambda: ([x[None].astype("float32")] for x in numpy.load(calibration)["x"])
converter.target_spec.supported_ops = [tensorflow.lite.OpsSet.TFLITE_BUILTINS_INT8]
converter.inference_input_type = converter.inference_output_type = tensorflow.int8
with open(output, "wb") as file:
    file.write(converter.convert())
"""


@dataclass(frozen=True)
class QuantizerResult:
    sqnr_db: float
    accuracy: float
    cost: ProcessCost


def run_in_wheel(model: Path, samples: Array) -> Array:
    from tflite_micro.python.tflite_micro import runtime

    graph = read_tflite(model)
    interpreter = runtime.Interpreter.from_file(os.fspath(model), arena_size=4 << 20)
    outputs = []
    for sample in quantize(samples, graph.inputs[0]):
        interpreter.set_input(sample[None], 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0)[0].copy())
    return dequantize(np.array(outputs), graph.outputs[0])


def compare(case: Path, output: Path) -> list[QuantizerResult]:
    """mcupack's result, and the converter's."""
    model = case / "model.h5"
    calibration = case / "calibration.npz"
    with np.load(case / "test.npz") as test:
        samples = test["x"].astype(np.float32)
        labels = test["y"]
    exact = run(prepare(read_keras(model)), [samples])[0].astype(np.float64)
    commands: list[list[str | Path]] = [
        ["-m", "packager", "quantize", model, "--calibration", calibration, "-o", output],
        ["-c", CONVERTER, model, calibration, output],
    ]
    results = []
    for command in commands:
        cost = time_process([sys.executable, *command])
        scores = run_in_wheel(output, samples)
        sqnr = 10 * float(np.log10((exact**2).sum() / ((exact - scores) ** 2).sum()))
        accuracy = (scores.argmax(axis=1) == labels).mean()
        results.append(QuantizerResult(sqnr, accuracy, cost))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=corpus_in, metavar="FOLDER", help="holds the trained models, in corpus/")
    parser.add_argument("--case", action="append", choices=RECORDED_SQNR_DB, help="only these rows; may be repeated")
    options = parser.parse_args()
    table = MarkdownTable(["Case", "SQNR in dB", "Accuracy in %", "Seconds", "Peak MB"])
    goals = Goals()
    gains = {}
    for case in options.case or RECORDED_SQNR_DB:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = compare(options.corpus / case, Path(folder) / "model.tflite")
        gains[case] = ours.sqnr_db - max(theirs.sqnr_db, RECORDED_SQNR_DB[case])
        table.row(
            f"`{case}`",
            f"{ours.sqnr_db:.1f} / {theirs.sqnr_db:.1f}",
            f"{100 * ours.accuracy:.2f} / {100 * theirs.accuracy:.2f}",
            f"{ours.cost.seconds:.1f} / {theirs.cost.seconds:.1f}",
            f"{ours.cost.megabytes:.0f} / {theirs.cost.megabytes:.0f}",
        )
        goals.at_least(f"The gain on {case}", gains[case], LEAST_GAIN_DB)
        goals.at_least(f"The accuracy on {case}", ours.accuracy, theirs.accuracy - ACCURACY_SLACK)
        time_share = ours.cost.seconds / theirs.cost.seconds
        goals.at_most(f"The share of the converter's time on {case}", time_share, MOST_TIME_SHARE)
        goals.at_most(f"The memory on {case}", ours.cost.megabytes, MOST_MB)
    if gains.keys() == RECORDED_SQNR_DB.keys():
        mean_gain = statistics.mean(gains.values())
        table.row("Mean gain", f"**{mean_gain:+.1f}**")
        goals.at_least("The mean gain", mean_gain, LEAST_MEAN_GAIN_DB)
    goals.conclude()


if __name__ == "__main__":
    main()
