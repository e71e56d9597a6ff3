"""SCAN on the device."""

import numpy as np
import pytest

from packager.graph.cells import emit_scan
from packager.graph.emitter import Emitter
from packager.graph.model import Graph, Tensor
from packager.image import schema
from packager.image.schema import ImageField, ImageType
from packager.image.writer import write_image
from packager.plan.layouts.recurrent import INNER_LAYER, INNER_OPERAND, INNER_TYPES
from packager.plan.planner import Planner
from packager.quantize.batched import trace
from packager.reference.execute import run
from packager.simplify.prepare import prepare
from packager.target.cores import CORES
from packager.target.instruction_sets import PORTABLE
from packager.toolchain.footprint import stack_bytes
from tests.recurrent.cells import random_inputs, scan_graph
from tests.support.bare import run_in_unicorn
from tests.support.graphs import assert_same_outputs, random_case
from tests.support.host import fuzz_on_host
from tests.support.plans import ISAS, assert_runs_like_reference, random_plan


@pytest.mark.parametrize("seed", range(12))
def test_a_masked_cell_runs_whole_or_streamed_and_survives_damage(seed):
    random = np.random.default_rng(seed)
    flags = {name: bool(random.integers(2)) for name in ("return_sequences", "zero_output_for_mask", "takes_states")}
    reads = (0, 1) if seed % 4 == 0 else (0,)
    cell = ("lstm", "gru", "simple")[seed % 3]
    graph = scan_graph(cell, masked=True, reads=reads, go_backwards=seed % 5 == 0, steps=1 + seed, seed=seed, **flags)
    inputs = random_inputs(graph)
    plan = random_plan(prepare(graph), PORTABLE, seed, page_bytes=4096 if seed % 2 else 0)
    assert_runs_like_reference(plan, graph, inputs)
    assert fuzz_on_host(write_image(plan), seed, 500) > 0

    stacks = dict(trace(graph, inputs))
    assert_same_outputs([stacks[tensor][:, 0] for tensor in graph.outputs], run(graph, inputs))


def repeated(step, steps=3):
    """A SCAN that runs a graph on each row of its inputs."""
    emitter = Emitter("scan")
    sequences = [Tensor(row.name, (1, steps, row.size), row.dtype, row.quantization) for row in step.inputs]
    results = emit_scan(emitter, step, steps=steps, sequences=sequences, states=[], histories=len(step.outputs))
    return emitter.graph(sequences, results)


@pytest.mark.parametrize("kind", ["FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "ADD", "MUL", "SOFTMAX", "SPLIT"])
@pytest.mark.parametrize("isa", ISAS, ids=lambda isa: isa.name)
def test_inner_layers_may_have_any_layout(kind, isa):
    case = random_case(f"{kind}-int8", seed=len(isa.name))
    graph = repeated(prepare(case.graph))
    inputs = [samples.reshape(tensor.shape) for samples, tensor in zip(case.inputs, graph.inputs, strict=True)]
    by_row = run(case.graph, case.inputs)
    assert_same_outputs(run(graph, inputs), [rows.reshape(1, 3, -1) for rows in by_row])
    assert_runs_like_reference(Planner(graph, isa).default(), graph, inputs)


def test_states_that_change_places_do_so_at_once():
    first, second, row = (Tensor(name, (1, 2), "float32") for name in ("first", "second", "row"))
    step = prepare(Graph([row, first, second], [second, first, first], []))
    inputs = [Tensor("x", (1, 3, 2), "float32"), Tensor("a", (1, 2), "float32"), Tensor("b", (1, 2), "float32")]
    emitter = Emitter("scan")
    graph = emitter.graph(
        inputs, emit_scan(emitter, step, steps=3, sequences=inputs[:1], states=inputs[1:], histories=1)
    )
    x, a, b = random_inputs(graph)
    assert_same_outputs(run(graph, [x, a, b]), [np.stack([a, b, a], axis=1)])
    assert_runs_like_reference(Planner(graph, PORTABLE).default(), graph, [x, a, b])


@pytest.mark.slow
def test_the_image_does_not_grow_with_the_steps_and_the_sequence_can_stream():
    short, long = (prepare(scan_graph("lstm", masked=True, return_sequences=True, steps=n)) for n in (20, 2000))
    sizes = [len(write_image(Planner(graph, PORTABLE).fastest()).data) for graph in (short, long)]
    assert abs(sizes[1] - sizes[0]) <= 64
    assert Planner(long, PORTABLE).smallest().arena_bytes < 1.3 * long.outputs[0].nbytes


@pytest.mark.slow
@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m0plus", "rv32imc"])
def test_it_runs_on_each_core_within_its_bound_on_the_stack(core):
    graph = prepare(scan_graph("gru", masked=True, return_sequences=True))
    image = write_image(Planner(graph, CORES[core].isa).default())
    inputs = random_inputs(graph)
    result = run_in_unicorn(image, core, inputs, count=True, expected=run(graph, inputs), trimmed=True)
    without_the_scan = stack_bytes(CORES[core], image.layouts - {"scan"})
    assert without_the_scan < stack_bytes(CORES[core], image.layouts) >= result.count.stack_used


def test_inner_records_are_those_of_the_image():
    layer = np.frombuffer(INNER_LAYER.pack(*range(1, 19)), schema.FIELD_TYPES[ImageField.LAYERS])[0]
    memory = ("constants", "block_bytes", "block_count", "scratch", "scratch_bytes")
    counts = ("rows", "param_count", "output_count", "input_count", "layout")
    assert [*(layer[name] for name in memory), *layer["window"], *(layer[name] for name in counts)] == [*range(1, 19)]
    operand = np.frombuffer(INNER_OPERAND.pack(*range(7)), schema.FIELD_TYPES[ImageField.OPERANDS])[0]
    assert operand.dtype.names == ("offset", "channels", "height", "width", "ring_rows", "type", "constant")
    assert operand.tolist() == tuple(range(7))
    assert [ImageType[name.upper()] for name in INNER_TYPES] == [*range(len(ImageType))]
