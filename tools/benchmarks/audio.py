"""What a front end costs for one frame, with the push that feeds it. Exits with 1 where a goal is missed."""

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from packager import api
from packager.formats.tflite.writer import write_tflite
from packager.graph.emitter import Emitter
from packager.graph.model import Quantization, Tensor
from tools.benchmarks.command_line import add_goals_flag
from tools.benchmarks.measuring import count_on_loader
from tools.benchmarks.results import Goals, MarkdownTable

_SAMPLES = 8000


@dataclass(frozen=True)
class FrontEndRow:
    front_end: str
    target: str = "generic-m4"
    features: int = 40
    most_instructions: int | None = None
    most_ram: int | None = None

    @property
    def title(self) -> str:
        return f"`{self.front_end}` on `{self.target}`"


ROWS = [
    FrontEndRow("micro-speech", most_instructions=40_000, most_ram=5_000),
    FrontEndRow("micro-wake-word", most_instructions=40_000, most_ram=5_000),
    *(FrontEndRow("micro-wake-word", f"generic-{core}") for core in ("m0plus", "rv32", "m55")),
    FrontEndRow("mlperf-kws", features=10),
    FrontEndRow("mlperf-wakeword"),
    FrontEndRow("mlperf-wakeword", "generic-m0plus"),
]


def _empty_network(features: int) -> bytes:
    """Its output is one frame's features, so all that is measured is the front end's."""
    emitter = Emitter("features")
    frame = Tensor("frame", (1, 1, features), "int8", Quantization.per_tensor(26 / 255, -128))
    return write_tflite(emitter.graph([frame], [emitter.copy(frame, (1, features))]))


def measure(row: FrontEndRow, folder: Path) -> tuple[int, api.Fit]:
    """The mean instructions on loud noise, as a user gets them on an emulated loader. The results are checked."""
    path = folder / "features.tflite"
    path.write_bytes(_empty_network(row.features))
    model = api.load(path, front_end=row.front_end)
    noise = np.random.default_rng(0).integers(-32768, 32768, _SAMPLES, np.int16)
    return count_on_loader(model, row.target, noise), api.check(model, row.target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_goals_flag(parser)
    options = parser.parse_args()
    goals = Goals()
    table = MarkdownTable(["Front end", "Instructions for a frame", "Arena", "Stack", "Image"])
    with tempfile.TemporaryDirectory() as folder:
        for row in ROWS:
            if options.goals and not row.most_instructions:
                continue
            instructions, fit = measure(row, Path(folder))
            table.row(row.title, instructions, fit.ram.arena, fit.ram.stack, fit.flash.image)
            if row.most_instructions and row.most_ram:
                goals.at_most(f"A frame of {row.title}", instructions, row.most_instructions)
                goals.at_most(f"The RAM of {row.title}", fit.ram.arena + fit.ram.stack, row.most_ram)
    goals.conclude()


if __name__ == "__main__":
    main()
