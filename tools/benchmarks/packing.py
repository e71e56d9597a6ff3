"""Flash and instructions of packed weights, against the same model unpacked. Exits with 1 where a goal is missed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from packager import api
from packager.deploy.loader.way import LoaderWay
from packager.fit.verdict import Budget
from packager.graph.editing import copy_graph
from packager.graph.model import Graph, Operator
from packager.target.catalog import load_target
from tools.benchmarks.cases import BenchmarkCase, Cases, TrainedCases
from tools.benchmarks.command_line import add_goals_flag, benchmark_parser
from tools.benchmarks.measuring import count_inference
from tools.benchmarks.results import Goals, MarkdownTable

GATED_TARGET = "generic-m4"
_LEAST_WEIGHTS = 1024  # of a layer that a row changes
_MOST_GROWTH = 0.15  # of the instructions on the M4, for a row with a budget
_CLIPPED_SHARE = 0.8  # of an int8 weight's range


def _cut_to(bits: int) -> Callable[[Operator], None]:
    """Rounds to the nearest, which shows sizes and speeds. `--shrink` keeps far more of the accuracy."""

    def cut(op: Operator) -> None:
        half = 2 ** (bits - 1)
        step = _CLIPPED_SHARE * 128 / half
        for tensor in op.operands[1:]:  # the weights and the bias
            assert tensor.quantization
            tensor.quantization = replace(tensor.quantization, scales=tensor.quantization.scales * np.float32(step))
            tensor.data = np.rint(tensor.values / step).astype(tensor.dtype)
        op.input(1).data = op.input(1).values.clip(-half, half - 1)

    return cut


def _prune(op: Operator) -> None:
    sizes = np.abs(op.input(1).values.astype(np.int16))
    op.input(1).data = np.where(sizes > np.quantile(sizes, 0.8), op.input(1).values, 0).astype(np.int8)


_CHANGES = {"4 bits": _cut_to(4), "3 bits": _cut_to(3), "80% pruned": _prune}


@dataclass(frozen=True)
class PackingRow:
    case: str
    weights: str | None = None  # one of _CHANGES
    kilobytes: int | None = None  # for --flash; without it, the row is for --optimize flash
    is_keras: bool = False  # whether its case is a float Keras model, which is quantized first

    @property
    def title(self) -> str:
        flag = f"--flash {self.kilobytes}K" if self.kilobytes else "--optimize flash"
        return f"`{self.case}`, {self.weights}, `{flag}`" if self.weights else f"`{self.case}`, `{flag}`"


ROWS = [
    PackingRow("resnet_int8", "4 bits", kilobytes=60),
    PackingRow("kws_int8", "4 bits", kilobytes=34),
    PackingRow("mnist_resnet_h5", "3 bits", kilobytes=22, is_keras=True),
    PackingRow("resnet_int8", "4 bits"),
    PackingRow("resnet_int8", "80% pruned"),
    PackingRow("person_detect"),
    PackingRow("ad01_int8"),
    PackingRow("resnet_hybrid"),
    PackingRow("cnn_float16"),
]


def _case_of(row: PackingRow, cases: Cases) -> BenchmarkCase:
    if row.is_keras:
        assert isinstance(cases, TrainedCases), "no generated model stands in for a Keras file"
        folder = cases.corpus / row.case
        graph = api.load(folder / "model.h5", calibration=folder / "calibration.npz").source.graph
        inputs = [np.random.default_rng(0).integers(-128, 128, tensor.shape, np.int8) for tensor in graph.inputs]
    else:
        original = cases.load(row.case)
        graph = original.graph
        inputs = original.inputs
    return BenchmarkCase.from_reference(row.case, _changed(graph, row.weights), inputs)


def _changed(graph: Graph, weights: str | None) -> Graph:
    graph = copy_graph(graph)
    for op in graph.operators:
        if weights and op.kind in ("CONV_2D", "FULLY_CONNECTED") and op.input(1).size >= _LEAST_WEIGHTS:
            _CHANGES[weights](op)
    return graph


def main() -> None:
    parser = benchmark_parser(__doc__)
    add_goals_flag(parser)
    parser.add_argument("--target", default=GATED_TARGET, help="the goals hold for the default")
    options = parser.parse_args()
    way = LoaderWay(load_target(options.target))
    goals = Goals()
    table = MarkdownTable(["Model", "Flash, unpacked", "Packed", "RAM, unpacked", "Packed", "More instructions"])
    for row in ROWS:
        if (options.goals and not row.kilobytes) or not options.cases.has(row.case):
            continue
        case = _case_of(row, options.cases)
        tight = Budget(flash=1024 * row.kilobytes) if row.kilobytes else Budget(optimize="flash")
        plain = way.assess(case.graph, Budget())
        packed = way.assess(case.graph, tight)
        before, after = (count_inference(case, it.deployable.image, way.target).instructions for it in (plain, packed))
        growth = after / before - 1
        table.row(row.title, plain.flash_bytes, packed.flash_bytes, plain.ram_bytes, packed.ram_bytes, f"{growth:.1%}")
        if row.kilobytes and options.target == GATED_TARGET:
            goals.at_most(f"The flash of {row.title}", packed.flash_bytes, 1024 * row.kilobytes)
            goals.at_most(f"The growth in instructions of {row.title}", growth, _MOST_GROWTH)
    goals.conclude()


if __name__ == "__main__":
    main()
