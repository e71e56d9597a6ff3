"""From the network to the graph that is deployed: what a model's options put before and after it.

A stage is made of operators like any other, so the planner counts it, the reference computes it and the self-test
covers it. What a program or the host must know about it goes into the graph's `Meaning`.

To add a stage, give `StageOptions` a field for its option, write it in a module of its own, and list it below.
"""

from collections.abc import Callable
from dataclasses import fields, replace

from packager.errors import InputError
from packager.graph.model import Graph
from packager.stages.audio import add_audio
from packager.stages.descriptions import add_descriptions
from packager.stages.frames import add_row_feeding, check_image_scale
from packager.stages.integer_io import drop_float_edges
from packager.stages.objects import add_objects
from packager.stages.options import StageOptions
from packager.stages.streams import add_stream

# A stage takes a prepared graph and gives one. It never changes its argument, and returns that very graph where it has
# nothing to do.
Stage = Callable[[Graph, StageOptions], Graph]

# From the network outwards: each stage sees the inputs and outputs that those above it have left.
STAGES: tuple[Stage, ...] = (
    drop_float_edges,
    add_objects,
    add_descriptions,
    add_audio,
    add_stream,
    check_image_scale,
    add_row_feeding,
)


def described_interface(interface: Graph, options: StageOptions) -> Graph:
    """For the inputs and outputs of a packed image, which can gain descriptions but no layers."""
    if interface.meaning.feeds_rows:  # asking for that again changes nothing
        options = replace(options, feed_rows=False)
    for option in fields(options):
        if getattr(options, option.name) != getattr(options.descriptions, option.name):
            flag = option.name.replace("_", "-")
            raise InputError(f"--{flag} cannot change a packed image. Leave it out, or give the original model.")
    return add_descriptions(interface, options)


def deployed_graph(network: Graph, options: StageOptions) -> Graph:
    graph = network
    for stage in STAGES:
        graph = stage(graph, options)
    return graph
