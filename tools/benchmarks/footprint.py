"""RAM and flash on generic-m4 against their limits, and what streaming costs. Exits with 1 where one is missed."""

from dataclasses import dataclass

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.target.catalog import load_target
from tools.benchmarks.cases import BenchmarkCase
from tools.benchmarks.command_line import add_row_filter, benchmark_parser
from tools.benchmarks.measuring import count_inference, verdict_for
from tools.benchmarks.peer import peer_figures
from tools.benchmarks.results import Goals, MarkdownTable


@dataclass(frozen=True)
class MostBytes:
    default_arena: int
    smallest_arena: int
    image: int


# To add a row, list it here.
LIMITS = {
    "kws_int8": MostBytes(default_arena=10_000, smallest_arena=6_000, image=29_500),
    "vww_int8": MostBytes(default_arena=40_000, smallest_arena=30_000, image=56_000),
    "resnet_int8": MostBytes(default_arena=37_000, smallest_arena=20_000, image=83_000),
    "wakeword_int8": MostBytes(default_arena=5_500, smallest_arena=4_000, image=56_000),
    "ad01_int8": MostBytes(default_arena=2_200, smallest_arena=1_200, image=273_000),
}
MOST_RUNTIME_BYTES = 14_000
MOST_STREAMED_IMAGE_GROWTH = 1024
MOST_STREAMING_COST = 1.25
TARGET = "generic-m4"
HEADINGS = (
    "Case",
    "TFLite Micro's arena",
    "Arena, default",
    "Arena, `--optimize ram`",
    "`.tflite`",
    "Image",
    "TFLite Micro's code",
    "Runtime",
    "Instructions of the `ram` plan over the fastest",
)


def measure(case: BenchmarkCase, table: MarkdownTable, goals: Goals) -> None:
    target = load_target(TARGET)
    default = verdict_for(case, target, "speed")
    smallest = verdict_for(case, target, "ram")
    runtime_bytes = max(default.runtime_bytes, smallest.runtime_bytes)

    fastest_image = write_image(Planner(case.graph, target.core.isa).fastest(), target.alignment)
    fastest_count = count_inference(case, fastest_image, target)
    smallest_count = count_inference(case, smallest.deployable.image, target)
    slowdown = smallest_count.instructions / fastest_count.instructions

    peer = peer_figures(TARGET, case.name)
    table.row(
        f"`{case.name}`",
        peer.arena_bytes if peer else None,
        default.deployable.arena_bytes,
        smallest.deployable.arena_bytes,
        peer.tflite_bytes if peer else None,
        default.image_bytes,
        peer.code_bytes if peer else None,
        runtime_bytes,
        f"{slowdown - 1:+.1%}",
    )
    name = case.name
    limits = LIMITS[name]
    goals.at_most(f"{name}'s default arena", default.deployable.arena_bytes, limits.default_arena)
    goals.at_most(f"{name}'s smallest arena", smallest.deployable.arena_bytes, limits.smallest_arena)
    goals.at_most(f"{name}'s image", default.image_bytes, limits.image)
    goals.at_most(f"{name}'s streamed image", smallest.image_bytes, default.image_bytes + MOST_STREAMED_IMAGE_GROWTH)
    goals.at_most(f"{name}'s runtime", runtime_bytes, MOST_RUNTIME_BYTES)
    if smallest.deployable.streamed:
        goals.at_most(f"{name}'s cost of streaming", slowdown, MOST_STREAMING_COST)


def main() -> None:
    parser = benchmark_parser(__doc__)
    add_row_filter(parser, "--case", LIMITS)
    options = parser.parse_args()
    table = MarkdownTable(HEADINGS)
    goals = Goals()
    for name in options.case or LIMITS:
        measure(options.cases.load(name), table, goals)
    goals.conclude()


if __name__ == "__main__":
    main()
