"""Time and memory on this computer, with the builds cached. Exits with 1 where a goal is missed."""

import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from packager.formats.tflite.writer import write_tflite
from packager.graph.model import Graph, Tensor
from packager.plan.planner import Planner
from packager.target.instruction_sets import ARMV7EM
from tools.benchmarks.common import Goals, case_graph, parser, print_head, print_row, timed
from tools.benchmarks.footprint import LIMITS

RUNS = 3
DEPTHS = (32, 320)
SCALING_SLACK = 1.2


def command(*arguments: object) -> tuple[float, float]:
    """The median seconds and the most megabytes, after one run that fills the caches."""
    results = [timed([sys.executable, "-m", "packager", *arguments]) for _ in range(RUNS + 1)][1:]
    return statistics.median(seconds for seconds, _ in results), max(megabytes for _, megabytes in results)


def deep_model(kws: Graph, layers: int) -> Graph:
    """The keyword spotter's first layer, and then its pairs of depthwise and pointwise layers over and over."""
    operators = [kws.operators[0]]
    for index in range(layers - 1):
        model = kws.operators[1 + index % 8]
        output: Tensor = replace(model.output, name=f"layer_{index}")
        operators.append(replace(model, inputs=[operators[-1].output, *model.inputs[1:]], outputs=[output]))
    return Graph(kws.inputs, [operators[-1].output], operators)


def planning_seconds(graph: Graph) -> float:
    start = time.perf_counter()
    planner = Planner(graph, ARMV7EM)
    planner.default(), planner.smallest()
    return time.perf_counter() - start


def main() -> None:
    shared, goals = parser(__doc__).parse_args().shared, Goals()
    vww, kws = (shared / "corpus" / case / "model.tflite" for case in ("vww_int8", "kws_int8"))
    print_head("Job", "Seconds", "Peak MB")

    def job(name: str, *arguments: object, seconds: float = np.inf, megabytes: float = np.inf) -> float:
        took, peak = command(*arguments)
        print_row(name, f"{took:.2f}", round(peak))
        goals.at_most(f"The time of {name}", took, seconds)
        goals.at_most(f"The memory of {name}", peak, megabytes)
        return took

    job("`--help`", "--help", seconds=0.3)
    job("`check` of `vww_int8`", "check", vww, "--target", "generic-m4", seconds=1, megabytes=150)
    job("`check` of `vww_int8` on every board", "check", vww)
    with tempfile.TemporaryDirectory() as folder:
        samples = Path(folder) / "samples.npy"
        np.save(samples, np.random.default_rng(0).integers(-128, 128, (100, 49, 10, 1), np.int8))
        emulated = ("--port", "emu", "--target", "generic-m4", "--input", samples)
        job("`validate` of 100 samples of `kws_int8` on the emulated M4", "validate", kws, *emulated, seconds=10)
        before = np.inf
        for layers in DEPTHS:
            path = Path(folder) / "deep.tflite"
            path.write_bytes(write_tflite(deep_model(case_graph(shared, "kws_int8"), layers)))
            arguments = ("check", path, "--target", "generic-m4", "--replace")
            before = job(f"`check` of {layers:,} layers", *arguments, seconds=10 * SCALING_SLACK * before)
    slowest = max(planning_seconds(case_graph(shared, case)) for case in LIMITS)
    print_row("Planning the slowest of the five models", f"{slowest:.2f}", "")
    goals.at_most("The time of planning", slowest, 2)
    goals.conclude()


if __name__ == "__main__":
    main()
