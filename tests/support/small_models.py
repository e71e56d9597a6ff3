"""Small models and their images, for tests that are about something else."""

import functools

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.stages import deployed_graph
from packager.stages.options import StageOptions
from packager.target.instruction_sets import PORTABLE
from tests.support.graphs.builder import GraphBuilder
from tests.support.networks import random_network


@functools.cache
def packed(seed, isa):
    """A random network's image, samples for it, and the reference's outputs."""
    graph, inputs = random_network(seed)
    return write_image(Planner(graph, isa).default()), inputs, run(graph, inputs)


def image_of(graph, isa=PORTABLE, **options):
    """By the default plan. `options` are those of StageOptions."""
    return write_image(Planner(deployed_graph(prepare(graph), StageOptions(**options)), isa).default())


def passing_through(*tensors):
    """A model whose outputs are its inputs. Each is given as its shape, type and quantization."""
    builder = GraphBuilder()
    inputs = [builder.input(*tensor) for tensor in tensors]
    return builder.graph([builder.add("RESHAPE", [each, builder.constant(each.shape)]) for each in inputs])
