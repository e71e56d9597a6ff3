"""Counts an inference on an emulated core, and times a process on this computer."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from packager import api
from packager.deploy.loader.way import LoaderWay
from packager.emulator.counting import Count
from packager.fit.verdict import Budget, Verdict
from packager.graph.model import Array
from packager.image.reader import Image
from packager.model.options import Optimize
from packager.target.model import Target
from tools.bare.jobs import Job, JobResult
from tools.bare.run import run_job_in_unicorn, run_jobs_in_qemu
from tools.benchmarks.cases import BenchmarkCase

_FLOAT_TOLERANCE = 1e-4

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
if done.returncode:
    sys.exit(done.stderr or done.stdout)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


def verdict_for(case: BenchmarkCase, target: Target, optimize: Optimize) -> Verdict:
    """With the plan that a user would get."""
    return LoaderWay(target).assess(case.graph, Budget(optimize=optimize))


def count_inference(case: BenchmarkCase, image: Image, target: Target, with_cycles: bool = False) -> Count:
    """One inference on the case's sample, with the full runtime as the loader has it. Its outputs are checked.

    Both emulators count the same instructions. Only Unicorn estimates cycles, and QEMU is quicker.
    """
    job = Job(image, case.inputs)
    if with_cycles and target.core.unicorn_model:
        result = run_job_in_unicorn(job, target.core, count=True)
    else:
        (result,) = run_jobs_in_qemu([job], target.core, count=True)
    return checked_count(case, result, target)


def count_on_loader(model: api.Model, target: str, samples: Array | None = None, validates: bool = True) -> int:
    """The instructions that `profile` gives a user on an emulated loader, by default for its made-up samples."""
    with api.connect("emu", target) as board:
        board.flash(model)
        if validates:
            board.validate(samples)
        instructions = board.profile(samples).instructions
    assert instructions is not None, "the emulator counts"
    return instructions


def checked_count(case: BenchmarkCase, result: JobResult, target: Target) -> Count:
    if not result.self_test_passed:
        sys.exit(f"{case.name} fails its self-test on {target.name}.")
    require_expected(case, result.outputs, target)
    assert result.count is not None
    return result.count


def require_expected(case: BenchmarkCase, outputs: Sequence[Array], target: Target) -> None:
    """No figure counts for a run whose outputs are wrong."""
    for actual, expected in zip(outputs, case.expected, strict=True):
        if not _agree(actual.reshape(expected.shape), expected):
            sys.exit(f"{case.name} gives wrong outputs on {target.name}.")


def _agree(actual: Array, expected: Array) -> bool:
    if expected.dtype.kind == "f":
        return np.allclose(actual, expected, rtol=_FLOAT_TOLERANCE, atol=_FLOAT_TOLERANCE)
    return np.array_equal(actual, expected)


@dataclass(frozen=True)
class ProcessCost:
    seconds: float
    megabytes: float  # at its peak


def time_process(command: Sequence[object]) -> ProcessCost:
    """On Linux or macOS."""
    done = subprocess.run([sys.executable, "-c", _MEASURE, *map(str, command)], check=True, stdout=subprocess.PIPE)
    seconds, megabytes = map(float, done.stdout.split())
    return ProcessCost(seconds, megabytes)
