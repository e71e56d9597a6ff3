"""Bytes that `flash` writes to an emulated board's port for kws_int8. Exits with 1 where a goal is missed."""

import tempfile
from pathlib import Path

from packager import api
from packager.formats.tflite.reader import read_tflite
from packager.formats.tflite.writer import write_tflite
from tools.benchmarks.command_line import add_row_filter, benchmark_parser
from tools.benchmarks.results import Goals, MarkdownTable

LOADER_TARGET = "nucleo-f401re"
MICROPYTHON_TARGET = "unix-micropython"
MOST_FIRST_MICROPYTHON_BYTES = 70_000


def with_last_layer_retrained(model: Path) -> bytes:
    graph = read_tflite(model)
    weights = next(op for op in reversed(graph.operators) if op.kind == "FULLY_CONNECTED").input(1)
    weights.data = -weights.values
    return write_tflite(graph)


def measure(target: str, model: Path, retrained: Path, table: MarkdownTable, goals: Goals) -> None:
    with api.connect("emu", target) as board:
        first = board.flash(model)
        again = board.flash(model)
        changed = board.flash(retrained)
    image_bytes = first.flash.image
    table.row(f"`{target}`", image_bytes, first.bytes_sent, again.bytes_sent, changed.bytes_sent)
    if target == MICROPYTHON_TARGET:
        goals.at_most("The first push to MicroPython", first.bytes_sent, MOST_FIRST_MICROPYTHON_BYTES)
    else:
        goals.at_most("The first push", first.bytes_sent, 1.1 * image_bytes + 1024)
        goals.at_most("An unchanged push", again.bytes_sent, 512)
        goals.at_most("The push of a retrained layer", changed.bytes_sent, image_bytes / 5)


def main() -> None:
    targets = (LOADER_TARGET, MICROPYTHON_TARGET)
    parser = benchmark_parser(__doc__)
    add_row_filter(parser, "--target", targets)
    options = parser.parse_args()
    table = MarkdownTable(["Board", "Image", "First push", "The same again", "Last layer retrained"])
    goals = Goals()
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.tflite")
        model.write_bytes(options.cases.tflite("kws_int8"))
        retrained = Path(folder, "retrained", model.name)  # so that it takes the first one's name on the board
        retrained.parent.mkdir()
        retrained.write_bytes(with_last_layer_retrained(model))
        for target in options.target or targets:
            measure(target, model, retrained, table, goals)
    goals.conclude()


if __name__ == "__main__":
    main()
