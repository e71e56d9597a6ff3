"""`push` on the host. The runtime's push.c is the other side."""

from collections.abc import Iterator, Sequence

import numpy as np

from packager.graph.model import Array, Graph
from packager.reference.execute import Reference


class StreamIntake:
    """Gathers stored values into the inputs of a stream's runs."""

    def __init__(self, graph: Graph) -> None:
        stream = graph.meaning.stream
        assert stream is not None, "only a stream is pushed to"
        (self._input,) = graph.inputs
        self._run_values = stream.run_steps * stream.step_values
        self._pending = np.zeros(stream.head_start * stream.step_values, self._input.dtype)

    def inputs(self, values: Array) -> Iterator[Array]:
        """The input of each run that these values make due."""
        values = np.concatenate([self._pending, values.ravel()])
        whole_runs = len(values) // self._run_values * self._run_values
        self._pending = values[whole_runs:]
        for run in values[:whole_runs].reshape(-1, self._run_values):
            yield run[-self._input.size :].reshape(self._input.shape)


class StreamReference:
    """One instance of a stream."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._reference = Reference(graph)
        self._intake = StreamIntake(graph)

    def reset(self) -> None:
        self._reference.reset()
        self._intake = StreamIntake(self._graph)

    def push(self, values: Array) -> list[list[Array]]:
        """Takes values as the graph's input stores them, and gives the outputs of each result."""
        runs = (self._reference.invoke_if_due([run_input]) for run_input in self._intake.inputs(values))
        return [outputs for outputs in runs if outputs is not None]

    def invoke(self, inputs: Sequence[Array]) -> list[Array]:
        """Pushes the steps that complete the next result, and gives its outputs."""
        (result,) = self.push(inputs[0])
        return result
