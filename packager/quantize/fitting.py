"""Rounds the weights of a whole graph, from the first operator to the last.

The float model runs beside a simulation of the integer one: float operators whose weights and results are rounded as
their types would round them. So each operator is fitted on the inputs that it will really get, and makes up for errors
before it. At the end, the two runs also show how much was lost.
"""

from dataclasses import dataclass, replace

from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators import selects, traits
from packager.progress import Progress
from packager.quantize.batched import Stacks, releases, run_operator, stack_inputs
from packager.quantize.encodings import Encodings, scale_of
from packager.quantize.fidelity import judged_tensors
from packager.quantize.ranges import rounded
from packager.quantize.rounding import RoundedWeights, round_in_sequence
from packager.quantize.scheme import Scheme
from packager.simplify.float_weights import along_output_channels, set_weights_and_bias


@dataclass(frozen=True)
class Fitted:
    weights: dict[Operator, RoundedWeights]
    # The judged tensors, from the float model and from the simulation.
    exact: Stacks
    simulated: Stacks


def fit_weights(graph: Graph, scheme: Scheme, held: list[Array], progress: Progress) -> Fitted:
    exact = stack_inputs(graph, held)
    noisy = _Simulation(graph, scheme, held)
    judged = judged_tensors(graph)
    weights = {}
    for done, (op, released) in enumerate(releases(graph).items(), start=1):
        operands = noisy.operands_of(op)
        simulated = op
        if op in scheme.operators:
            encodings = scheme.encodings[scheme.operators[op]]
            simulated = replace(
                op, inputs=[_with_rounded_data(it, encodings, scheme.operators[op]) for it in op.inputs]
            )
            if traits(op).weighted:
                source = op.input(0)
                input_scale = scale_of(encodings[source])
                output_scale = scale_of(encodings[op.output])
                weights[op] = round_in_sequence(
                    op, exact[source], operands[source], input_scale=input_scale, output_scale=output_scale
                )
                _use_rounded_weights(simulated, weights[op], input_scale)

        exact.update(run_operator(op, exact))
        results = run_operator(simulated, operands)
        del operands
        for tensor in set(released).difference(judged):
            del exact[tensor]
            noisy.stacks.pop(tensor, None)
            results.pop(tensor, None)
        noisy.store(op, results)
        del results
        progress("Rounding weights", done, len(graph.operators))
    return Fitted(weights, {tensor: exact[tensor] for tensor in judged}, noisy.stacks)


class _Simulation:
    """The real values that the integer model holds."""

    def __init__(self, graph: Graph, scheme: Scheme, held: list[Array]) -> None:
        self._scheme = scheme
        self._not_yet_int8: set[Tensor] = set()
        self.stacks = stack_inputs(graph, held)
        for tensor in graph.inputs:
            if tensor in scheme.interface:
                self._round(tensor, scheme.interface[tensor])

    def operands_of(self, op: Operator) -> Stacks:
        stacks = dict(self.stacks)
        if self._scheme.operators.get(op) == "int8":
            for tensor in self._not_yet_int8.intersection(op.operands):
                stacks[tensor] = self._scheme.rounded(stacks[tensor], tensor, "int8")
        return stacks

    def store(self, op: Operator, results: Stacks) -> None:
        self.stacks.update(results)
        own_type = self._scheme.operators.get(op)
        if own_type == "int8" and selects(op):  # what it selects has been rounded already
            return
        for tensor in results:
            finest = self._scheme.finest_type(tensor)
            if finest:
                self._round(tensor, own_type or finest)

    def _round(self, tensor: Tensor, dtype: str) -> None:
        self.stacks[tensor] = self._scheme.rounded(self.stacks[tensor], tensor, dtype)
        if dtype != "int8":
            self._not_yet_int8.add(tensor)


def _with_rounded_data(tensor: Tensor | None, encodings: Encodings, dtype: str) -> Tensor | None:
    if tensor is None or not tensor.is_constant or tensor not in encodings:
        return tensor
    return replace(tensor, data=rounded(tensor.values, encodings[tensor], dtype))


def _use_rounded_weights(op: Operator, stored: RoundedWeights, input_scale: float) -> None:
    weights = stored.weights * along_output_channels(op, stored.scales)
    set_weights_and_bias(op, weights, stored.bias * stored.scales * input_scale)
