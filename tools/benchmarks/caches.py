"""Flash misses and cycles of the default plan, in the emulated loader, and how near `check`'s estimate comes.

Exits with 1 where the estimates are far off or, on a Pico, where a model does not fit, or misses more than twice for
each line of its image and runtime.
"""

import argparse
import statistics
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from packager.board.connection import Connection, connect_to_emulator
from packager.device.board import PushRequest
from packager.emulator.counting import Count
from packager.fit.duration import estimated_duration
from packager.fit.verdict import Verdict
from packager.progress import silent
from packager.target.catalog import load_target
from packager.target.model import Target
from tools.benchmarks.cases import BenchmarkCase, Cases, generated_case
from tools.benchmarks.command_line import add_row_filter, benchmark_parser
from tools.benchmarks.heavy_layers import HEAVY_ARCHITECTURES
from tools.benchmarks.measuring import require_expected, verdict_for
from tools.benchmarks.results import Goals, MarkdownTable

GATED_TARGETS = ("pico", "pico2")
MOST_MISSES_PER_LINE = 2
MOST_MEDIAN_ERROR = 0.15

INT8_CORPUS = (
    *("kws_int8", "resnet_int8", "vww_int8", "person_detect", "ad01_int8", "wakeword_int8", "micro_speech"),
    *("cnn_dynamic_batch", "cnn_float_io", "conv1d_accel_int8", "fc_per_channel", "hello_int8", "lstm_int8"),
    *("mnist_lstm_int8", "nested_norm_int8", "residual_two_out_int8", "separable_se_int8"),
)


@dataclass(frozen=True)
class CacheResult:
    verdict: Verdict
    cycles: int
    misses: int
    estimated_cycles: int

    @property
    def error(self) -> float:
        return self.estimated_cycles / self.cycles - 1


def measure(case: BenchmarkCase, verdict: Verdict, target: Target, connection: Connection) -> CacheResult:
    count = _count(case, verdict, target, connection)
    estimate = estimated_duration(verdict.deployable, target, verdict.weights)
    assert estimate and count.cycles, "the verdict is for a plan, and Unicorn has the core"
    return CacheResult(verdict, count.cycles, count.flash_misses, estimate.cycles)


def _count(case: BenchmarkCase, verdict: Verdict, target: Target, connection: Connection) -> Count:
    assert connection.emulator
    connection.link.push(PushRequest(image=verdict.deployable.image, name="case", replace=True), silent)
    outputs, count = connection.emulator.measure(connection.link, [values.tobytes() for values in case.inputs])
    arrays = [np.frombuffer(output, expected.dtype) for output, expected in zip(outputs, case.expected, strict=True)]
    require_expected(case, arrays, target)
    assert count
    return count


def report(target: Target, cases: list[BenchmarkCase], ignores_cache: bool, goals: Goals) -> None:
    table = MarkdownTable([f"`{target.name}`", "RAM", "Misses", "For each line", "Cycles", "Estimate's error"])
    planned_for = replace(target, cache=None) if ignores_cache else target
    errors = []
    with closing(connect_to_emulator(target)) as connection:
        for case in cases:
            verdict = verdict_for(case, planned_for, "speed")
            if not verdict.fits:
                table.row(f"`{case.name}`", "does not fit")
                if target.name in GATED_TARGETS:
                    goals.miss(f"{case.name} does not fit {target.name}")
                continue
            result = measure(case, verdict, target, connection)
            per_line = result.misses * target.cache.line_bytes / verdict.flash_bytes if target.cache else 0.0
            table.row(
                f"`{case.name}`", verdict.ram_bytes, result.misses, per_line, result.cycles, f"{result.error:+.0%}"
            )
            errors.append(abs(result.error))
            if target.name in GATED_TARGETS:
                goals.at_most(f"Misses for each line of {case.name} on {target.name}", per_line, MOST_MISSES_PER_LINE)
    if errors:
        table.row("Median size of the error", None, None, None, None, f"{statistics.median(errors):.0%}")
        goals.at_most(f"The median error on {target.name}", statistics.median(errors), MOST_MEDIAN_ERROR)


def main() -> None:
    options = _parser().parse_args()
    usual = INT8_CORPUS if options.cases.kind == "trained" else ("resnet_int8", *HEAVY_ARCHITECTURES)
    cases = [_load(name, options.cases) for name in options.case or usual]
    goals = Goals()
    for name in options.target or GATED_TARGETS:
        report(load_target(name), cases, options.ignore_cache, goals)
    goals.conclude()


def _load(name: str, cases: Cases) -> BenchmarkCase:
    return generated_case(name, HEAVY_ARCHITECTURES[name]) if name in HEAVY_ARCHITECTURES else cases.load(name)


def _parser() -> argparse.ArgumentParser:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--target", action="append", help="any whose core Unicorn has; may be repeated")
    add_row_filter(parser, "--case")
    parser.add_argument("--ignore-cache", action="store_true", help="plan as if there were none, for comparison")
    return parser


if __name__ == "__main__":
    main()
