"""Quantizes five models with mcupack and with TensorFlow's converter, and scores both in TFLite Micro.

A PyTorch model in an ONNX file is also quantized with mcupack, and with several settings of onnxruntime's quantizer.
It needs trained models and their test sets, so it runs only on the corpus. Exits with 1 where a goal is missed.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from packager.formats.keras.reader import read_keras
from packager.formats.onnx.reader import read_onnx
from packager.graph.model import Array, Graph
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from tools.benchmarks.command_line import add_row_filter, corpus_in
from tools.benchmarks.measuring import ProcessCost, time_process
from tools.benchmarks.outside import (
    ONNXRUNTIME_QUANTIZER,
    TENSORFLOW_CONVERTER,
    run_in_onnxruntime,
    run_in_tflite_micro,
)
from tools.benchmarks.results import Goals, MarkdownTable

# What TensorFlow 2.22's converter reached in an earlier run, by the method below. A gain is over the better of the two.
RECORDED_SQNR_DB = {
    "cnn_keras2_h5": 40.2,
    "kws_h5": 27.46,
    "mnist_dw_h5": 26.32,
    "mnist_resnet_h5": 41.82,
    "resnet_h5": 20.84,
}
ONNX_CASE = "onnx_dscnn"
RECORDED_ONNXRUNTIME_DB = 34.6  # the best of onnxruntime 1.32's settings in an earlier run
# The settings: for which part of a layer its weights have a scale, and how the activations' ranges are found.
ONNXRUNTIME_SETTINGS = [("tensor", "MinMax"), ("channel", "MinMax"), ("channel", "Percentile"), ("channel", "Entropy")]
LEAST_MEAN_GAIN_DB = 5.0
LEAST_GAIN_DB = 1.0
ACCURACY_SLACK = 0.005
MOST_TIME_SHARE = 0.25
MOST_MB = 300


@dataclass(frozen=True)
class QuantizerResult:
    sqnr_db: float
    accuracy: float
    cost: ProcessCost


@dataclass(frozen=True)
class HeldOutSet:
    samples: Array
    labels: Array
    exact: Array  # the float model's outputs

    @classmethod
    def of(cls, case: Path, model: Graph) -> "HeldOutSet":
        with np.load(case / "test.npz") as test:
            samples = test["x"].astype(np.float32)
            return cls(samples, test["y"], exact=run(prepare(model), [samples])[0].astype(np.float64))

    def score(self, command: Sequence[object], output: Path, runner: Callable[[Path, Array], Array]) -> QuantizerResult:
        """Of the model that Python writes to `output` when it is given `command`."""
        cost = time_process([sys.executable, *command])
        scores = runner(output, self.samples)
        sqnr = 10 * float(np.log10((self.exact**2).sum() / ((self.exact - scores) ** 2).sum()))
        return QuantizerResult(sqnr, accuracy=(scores.argmax(axis=1) == self.labels).mean(), cost=cost)


def our_command(model: Path, output: Path) -> list[str | Path]:
    return ["-m", "packager", "quantize", model, "--calibration", model.with_name("calibration.npz"), "-o", output]


def compare_with_onnxruntime(case: Path, folder: Path, goals: Goals) -> None:
    model = case / "model.onnx"
    test = HeldOutSet.of(case, read_onnx(model.read_bytes(), model))
    ours = test.score(our_command(model, folder / "model.tflite"), folder / "model.tflite", run_in_tflite_micro)
    results = {"mcupack": ours}
    for scale_per, method in ONNXRUNTIME_SETTINGS:
        output = folder / "model.onnx"
        command = ["-c", ONNXRUNTIME_QUANTIZER, model, case / "calibration.npz", output, scale_per, method]
        results[f"onnxruntime, per {scale_per}, {method}"] = test.score(command, output, run_in_onnxruntime)

    table = MarkdownTable([f"Quantizer of `{case.name}`", "SQNR in dB", "Accuracy in %"])
    for name, result in results.items():
        table.row(name, f"{result.sqnr_db:.1f}", f"{100 * result.accuracy:.2f}")
    best = max(RECORDED_ONNXRUNTIME_DB, *(result.sqnr_db for result in results.values() if result is not ours))
    goals.at_least(f"The gain on {case.name}", ours.sqnr_db - best, LEAST_GAIN_DB)


def compare_with_tensorflow(corpus: Path, cases: list[str], folder: Path, goals: Goals) -> None:
    output = folder / "model.tflite"
    table = MarkdownTable(["Case", "SQNR in dB", "Accuracy in %", "Seconds", "Peak MB"])
    gains = {}
    for case in cases:
        model = corpus / case / "model.h5"
        test = HeldOutSet.of(corpus / case, read_keras(model))
        ours = test.score(our_command(model, output), output, run_in_tflite_micro)
        command = ["-c", TENSORFLOW_CONVERTER, model, corpus / case / "calibration.npz", output]
        theirs = test.score(command, output, run_in_tflite_micro)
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


def main() -> None:
    all_cases = [*RECORDED_SQNR_DB, ONNX_CASE]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=corpus_in, metavar="FOLDER", help="holds the trained models, in corpus/")
    add_row_filter(parser, "--case", all_cases)
    options = parser.parse_args()
    cases = options.case or all_cases
    goals = Goals()
    with tempfile.TemporaryDirectory() as folder:
        if keras_cases := [case for case in cases if case != ONNX_CASE]:
            compare_with_tensorflow(options.corpus, keras_cases, Path(folder), goals)
        if ONNX_CASE in cases:
            compare_with_onnxruntime(options.corpus.with_name("imports") / ONNX_CASE, Path(folder), goals)
    goals.conclude()


if __name__ == "__main__":
    main()
