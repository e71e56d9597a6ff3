"""Where a benchmark gets its models: generated here, or trained ones from a corpus outside the repository."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from packager.formats.tflite.reader import read_tflite
from packager.formats.tflite.writer import write_tflite
from packager.graph.model import Array, Graph
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from tools.benchmarks.architectures import ARCHITECTURES, Architecture
from tools.benchmarks.network import RandomNetwork


@dataclass(frozen=True)
class BenchmarkCase:
    """A model with one sample. The arrays have that sample on their first axis."""

    name: str
    graph: Graph  # prepared
    inputs: list[Array]
    expected: list[Array]

    @classmethod
    def from_reference(cls, name: str, graph: Graph, inputs: list[Array]) -> "BenchmarkCase":
        """It expects what the reference computes."""
        return cls(name, graph, inputs, expected=run(graph, inputs))


class Cases(Protocol):
    @property
    def kind(self) -> str:
        """`generated` or `trained`, which have their own recorded counts."""

    def has(self, name: str) -> bool: ...

    def load(self, name: str) -> BenchmarkCase: ...

    def tflite(self, name: str) -> bytes: ...


class GeneratedCases:
    kind = "generated"

    def has(self, name: str) -> bool:
        return name in ARCHITECTURES

    def load(self, name: str) -> BenchmarkCase:
        return generated_case(name, ARCHITECTURES[name])

    def tflite(self, name: str) -> bytes:
        return write_tflite(self.load(name).graph)


@functools.cache
def generated_case(name: str, architecture: Architecture) -> BenchmarkCase:
    network = RandomNetwork(architecture.input_shape)
    graph = prepare(network.graph(architecture.layers(network)))
    return BenchmarkCase.from_reference(name, graph, [network.sample])  # its batch of 1 serves as the axis of samples


@dataclass(frozen=True)
class TrainedCases:
    """Each has a folder with `model.tflite`, and `vectors.npz` with the arrays `input_0`, `output_0` and so on."""

    corpus: Path
    kind = "trained"

    def has(self, name: str) -> bool:
        return True  # so that one which is missing is an error, and not a row less

    def load(self, name: str) -> BenchmarkCase:
        graph = prepare(read_tflite(self.corpus / name / "model.tflite"))
        with np.load(self.corpus / name / "vectors.npz") as vectors:
            inputs = [vectors[f"input_{index}"][:1] for index in range(len(graph.inputs))]
            expected = [vectors[f"output_{index}"][:1] for index in range(len(graph.outputs))]
        return BenchmarkCase(name, graph, inputs, expected)

    def tflite(self, name: str) -> bytes:
        return (self.corpus / name / "model.tflite").read_bytes()
