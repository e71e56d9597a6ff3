"""Plans that the planner would not choose, so that every variant and every kind of schedule gets run."""

import random
from dataclasses import replace

from packager.image.writer import image_size, write_image
from packager.plan.assemble import assemble
from packager.plan.caching.variants import can_split, in_passes, in_ram
from packager.plan.chains import chain_segments
from packager.plan.lowering.lower import lower
from packager.plan.packing.variants import packables, packed_layer
from packager.plan.request import PlanRequest
from packager.plan.search import Schedule
from packager.plan.verify import verify
from packager.plan.whole import whole_segments
from packager.reference.execute import run
from packager.simplify.optimize import optimize
from packager.target.instruction_sets import ARMV6M, ARMV7EM, ARMV81M, RV32, X64
from tests.support.graphs import assert_same_outputs
from tests.support.host import run_on_host

ISAS = (ARMV6M, ARMV7EM, ARMV81M, RV32, X64)


def variant_count(graph, isa, layouts=None):
    return max((len(layer.variants) for layer in lower(optimize(graph), isa, layouts).layers), default=1)


def random_plan(graph, isa, seed, variant=None, page_bytes=0, codec=None, layouts=None, wrapper=None):
    """Random chains, laid out as tightly as they go. Each layer takes its variant of that number, or a random one.

    With a codec, each layer is packed if that makes it smaller. With a wrapper, in_passes or in_ram, each layer with
    weights runs in that layout if it can, with a random number of blocks at a time.
    """
    rng = random.Random(seed)
    flow = lower(optimize(graph), isa, layouts)

    def one_variant(layer):
        if codec and packables(layer, codec):
            layer = packed_layer(layer, codec, page_bytes)
        number = rng.randrange(100) if variant is None else variant
        chosen = layer.variants[number % len(layer.variants)]
        if wrapper and layer.macs and layer.constant_bytes(chosen):
            chosen = _wrapped(layer, chosen, wrapper, rng)
        return replace(layer, variants=(chosen,))

    flow = flow.with_layers([one_variant(layer) for layer in flow.layers])
    segments, end = [], len(flow.layers)
    while end:
        chains = list(chain_segments(flow, end - 1, page_bytes)) if rng.random() < 0.7 else []
        segments.insert(0, rng.choice(chains or list(whole_segments(flow, end - 1, page_bytes))))
        end = segments[0].start
    plan = assemble(flow, Schedule(tuple(segments), 0, 0), isa, PlanRequest(page_bytes))
    verify(plan)
    return plan


def _wrapped(layer, variant, wrapper, rng):
    if not can_split(layer, variant):
        return in_ram(layer, variant) if wrapper == "in_ram" else variant
    blocks = rng.choice([variant.block_count, rng.randint(1, variant.block_count)])
    return in_ram(layer, variant, blocks) if wrapper == "in_ram" else in_passes(layer, variant, blocks)


def assert_runs_like_reference(plan, graph, inputs):
    expected = run(graph, inputs)
    image = write_image(plan)
    assert_same_outputs(run_on_host(image, inputs, page_bytes=plan.page_bytes, expected=expected), expected)
    assert image_size(plan).total == len(image.data)
