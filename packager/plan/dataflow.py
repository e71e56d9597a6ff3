"""Liveness analysis: who writes and reads each buffer, and for how long it must live."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate, takewhile

from packager.graph.model import Graph, Tensor
from packager.plan.layer import Layer, View
from packager.plan.marks import possible_marks
from packager.sizes import round_up

BEFORE_THE_RUN = -1


@dataclass(frozen=True)
class Read:
    layer: int
    view: View
    windowed: bool  # a step reads only the rows under the layer's window


def written_inputs(graph: Graph) -> list[Tensor]:
    """Those that a program writes before a run. One that is fed by rows is the output of a layer instead."""
    return [] if graph.meaning.feeds_rows else graph.inputs


class Dataflow:
    """Time is a layer's index. Inputs are born before the run, outputs die after it, and state does both.

    A buffer is named by the tensor that owns it. `aliases` maps each tensor without memory of its own, such as a
    reshaped one, to that owner.
    """

    def __init__(
        self, graph: Graph, layers: list[Layer], aliases: dict[Tensor, Tensor], keep_input: bool = False
    ) -> None:
        self.graph = graph
        self.layers = layers
        self.aliases = aliases
        self._keep_input = keep_input
        self.writers: dict[Tensor, list[int]] = defaultdict(list)
        self.reads: dict[Tensor, list[Read]] = defaultdict(list)  # in the order of the layers
        self.born = {self.buffer(tensor): BEFORE_THE_RUN for tensor in written_inputs(graph)}
        self.dies = dict(self.born)  # the last layer that needs it
        for index, layer in enumerate(layers):
            self._note_uses(index, layer)

        after_the_run = len(layers)
        for tensor in self.born:
            if tensor.is_state:
                self.born[tensor] = BEFORE_THE_RUN
                self.dies[tensor] = after_the_run
        if graph.meaning.stream:  # its outputs hold the last result, also through readings and runs that give none
            self.born |= {self.buffer(tensor): BEFORE_THE_RUN for tensor in graph.outputs}
        for tensor in (*self._kept_inputs(), *graph.outputs):
            self.dies[self.buffer(tensor)] = after_the_run
        self.buffer_bytes = {tensor: round_up(tensor.nbytes, 4) for tensor in self.born}  # each takes whole words
        self.bytes_before = self._bytes_live_before_each_layer()

    def with_layers(self, layers: list[Layer]) -> "Dataflow":
        """The same tensors, with other variants for its layers."""
        return Dataflow(self.graph, layers, self.aliases, self._keep_input)

    def keeping_inputs(self) -> "Dataflow":
        """The same, with inputs that outlive the run. Nothing is ever placed over a live buffer, so that keeps them."""
        return Dataflow(self.graph, self.layers, self.aliases, keep_input=True)

    def buffer(self, tensor: Tensor) -> Tensor:
        """The tensor whose memory this one uses."""
        return self.aliases.get(tensor, tensor)

    def output_buffer(self, index: int) -> Tensor:
        """The buffer of a layer's first output."""
        return self.buffer(self.layers[index].outputs[0].tensor)

    def output_bytes(self, index: int) -> int:
        return self.buffer_bytes[self.output_buffer(index)]

    def overlap_saving(self, index: int, leads: dict[Tensor, int]) -> int:
        """The most that a layer's output saves by overlapping one of these buffers, each with its lead."""
        output_bytes = self.output_bytes(index)
        saving = 0
        for tensor, lead in leads.items():
            saving = max(saving, min(output_bytes - max(lead, 0), self.buffer_bytes[tensor]))
        return saving

    def last_reads(self, buffer: Tensor, layers: range) -> list[Read]:
        """The reads of a buffer by these layers, if their output may overlap it, and otherwise none.

        It may where they go through the buffer by rows, and nothing needs it after them.
        """
        if buffer.is_constant or self.dies[buffer] not in layers:
            return []
        reads = list(takewhile(lambda read: read.layer in layers, reversed(self.reads[buffer])))
        return reads if all(read.windowed for read in reads) else []

    def is_sole_writer(self, index: int) -> bool:
        """Whether this layer makes its first output from nothing, and no other layer adds to it."""
        output = self.output_buffer(index)
        return self.born[output] == index and len(self.writers[output]) == 1

    def may_consume(self, tensor: Tensor) -> bool:
        """Whether a run reads this input, and is then free to write over it."""
        return BEFORE_THE_RUN < self.dies[self.buffer(tensor)] < len(self.layers)

    def _note_uses(self, index: int, layer: Layer) -> None:
        for position, view in enumerate(layer.inputs):
            if not view.tensor.is_constant:
                windowed = layer.window_over(position) is not None
                self.reads[self.buffer(view.tensor)].append(Read(index, view, windowed))
        for view in layer.outputs:
            self.writers[self.buffer(view.tensor)].append(index)
        for view in (*layer.inputs, *layer.outputs):
            if not view.tensor.is_constant:
                self.born.setdefault(self.buffer(view.tensor), index)
                self.dies[self.buffer(view.tensor)] = index

    def _kept_inputs(self) -> list[Tensor]:
        """All of them on request, and otherwise those that the runtime could not mark as consumed."""
        if self._keep_input:
            return written_inputs(self.graph)
        return [
            tensor
            for position, tensor in enumerate(written_inputs(self.graph))
            if self.reads[self.buffer(tensor)] and not possible_marks(tensor, position)
        ]

    def _bytes_live_before_each_layer(self) -> list[int]:
        """A running sum over births and deaths."""
        changes = [0] * (len(self.layers) + 2)
        for tensor, born in self.born.items():
            changes[born + 1] += self.buffer_bytes[tensor]
            changes[self.dies[tensor] + 1] -= self.buffer_bytes[tensor]
        return list(accumulate(changes))
