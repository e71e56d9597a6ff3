"""Labels, feature names and the image scale. They describe the model, and change nothing that it computes."""

from collections.abc import Sequence
from dataclasses import replace

from packager.errors import InputError
from packager.graph.model import Graph, Tensor
from packager.stages.options import StageOptions


def add_descriptions(graph: Graph, options: StageOptions) -> Graph:
    """An option overrules what the model's file says."""
    check_labels(options.labels, graph.outputs)
    stated = graph.meaning
    columns = graph.inputs[0].feature_names if graph.inputs else ()
    meaning = replace(
        stated,
        labels=options.labels or stated.labels,
        feature_names=columns or stated.feature_names,
        image_scale=options.image_scale or stated.image_scale,
    )
    return graph if meaning == stated else replace(graph, meaning=meaning)


def check_labels(labels: Sequence[str], outputs: Sequence[Tensor]) -> None:
    # A single score may stand for any number of classes.
    if labels and not any(output.size == 1 or len(labels) in (output.size, output.shape[-1]) for output in outputs):
        scores = " or ".join(str(output.shape[-1]) for output in outputs)
        raise InputError(
            f"There are {len(labels)} labels, and the model gives {scores} scores. Give one for each; "
            "a file has one name a line, and no heading."
        )
