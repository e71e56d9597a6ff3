"""Jobs that need only a model: describing, quantizing and running it on the host."""

import io
from typing import Any, Unpack

import numpy as np

from packager.api.shrinking import shrunk_if_asked
from packager.arguments import PathLike, as_path, as_text
from packager.deploy.ways import TargetLike
from packager.errors import InputError
from packager.files import write_whole
from packager.graph.model import Array
from packager.measure import answers as results
from packager.measure import running
from packager.measure.detections import Heard, find_detections
from packager.measure.moments import Moment, moments_of
from packager.model import description
from packager.model.description import Description
from packager.model.evaluating import evaluation_of
from packager.model.model import Model, ModelLike, as_integer_model, as_model, with_steps_of
from packager.model.options import Options
from packager.model.samples import SamplesLike, inputs_for, samples_for
from packager.progress import Progress, silent
from packager.quantize.findings import Evaluation
from packager.reference.answers import TopClass
from packager.reference.objects import FoundObject
from packager.samples.loading import Samples


def inspect(model: ModelLike, **options: Unpack[Options]) -> Description:
    """Describes any valid model file, and lists everything in it that mcupack cannot run."""
    return description.describe(as_model(model, options).source)


def tensor_values(model: ModelLike, name: str, **options: Any) -> Array:
    """A constant as the file stores it. Keras weights go by layer, as in "conv1/kernel"."""
    return description.constant_values(as_model(model, options).source, as_text(name, "the tensor's name"))


def quantize(
    model: ModelLike,
    calibration: SamplesLike | None = None,
    *,
    target: TargetLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Model:
    """An integer model. `pack` writes it as a standard .tflite file.

    A quantization-aware model needs no `calibration`. `target` is for `shrink=True`.
    """
    calibrated = as_model(model, {**options, "calibration": calibration}, progress)
    return shrunk_if_asked(as_integer_model(calibrated), target, progress)


def evaluate(
    model: ModelLike, samples: SamplesLike, *, progress: Progress = silent, **options: Unpack[Options]
) -> Evaluation:
    """Compares a quantized model with the float model that it came from."""
    model = shrunk_if_asked(as_model(model, options, progress), progress=progress)
    return evaluation_of(model, samples, progress)


def load_samples(
    model: ModelLike, samples: SamplesLike, *, answers: bool = True, **options: Unpack[Options]
) -> Samples:
    """Reads and checks samples once, for several jobs. Without `answers`, expected outputs and labels are left out."""
    model = as_model(model, options)
    if answers:
        return samples_for(
            model.source, samples, model.options.image_scale, model.options.labels, model.options.scoring
        )
    return inputs_for(model.source, samples, model.options.image_scale)


def run(
    model: ModelLike, samples: SamplesLike, *, progress: Progress = silent, **options: Unpack[Options]
) -> list[Array]:
    """One array for each output, with samples on the first axis. Integer results are the device's, to the bit."""
    model = shrunk_if_asked(with_steps_of(as_model(model, options, progress), samples), progress=progress)
    loaded = load_samples(model, samples, answers=False)
    return running.run_in_reference(model.source, loaded, model.options.keep_state, progress)


def state_notes(model: Model, samples: Samples) -> list[str]:
    """Says what `run` does with the model's state between these samples, where no option has said so."""
    return running.state_notes(model.source, samples, model.options.keep_state)


def real_values(model: Model, outputs: list[Array]) -> list[Array]:
    """What `run` returned, with each quantized output turned into the numbers that it stands for."""
    return [
        values if tensor.scale is None else (values.astype(float) - (tensor.zero_point or 0)) * tensor.scale
        for tensor, values in zip(model.outputs, outputs, strict=True)
    ]


def heard(model: Model, samples: SamplesLike, outputs: list[Array]) -> list[Heard] | None:
    """Each time that a wake word was said, from what `run` returned for these samples. None for any other model."""
    loaded = load_samples(model, samples, answers=False)
    if len(outputs[0]) != loaded.count:
        raise InputError(f"There are {len(outputs[0]):,} results for {loaded.count:,} samples. Give those of one run.")
    return find_detections(model.source.interface.meaning, loaded, outputs[0])


def moments(model: Model, samples: SamplesLike) -> list[Moment] | None:
    """When each result of a stream comes in these recordings. None for any other model, or for separate windows."""
    return moments_of(model.source.interface.meaning, load_samples(model, samples, answers=False))


def top(model: Model, outputs: list[Array]) -> list[TopClass | None]:
    """The best class of each result that `run` returned, as a board gives it. None for a class number below 0."""
    return results.top_classes(model.source.interface, outputs)


def objects(model: Model, outputs: list[Array], samples: Samples | None = None) -> list[list[FoundObject]]:
    """What each result that `run` returned has found, as a board gives it.

    Positions are in the pixels of the model's input or, for `samples` that are picture files, in those of each file.
    """
    return results.objects_in(model.source.interface, outputs, samples.frame_sizes() if samples else None)


def save_outputs(outputs: list[Array], path: PathLike) -> None:
    """Writes what `run` returned as a .npz file with output_0, output_1 and so on."""
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, **{f"output_{index}": values for index, values in enumerate(outputs)})
    write_whole(as_path(path, "the output"), content.getvalue())
