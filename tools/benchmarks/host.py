"""Time and memory on this computer, with the builds cached. Exits with 1 where a goal is missed."""

import math
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from packager.formats.tflite.writer import write_tflite
from packager.graph.model import Graph
from packager.plan.planner import Planner
from packager.target.instruction_sets import ARMV7EM
from tools.benchmarks.cases import Cases
from tools.benchmarks.command_line import benchmark_parser
from tools.benchmarks.footprint import LIMITS
from tools.benchmarks.measuring import time_process
from tools.benchmarks.results import Goals, MarkdownTable

RUNS = 3
DEPTHS = (32, 320)
MOST_GROWTH_WITH_DEPTH = 12  # for ten times the layers
MOST_PLANNING_SECONDS = 2
ON_THE_M4 = ("--target", "generic-m4")


def deep_model(kws: Graph, layers: int) -> Graph:
    """The keyword spotter's first layer, and then its four pairs of depthwise and pointwise layers over and over."""
    operators = [kws.operators[0]]
    for index, original in enumerate(islice(cycle(kws.operators[1:9]), layers - 1)):
        inputs = [operators[-1].output, *original.inputs[1:]]
        output = replace(original.output, name=f"layer_{index}")
        operators.append(replace(original, inputs=inputs, outputs=[output]))
    return Graph(kws.inputs, [operators[-1].output], operators)


def planning_seconds(graph: Graph) -> float:
    start = time.perf_counter()
    planner = Planner(graph, ARMV7EM)
    planner.default()
    planner.smallest()
    return time.perf_counter() - start


def measure(cases: Cases, folder: Path, goals: Goals) -> None:
    table = MarkdownTable(["Job", "Seconds", "Peak MB"])

    def job(name: str, arguments: Sequence[object], most_seconds: float = math.inf, most_mb: float = math.inf) -> float:
        """Returns the median seconds, after one run that fills the caches."""
        command = [sys.executable, "-m", "packager", *arguments]
        time_process(command)
        costs = [time_process(command) for _ in range(RUNS)]
        seconds = statistics.median(cost.seconds for cost in costs)
        megabytes = max(cost.megabytes for cost in costs)
        table.row(name, seconds, round(megabytes))
        goals.at_most(f"The time of {name}", seconds, most_seconds)
        goals.at_most(f"The memory of {name}", megabytes, most_mb)
        return seconds

    job("`--help`", ["--help"], most_seconds=0.3)

    model = folder / "model.tflite"
    model.write_bytes(cases.tflite("vww_int8"))
    job("`check` of `vww_int8`", ["check", model, *ON_THE_M4], most_seconds=1, most_mb=150)
    job("`check` of `vww_int8` on every board", ["check", model])

    model.write_bytes(cases.tflite("kws_int8"))
    samples = folder / "samples.npy"
    np.save(samples, np.random.default_rng(0).integers(-128, 128, (100, 49, 10, 1), np.int8))
    validate = ["validate", model, "--port", "emu", *ON_THE_M4, "--input", samples]
    job("`validate` of 100 samples of `kws_int8` on the emulated M4", validate, most_seconds=10)

    most_seconds = math.inf
    for layers in DEPTHS:
        model.write_bytes(write_tflite(deep_model(cases.load("kws_int8").graph, layers)))
        seconds = job(f"`check` of {layers:,} layers", ["check", model, *ON_THE_M4, "--replace"], most_seconds)
        most_seconds = MOST_GROWTH_WITH_DEPTH * seconds

    slowest = max(planning_seconds(cases.load(name).graph) for name in LIMITS)
    table.row("Planning the slowest of the five models", slowest)
    goals.at_most("The time of planning", slowest, MOST_PLANNING_SECONDS)


def main() -> None:
    cases = benchmark_parser(__doc__).parse_args().cases
    goals = Goals()
    with tempfile.TemporaryDirectory() as folder:
        measure(cases, Path(folder), goals)
    goals.conclude()


if __name__ == "__main__":
    main()
