"""More bits where int8 loses the signal, and fewer where the flash is short. Exits with 1 where a goal is missed.

It needs trained models and their test sets, so it runs only on the corpus.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from packager import api
from packager.graph.fixed_point import dequantize, quantize
from tools.benchmarks.command_line import add_row_filter, corpus_in
from tools.benchmarks.measuring import count_on_loader, time_process
from tools.benchmarks.outside import run_in_tflite_micro
from tools.benchmarks.results import Goals, MarkdownTable

TARGET = "generic-m4"
OTHER_TARGETS = ("generic-m0plus", "pico-micropython")  # where a shrunk model must give the same bits
MOST_SLOWDOWN = 0.15
MOST_SECONDS = 60
MOST_MB = 500
_CHECKED_SAMPLES = 2


@dataclass(frozen=True)
class RaisingRow:
    name: str
    model: str
    samples_suffix: str  # of `calibration` and `test`, which without one are folders of pictures
    least_db: float
    least_agreement: float
    most_slowdown: float | None = None  # None where it is too large for the target
    image_scale: str | None = None


@dataclass(frozen=True)
class ShrinkingRow:
    name: str
    model: str
    samples_of: str  # the case that has its calibration and test sets
    kilobytes: int
    least_accuracy: float


RAISING = [
    RaisingRow("imu", "model.keras", ".npz", least_db=30, least_agreement=0.98, most_slowdown=0.25),
    RaisingRow("mobilenetv3", "model.tflite", "", least_db=22, least_agreement=0.9, image_scale="0..255"),
]
SHRINKING = [
    ShrinkingRow("resnet_h5", "model.h5", "resnet_h5", kilobytes=60, least_accuracy=0.735),
    ShrinkingRow("resnet_int8", "model.tflite", "resnet_h5", kilobytes=60, least_accuracy=0.735),
    ShrinkingRow("kws_h5", "model.h5", "kws_h5", kilobytes=34, least_accuracy=0.902),
    ShrinkingRow("mnist_resnet_h5", "model.h5", "mnist_resnet_h5", kilobytes=22, least_accuracy=0.987),
]


def _instructions(model: api.Model) -> int:
    return count_on_loader(model, TARGET, validates=False)


def _same_bits_in_tflite_micro(path: Path, samples: np.ndarray) -> bool:
    model = api.load(path)
    network = model.source.network
    (tensor,) = network.inputs
    ours = api.run(model, quantize(samples, tensor) if tensor.is_quantized else samples)[0]
    return np.array_equal(dequantize(ours, network.outputs[0]).ravel(), run_in_tflite_micro(path, samples).ravel())


def measure_raising(row: RaisingRow, folder: Path, table: MarkdownTable, goals: Goals) -> None:
    calibration = folder / f"calibration{row.samples_suffix}"
    test = folder / f"test{row.samples_suffix}"
    plain = api.load(folder / row.model, calibration=calibration, image_scale=row.image_scale, activations="int8")
    raised = api.load(plain, activations="auto")
    before = api.evaluate(plain, test)
    after = api.evaluate(raised, test)
    assert before.top1_agreement is not None and after.top1_agreement is not None
    goals.at_least(f"The SQNR of {row.name}", after.output_sqnr_db, row.least_db)
    goals.at_least(f"The agreement of {row.name}", after.top1_agreement, row.least_agreement)
    instructions = None
    if row.most_slowdown is not None:
        in_int8 = _instructions(plain)
        as_raised = _instructions(raised)
        instructions = f"{in_int8:,} / {as_raised:,}"
        goals.at_most(f"The growth in instructions of {row.name}", as_raised / in_int8 - 1, row.most_slowdown)
    table.row(
        f"`{row.name}`",
        f"{before.output_sqnr_db:.1f} / {after.output_sqnr_db:.1f}",
        f"{100 * before.top1_agreement:.1f} / {100 * after.top1_agreement:.1f}",
        instructions,
    )


def measure_shrinking(row: ShrinkingRow, corpus: Path, output: Path, table: MarkdownTable, goals: Goals) -> None:
    """Everything is measured on the .tflite file that the command writes."""
    path = corpus / row.name / row.model
    calibration = corpus / row.samples_of / "calibration.npz"
    flash = 1024 * row.kilobytes
    flags = ["--calibration", calibration, "--shrink", "--target", TARGET, "--flash", flash, "-o", output]
    cost = time_process([sys.executable, "-m", "packager", "quantize", path, *flags])

    with np.load(calibration.with_name("test.npz")) as test:
        samples = test["x"].astype(np.float32)
        accuracy = float(np.mean(run_in_tflite_micro(output, samples).argmax(axis=1) == test["y"]))
    model = api.load(output, flash=flash)
    whole = api.load(path)
    if whole.is_float:
        whole = api.load(whole, calibration=calibration)
    growth = _instructions(model) / _instructions(whole) - 1
    flash_bytes = api.check(model, TARGET).flash.total

    if not _same_bits_in_tflite_micro(output, samples[:_CHECKED_SAMPLES]):
        goals.miss(f"TFLite Micro gives other bits for {row.name}")
    for target in (TARGET, *OTHER_TARGETS):
        with api.connect("emu", target) as board:
            board.flash(model if target == TARGET else api.load(output, optimize="flash"))
            board.validate(samples[:_CHECKED_SAMPLES])

    title = f"`{row.name}`, `--flash {row.kilobytes}K`"
    before = api.check(whole, TARGET).flash.total
    figures = [f"{100 * accuracy:.2f}", f"{growth:.1%}", f"{cost.seconds:.0f}", f"{cost.megabytes:.0f}"]
    table.row(title, before, flash_bytes, *figures)
    goals.at_most(f"The flash of {title}", flash_bytes, flash)
    goals.at_least(f"The accuracy of {title}", accuracy, row.least_accuracy)
    goals.at_most(f"The growth in instructions of {title}", growth, MOST_SLOWDOWN)
    goals.at_most(f"The time for {title}", cost.seconds, MOST_SECONDS)
    goals.at_most(f"The memory for {title}", cost.megabytes, MOST_MB)


def main() -> None:
    names = [row.name for row in RAISING] + [row.name for row in SHRINKING]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=corpus_in, metavar="FOLDER", help="holds corpus/ and precision/")
    add_row_filter(parser, "--case", names)
    options = parser.parse_args()
    chosen = options.case or names
    goals = Goals()
    if raising := [row for row in RAISING if row.name in chosen]:
        table = MarkdownTable(["Case", "SQNR in dB", "Agreement in %", "Instructions"])
        for each in raising:
            measure_raising(each, options.corpus.with_name("precision") / each.name, table, goals)
    if shrinking := [row for row in SHRINKING if row.name in chosen]:
        headings = ["Case", "Flash in int8", "Shrunk", "Accuracy in %", "More instructions", "Seconds", "Peak MB"]
        table = MarkdownTable(headings)
        with tempfile.TemporaryDirectory() as folder:
            for row in shrinking:
                measure_shrinking(row, options.corpus, Path(folder) / "model.tflite", table, goals)
    goals.conclude()


if __name__ == "__main__":
    main()
