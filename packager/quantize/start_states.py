"""The state that each sample starts from, so that many samples of a model with state can run side by side.

A streaming model is calibrated and tested as it will run: with its state kept through each file. Values that build
up over many inferences would otherwise never be seen, and be clipped on the board.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from packager.graph.model import Array, Graph, Tensor
from packager.reference.execute import Reference
from packager.reference.samples import is_streaming, split_samples
from packager.samples.loader import Samples


def state_tensors(graph: Graph) -> list[Tensor]:
    return [tensor for tensor in graph.tensors() if tensor.is_state]


class StartStates:
    """Follows one pass over the samples, batch by batch."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._reference = Reference(graph) if is_streaming(graph) else None
        self._fresh = {tensor: tensor.fresh_state() for tensor in state_tensors(graph)}
        self._current = self._fresh

    def with_inputs(self, inputs: Sequence[Array], starts_source: bool) -> list[Array]:
        """The next batch's inputs, and after them a stack for each state tensor."""
        if self._reference is None:
            count = len(inputs[0])
            return [*inputs, *(np.broadcast_to(state, (count, *state.shape)) for state in self._fresh.values())]
        if starts_source:
            self._reference.reset()
            self._current = self._fresh
        starts = []
        for sample in split_samples(self._graph.inputs, inputs):
            starts.append(self._current)
            values = self._reference.trace(sample)
            self._current = {tensor: values[tensor] for tensor in self._fresh}
        return [*inputs, *(np.stack([start[tensor] for start in starts]) for tensor in self._fresh)]


def batches_with_states(graph: Graph, samples: Samples, size: int) -> Iterator[list[Array]]:
    states = StartStates(graph)
    for batch in samples.batches(size):
        yield states.with_inputs(batch.inputs, batch.starts_source)
