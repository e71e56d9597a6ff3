"""Rounds the weights of a whole graph, from the first operator to the last.

The float model runs beside a simulation of the int8 one: float operators whose weights and results are rounded as int8
would round them. So each operator is fitted on the inputs that it will really get, and makes up for errors before it.
"""

from dataclasses import replace

from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators import selects, traits
from packager.progress import Progress
from packager.quantize.batched import releases, run_operator, stack_inputs
from packager.quantize.encodings import Encodings, scale_of
from packager.quantize.interface import float_interface
from packager.quantize.ranges import rounded
from packager.quantize.rounding import RoundedWeights, round_in_sequence
from packager.simplify.float_weights import along_output_channels, set_weights_and_bias


def fit_weights(
    graph: Graph, integer: set[Operator], encodings: Encodings, held: list[Array], progress: Progress
) -> dict[Operator, RoundedWeights]:
    exact = stack_inputs(graph, held)
    noisy = stack_inputs(graph, held)
    stay_float = float_interface(graph)
    for tensor in graph.inputs:
        if tensor in encodings and tensor not in stay_float:
            noisy[tensor] = rounded(noisy[tensor], encodings[tensor])

    weights = {}
    for done, (op, released) in enumerate(releases(graph).items(), start=1):
        simulated = replace(op, inputs=[_with_rounded_data(tensor, encodings) for tensor in op.inputs])
        if op in integer and traits(op).weighted:
            source = op.input(0)
            input_scale = scale_of(encodings[source])
            output_scale = scale_of(encodings[op.output])
            weights[op] = round_in_sequence(
                op, exact[source], noisy[source], input_scale=input_scale, output_scale=output_scale
            )
            _use_rounded_weights(simulated, weights[op], input_scale)

        for stacks, version in ((exact, op), (noisy, simulated)):
            stacks.update(run_operator(version, stacks))
            for tensor in released:
                del stacks[tensor]

        # What an int8 operator only selects has been rounded already.
        if not (op in integer and selects(op)):
            for tensor in op.outputs:
                if tensor in noisy and tensor in encodings:
                    noisy[tensor] = rounded(noisy[tensor], encodings[tensor])
        progress("Rounding weights", done, len(graph.operators))
    return weights


def _with_rounded_data(tensor: Tensor | None, encodings: Encodings) -> Tensor | None:
    if tensor is None or not tensor.is_constant or tensor not in encodings:
        return tensor
    return replace(tensor, data=rounded(tensor.values, encodings[tensor]))


def _use_rounded_weights(op: Operator, stored: RoundedWeights, input_scale: float) -> None:
    weights = stored.weights * along_output_channels(op, stored.scales)
    set_weights_and_bias(op, weights, stored.bias * stored.scales * input_scale)
