"""Running a model on the host, in the NumPy reference."""

from packager.api.model import ModelLike, source_of
from packager.graph.model import Array
from packager.measure.running import run_each
from packager.model.samples import Labels, SamplesLike, inputs_for, samples_for
from packager.progress import Progress, silent
from packager.reference.execute import Reference
from packager.samples.loader import Samples


def as_samples(samples: SamplesLike, model: ModelLike, image_scale: str | None, labels: Labels = None) -> Samples:
    return samples_for(source_of(model), samples, image_scale, labels)


def as_inputs(samples: SamplesLike, model: ModelLike, image_scale: str | None) -> Samples:
    return inputs_for(source_of(model), samples, image_scale)


def run(
    model: ModelLike,
    samples: SamplesLike,
    *,
    keep_state: bool = False,
    image_scale: str | None = None,
    progress: Progress = silent,
) -> list[Array]:
    """One array for each output, with samples on the first axis. Integer results are the device's, to the bit."""
    graph = source_of(model).graph
    reference = Reference(graph)
    loaded = as_inputs(samples, model, image_scale)
    return run_each(graph.inputs, loaded, reference.invoke, None if keep_state else reference.reset, progress)
