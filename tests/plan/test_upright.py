"""1D models stream, with the same outputs."""

import numpy as np
import pytest

from packager.plan.planner import Planner
from packager.plan.upright import stand_upright
from packager.reference.execute import run
from packager.target.instruction_sets import ARMV7EM
from tests.support.graphs import assert_same_outputs
from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import add_filter
from tests.support.plans import ISAS, assert_runs_like_reference


def sequence_model(seed, length):
    b = RandomBuilder(np.random.default_rng(seed))
    tensor = b.source((1, 1, length, 3), "int8", (0.03, 0))

    def convolution(source, kind, shape, **options):
        padding = b.pick({"padding": "SAME"}, {"padding": "EXPLICIT", "explicit_padding": (0, 0, 2 * shape[2] - 2, 0)})
        return add_filter(b, kind, source, shape, stride_h=1, dilation_w_factor=2, **padding, **options)

    tensor = convolution(tensor, "CONV_2D", (16, 1, b.between(1, 5), 3), stride_w=b.between(1, 2))
    branch = convolution(tensor, "DEPTHWISE_CONV_2D", (1, 1, 3, 16), stride_w=1, depth_multiplier=1)
    tensor = b.add("ADD", [tensor, branch], quantization=(0.05, 3))
    tensor = b.add("MUL", [tensor, b.random_constant([16], "int8", (0.01, 0))], quantization=(0.05, 0))
    tensor = b.add("CONCATENATION", [tensor, b.add("RELU", [tensor])], axis=b.pick(3, -1))
    pool = {"padding": b.pick("SAME", "VALID"), "stride_h": 1, "stride_w": 2, "filter_height": 1, "filter_width": 3}
    tensor = b.add(b.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), [tensor], **pool)
    b.add("MEAN", [tensor, b.constant(b.pick([2], [1, 2], [-2]))], quantization=(0.02, 0), keep_dims=b.flag())
    return b.graph(), [b.values((2, 1, length, 3), "int8")]


@pytest.mark.parametrize("seed", range(20))
def test_same_outputs(seed):
    graph, inputs = sequence_model(seed, 40 + seed)
    assert_same_outputs(run(stand_upright(graph), inputs), run(graph, inputs))
    assert_runs_like_reference(Planner(graph, ISAS[seed % len(ISAS)]).smallest(), graph, inputs)


def test_long_sequence_needs_little_more_than_its_input():
    graph, inputs = sequence_model(0, 3000)
    plan = Planner(graph, ARMV7EM).smallest()
    assert plan.arena_bytes < 1.2 * graph.inputs[0].nbytes
    assert_runs_like_reference(plan, graph, inputs)
