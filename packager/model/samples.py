"""Samples and class names for a model, and its quantized form. The commands and the API both come through here."""

import os
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile, is_zipfile

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array, Graph, Tensor
from packager.model.source import Source
from packager.progress import Progress
from packager.quantize.findings import Evaluation
from packager.samples.labels import read_labels
from packager.samples.loader import Samples, SampleSource, load_samples

SamplesLike = SampleSource | Samples
Labels = Sequence[str] | str | os.PathLike[str] | None


def class_names(source: Source, labels: Labels) -> tuple[str, ...]:
    """From a list of names or a file of them, checked against the model's outputs."""
    return as_labels(labels, source.interface.outputs)


def samples_for(source: Source, samples: SamplesLike, image_scale: str | None, labels: Labels) -> Samples:
    """Inputs, with the expected outputs and the classes that lie beside them."""
    return _load(source.interface, samples, image_scale, labels)


def inputs_for(source: Source, samples: SamplesLike, image_scale: str | None) -> Samples:
    """For jobs that read only the inputs: outputs and labels beside them need not suit the model."""
    try:
        return samples_for(source, samples, image_scale, None)
    except InputError:
        with suppress(InputError, OSError, ValueError, EOFError, BadZipFile, zlib.error):
            if isinstance(samples, Mapping):
                return samples_for(source, _without_answers(samples), image_scale, None)
            if isinstance(samples, str | os.PathLike) and os.path.isfile(samples) and is_zipfile(samples):
                with np.load(samples) as arrays:
                    return samples_for(source, _without_answers(arrays), image_scale, None)
        raise


def _without_answers(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {name: arrays[name] for name in arrays if not re.fullmatch(r"(?i)y|output_\d+", str(name))}


def quantized(source: Source, calibration: SamplesLike, image_scale: str | None, progress: Progress) -> Source:
    from packager.quantize.quantizer import calibrate
    from packager.quantize.rules import is_quantized

    if is_quantized(source.graph):
        raise InputError(f"{source.path} is quantized already. Leave --calibration out, or start from the float model.")
    return replace(source, quantized=calibrate(source.graph, inputs_for(source, calibration, image_scale), progress))


def evaluated(
    source: Source, samples: SamplesLike, image_scale: str | None, labels: Labels, progress: Progress
) -> Evaluation:
    """Compares a quantized model with the float model that it came from."""
    from packager.quantize.evaluation import evaluate

    if source.quantized is None:
        raise InputError("--test compares a float model with its int8 form. Give --calibration as well.")
    return evaluate(source.quantized, _load(source.quantized.float_graph, samples, image_scale, labels), progress)


def _load(ports: Graph, samples: SamplesLike, image_scale: str | None, labels: Labels) -> Samples:
    if isinstance(samples, Samples):
        return samples
    if isinstance(samples, Mapping) and not all(isinstance(name, str) for name in samples):
        raise InputError("Call the arrays input_0, input_1 and so on, or give them as a list.")
    source = Path(samples) if isinstance(samples, str | os.PathLike) else samples
    return load_samples(source, ports, image_scale, as_labels(labels, ports.outputs) or None)


def as_labels(labels: Labels, outputs: Sequence[Tensor]) -> tuple[str, ...]:
    """Class names, or a file of them. A single score may stand for any number of classes."""
    if isinstance(labels, str | os.PathLike):
        labels = read_labels(Path(labels))
    if labels is not None and not isinstance(labels, Iterable):
        raise InputError(f"Give labels as a list of class names or as a file's path, not as {labels!r:.40}.")
    names = () if labels is None else tuple(map(str, labels))
    counts = {count for output in outputs for count in (output.size, *output.shape[-1:])}
    if names and len(names) not in counts and all(output.size != 1 for output in outputs):
        scores = " or ".join(str(output.shape[-1]) for output in outputs)
        raise InputError(f"There are {len(names)} labels, and the model gives {scores} scores. Give one for each.")
    return names
