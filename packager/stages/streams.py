"""The window of a stream. `packager/stream/` does the work."""

from packager.errors import InputError
from packager.graph.model import Graph
from packager.stages.options import StageOptions
from packager.stream.graphs import streamed


def add_stream(graph: Graph, options: StageOptions) -> Graph:
    if options.hop is None:
        return graph
    if graph.meaning.image_scale or options.image_scale:
        raise InputError("--hop makes the input a stream of readings, and --image-scale a picture. Give one of them.")
    return streamed(graph, options.hop, features=options.features, keep_state=options.keep_state)
