"""On each side of a limit of the DSP layouts, the right one is chosen, and gives the reference's bits."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.lowering.lower import lower
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.reference.execute import run
from packager.simplify.optimize import optimize
from packager.target.cores import CORES
from packager.target.instruction_sets import ARMV7EM
from tests.support.bare import run_in_unicorn
from tests.support.graphs import assert_same_outputs
from tests.support.graphs.cases import RandomBuilder
from tests.support.host import HostFailure, fuzz_on_host, run_on_host
from tests.support.networks import add_filter
from tests.support.plans import assert_runs_like_reference, random_plan, variant_count
from tests.support.single_layers import CONV, DEPTHWISE, addition, layer, noise, powers
from tests.support.trials import Trial, assert_right_in_qemu, assert_right_on_host

TILES = {"armv7em_convolution"}
DENSE = {"armv7em_dense"}
TAPS = {"armv7em_depthwise"}
SLIDING = {"armv7em_sliding"}
STRANDS = {"armv7em_strands"}
FIRST_RELEASE = frozenset({*TILES, *DENSE, *TAPS, "armv7em_add"})


# Each case is its name, the layouts that it must be offered, and a graph with its inputs.


def shift_cases():
    for fraction in (0.5, 0.7, 0.999999):  # a power of two has the most ties
        factors = powers(range(-1, -35, -1), fraction)
        # Sums on both sides of zero, large enough to show through all but the longest shifts.
        bias = np.minimum(40 / factors, 2**30) * (-1) ** np.arange(34)
        small = np.clip(bias, -(2**22), 2**22)
        weights = noise(34, 1, 2, 3)
        yield f"right shifts of {fraction}", TILES, layer(CONV, (2, 4, 3), weights, factors, small)
        yield f"large biases by {fraction}", DENSE, layer(CONV, (2, 4, 3), weights, factors, bias)
        yield f"depthwise by {fraction}", SLIDING, layer(DEPTHWISE, (3, 4, 34), noise(1, 3, 3, 34), factors, bias)
        factors = powers(range(-2, 5), fraction)
        yield f"left shifts of {fraction}", DENSE, layer(CONV, (2, 4, 3), noise(7, 1, 2, 3) // 40, factors)
        yield f"depthwise left by {fraction}", TAPS, layer(DEPTHWISE, (3, 4, 7), noise(1, 3, 3, 7) // 40, factors)
    for factor in (0.01, 0.7, 3):
        yield f"one rescale of {factor}", DENSE, layer(CONV, (1, 1, 9), noise(6, 1, 1, 9) // 40, factor)


def weight_cases():
    for depth, layouts in ((516, TILES), (517, DENSE)):  # 128 * 127 * 516 is just under 2^23
        weights = np.array([127, 127, 127, -127, -127, 127, -127, -127], np.int8).repeat(depth).reshape(8, 1, 1, depth)
        yield f"sums of {depth}", layouts, layer(CONV, (1, 6, depth), weights, 2.0**-17, stride_w=2)
    for first, layouts in ((0, TILES), (-1, DENSE)):
        weights = noise(4, 1, 2, 5)
        weights[:, 0, 0, 0] = -128, 127, first, -128
        yield f"-128 paired with {first}", layouts, layer(CONV, (2, 4, 5), weights)
    for bias, layouts in ((2**23 - 1, TILES), (2**23, DENSE)):
        biases = [bias, -bias, -bias, bias]
        yield f"bias of {bias}", layouts, layer(CONV, (2, 4, 5), noise(4, 1, 2, 5), 2.0**-17, biases)


def shape_cases():
    for depth in range(4, 41, 3):  # every way through the unrolled loops
        yield f"depth {depth}", TILES | DENSE, layer(CONV, (2, 4, depth), noise(depth % 8 + 1, 1, 1, depth))
    for width in (1, 2, 3, 4, 5, 14):  # rows shorter than a word, and words that hang over either end
        yield f"rows of {width}", TILES, layer(CONV, (5, width, 1), noise(3, 4, 6, 1), zero_point=-77)
    for channels in (4, 5, 6, 7, 9):
        weights = noise(1, channels - 3, 3, channels)
        yield f"{channels} channels", TAPS, layer(DEPTHWISE, (6, 7, channels), weights, zero_point=55, stride_w=2)
    yield "3 channels", SLIDING, layer(DEPTHWISE, (4, 5, 3), noise(1, 3, 3, 3))
    for padding in ("SAME", "VALID"):
        options = {"padding": padding, "fused_activation_function": "RELU6", "zero_point": 9}
        yield f"multiplier, {padding}", SLIDING, layer(DEPTHWISE, (4, 5, 3), noise(1, 3, 3, 9), **options)
    for multiplier, inputs, layouts in ((2, 5, TAPS), (4, 4, TAPS | TILES), (7, 2, TAPS | TILES)):
        yield (
            f"multiplier of {multiplier}",
            layouts,
            layer(DEPTHWISE, (4, 3, inputs), noise(1, 4, 1, multiplier * inputs)),
        )
    yield "multiplier of one tap", TAPS, layer(DEPTHWISE, (2, 2, 5), noise(1, 1, 1, 15))
    for scales in ((0.5, 0.5), (0.5, 0.25), (0.3, 0.7), (1e-6, 1.0), (1.0, 1e-12)):
        yield f"sum of {scales}", {"armv7em_add"}, addition(*scales, count=85)
    yield "clamped sum", {"armv7em_add"}, addition(0.1, 0.2, count=2, fused_activation_function="RELU6")


def widening_cases():
    for channels in (1, 2, 5):  # the loop for a ReLU leaves an odd last channel to the other
        weights = noise(channels, 1, 1, 7)
        yield f"{channels} rectified", TILES | DENSE, layer(CONV, (4, 5, 7), weights, output_zero=-128)
    for channels in (1, 3, 8):  # edges on one side, on both, and whole groups of padding
        yield f"5x5 over {channels}", TILES, layer(CONV, (6, 13, channels), noise(2, 5, 5, channels), zero_point=100)
    dilated = {"dilation_h_factor": 3, "dilation_w_factor": 2, "zero_point": -50}
    yield "dilated both ways", TILES, layer(CONV, (4, 7, 3), noise(2, 3, 3, 3), **dilated)
    yield "dilated neighbours", TILES, layer(CONV, (5, 14, 3), noise(2, 3, 3, 3), weight_zero=7, **dilated)
    for channels, stride in ((1, 1), (3, 2), (4, 1)):  # a short row's group hangs over into the next rows
        graph = layer(CONV, (23, 1, channels), noise(2, 4, 1, channels), stride_h=stride, zero_point=60)
        yield f"a column of {channels}", TILES, graph
    yield "a column from wide rows", TILES, layer(CONV, (12, 3, 2), noise(3, 2, 3, 2), padding="VALID")
    yield "dilated past every row", TILES, layer(CONV, (1, 9, 4), noise(2, 2, 3, 4), dilation_h_factor=2, zero_point=5)


def sliding_cases():
    weights = noise(1, 3, 3, 10)
    for stride, padding, output_zero in itertools.product((1, 2), ("SAME", "VALID"), (-128, 20)):
        options = {"stride_h": stride, "stride_w": stride, "padding": padding, "output_zero": output_zero}
        for height, width, channels in ((3, 7, 10), (6, 8, 5)):  # with a stride of 2, an even side is padded once
            name = f"{height}x{width}x{channels} by {stride}, {padding}, around {output_zero}"
            layouts = SLIDING
            if stride == 2 and output_zero != -128:
                layouts = TAPS | STRANDS if channels == 5 and padding == "SAME" else TAPS
            yield name, layouts, layer(DEPTHWISE, (height, width, channels), weights, zero_point=-99, **options)
    for height in (1, 2, 5):  # only the middle row is ever in the input, or only two are
        graph = layer(DEPTHWISE, (height, 3, 10), weights, zero_point=127, dilation_h_factor=2)
        yield f"dilated over {height} rows", SLIDING, graph
    yield "rectified around 0", SLIDING, layer(DEPTHWISE, (3, 4, 10), weights, fused_activation_function="RELU")
    halving = {"stride_h": 2, "stride_w": 2, "output_zero": -128}
    for channels, layouts in ((24, SLIDING), (67, TAPS)):
        graph = layer(DEPTHWISE, (6, 6, channels), noise(1, 3, 3, channels), **halving)
        yield f"short rows of {channels} channels", layouts, graph
    yield "too narrow to slide", TAPS, layer(DEPTHWISE, (3, 2, 10), weights)
    yield "dilated across", TAPS, layer(DEPTHWISE, (3, 6, 10), weights, dilation_w_factor=2)
    yield "a stride of 3", TAPS, layer(DEPTHWISE, (3, 9, 10), weights, stride_w=3)


def strands_cases():
    offered = STRANDS | TAPS
    for width in (7, 8, 21, 33):  # a last tile that starts early, and a last strip that is shorter
        yield f"5x5 over {width} columns", offered, layer(DEPTHWISE, (6, width, 6), noise(1, 5, 5, 6), zero_point=-90)
    for taps in (7, 9, 12):  # strands of 4, 5 and 3
        yield f"one row of {taps} taps", offered, layer(DEPTHWISE, (1, 36, 5), noise(1, 1, taps, 5), zero_point=33)
    for stride, dilation, padding in ((2, 1, "SAME"), (3, 2, "VALID"), (1, 2, "SAME"), (2, 4, "SAME")):
        options = {"stride_w": stride, "dilation_w_factor": dilation, "dilation_h_factor": 2, "padding": padding}
        graph = layer(DEPTHWISE, (5, 19, 7), noise(1, 2, 4, 21), fused_activation_function="RELU6", **options)
        yield f"strands by {stride}, dilated by {dilation}", offered, graph
    yield "5x5 with a stride of 2", TAPS, layer(DEPTHWISE, (4, 14, 4), noise(1, 5, 5, 4), stride_w=2)
    yield "5x5 over 5 columns", TAPS, layer(DEPTHWISE, (4, 5, 4), noise(1, 5, 5, 4))
    yield "5x5 around 1", TAPS, layer(DEPTHWISE, (4, 8, 4), noise(1, 5, 5, 4), weight_zero=1)
    yield "5x5 shifted left", TAPS, layer(DEPTHWISE, (4, 8, 4), noise(1, 5, 5, 4) // 60, 1.5)


def weight_zero_cases():
    for zero, layouts in ((-128, DENSE), (-127, TILES), (127, TILES)):
        offsets = {"zero_point": 31, "weight_zero": zero}
        yield f"weights around {zero}", layouts, layer(CONV, (4, 9, 3), noise(5, 3, 3, 3), 2.0**-13, **offsets)
        yield f"taps around {zero}", SLIDING, layer(DEPTHWISE, (4, 5, 6), noise(1, 3, 3, 6), 2.0**-11, **offsets)
    yield "3 channels around 9", SLIDING, layer(DEPTHWISE, (4, 5, 3), noise(1, 3, 3, 3), weight_zero=9)
    for depth, layouts in ((1024, TILES), (1025, DENSE)):  # inputs of -128 add up to four halfwords of -32768
        weights = noise(3, 1, 1, depth) // 16 + 100
        yield f"totals of {depth}", layouts, layer(CONV, (1, 6, depth), weights, 2.0**-11, weight_zero=100, stride_w=2)
    for depth, layouts in ((258, TILES), (259, DENSE)):  # 128 * 254 * 258 is just under 2^23
        weights = np.full((2, 1, 1, depth), 127, np.int8)
        graph = layer(CONV, (1, 6, depth), weights, 2.0**-17, weight_zero=-127, stride_w=2)
        yield f"offset sums of {depth}", layouts, graph


KINDS = (shift_cases, weight_cases, shape_cases, widening_cases, sliding_cases, strands_cases, weight_zero_cases)
CASES = {name: (layouts, *case) for kind in KINDS for name, layouts, case in kind()}


@functools.cache
def trials(name):
    """One for each variant. The last are for a loader of the first release."""
    offered, graph, inputs = CASES[name]
    loaders = [None] if offered <= FIRST_RELEASE else [None, FIRST_RELEASE]
    plans = [
        random_plan(graph, ARMV7EM, 0, variant, layouts=layouts)
        for layouts in loaders
        for variant in range(variant_count(graph, ARMV7EM, layouts))
    ]
    return [Trial.of(plan, inputs, run(graph, inputs)) for plan in plans]


@pytest.mark.parametrize("name", CASES)
def test_layout_and_portable_twin(name):
    layouts, graph, _ = CASES[name]
    (lowered,) = lower(optimize(graph), ARMV7EM).layers
    assert {variant.layout for variant in lowered.variants} == layouts
    assert_right_on_host(trials(name))


def test_assembly():
    assert_right_in_qemu([trial for name in CASES for trial in trials(name)], "cortex-m4")


FUZZED = ["rows of 3", "rows of 14", "left shifts of 0.7", "multiplier, VALID", "clamped sum"]
FUZZED += ["3x7x10 by 2, SAME, around -128", "dilated over 2 rows", "5 rectified", "5x5 over 3"]
FUZZED += ["dilated neighbours", "a column of 3", "multiplier of 2"]
FUZZED += ["one row of 9 taps", "strands by 2, dilated by 1"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*FUZZED, "weights around 127", "weights around -128", "taps around 127"])
def test_damage_is_refused_or_harmless(name):
    one_of_each_layout = {frozenset(trial.image.layouts): trial.image for trial in reversed(trials(name))}
    for image in one_of_each_layout.values():
        assert fuzz_on_host(image, seed=5, count=3000) > 0


@pytest.mark.parametrize(
    ("side", "channels", "stride", "padding"),
    [
        (3, 16, 1, "SAME"),
        (3, 256, 1, "SAME"),
        (4, 64, 1, "SAME"),
        (5, 24, 1, "VALID"),
        (12, 24, 1, "VALID"),
        (6, 16, 2, "SAME"),
        (6, 128, 2, "SAME"),
        (5, 64, 2, "SAME"),
        (8, 64, 2, "SAME"),
        (16, 32, 2, "SAME"),
    ],
)
def test_a_3x3_depthwise_layer_gets_the_kernel_with_fewer_cycles(side, channels, stride, padding):
    options = {"stride_h": stride, "stride_w": stride, "padding": padding, "output_zero": -128}
    graph, _ = layer(DEPTHWISE, (side, side, channels), noise(1, 3, 3, channels), **options)
    inputs = [noise(1, side, side, channels)]
    cycles = {}
    for layout in SLIDING | TAPS:
        plan = Planner(graph, ARMV7EM, PlanRequest(layouts=frozenset({layout}))).default()
        result = run_in_unicorn(write_image(plan), CORES["cortex-m4"], inputs, count=True)
        assert_same_outputs(result.outputs, run(graph, inputs))
        cycles[layout] = result.count.cycles
    (chosen,) = Planner(graph, ARMV7EM).default().layouts
    assert cycles[chosen] <= 1.01 * min(cycles.values())


def test_a_loader_of_the_first_release_gets_its_own_depthwise_layout():
    _, graph, _ = CASES["taps around 127"]
    plan = Planner(graph, ARMV7EM, PlanRequest(layouts=FIRST_RELEASE)).default()
    assert {planned.variant.layout for planned in plan.layers} == TAPS


@pytest.mark.parametrize("layout", sorted(TAPS | STRANDS))
def test_an_output_over_the_list_of_taps_is_refused(layout):
    _, graph, inputs = CASES["5x5 over 8 columns"]
    plan = Planner(graph, ARMV7EM, PlanRequest(layouts=frozenset({layout}))).default()
    assert plan.layouts == {layout}
    moved = replace(plan.layers[0], scratch=plan.placements[plan.graph.outputs[0]].offset)
    image = write_image(replace(plan, layers=(moved,), arena_bytes=plan.arena_bytes + moved.variant.scratch_bytes))
    with pytest.raises(HostFailure, match="refused"):
        run_on_host(image, inputs)


def test_an_input_right_after_the_scratch_is_not_taken_for_padding():
    graph, inputs = layer(DEPTHWISE, (4, 5, 2), noise(1, 3, 3, 4), padding="VALID")
    plan = Planner(graph, ARMV7EM, PlanRequest(layouts=frozenset(TAPS))).default()
    (planned,) = plan.layers
    source = plan.graph.inputs[0]
    start = plan.arena_bytes + planned.variant.scratch_bytes
    plan = replace(
        plan,
        layers=(replace(planned, scratch=plan.arena_bytes),),
        placements={**plan.placements, source: replace(plan.placements[source], offset=start)},
        arena_bytes=start + source.nbytes,
    )
    assert_same_outputs(run_on_host(write_image(plan), inputs), run(graph, inputs))


@pytest.mark.parametrize("page_bytes", [0, 64])
def test_sliding_and_strands_in_chains_and_pages(page_bytes):
    """Rings wrap within a window, an output overlaps its input, and a step has only some of the blocks."""
    b = RandomBuilder(np.random.default_rng(0))
    options = {"padding": "SAME", "stride_h": 1, "stride_w": 1, "fused_activation_function": "RELU6"}
    x = b.source((1, 9, 20, 5), "int8", (0.05, 3))
    for shape, multiplier in (((1, 5, 5, 5), 1), ((1, 3, 3, 10), 2), ((1, 2, 6, 30), 3), ((1, 3, 3, 30), 1)):
        x = add_filter(b, DEPTHWISE, x, shape, depth_multiplier=multiplier, **options)
    graph = b.graph()
    inputs = [noise(1, 9, 20, 5)]
    plans = [random_plan(graph, ARMV7EM, seed, page_bytes=page_bytes) for seed in range(8)]
    assert frozenset().union(*(plan.layouts for plan in plans)) >= SLIDING | STRANDS
    for plan in plans:
        assert_runs_like_reference(plan, graph, inputs)
