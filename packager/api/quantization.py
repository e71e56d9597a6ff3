"""From a float model to an int8 one, and what that cost."""

from packager.api.model import Model, ModelLike, source_of
from packager.model.samples import Labels, SamplesLike, evaluated, quantized
from packager.progress import Progress, silent
from packager.quantize.findings import Evaluation


def quantize(
    model: ModelLike, calibration: SamplesLike, *, image_scale: str | None = None, progress: Progress = silent
) -> Model:
    """An int8 model, with int8 inputs and outputs. `pack` writes it as a standard .tflite file."""
    return Model(quantized(source_of(model), calibration, image_scale, progress))


def evaluate(
    model: Model,
    samples: SamplesLike,
    *,
    image_scale: str | None = None,
    labels: Labels = None,
    progress: Progress = silent,
) -> Evaluation:
    """Compares a model that `quantize` returned with the float model that it came from."""
    return evaluated(source_of(model), samples, image_scale, labels, progress)
