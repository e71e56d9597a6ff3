"""Runs samples one by one, in the reference or on a board."""

from collections.abc import Callable

from packager.graph.model import Array, Tensor
from packager.progress import Progress
from packager.reference.samples import split_samples, stack_samples
from packager.samples.loader import Samples


def run_each(
    inputs: list[Tensor],
    samples: Samples,
    infer: Callable[[list[Array]], list[Array]],
    reset: Callable[[], None] | None,
    progress: Progress,
) -> list[Array]:
    results = []
    for batch in samples.batches():
        for sample in split_samples(inputs, batch.inputs):
            if reset:
                reset()
            results.append(infer(sample))
            progress("Running", len(results), samples.count)
    return stack_samples(results)
