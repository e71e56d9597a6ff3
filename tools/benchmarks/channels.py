"""What a channels-first network from PyTorch takes in int8, against its Keras twin. It needs both frameworks.

Exits with 1 where its arena, or with the default plan its instructions, are more than 5% above the twin's.
"""

import argparse
import tempfile
import warnings
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from packager import api
from packager.graph.fixed_point import quantize
from packager.graph.model import Array
from packager.model.options import Optimize
from packager.reference.execute import run
from packager.target.catalog import load_target
from tools.benchmarks.cases import BenchmarkCase
from tools.benchmarks.command_line import add_row_filter
from tools.benchmarks.measuring import count_inference, verdict_for
from tools.benchmarks.results import Goals, MarkdownTable
from tools.benchmarks.twins import TWIN_CASES, Twins

MOST_RATIO = 1.05
TARGETS = ("generic-m4", "generic-m0plus")
PLANS: tuple[Optimize, ...] = ("speed", "ram")


@dataclass(frozen=True)
class TwinFigures:
    arena: int
    instructions: int


def quantized_twins(name: str) -> tuple[BenchmarkCase, BenchmarkCase]:
    """From PyTorch, and from Keras."""
    case = TWIN_CASES[name]
    twins = Twins(case.shape)
    planes = np.random.RandomState(0).rand(8, *case.shape).astype(np.float32)
    pixels = np.moveaxis(planes, 1, -1)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        onnx_path = Path(folder, "model.onnx")
        keras_path = Path(folder, "model.keras")
        twins.save(case.layers(twins), onnx_path, keras_path)
        (first,) = run(api.load(onnx_path).source.graph, [planes[:1]])
        (last,) = run(api.load(keras_path).source.graph, [pixels[:1]])
        assert np.allclose(np.moveaxis(first, 1, -1), last, atol=1e-3), "twins compute the same"
        return _quantized(name, onnx_path, planes), _quantized(name, keras_path, pixels)


def _quantized(name: str, path: Path, samples: Array) -> BenchmarkCase:
    graph = api.load(path, calibration=samples).source.graph
    return BenchmarkCase.from_reference(name, graph, [quantize(samples[:1], graph.inputs[0])])


def measure(case: BenchmarkCase, target_name: str, plan: Optimize) -> TwinFigures:
    target = load_target(target_name)
    verdict = verdict_for(case, target, plan)
    image = verdict.deployable.image
    return TwinFigures(image.arena_bytes, count_inference(case, image, target).instructions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_row_filter(parser, "--case", TWIN_CASES)
    add_row_filter(parser, "--target", TARGETS)
    add_row_filter(parser, "--plan", PLANS)
    options = parser.parse_args()

    goals = Goals()
    table = MarkdownTable(
        ["Network", "Input", "Target", "Plan", "Arena", "Against Keras", "Instructions", "Against Keras"]
    )
    for name in options.case or TWIN_CASES:
        cases = quantized_twins(name)
        for target, plan in product(options.target or TARGETS, options.plan or PLANS):
            ours, twin = (measure(case, target, plan) for case in cases)
            table.row(
                f"`{name}`",
                "x".join(map(str, TWIN_CASES[name].shape)),
                f"`{target}`",
                plan,
                ours.arena,
                f"{ours.arena / twin.arena - 1:+.1%}",
                ours.instructions,
                f"{ours.instructions / twin.instructions - 1:+.1%}",
            )
            what = f"of {name} on {target}, planned for {plan},"
            goals.at_most(f"The arena {what}", ours.arena, twin.arena * MOST_RATIO)
            if plan == "speed":  # the other gives up any amount of time for a byte
                goals.at_most(f"The count {what}", ours.instructions, twin.instructions * MOST_RATIO)
    goals.conclude()


if __name__ == "__main__":
    main()
