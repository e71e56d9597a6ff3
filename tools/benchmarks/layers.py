"""Instructions of single layers of many kinds, for each multiply-accumulate or, where a layer has none, each output.

Exits with 1 where a layer misses its goal on the Cortex-M4.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

from packager.graph.model import Graph
from packager.graph.operators import macs
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.simplify.prepare import prepare
from packager.target.catalog import load_target
from packager.target.model import Target
from tools.bare.jobs import Job
from tools.bare.run import run_jobs_in_qemu
from tools.benchmarks import single_layers as make
from tools.benchmarks.cases import BenchmarkCase
from tools.benchmarks.measuring import checked_count
from tools.benchmarks.results import Goals, MarkdownTable

TARGETS = ("generic-m4", "generic-m0plus", "generic-rv32", "generic-m55")
GATED_TARGET = "generic-m4"


@dataclass(frozen=True)
class LayerRow:
    """In a title, a shape is the input's, and "to N" gives the output's channels."""

    title: str
    graph: Callable[[], Graph]
    most: float  # instructions for a MAC or an output, on the gated target


_MAP = (16, 16, 16)
_PIXEL = (1, 1, 16)

ROWS = [
    LayerRow("int8 3x3 convolution, 32x32x1 to 8", lambda: make.convolution("int8", (32, 32, 1), (3, 3), 8), 3.0),
    LayerRow("int8 3x3 convolution, 32x32x3 to 8", lambda: make.convolution("int8", (32, 32, 3), (3, 3), 8), 1.9),
    LayerRow("int8 4x3 convolution, 128x3x1 to 8", lambda: make.convolution("int8", (128, 3, 1), (4, 3), 8), 4.1),
    LayerRow("int8 1x5 convolution, 1x128x1 to 8", lambda: make.convolution("int8", (1, 128, 1), (1, 5), 8), 4.3),
    LayerRow("int8 5x1 convolution, 128x1x1 to 8", lambda: make.convolution("int8", (128, 1, 1), (5, 1), 8), 4.3),
    LayerRow("int8 5x1 convolution, 128x1x3 to 8", lambda: make.convolution("int8", (128, 1, 3), (5, 1), 8), 1.9),
    LayerRow("int8 5x1 depthwise, 128x1x6", lambda: make.depthwise("int8", (128, 1, 6), (5, 1)), 7.5),
    LayerRow(
        "int8 5x1 depthwise, 128x1x3 to 12", lambda: make.depthwise("int8", (128, 1, 3), (5, 1), multiplier=4), 5.4
    ),
    LayerRow(
        "int8 5x1 depthwise, 128x1x6 to 24", lambda: make.depthwise("int8", (128, 1, 6), (5, 1), multiplier=4), 5.2
    ),
    LayerRow(
        "int8 1x5 depthwise, 1x128x6 to 24", lambda: make.depthwise("int8", (1, 128, 6), (1, 5), multiplier=4), 5.2
    ),
    LayerRow("int8 3x3 depthwise, 3x3x256", lambda: make.depthwise("int8", (3, 3, 256), (3, 3)), 3.7),
    LayerRow("int8 3x3 depthwise, 4x4x64", lambda: make.depthwise("int8", (4, 4, 64), (3, 3)), 3.3),
    LayerRow("int8 3x3 depthwise, 12x12x32", lambda: make.depthwise("int8", (12, 12, 32), (3, 3)), 2.8),
    LayerRow("int8 3x3 depthwise, 8x8x16 to 32", lambda: make.depthwise("int8", (8, 8, 16), (3, 3), multiplier=2), 3.3),
    LayerRow("int8 5x5 depthwise, 16x16x16", lambda: make.depthwise("int8", (16, 16, 16), (5, 5)), 2.4),
    LayerRow("int8 5x5 depthwise, 8x8x16 to 32", lambda: make.depthwise("int8", (8, 8, 16), (5, 5), multiplier=2), 2.1),
    LayerRow("int16 3x3 convolution, 16x16x16 to 16", lambda: make.convolution("int16", _MAP, (3, 3), 16), 1.4),
    LayerRow("int16 3x3 convolution, 16x16x1 to 8", lambda: make.convolution("int16", (16, 16, 1), (3, 3), 8), 7.1),
    LayerRow("int16 1x1 convolution, 8x8x24 to 40", lambda: make.convolution("int16", (8, 8, 24), (1, 1), 40), 2.0),
    LayerRow("int16 1x5 convolution, 1x64x3 to 6", lambda: make.convolution("int16", (1, 64, 3), (1, 5), 6), 5.0),
    LayerRow("int16 dense, 256 to 32", lambda: make.dense("int16", 256, 32), 1.6),
    LayerRow("int16 dense, 4096 to 10", lambda: make.dense("int16", 4096, 10), 1.6),
    LayerRow("int16 3x3 depthwise, 12x12x32", lambda: make.depthwise("int16", (12, 12, 32), (3, 3)), 7.2),
    LayerRow("int16 5x5 depthwise, 8x8x10", lambda: make.depthwise("int16", (8, 8, 10), (5, 5)), 5.4),
    LayerRow("int16 3x3 depthwise, 8x8x3 to 6", lambda: make.depthwise("int16", (8, 8, 3), (3, 3), multiplier=2), 12),
    LayerRow(
        "int16 3x3 depthwise, 8x8x16 to 32", lambda: make.depthwise("int16", (8, 8, 16), (3, 3), multiplier=2), 7.7
    ),
    LayerRow(
        "int8 3x3 transposed, 8x8x16 to 8", lambda: make.transposed_convolution("int8", (8, 8, 16), (3, 3), 8), 1.7
    ),
    LayerRow(
        "int8 2x2 transposed, 8x8x32 to 16", lambda: make.transposed_convolution("int8", (8, 8, 32), (2, 2), 16), 1.4
    ),
    LayerRow(
        "int8 4x4 transposed, 12x12x8 to 3", lambda: make.transposed_convolution("int8", (12, 12, 8), (4, 4), 3), 3.0
    ),
    LayerRow(
        "int16 3x3 transposed, 8x8x16 to 8", lambda: make.transposed_convolution("int16", (8, 8, 16), (3, 3), 8), 2.6
    ),
    LayerRow(
        "float 3x3 transposed, 8x8x16 to 8", lambda: make.transposed_convolution("float32", (8, 8, 16), (3, 3), 8), 3.4
    ),
    LayerRow(
        "int8 3x3 dilated by 2, 16x16x8 to 8", lambda: make.convolution("int8", (16, 16, 8), (3, 3), 8, dilation=2), 1.8
    ),
    LayerRow(
        "int8 1x3 dilated by 4, 1x64x16 to 16",
        lambda: make.convolution("int8", (1, 64, 16), (1, 3), 16, dilation=4),
        1.5,
    ),
    LayerRow("float dense, 16 to 16", lambda: make.dense("float32", 16, 16), 5.5),
    LayerRow("float dense, 128 to 64", lambda: make.dense("float32", 128, 64), 2.7),
    LayerRow("float 3x3 convolution, 12x12x1 to 8", lambda: make.convolution("float32", (12, 12, 1), (3, 3), 8), 8.2),
    LayerRow("float 3x3 convolution, 8x8x8 to 16", lambda: make.convolution("float32", (8, 8, 8), (3, 3), 16), 2.7),
    LayerRow("float 3x3 depthwise, 8x8x16", lambda: make.depthwise("float32", (8, 8, 16), (3, 3)), 7.4),
    LayerRow("float GRU, 20x8 to 16", lambda: make.gru(20, 8, 16), 5.6),
    LayerRow("float loop of a gated cell, 20x8 to 16", lambda: make.gated_scan(20, 8, 16), 19),
    LayerRow("int8 BATCH_MATMUL, 32x16 by 16x32", lambda: make.matrix_product("int8", 32, 16, 32), 11),
    LayerRow("int16 BATCH_MATMUL, 32x16 by 16x32", lambda: make.matrix_product("int16", 32, 16, 32), 9.5),
    LayerRow("float BATCH_MATMUL, 32x16 by 16x32", lambda: make.matrix_product("float32", 32, 16, 32), 6.9),
    LayerRow("float 2x2 max pool, 16x16x16", lambda: make.pool("MAX_POOL_2D", "float32", _MAP, 2), 64),
    LayerRow("float 3x3 max pool, 16x16x16", lambda: make.pool("MAX_POOL_2D", "float32", _MAP, 3), 113),
    LayerRow("float 2x2 average pool, 16x16x16", lambda: make.pool("AVERAGE_POOL_2D", "float32", _MAP, 2), 56),
    LayerRow("int16 2x2 max pool, 16x16x16", lambda: make.pool("MAX_POOL_2D", "int16", _MAP, 2), 52),
    LayerRow("int16 2x2 average pool, 16x16x16", lambda: make.pool("AVERAGE_POOL_2D", "int16", _MAP, 2), 100),
    LayerRow("int8 softmax, 10", lambda: make.softmax((10,)), 329),
    LayerRow("int8 softmax, 12x12x3", lambda: make.softmax((12, 12, 3)), 85),
    LayerRow("int8 softmax, 32x32", lambda: make.softmax((32, 32)), 41),
    LayerRow("int8 PRELU, 16x16x16", lambda: make.prelu("int8", _MAP), 17),
    LayerRow("int8 ADD, 16x16x16 and a pixel", lambda: make.binary("ADD", "int8", _MAP, _PIXEL), 20),
    LayerRow("int8 SUB, 16x16x16", lambda: make.binary("SUB", "int8", _MAP, _MAP), 17),
    LayerRow("int8 MUL, 16x16x16 and a pixel", lambda: make.binary("MUL", "int8", _MAP, _PIXEL), 23),
    LayerRow("int16 ADD, 16x16x16", lambda: make.binary("ADD", "int16", _MAP, _MAP), 27),
    LayerRow("int16 MUL, 16x16x16 and a pixel", lambda: make.binary("MUL", "int16", _MAP, _PIXEL), 20),
    LayerRow("float ADD, 16x16x16", lambda: make.binary("ADD", "float32", _MAP, _MAP), 9.9),
    LayerRow("float PRELU, 16x16x16", lambda: make.prelu("float32", _MAP), 20),
    LayerRow("float RELU, 16x16x16", lambda: make.unary("RELU", "float32", _MAP, "float32"), 16),
    LayerRow("int16 LEAKY_RELU, 16x16x16", lambda: make.unary("LEAKY_RELU", "int16", _MAP, "int16", alpha=0.2), 17),
    LayerRow("QUANTIZE, float to int8, 16x16x16", lambda: make.unary("QUANTIZE", "float32", _MAP, "int8"), 24),
    LayerRow("QUANTIZE, int16 to int8, 16x16x16", lambda: make.unary("QUANTIZE", "int16", _MAP, "int8"), 17),
    LayerRow("DEQUANTIZE, int8, 16x16x16", lambda: make.unary("DEQUANTIZE", "int8", _MAP, "float32"), 18),
    LayerRow("int8 TRANSPOSE, 16x16x16", lambda: make.transpose("int8", _MAP, (0, 3, 1, 2)), 4.3),
    LayerRow("float TRANSPOSE, 16x16x16", lambda: make.transpose("float32", _MAP, (0, 3, 1, 2)), 12),
]


@dataclass(frozen=True)
class LayerResult:
    instructions: float  # for a MAC or an output
    estimate: float  # the planner's, as a share of the count


def _case(row: LayerRow) -> BenchmarkCase:
    graph = prepare(row.graph())
    inputs = [make.sample(tensor, seed) for seed, tensor in enumerate(graph.inputs)]
    return BenchmarkCase.from_reference(row.title, graph, inputs)


def _products(graph: Graph) -> int:
    return sum(map(macs, graph.operators))


def measure(cases: list[BenchmarkCase], target: Target) -> list[LayerResult]:
    """Each with its fastest plan, and with its outputs checked."""
    plans = [Planner(case.graph, target.core.isa).fastest() for case in cases]
    jobs = [Job(write_image(plan), case.inputs) for plan, case in zip(plans, cases, strict=True)]
    results = []
    for case, plan, ran in zip(cases, plans, run_jobs_in_qemu(jobs, target.core, count=True), strict=True):
        count = checked_count(case, ran, target).instructions
        units = _products(case.graph) or case.graph.outputs[0].size
        results.append(LayerResult(instructions=count / units, estimate=plan.cost / count))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", action="append", choices=TARGETS, help="only these columns; may be repeated")
    parser.add_argument("--layer", action="append", help="only rows with this in their titles; may be repeated")
    parser.add_argument("--estimates", action="store_true", help="also give the planner's estimates, over the counts")
    options = parser.parse_args()
    rows = [row for row in ROWS if any(text in row.title for text in options.layer or [""])]
    if not rows:
        parser.error("no row matches")
    cases = [_case(row) for row in rows]
    columns = {name: measure(cases, load_target(name)) for name in options.target or TARGETS}

    goals = Goals()
    table = MarkdownTable(["Layer", "For each", *(f"`{name}`" for name in columns)])
    for index, (row, case) in enumerate(zip(rows, cases, strict=True)):
        cells = [_cell(column[index], options.estimates) for column in columns.values()]
        table.row(row.title, "MAC" if _products(case.graph) else "output", *cells)
        if GATED_TARGET in columns:
            goals.at_most(f"{row.title} on {GATED_TARGET}", columns[GATED_TARGET][index].instructions, row.most)
    goals.conclude()


def _cell(result: LayerResult, with_estimate: bool) -> str:
    figure = f"{result.instructions:.2f}" if result.instructions < 10 else f"{result.instructions:.1f}"
    return f"{figure} ({result.estimate:.0%})" if with_estimate else figure


if __name__ == "__main__":
    main()
