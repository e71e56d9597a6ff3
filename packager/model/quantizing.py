"""A model's integer form: calibrated on samples, learned in training, or as its file holds it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from packager.errors import InputError
from packager.graph.editing import copy_graph
from packager.graph.model import Graph
from packager.model.samples import SamplesLike, network_samples
from packager.model.source import Source
from packager.progress import Progress
from packager.quantize.findings import Activations
from packager.samples.loading import Samples
from packager.stages.integer_io import with_integer_edges

if TYPE_CHECKING:
    from packager.quantize.quantizer import Quantized


def quantized(
    source: Source,
    calibration: SamplesLike,
    *,
    image_scale: str | None,
    activations: Activations,
    shrink: bool,
    progress: Progress,
) -> Source:
    from packager.quantize.restate import is_quantized
    from packager.quantize.shrink.shrinker import Shrinker

    is_integer = is_quantized(source.as_stored) and not source.is_aware
    if is_integer and not shrink:
        raise InputError(
            f"{source.path} is quantized already. Leave --calibration out, give --shrink, or use the float model."
        )
    samples = network_samples(source, source.network, calibration, image_scale)
    source = _as_its_own_original(source) if is_integer else _calibrated(source, samples, activations, progress)
    assert source.quantized is not None
    shrinker = Shrinker(source.quantized, samples) if shrink else None
    return replace(source, recorded_features=samples.step_values, recorded_timing=samples.timing, shrinker=shrinker)


def _as_its_own_original(source: Source) -> Source:
    """For an integer file: what it is shrunk to is compared with the file's own model."""
    from packager.quantize.quantizer import Quantized

    graph = source.network
    twins = {tensor: tensor for tensor in graph.tensors()}
    return replace(source, quantized=Quantized(graph, warnings=[], float_graph=graph, twins=twins, input_ranges={}))


def _calibrated(source: Source, samples: Samples, activations: Activations, progress: Progress) -> Source:
    """The user named a float model, so this one still takes every sample as real values, whatever its type."""
    from packager.quantize.quantizer import calibrate

    if source.is_aware:
        from packager.quantize.aware.calibration import calibrated_integers

        result = _as_quantized(source, calibrated_integers(source.as_stored, samples, progress))
    else:
        result = calibrate(source.network, samples, progress, activations)
    # Later files are matched with the calibration's columns by name. Both graphs are the quantizer's own copies.
    result.graph.inputs[0].feature_names = samples.feature_names
    result.float_graph.inputs[0].feature_names = samples.feature_names
    return replace(
        source,
        quantized=result,
        takes_stored_values=False,
        calibration_types=samples.input_types,
    )


def quantized_by_training(source: Source) -> Source:
    """A quantization-aware model in the form that calibration gives a float one."""
    return replace(source, quantized=_as_quantized(source, source.network))


def _as_quantized(source: Source, integer: Graph) -> "Quantized":
    """Its inputs and outputs become int8. Only they have twins: the float layers are not yet rounded and clamped."""
    from packager.quantize.quantizer import Quantized

    simulated = copy_graph(source.as_stored)
    graph = with_integer_edges(integer)
    twins = dict(zip(simulated.inputs + simulated.outputs, graph.inputs + graph.outputs, strict=True))
    return Quantized(graph, warnings=[], float_graph=simulated, twins=twins, input_ranges={})


def as_int8_model(source: Source) -> Source:
    """For a caller who holds the int8 model itself and can read its scales: int8 arrays are then stored values.

    They stay real values where the calibration samples were int8 too, since one type must have one meaning.
    """
    return replace(source, takes_stored_values="int8" not in source.calibration_types)
