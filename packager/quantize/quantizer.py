"""From a float graph and calibration samples to an int8 graph.

1. `restate` fuses the graph, and swaps some operators for ones that quantize better.
2. `equalize` evens out the channels between weighted operators.
3. `observations` runs all samples, and keeps a histogram of each activation.
4. `precision` decides which operators run in int8.
5. `encodings` gives each int8 activation its scale and zero point.
6. `fitting` rounds the weights, operator by operator.
7. `assemble` builds the int8 graph.
"""

from dataclasses import dataclass

import numpy as np

from packager.graph.model import Array, Graph, Tensor
from packager.progress import Progress, silent
from packager.quantize.assemble import Assembly
from packager.quantize.batched import one_thread, peak_values
from packager.quantize.data_checks import calibration_warnings
from packager.quantize.encodings import assign_encodings
from packager.quantize.equalize import channel_peaks, equalize
from packager.quantize.fitting import fit_weights
from packager.quantize.observations import Observations, finite_trace
from packager.quantize.precision import integer_operators
from packager.quantize.restate import restate
from packager.quantize.start_states import batches_with_states
from packager.samples.loader import Samples

# Ranges come from all samples. Channels and weights are fitted on as many as these limits allow, spread over the set.
_HELD_VALUES = 12 * 2**20
_FEWEST_HELD = 4
_MOST_HELD = 512

_BATCH_VALUES = 2**20
_LARGEST_BATCH = 256


@dataclass(frozen=True)
class Quantized:
    graph: Graph
    warnings: list[str]  # about the calibration samples
    # For `evaluation`: the float model with its channels rescaled as in `graph`, and which tensor became which.
    float_graph: Graph
    twins: dict[Tensor, Tensor]
    input_ranges: dict[Tensor, tuple[float, float]]


@one_thread()
def calibrate(prepared: Graph, calibration: Samples, progress: Progress = silent) -> Quantized:
    graph = restate(prepared)
    held = _spread_subset(graph, calibration)
    held_inputs = dict(zip(graph.inputs, held, strict=False))  # the states follow them
    equalize(graph, _measure_channels(graph, held, progress))

    seen = observe(graph, calibration, progress)
    integer = integer_operators(graph, unsafe=seen.near_poles())
    encodings = assign_encodings(graph, integer, lambda members: seen.choose(members, held_inputs), seen.spans())
    weights = fit_weights(graph, integer, encodings, held, progress)

    assembly = Assembly(graph, integer, encodings, weights)
    assembly.graph.notes += [*calibration.notes, f"Quantized to int8 with {calibration.count:,} calibration samples."]
    return Quantized(
        graph=assembly.graph,
        # The warnings about an input are about int8, and sound gets 16 bits.
        warnings=calibration_warnings(calibration.count, {} if graph.meaning.audio else held_inputs),
        float_graph=graph,
        twins=assembly.twins,
        input_ranges={
            tensor: (histogram.low, histogram.high)
            for tensor, histogram in seen.histograms.items()
            if tensor in held_inputs
        },
    )


def _batch_size(graph: Graph) -> int:
    return min(max(_BATCH_VALUES // peak_values(graph), 1), _LARGEST_BATCH)


def _spread_subset(graph: Graph, samples: Samples) -> list[Array]:
    """The samples to hold in memory. Sets are often sorted by class, so the first ones would not do."""
    affordable = max(_HELD_VALUES // peak_values(graph), _FEWEST_HELD)
    count = min(samples.count, affordable, _MOST_HELD)
    chosen = np.arange(count) * samples.count // count

    parts = []
    start = 0
    for arrays in batches_with_states(graph, samples, _batch_size(graph)):
        end = start + len(arrays[0])
        in_batch = chosen[(chosen >= start) & (chosen < end)] - start
        parts.append([array[in_batch] for array in arrays])
        start = end
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def _measure_channels(graph: Graph, held: list[Array], progress: Progress) -> dict[Tensor, Array]:
    peaks: dict[Tensor, Array] = {}
    size = _batch_size(graph)
    count = len(held[0])
    for start in range(0, count, size):
        batch = [array[start : start + size] for array in held]
        for tensor, stack in finite_trace(graph, batch):
            if tensor.shape:
                peaks[tensor] = np.maximum(peaks.get(tensor, 0), channel_peaks(stack))
        progress("Balancing channels", min(start + size, count), count)
    return peaks


def observe(graph: Graph, samples: Samples, progress: Progress) -> Observations:
    seen = Observations(graph, samples.count)
    done = 0
    for arrays in batches_with_states(graph, samples, _batch_size(graph)):
        for tensor, stack in finite_trace(graph, arrays):
            seen.add(tensor, stack)
        done += len(arrays[0])
        progress("Measuring ranges", done, samples.count)
    return seen
