"""Instructions for one result of a stream, against running the whole window. Exits with 1 where a goal is missed."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from packager import api
from tools.benchmarks.command_line import add_goals_flag, benchmark_parser
from tools.benchmarks.measuring import count_on_loader
from tools.benchmarks.results import Goals, MarkdownTable


@dataclass(frozen=True)
class StreamRow:
    case: str
    hop: int
    target: str = "generic-m4"
    ram: str | None = None
    most_instructions: int | None = None

    @property
    def title(self) -> str:
        budget = f" --ram {self.ram}" if self.ram else ""
        return f"`{self.case} --hop {self.hop}{budget}` on `{self.target}`"


ROWS = [
    StreamRow("wakeword_int8", hop=1, most_instructions=110_000),
    *(StreamRow("wakeword_int8", hop=1, target=f"generic-{core}") for core in ("m0plus", "rv32", "m55")),
    StreamRow("micro_speech", hop=2),
    StreamRow("kws_int8", hop=2),
    StreamRow("kws_int8", hop=2, ram="16K"),
]


@dataclass(frozen=True)
class StreamFigures:
    instructions: int
    arena_bytes: int


def measure(row: StreamRow, model: Path, hop: int | None) -> StreamFigures:
    """As a user gets them on an emulated loader. A stream is validated."""
    loaded = api.load(model, hop=hop, ram=row.ram)
    instructions = count_on_loader(loaded, row.target, validates=hop is not None)
    return StreamFigures(instructions, api.check(loaded, row.target).ram.arena)


def main() -> None:
    parser = benchmark_parser(__doc__)
    add_goals_flag(parser)
    options = parser.parse_args()
    goals = Goals()
    table = MarkdownTable(["Stream", "Whole window", "One result", "Arena, whole window", "Arena, stream"])
    with tempfile.TemporaryDirectory() as folder:
        for row in ROWS:
            if options.goals and not row.most_instructions:
                continue
            model = Path(folder, f"{row.case}.tflite")
            model.write_bytes(options.cases.tflite(row.case))
            whole = measure(row, model, hop=None)
            stream = measure(row, model, row.hop)
            table.row(row.title, whole.instructions, stream.instructions, whole.arena_bytes, stream.arena_bytes)
            if row.most_instructions:
                goals.at_most(f"A result of {row.title}", stream.instructions, row.most_instructions)
    goals.conclude()


if __name__ == "__main__":
    main()
