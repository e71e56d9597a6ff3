"""From a float graph and calibration samples to an int8 graph."""

from dataclasses import dataclass, replace

import numpy as np

from packager.graph.fixed_point import channel_axis, layer_operands
from packager.graph.model import Array, Graph, Operator, Tensor
from packager.progress import Progress, silent
from packager.quantize.assemble import Assembly
from packager.quantize.batched import one_thread, peak_values, releases, run_operator, stack_inputs, trace
from packager.quantize.data_checks import calibration_warnings
from packager.quantize.encodings import Encodings, Observations, assign_encodings, require_finite
from packager.quantize.equalize import channel_peaks, equalize
from packager.quantize.ranges import rounded
from packager.quantize.rules import SELECTING, integer_operators, restate
from packager.quantize.start_states import batches_with_states
from packager.quantize.weights import IntegerLayer, fit
from packager.samples.loader import Samples
from packager.simplify.fuse import LAYERS, set_constants

# Ranges come from all samples. Channels and weights are fitted on as many as these limits allow, spread over the set.
_HELD_VALUES = 12 * 2**20
_MOST_HELD, _FEWEST_HELD = 512, 4
_BATCH_VALUES = 2**20


@dataclass(frozen=True)
class Quantized:
    graph: Graph
    warnings: list[str]  # about the calibration samples
    # For `evaluation`: the float model with its channels rescaled as in `graph`, and which tensor became which.
    float_graph: Graph
    twins: dict[Tensor, Tensor]
    input_ranges: dict[Tensor, tuple[float, float]]


def quantize(prepared: Graph, calibration: Samples, progress: Progress = silent) -> Graph:
    """The int8 graph alone, with the warnings among its notes."""
    result = calibrate(prepared, calibration, progress)
    return replace(result.graph, notes=[*result.graph.notes, *(f"Warning: {text}" for text in result.warnings)])


@one_thread()
def calibrate(prepared: Graph, calibration: Samples, progress: Progress = silent) -> Quantized:
    graph = restate(prepared)
    held = _spread_subset(graph, calibration, min(max(_HELD_VALUES // peak_values(graph), _FEWEST_HELD), _MOST_HELD))
    equalize(graph, _measure_channels(graph, held, progress))
    seen = _observe(graph, calibration, progress)
    integer = integer_operators(graph, seen.near_poles())
    inputs = dict(zip(graph.inputs, held, strict=False))
    encodings = assign_encodings(graph, integer, lambda members: seen.choose(members, inputs), seen.spans())
    assembly = Assembly(graph, integer, encodings, _fit_layers(graph, integer, encodings, held, progress))
    assembly.graph.notes += [*calibration.notes, f"Quantized to int8 with {calibration.count:,} calibration samples."]
    ranges = {t: (it.low, it.high) for t, it in seen.histograms.items() if t in inputs}
    return Quantized(assembly.graph, calibration_warnings(calibration.count, inputs), graph, assembly.twins, ranges)


def batch_size(graph: Graph) -> int:
    return min(max(_BATCH_VALUES // peak_values(graph), 1), 256)


def _spread_subset(graph: Graph, samples: Samples, limit: int) -> list[Array]:
    """Sets are often sorted by class, so the first samples would not do."""
    count = min(samples.count, limit)
    chosen = np.arange(count) * samples.count // count
    parts, start = [], 0
    for arrays in batches_with_states(graph, samples, batch_size(graph)):
        size = len(arrays[0])
        if len(here := chosen[(chosen >= start) & (chosen < start + size)] - start):
            parts.append([array[here] for array in arrays])
        start += size
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def _measure_channels(graph: Graph, held: list[Array], progress: Progress) -> dict[Tensor, Array]:
    peaks: dict[Tensor, Array] = {}
    size, count = batch_size(graph), len(held[0])
    for start in range(0, count, size):
        for tensor, stack in trace(graph, [array[start : start + size] for array in held]):
            if tensor.dtype == "float32" and tensor.shape:
                peaks[tensor] = np.maximum(peaks.get(tensor, 0), channel_peaks(stack))
                require_finite(tensor, peaks[tensor])
        progress("Balancing channels", min(start + size, count), count)
    return peaks


def _observe(graph: Graph, samples: Samples, progress: Progress) -> Observations:
    seen, done = Observations(graph, samples.count), 0
    for arrays in batches_with_states(graph, samples, batch_size(graph)):
        for tensor, stack in trace(graph, arrays):
            if tensor.dtype == "float32":
                seen.add(tensor, stack)
        done += len(arrays[0])
        progress("Measuring ranges", done, samples.count)
    return seen


def _fit_layers(
    graph: Graph, integer: set[Operator], encodings: Encodings, held: list[Array], progress: Progress
) -> dict[Operator, IntegerLayer]:
    """Runs the float model beside a simulation of the int8 one, so that each layer meets the errors before it."""
    exact, noisy = stack_inputs(graph, held), stack_inputs(graph, held)
    noisy |= {tensor: rounded(noisy[tensor], encodings[tensor]) for tensor in graph.inputs if tensor in encodings}
    layers = {}
    for done, (op, released) in enumerate(releases(graph).items(), start=1):
        simulated = replace(op, inputs=[_with_rounded_data(tensor, encodings) for tensor in op.inputs])
        if op in integer and op.kind in LAYERS:
            source = layer_operands(op)[0]
            input_scale, output_scale = (float(encodings[tensor].scales[0]) for tensor in (source, op.output))
            layers[op] = fit(op, exact[source], noisy[source], input_scale, output_scale)
            _use_rounded_layer(simulated, layers[op], input_scale)
        for stacks, version in ((exact, op), (noisy, simulated)):
            stacks |= run_operator(version, stacks)
            for tensor in released:
                del stacks[tensor]
        for tensor in op.outputs:
            if tensor in noisy and tensor in encodings and not (op in integer and op.kind in SELECTING):
                noisy[tensor] = rounded(noisy[tensor], encodings[tensor])
        progress("Rounding weights", done, len(graph.operators))
    return layers


def _with_rounded_data(tensor: Tensor | None, encodings: Encodings) -> Tensor | None:
    if tensor is None or tensor.data is None or tensor not in encodings:
        return tensor
    return replace(tensor, data=rounded(tensor.data, encodings[tensor]))


def _use_rounded_layer(op: Operator, layer: IntegerLayer, input_scale: float) -> None:
    scales = layer.scales.reshape([-1 if axis == channel_axis(op) else 1 for axis in range(layer.weights.ndim)])
    set_constants(op, layer.weights * scales, layer.bias * layer.scales * input_scale)
