"""Instructions of one inference in an export that gcc built as each SDK does, against our own build.

Exits with 1 where the tuned kernels take over 2% more, or an output is wrong.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.deploy.export.contents import Export, ExportedModel
from packager.deploy.export.folder import export_folder
from packager.deploy.export.forms import FORMS
from packager.emulator.counting import Count
from packager.plan.layouts import layouts_in
from packager.target.catalog import load_target
from packager.target.model import Target
from tools.bare.jobs import Job, JobResult
from tools.bare.run import run_driver_in_qemu, run_jobs_in_qemu
from tools.benchmarks.cases import BenchmarkCase
from tools.benchmarks.command_line import benchmark_parser
from tools.benchmarks.measuring import checked_count, verdict_for
from tools.benchmarks.results import Goals, MarkdownTable
from tools.sdks.builds import SDKS
from tools.sdks.gcc import link_driver

ALLOWED_GROWTH = 1.02
CASES = ("kws_int8", "resnet_int8", "ad01_int8", "wakeword_int8", "micro_speech", "vww_int8")


@dataclass(frozen=True)
class ExportRow:
    sdk: str
    target: str


ROWS = [
    ExportRow("arduino", "generic-m4"),
    ExportRow("arduino", "generic-m0plus"),
    ExportRow("flat-makefile", "generic-m4"),
    ExportRow("cmake", "generic-m4"),
    ExportRow("zephyr", "generic-m55"),
    ExportRow("esp-idf", "generic-rv32"),
]


def run_exported(
    row: ExportRow, target: Target, cases: Sequence[BenchmarkCase], jobs: Sequence[Job]
) -> list[JobResult]:
    """All the models go in one export."""
    sdk = SDKS[row.sdk]
    models = tuple(ExportedModel(case.name, job.image) for case, job in zip(cases, jobs, strict=True))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        export_folder(Export(target, models), folder / "out", FORMS[sdk.layout])
        driver = link_driver(target.core, sdk.build(folder / "out", target.core, folder), folder)
        return run_driver_in_qemu(driver, jobs, target.core, count=True)


def tuned_instructions(count: Count, job: Job, target: Target) -> int:
    """Of the layers whose kernels are tuned for this core, with their share of the schedule's."""
    assert target.core.isa.tuned is not None
    tuned = layouts_in(target.core.isa.tuned.folder)
    by_layer = zip(job.image.layer_layouts, count.layer_instructions, strict=True)
    return sum(instructions for layout, instructions in by_layer if layout in tuned)


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--sdk", choices=SDKS, help="only this SDK's rows")
    parser.add_argument("--target", help="only this target's rows; with --sdk, any pair")
    options = parser.parse_args()
    rows = [row for row in ROWS if options.sdk in (None, row.sdk) and options.target in (None, row.target)]
    if options.sdk and options.target:
        rows = [ExportRow(options.sdk, options.target)]
    cases = [options.cases.load(name) for name in CASES if options.cases.has(name)]

    goals = Goals()
    table = MarkdownTable(["Tuned kernels, and all layers", *(f"`{case.name}`" for case in cases)])
    for row in rows:
        target = load_target(row.target)
        jobs = [Job(verdict_for(case, target, "speed").deployable.image, case.inputs) for case in cases]
        ours = run_jobs_in_qemu(jobs, target.core, count=True, trimmed=True)
        theirs = run_exported(row, target, cases, jobs)
        cells = []
        for case, job, our_result, their_result in zip(cases, jobs, ours, theirs, strict=True):
            own = checked_count(case, our_result, target)
            exported = checked_count(case, their_result, target)
            tuned = tuned_instructions(exported, job, target) / tuned_instructions(own, job, target)
            cells.append(f"{tuned - 1:+.1%}, {exported.instructions / own.instructions - 1:+.1%}")
            goals.at_most(f"The growth of {case.name} with {row.sdk} on {row.target}", tuned, ALLOWED_GROWTH)
        table.row(f"{row.sdk}, `{row.target}`", *cells)
    goals.conclude()


if __name__ == "__main__":
    main()
