"""Compares a quantized model with its float form, as the model's own options say."""

from packager.model.model import Model
from packager.model.samples import SamplesLike, evaluated
from packager.progress import Progress
from packager.quantize.findings import Evaluation


def evaluation_of(model: Model, samples: SamplesLike, progress: Progress) -> Evaluation:
    options = model.options
    return evaluated(
        model.source,
        samples,
        options.image_scale,
        options.labels,
        options.scoring,
        keep_state=options.keep_state,
        progress=progress,
    )
