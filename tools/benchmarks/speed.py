"""Instructions of one inference against TFLite Micro with CMSIS-NN.

Exits with 1 where a goal is missed, or a count has grown by over 2% from the one recorded in counts/.
"""

import argparse
import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packager.emulator.counting import Count
from packager.graph.operators import macs
from packager.model.options import Optimize
from packager.simplify.optimize import optimize
from packager.target.catalog import load_target
from tools.benchmarks.cases import Cases
from tools.benchmarks.command_line import add_row_filter, benchmark_parser
from tools.benchmarks.measuring import count_inference, verdict_for
from tools.benchmarks.peer import peer_figures
from tools.benchmarks.results import Goals, MarkdownTable

COUNTS_DIR = Path(__file__).with_name("counts")
ALLOWED_GROWTH = 1.02
OF_FIVE = "Mean of the first five"
OF_OTHERS = "Mean of `person_detect` and the other kinds"


@dataclass(frozen=True)
class SpeedRow:
    """One model on one target, with one plan. A ratio is the peer's instructions over ours."""

    target: str
    case: str
    plan: Optimize = "speed"
    least_ratio: float | None = None
    mean: str | None = None  # the title of the geometric mean that it counts in
    most_instructions: int | None = None  # the goal where no peer was measured

    @property
    def key(self) -> str:
        return f"{self.case} {self.plan}"

    @property
    def title(self) -> str:
        return f"`{self.case}`" if self.plan == "speed" else f"`{self.case}`, `--optimize {self.plan}`"


_IN_MEAN = ("kws_int8", "resnet_int8", "ad01_int8", "wakeword_int8", "micro_speech")


def _standard_rows(target: str, least_ratio: float, least_vww_ratio: float) -> list[SpeedRow]:
    """`vww_int8` stays out of the mean, since dropping its dead channels alone halves its work."""
    rows = [SpeedRow(target, case, least_ratio=least_ratio, mean=OF_FIVE) for case in _IN_MEAN]
    return [*rows, SpeedRow(target, "vww_int8", least_ratio=least_vww_ratio)]


def _smallest_plan_rows(target: str) -> list[SpeedRow]:
    return [SpeedRow(target, case, plan="ram", least_ratio=1.2) for case in (*_IN_MEAN, "vww_int8")]


_M4_ROWS = _standard_rows("generic-m4", least_ratio=1.7, least_vww_ratio=3.0)
_INTEGER_LSTMS = ("lstm_int8", "mnist_lstm_int8")
# With their least ratios on the M4.
_OTHER_KINDS = {
    **dict.fromkeys(("conv1d_accel_int8", "separable_se_int8", "cnn_float_io"), 1.15),
    "seanet_conv": 1.6,
    **dict.fromkeys(("hello_float", "kws_float", "resnet_float"), 1.15),
    **dict.fromkeys((*_INTEGER_LSTMS, "mnist_lstm_float"), 2.2),
}

# To add a row, list it here and run it once with --save. One whose case is not in architectures.py needs the corpus.
ROWS = [
    *_M4_ROWS,
    SpeedRow("generic-m4", "person_detect", least_ratio=2.55, mean=OF_OTHERS),
    *_smallest_plan_rows("generic-m4"),
    *(SpeedRow("generic-m4", case, least_ratio=ratio, mean=OF_OTHERS) for case, ratio in _OTHER_KINDS.items()),
    *(SpeedRow(f"generic-{core}", case) for core in ("m0plus", "rv32", "m55") for case in _INTEGER_LSTMS),
    *_standard_rows("generic-m0plus", least_ratio=1.4, least_vww_ratio=2.9),
    *_smallest_plan_rows("generic-m0plus"),
    *_standard_rows("generic-rv32", least_ratio=1.2, least_vww_ratio=2.8),
    *_smallest_plan_rows("generic-rv32"),
    *_standard_rows("generic-m55", least_ratio=1.0, least_vww_ratio=1.5),
    *_smallest_plan_rows("generic-m55"),
    SpeedRow("esp32", "kws_int8", most_instructions=7_500_000),
    SpeedRow("esp32", "person_detect", most_instructions=21_000_000),
    SpeedRow("esp32", "kws_float", most_instructions=20_000_000),
    *(SpeedRow("esp32", case) for case in ("resnet_int8", "ad01_int8", "wakeword_int8", "micro_speech", "vww_int8")),
    SpeedRow("esp32", "kws_int8", plan="ram", most_instructions=8_000_000),
]
LEAST_MEAN_RATIOS = {
    OF_FIVE: {"generic-m4": 2.5, "generic-m0plus": 1.9, "generic-rv32": 1.6, "generic-m55": 1.15},
    OF_OTHERS: {"generic-m4": 2.3},
}


@dataclass(frozen=True)
class SpeedResult:
    row: SpeedRow
    count: Count
    macs: int  # multiply-accumulates, of the channels that remain
    peer_instructions: int | None

    @property
    def ratio(self) -> float | None:
        return self.peer_instructions / self.count.instructions if self.peer_instructions else None


# To add a column, give it a line here.
COLUMNS: dict[str, Callable[[SpeedResult], object]] = {
    "TFLite Micro": lambda result: result.peer_instructions,
    "mcupack": lambda result: result.count.instructions,
    "Ratio": lambda result: result.ratio,
    "Per MAC": lambda result: result.count.instructions / result.macs if result.macs else None,
    "Cycles (estimate)": lambda result: result.count.cycles,
}


def measure(row: SpeedRow, cases: Cases, with_cycles: bool) -> SpeedResult:
    case = cases.load(row.case)
    target = load_target(row.target)
    image = verdict_for(case, target, row.plan).deployable.image
    peer = peer_figures(row.target, row.case)
    return SpeedResult(
        row=row,
        count=count_inference(case, image, target, with_cycles),
        macs=sum(map(macs, optimize(case.graph).operators)),
        peer_instructions=peer.instructions if peer else None,
    )


class RecordedCounts:
    """The instructions that each row took when it was last saved."""

    def __init__(self, kind: str) -> None:
        self._path = COUNTS_DIR / f"{kind}.json"
        self._counts: dict[str, dict[str, int]] = json.loads(self._path.read_text("utf-8"))

    def save(self, result: SpeedResult) -> None:
        self._counts.setdefault(result.row.target, {})[result.row.key] = result.count.instructions
        self._path.write_text(json.dumps(self._counts, indent=2) + "\n", "utf-8")

    def check(self, result: SpeedResult, goals: Goals) -> None:
        row = result.row
        what = f"The count of {row.key} on {row.target}"
        recorded = self._counts.get(row.target, {}).get(row.key)
        if recorded is None:
            goals.miss(f"{what} has no record; make one with --save")
        else:
            goals.at_most(what, result.count.instructions, recorded * ALLOWED_GROWTH)


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    rows = [row for row in ROWS if _is_chosen(row, options)]
    if not rows:
        parser.error("no row matches; some cases exist only as trained models, which need FOLDER")
    recorded = RecordedCounts(options.cases.kind)
    goals = Goals()
    for target in dict.fromkeys(row.target for row in rows):
        table = MarkdownTable([f"`{target}`", *COLUMNS])
        results = []
        for row in (row for row in rows if row.target == target):
            result = measure(row, options.cases, options.cycles)
            results.append(result)
            table.row(row.title, *(cell(result) for cell in COLUMNS.values()))
            if options.save:
                recorded.save(result)
            recorded.check(result, goals)
            _check_own_goals(result, goals)
        _report_means(target, results, table, goals)
    goals.conclude()


def _parser() -> argparse.ArgumentParser:
    parser = benchmark_parser(__doc__)
    for field in ("target", "case", "plan"):
        choices = list(dict.fromkeys(getattr(row, field) for row in ROWS))
        add_row_filter(parser, f"--{field}", choices)
    parser.add_argument("--cycles", action="store_true", help="also estimate cycles, which takes longer")
    parser.add_argument("--save", action="store_true", help="record the counts of the rows that were measured")
    return parser


def _is_chosen(row: SpeedRow, options: argparse.Namespace) -> bool:
    filters = ((row.target, options.target), (row.case, options.case), (row.plan, options.plan))
    return options.cases.has(row.case) and all(wanted is None or value in wanted for value, wanted in filters)


def _check_own_goals(result: SpeedResult, goals: Goals) -> None:
    row = result.row
    if row.most_instructions:
        goals.at_most(f"The count of {row.key} on {row.target}", result.count.instructions, row.most_instructions)
    if row.least_ratio:
        assert result.ratio, "a row with a goal needs the peer's figure"
        goals.at_least(f"The ratio of {row.key} on {row.target}", result.ratio, row.least_ratio)


def _report_means(target: str, results: list[SpeedResult], table: MarkdownTable, goals: Goals) -> None:
    for title, least_ratios in LEAST_MEAN_RATIOS.items():
        mean = _mean_ratio(title, target, results)
        if mean:
            table.row(title, None, None, f"**{mean:.2f}**")
            goals.at_least(f"{title} on {target}", mean, least_ratios[target])


def _mean_ratio(title: str, target: str, results: list[SpeedResult]) -> float | None:
    """None unless all of the mean's rows were measured."""
    ratios = [result.ratio for result in results if result.row.mean == title and result.ratio]
    if not ratios or len(ratios) < sum(row.mean == title for row in ROWS if row.target == target):
        return None
    return statistics.geometric_mean(ratios)


if __name__ == "__main__":
    main()
