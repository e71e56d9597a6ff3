"""1D models stream as columns and run fast as rows, with the same outputs."""

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.upright import lay_flat, stand_upright
from packager.reference.execute import run
from packager.target.instruction_sets import ARMV7EM
from tests.support.bare import run_many_in_qemu
from tests.support.graphs import assert_same_outputs
from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import add_filter
from tests.support.plans import ISAS, assert_runs_like_reference
from tests.support.single_layers import CONV, DEPTHWISE, layer, noise
from tests.support.speed import mostly_slow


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


@pytest.mark.parametrize("seed", mostly_slow(range(20)))
def test_same_outputs(seed):
    graph, inputs = sequence_model(seed, 40 + seed)
    assert_same_outputs(run(stand_upright(graph), inputs), run(graph, inputs))
    assert_runs_like_reference(Planner(graph, ISAS[seed % len(ISAS)]).smallest(), graph, inputs)


def test_long_sequence_needs_little_more_than_its_input():
    graph, inputs = sequence_model(0, 3000)
    plan = Planner(graph, ARMV7EM).smallest()
    assert plan.arena_bytes < 1.2 * graph.inputs[0].nbytes
    assert_runs_like_reference(plan, graph, inputs)


def column_model(seed):
    b = RandomBuilder(np.random.default_rng(seed))
    shape = (60 + seed, 1, b.between(1, 6))
    tensor = b.source((1, *shape), "int8", (0.03, b.between(-128, 127)))

    def convolution(source, kind, shape, **options):
        causal = {"padding": "EXPLICIT", "explicit_padding": (shape[1] - 1, 0, 0, 0)}
        options |= b.pick({"padding": "SAME"}, {"padding": "VALID"}, causal)
        options |= {"stride_h": b.between(1, 2), "stride_w": b.between(1, 2), "dilation_h_factor": b.between(1, 2)}
        return add_filter(b, kind, source, shape, **options)

    multiplier = b.between(1, 4)
    channels = shape[2] * multiplier
    tensor = convolution(tensor, DEPTHWISE, (1, b.between(2, 7), 1, channels), depth_multiplier=multiplier)
    tensor = b.add("ADD", [tensor, b.add("RELU", [tensor])], quantization=(0.05, 3))
    tensor = convolution(tensor, CONV, (8, b.between(1, 5), 1, channels))
    pool = {"padding": b.pick("SAME", "VALID"), "stride_h": 2, "stride_w": 1, "filter_height": 3, "filter_width": 1}
    tensor = b.add(b.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), [tensor], **pool)
    if b.flag():
        b.add("MEAN", [tensor, b.constant(b.pick([1], [1, 2], [-3]))], quantization=(0.02, 0), keep_dims=b.flag())
    return b.graph(), [b.values((2, *shape), "int8")]


@pytest.mark.parametrize("seed", range(15))
def test_same_outputs_laid_flat(seed):
    graph, inputs = column_model(seed)
    assert_same_outputs(run(lay_flat(graph), inputs), run(graph, inputs))
    assert_runs_like_reference(Planner(graph, ISAS[seed % len(ISAS)]).fastest(), graph, inputs)


def test_columns_run_as_rows_on_the_cortex_m4():
    models = [column_model(seed) for seed in range(15)]
    plans = [Planner(graph, ARMV7EM).fastest() for graph, _ in models]
    assert all(plan.layers[0].layer.outputs[0].height == 1 for plan in plans)
    jobs = [(write_image(plan), inputs) for plan, (_, inputs) in zip(plans, models, strict=True)]
    for result, (graph, inputs) in zip(run_many_in_qemu(jobs, "cortex-m4"), models, strict=True):
        assert_same_outputs(result.outputs, run(graph, inputs))


def test_a_narrow_column_can_still_stream():
    graph, inputs = column_model(3000)
    plan = Planner(graph, ARMV7EM).smallest()
    assert plan.layers[0].layer.outputs[0].width == 1
    assert_runs_like_reference(plan, graph, inputs)


def test_only_narrow_columns_are_laid_flat():
    def is_laid_flat(*arguments):
        graph, _ = layer(*arguments)
        return lay_flat(graph) is not None

    assert is_laid_flat(CONV, (20, 1, 8), noise(4, 3, 1, 8))
    assert is_laid_flat(DEPTHWISE, (20, 1, 16), noise(1, 3, 1, 32))
    assert not is_laid_flat(DEPTHWISE, (20, 1, 16), noise(1, 3, 1, 16))
    assert not is_laid_flat(CONV, (20, 2, 1), noise(4, 3, 1, 1))
    assert not is_laid_flat(CONV, (20, 1, 1), noise(4, 3, 3, 1))  # its window reaches into the padding at the sides
