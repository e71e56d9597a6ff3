"""RECURRENT's initial and final states, and its mask."""

import numpy as np
import pytest

from packager.formats.tflite.writer import write_tflite
from packager.graph.model import Graph
from packager.graph.operators.recurrent import GATES
from packager.image.writer import write_image
from packager.quantize.batched import trace
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.instruction_sets import PORTABLE
from tests.recurrent.cells import kinds, random_inputs, recurrent_graph, with_while
from tests.support.graphs import assert_same_outputs
from tests.support.host import fuzz_on_host
from tests.support.oracles import run_in_litert
from tests.support.plans import assert_runs_like_reference, random_plan


@pytest.mark.parametrize("cell", GATES)
def test_two_halves_that_pass_the_states_on_equal_the_whole(cell):
    whole = recurrent_graph(cell, steps=6)
    half = recurrent_graph(cell, steps=3, takes_states=True, return_state=True)
    x, *states = random_inputs(half)
    x = np.concatenate([x, -x], axis=1)
    _, *states = run(half, [x[:, :3], *map(np.zeros_like, states)])
    assert_same_outputs(run(half, [x[:, 3:], *states])[:1], run(whole, [x]))


@pytest.mark.parametrize("cell", GATES)
@pytest.mark.parametrize("seed", range(5))
def test_the_device_and_the_quantizer_compute_the_same(cell, seed):
    flags = np.random.default_rng(seed).integers(2, size=3).astype(bool).tolist()
    options = dict(zip(("go_backwards", "return_sequences", "reset_after"), flags, strict=True))
    graph = recurrent_graph(cell, takes_states=seed > 0, return_state=seed != 1, seed=seed, **options)
    inputs = random_inputs(graph)
    assert_runs_like_reference(random_plan(prepare(graph), PORTABLE, seed), graph, inputs)
    stacks = dict(trace(graph, inputs))
    assert_same_outputs([stacks[tensor][:, 0] for tensor in graph.outputs], run(graph, inputs))


@pytest.mark.parametrize(("read", "sequences"), [([0], True), ([1], True), ([0, 1], False)])
def test_states_that_make_no_difference_are_dropped(read, sequences):
    full = recurrent_graph("lstm", takes_states=True, return_state=True, return_sequences=sequences)
    for state in full.inputs[1:]:
        state.data = np.zeros(state.shape, np.float32)
    graph = Graph(full.inputs[:1], [full.outputs[index] for index in read], full.operators)
    prepared = prepare(graph)
    assert (len(prepared.operators[0].operands), len(prepared.operators[0].outputs)) == (5, 1)
    assert_same_outputs(run(prepared, random_inputs(graph)), run(graph, random_inputs(graph)))


@pytest.mark.parametrize("cell", GATES)
@pytest.mark.parametrize("seed", range(8))
def test_a_mask_works_as_in_a_scan_on_the_device_and_in_a_loop(cell, seed):
    names = ("go_backwards", "return_sequences", "zero_output_for_mask", "return_state")
    random = np.random.default_rng([seed, len(cell)])
    options = {name: bool(random.integers(2)) for name in names}
    graph = recurrent_graph(cell, masked=True, steps=7, seed=seed, **options)
    inputs = random_inputs(graph, count=6)  # as integers, about two thirds of the mask are zero
    expected = run(graph, inputs)
    looped = with_while(graph)
    assert_same_outputs(run_in_litert(write_tflite(looped), inputs), expected)
    recognised = prepare(looped)
    assert kinds(recognised) == ["CAST", "CAST", "RECURRENT"]
    assert_same_outputs(run(recognised, inputs), expected)

    plan = random_plan(prepare(graph), PORTABLE, seed)
    assert_runs_like_reference(plan, graph, inputs)
    assert fuzz_on_host(write_image(plan), seed, 200) > 0
