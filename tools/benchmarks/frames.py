"""What a camera's frame costs beside the network, and what --feed-rows saves. Exits with 1 where a goal is missed."""

from dataclasses import dataclass, replace

import numpy as np

from packager.graph.fixed_point import dequantize, type_range
from packager.graph.meaning import ImageScale, Meaning
from packager.graph.model import Graph
from packager.image.reader import Image
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.samples.frames import CameraMode, FrameFormat, input_from_frame
from packager.stages import deployed_graph
from packager.stages.options import StageOptions
from packager.target.catalog import load_target
from packager.target.model import Target
from tools.bare.jobs import Job
from tools.bare.run import run_jobs_in_qemu
from tools.benchmarks.cases import BenchmarkCase
from tools.benchmarks.command_line import add_goals_flag, benchmark_parser
from tools.benchmarks.measuring import count_inference, verdict_for
from tools.benchmarks.results import Goals, MarkdownTable

WIDTH = 320
HEIGHT = 240


@dataclass(frozen=True)
class FrameRow:
    case: str
    format: FrameFormat = FrameFormat.RGB565
    target: str = "generic-m4"
    feed_rows: bool = False
    most_growth: float | None = None  # in instructions, over the network alone
    most_arena_bytes: int | None = None

    @property
    def title(self) -> str:
        flag = " --feed-rows" if self.feed_rows else ""
        return f"`{self.case}{flag}`, {self.format.name.lower().replace('_', '-')}, `{self.target}`"


ROWS = [
    FrameRow("person_detect", most_growth=0.10),
    *(FrameRow("person_detect", format=other) for other in FrameFormat if other is not FrameFormat.RGB565),
    *(FrameRow("person_detect", target=f"generic-{core}") for core in ("m0plus", "rv32", "m55")),
    FrameRow("vww_int8"),
    FrameRow("vww_int8", feed_rows=True, most_arena_bytes=16_000),
]


def count_frame(graph: Graph, image: Image, camera: CameraMode, target: Target) -> int:
    """The instructions for one frame of noise, whose results are checked.

    A model with no layers shows the input that the board makes. That must be within a step of the host's, and the
    outputs must be exactly the reference's for it.
    """
    (tensor,) = graph.inputs
    scale = graph.meaning.image_scale
    assert scale is not None, "it takes frames"
    no_layers = Graph([tensor], [tensor], [], meaning=Meaning(image_scale=scale))
    images = (write_image(Planner(no_layers, target.core.isa).default()), image)
    frames = np.random.default_rng(0).integers(0, 256, (1, camera.frame_bytes), np.uint8)
    jobs = [Job(each, [frames], camera=camera) for each in images]
    converted, result = run_jobs_in_qemu(jobs, target.core, count=True)
    steps_off = converted.outputs[0].astype(int) - input_from_frame(frames.tobytes(), camera, tensor, scale)
    is_right = np.abs(steps_off).max() <= 1 and np.array_equal(result.outputs, run(graph, converted.outputs))
    if not is_right or not result.self_test_passed:
        raise SystemExit(f"A frame in {camera.format.name} gives wrong outputs on {target.name}.")
    assert result.count is not None
    return result.count.instructions


def measure(row: FrameRow, case: BenchmarkCase, table: MarkdownTable, goals: Goals) -> None:
    target = load_target(row.target)
    alone = verdict_for(case, target, "speed").deployable
    network_instructions = count_inference(case, alone.image, target).instructions

    (tensor,) = case.graph.inputs
    scale = ImageScale(*dequantize(np.array(type_range(tensor.dtype)), tensor).tolist())
    graph = deployed_graph(case.graph, StageOptions(image_scale=scale, feed_rows=row.feed_rows))
    verdict = verdict_for(replace(case, graph=graph), target, "speed")
    instructions = count_frame(graph, verdict.deployable.image, CameraMode(WIDTH, HEIGHT, row.format), target)

    growth = instructions / network_instructions - 1
    arena_bytes = verdict.deployable.arena_bytes
    counts = (network_instructions, instructions, f"{growth:+.1%}")
    table.row(row.title, *counts, alone.arena_bytes, arena_bytes, verdict.stack_bytes)
    if row.most_growth:
        goals.at_most(f"The growth in instructions of {row.title}", growth, row.most_growth)
    if row.most_arena_bytes:
        goals.at_most(f"The arena of {row.title}", arena_bytes, row.most_arena_bytes)


def main() -> None:
    parser = benchmark_parser(__doc__)
    add_goals_flag(parser)
    options = parser.parse_args()
    goals = Goals()
    table = MarkdownTable(
        [f"From {WIDTH}x{HEIGHT}", "Network alone", "With the frame", "More", "Arena, alone", "Arena", "Stack"]
    )
    for row in ROWS:
        if row.most_growth or row.most_arena_bytes or not options.goals:
            measure(row, options.cases.load(row.case), table, goals)
    goals.conclude()


if __name__ == "__main__":
    main()
