"""From a float graph and calibration samples to an integer graph.

1. `restate` fuses the graph, and swaps some operators for ones that quantize better.
2. `equalize` evens out the channels between weighted operators.
3. `observations` runs all samples, and keeps a histogram of each activation.
4. `precision` decides which operators run in int8.
5. `encodings` gives each int8 activation its scale and zero point.
6. `fitting` rounds the weights, operator by operator, and `fidelity` measures the result.
7. `assemble` builds the integer graph.

`calibration` takes a graph through steps 2 to 7. Where the result is not faithful, `raising` has it try again with more
precision in places.
"""

from dataclasses import dataclass

from packager.graph.editing import copy_graph
from packager.graph.model import Graph, Tensor
from packager.graph.operators import macs, selects
from packager.notes import Routine
from packager.progress import Progress, silent
from packager.quantize.batched import one_thread
from packager.quantize.calibration import Attempt, Calibration, spread_subset
from packager.quantize.data_checks import calibration_warnings
from packager.quantize.findings import Activations, RaisedPrecision
from packager.quantize.raising import FAITHFUL_DB, in_int16, loses_in_int8, raise_precision
from packager.quantize.restate import restate
from packager.samples.loading import Samples

_MOST_NAMED = 6


@dataclass(frozen=True)
class Quantized:
    graph: Graph
    warnings: list[str]  # about the calibration samples
    # For `evaluation`: the float model with its channels rescaled as in `graph`, and which tensor became which.
    float_graph: Graph
    twins: dict[Tensor, Tensor]
    input_ranges: dict[Tensor, tuple[float, float]]
    # Where int8 was not enough: what was done, and the int8 graph, to show what that costs.
    raised: RaisedPrecision | None = None
    in_int8: Graph | None = None


@one_thread()
def calibrate(
    prepared: Graph, samples: Samples, progress: Progress = silent, activations: Activations = "int8"
) -> Quantized:
    restated = restate(prepared)
    calibration = Calibration(copy_graph(restated), samples, spread_subset(restated, samples), progress)
    first = in_int16(calibration) if activations == "int16" else calibration.attempt()
    chosen = raise_precision(first, restated, samples) if activations == "auto" else first
    raised = None if chosen is first else _what_was_raised(first, chosen)

    graph = chosen.assembly.graph
    precision = "int16 activations and int8 weights" if activations == "int16" else "int8"
    graph.notes += [*samples.notes, Routine(f"Quantized to {precision} with {samples.count:,} calibration samples.")]
    if raised:
        graph.notes.append(_explanation(raised))
    known = chosen.calibration
    return Quantized(
        graph=graph,
        warnings=_warnings(chosen, samples),
        float_graph=known.graph,
        twins=chosen.assembly.twins,
        input_ranges={
            tensor: (histogram.low, histogram.high)
            for tensor, histogram in known.seen.histograms.items()
            if tensor in known.held_inputs
        },
        raised=raised,
        in_int8=first.assembly.graph if raised else None,
    )


def _warnings(chosen: Attempt, samples: Samples) -> list[str]:
    # The warnings about an input are about int8, and sound gets 16 bits.
    held = {} if chosen.calibration.graph.meaning.audio else chosen.calibration.held_inputs
    in_int8 = [tensor for tensor in held if chosen.scheme.interface.get(tensor) == "int8"]
    rounded = {tensor for tensor in in_int8 if loses_in_int8(tensor, chosen.calibration)}
    warnings = calibration_warnings(samples.count, held, rounded)
    if chosen.sqnr_db < FAITHFUL_DB:
        warnings.append(
            f"Much of the signal is lost: the output's SQNR is {chosen.sqnr_db:.1f} dB on the calibration samples. "
            "Check the accuracy with --test, or leave --activations out."
        )
    return warnings


def _what_was_raised(plain: Attempt, chosen: Attempt) -> RaisedPrecision:
    graph = chosen.calibration.graph
    computing = [op for op in graph.operators if not selects(op)]
    int16_layers = [op for op in computing if chosen.scheme.operators.get(op) == "int16"]
    before = plain.assembly.graph
    after = chosen.assembly.graph
    edges = zip(before.inputs + before.outputs, after.inputs + after.outputs, strict=True)
    return RaisedPrecision(
        int8_sqnr_db=plain.sqnr_db,
        sqnr_db=chosen.sqnr_db,
        interface={new.name: new.dtype for old, new in edges if new.dtype != old.dtype},
        float_layers=[op.name for op in computing if op in chosen.scheme.raised_to_float],
        int16_layers=[op.name for op in int16_layers],
        int16_share=sum(map(macs, int16_layers)) / max(sum(map(macs, computing)), 1),
    )


def _explanation(raised: RaisedPrecision) -> str:
    changes = [f"{name!r} is {dtype}" for name, dtype in raised.interface.items()]
    if raised.float_layers:
        changes.append(f"float32 is used in {_named(raised.float_layers)}")
    if raised.int16_layers:
        changes.append(f"int16 is used in {_named(raised.int16_layers)}, with {raised.int16_share:.0%} of the MACs")
    return Routine(
        f"int8 alone loses too much, with an output SQNR of {raised.int8_sqnr_db:.1f} dB on the calibration samples. "
        f"More precision gives {raised.sqnr_db:.1f} dB: {'; '.join(changes)}. That takes more time and memory, as "
        "`check` shows. --activations int8 does without it."
    )


def _named(layers: list[str]) -> str:
    return f"{len(layers):,} layers" if len(layers) > _MOST_NAMED else ", ".join(map(repr, layers))
