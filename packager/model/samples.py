"""Samples and class names for a model. The commands and the API both come through here.

Wherever samples are taken, a list or tuple of several files is taken too.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from packager.errors import InputError
from packager.graph.model import Graph, Tensor
from packager.model.source import Source
from packager.samples.labels import read_labels
from packager.samples.loading import Answers, Samples, load_samples
from packager.samples.recordings import Cutting
from packager.samples.scoring import ScoringOptions
from packager.samples.sources import SampleSource
from packager.samples.values import MOST_CLIPPED
from packager.stages.audio import front_end_of
from packager.stages.descriptions import fitted_labels
from packager.stream.windows import WindowShape, find_window

SamplesLike = SampleSource | Samples
Labels = Sequence[str] | str | os.PathLike[str] | None


def listed_labels(labels: Labels) -> tuple[str, ...]:
    """From a list of names or a file of them."""
    if labels is None:
        return ()
    if isinstance(labels, str | os.PathLike):
        if "," in str(labels) and not os.path.exists(labels):
            raise InputError(
                f"There is no file {labels}. Give a file with one name a line or, in a recipe or Python, a list such "
                'as ["rest", "wave"].'
            )
        labels = read_labels(Path(labels))
    if not isinstance(labels, Iterable) or isinstance(labels, set | frozenset | dict):
        raise InputError(f"Give labels as a list of class names or as a file's path, not as {labels!r:.40}.")
    return tuple(map(str, labels))


def class_names(source: Source, labels: Labels) -> tuple[str, ...]:
    """Those given, checked against the model's outputs, or else the model's own."""
    return fitted_labels(listed_labels(labels), source.interface) or source.interface.meaning.labels


def samples_for(
    source: Source, samples: SamplesLike, image_scale: str | None, labels: Labels, scoring: ScoringOptions
) -> Samples:
    """Inputs, with the expected outputs and the classes that lie beside them."""
    return _load_to_run(source, samples, image_scale, Answers(class_names(source, labels), scoring))


def inputs_for(source: Source, samples: SamplesLike, image_scale: str | None) -> Samples:
    """For jobs that read only the inputs: outputs and labels beside them need not suit the model."""
    return _load_to_run(source, samples, image_scale, answers=None)


def _load_to_run(source: Source, samples: SamplesLike, image_scale: str | None, answers: Answers | None) -> Samples:
    loaded = _load(source, sampled_graph(source), samples, image_scale, answers, _cutting_to_run(source))
    if source.quantized and not isinstance(samples, Samples):
        loaded.notes += _float_range_warnings(loaded, source.quantized.input_ranges)
    return loaded


def _float_range_warnings(samples: Samples, calibrated: Mapping[Tensor, tuple[float, float]]) -> list[str]:
    """An input that quantizing left in float has no scale to show wrong units, but the layers after it clip."""
    ranges = {tensor.name: span for tensor, span in calibrated.items()}
    warnings = []
    for position, tensor in enumerate(samples.inputs):
        if tensor.dtype != "float32" or tensor.name not in ranges:
            continue
        lowest, highest = ranges[tensor.name]
        outside = 0
        nonzero = 0
        for batch in samples.batches():
            values = batch.inputs[position]
            outside += int(np.count_nonzero(((values < lowest) | (values > highest)) & (values != 0)))
            nonzero += int(np.count_nonzero(values))
        if outside > MOST_CLIPPED * nonzero:
            warnings.append(
                f"Warning: {outside / nonzero:.0%} of the values in {samples.origin} lie outside the range that the "
                f"input {tensor.name!r} had in calibration, {lowest:.4g} to {highest:.4g}. Scale them as in training."
            )
    return warnings


def sampled_graph(source: Source) -> Graph:
    """What samples are checked against. A sample of a stream is a whole window, although its input is one hop."""
    graph = source.interface
    window = stream_window(source)
    if window is None:
        return graph
    shape = source.network.inputs[0].shape if _takes_the_networks_input(source) else (1, window.steps, window.features)
    return replace(graph, inputs=[replace(graph.inputs[0], shape=shape)])


def stream_window(source: Source) -> WindowShape | None:
    """How a sample of a stream holds its steps. None for any other model."""
    stream = source.interface.meaning.stream
    if stream is None:
        return None
    if _takes_the_networks_input(source):
        return find_window(source.network, stream.step_values)
    return WindowShape(stream.window_steps, stream.step_values)


def _takes_the_networks_input(source: Source) -> bool:
    """A packed image does not show how its network ordered the window, and audio is not what the network takes."""
    stream = source.interface.meaning.stream
    return source.image is None and stream is not None and not stream.is_audio


def _cutting_to_run(source: Source) -> Cutting:
    stream = source.interface.meaning.stream
    if stream:
        return Cutting(hop=stream.hop_steps, window=stream_window(source), timing=source.recorded_timing)
    return Cutting(features=source.stages.features or source.recorded_features, timing=source.recorded_timing)


def _cutting_for_the_network(source: Source) -> Cutting:
    """For calibration and tests, which see the windows that the board will."""
    features = source.stages.features or source.recorded_features
    front_end = front_end_of(source.network, source.stages)
    takes_clips = source.network.meaning.audio and not front_end  # its hop counts the frames that it makes of them
    hop = None if takes_clips else source.stages.hop
    return Cutting(
        hop=hop, features=features, takes_any_length=True, front_end=front_end, timing=source.recorded_timing
    )


def network_samples(
    source: Source, network: Graph, samples: SamplesLike, image_scale: str | None, answers: Answers | None = None
) -> Samples:
    """For a form of the model's network without its stages, as calibration and tests run it."""
    return _load(source, network, samples, image_scale, answers, _cutting_for_the_network(source))


def features_recorded_in(source: Source, samples: SamplesLike) -> int | None:
    """The values in a step of these samples, if they are recordings that suit the network."""
    if isinstance(samples, Samples):
        return samples.step_values
    return network_samples(source, source.network, samples, image_scale=None).step_values


def _load(
    source: Source,
    graph: Graph,
    samples: SamplesLike,
    image_scale: str | None,
    answers: Answers | None,
    cutting: Cutting,
) -> Samples:
    if isinstance(samples, Samples):
        samples.require_loaded_for(graph, answers, cutting.hop)
        return samples
    if image_scale is None and graph.meaning.image_scale:
        image_scale = f"{graph.meaning.image_scale.black}..{graph.meaning.image_scale.white}"
    return load_samples(
        samples, graph, image_scale, answers=answers, takes_stored_values=source.takes_stored_values, cutting=cutting
    )
