"""A transposed convolution as one convolution for each phase gives the reference's bits, whatever runs the phases."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest

from packager.graph.cells import emit_scan
from packager.graph.emitter import Emitter
from packager.graph.model import Quantization
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.reference.execute import run
from packager.target.cores import CORES
from packager.target.instruction_sets import ARMV7EM
from packager.toolchain.loader_kernels import FIRST_LAYOUTS
from tests.support.graphs import GraphBuilder, assert_same_outputs
from tests.support.host import fuzz_on_host, run_on_host
from tests.support.plans import random_plan, variant_count
from tests.support.single_layers import noise
from tests.support.trials import Trial, assert_right_in_qemu, assert_right_on_host

ARM_AND_RISC_V = ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"]


def upsampler(size, window, strides, padding="SAME", *, dtype="int8", channels=(5, 3), weights=noise):
    """It gives an output of this size, which a pool then reads, so that it may be a ring. With samples for it."""
    inputs, outputs = channels
    lost = np.subtract(window, 1) if padding == "VALID" else 0
    source_shape = (*-((lost - np.array(size)) // strides), inputs)
    zero_point = 11 if dtype == "int8" else 0
    scales = Quantization(np.linspace(0.001, 0.003, outputs, dtype=np.float32), np.zeros(outputs, np.int64))
    b = GraphBuilder()
    operands = [
        b.input((1, *source_shape), dtype, (1.0, zero_point)),
        b.constant(weights(outputs, *window, inputs), "int8", scales),
        b.constant(noise(outputs), "int32" if dtype == "int8" else "int64", scales),
        b.constant([1, *size, outputs]),
    ]
    large = b.add("TRANSPOSE_CONV", operands, padding=padding, stride_h=strides[0], stride_w=strides[1])
    b.add("AVERAGE_POOL_2D", [large], padding="SAME", stride_h=1, stride_w=1, filter_height=2, filter_width=1)
    limits = np.iinfo(dtype)
    return b.graph(), [np.random.default_rng(size).integers(limits.min, limits.max + 1, (2, *source_shape), dtype)]


def geometries():
    """Windows smaller and larger than the stride, on outputs that the stride divides and does not."""
    for taps, stride, padding in itertools.product((1, 2, 3, 4, 5), (1, 2, 3), ("SAME", "VALID")):
        yield (6 + stride, 6 + taps), (taps, 6 - taps), (stride, 4 - stride), padding
    yield (7, 7), (2, 2), (2, 2), "SAME"
    yield (1, 40), (1, 8), (1, 4), "SAME"
    yield (20, 28), (3, 3), (2, 2), "SAME"


@functools.cache
def trials(core):
    """The variants take turns."""
    isa = CORES[core].isa
    found = []
    for seed, geometry in enumerate(geometries()):
        dtype = "int16" if seed % 4 == 3 else "int8"
        graph, inputs = upsampler(*geometry, dtype=dtype, channels=[(5, 3), (8, 4), (1, 9)][seed % 3])
        phased_variants = variant_count(graph, isa) - 1
        plan = random_plan(graph, isa, seed, variant=seed // 3 % phased_variants)
        assert "phases" in plan.layouts
        found.append(Trial.of(plan, inputs, run(graph, inputs)))
    return found


@pytest.mark.slow
@pytest.mark.parametrize("core", ARM_AND_RISC_V)
def test_in_portable_c(core):
    assert_right_on_host(trials(core))


@pytest.mark.slow
@pytest.mark.parametrize("core", ARM_AND_RISC_V)
def test_results_and_stack_on_cores(core):
    assert_right_in_qemu(trials(core), core, checks_stack=True)


@pytest.mark.parametrize("core", ARM_AND_RISC_V)
def test_damaged_images_are_refused_or_harmless(core):
    for trial in trials(core)[2:12:3]:
        assert fuzz_on_host(trial.image, seed=4, count=400) > 0


def test_inside_a_packed_layer():
    graph, inputs = upsampler((8, 8), (3, 3), (2, 2), channels=(32, 8), weights=lambda *shape: noise(*shape) // 64)
    plan = random_plan(graph, ARMV7EM, seed=0, variant=0, codec="packed_codes")
    assert {"packed_codes", "phases"} <= plan.layouts
    assert_same_outputs(run_on_host(write_image(plan), inputs), run(graph, inputs))


def test_a_scan_does_without():
    """Its inner layers may run no others."""
    step, (rows,) = upsampler((4, 4), (2, 2), (2, 2), channels=(16, 8))
    (row,) = step.inputs
    sequence = replace(row, shape=(1, 2, *row.shape[1:]))
    emitter = Emitter("loop")
    results = emit_scan(emitter, step, steps=2, sequences=[sequence], states=[], histories=1)
    graph = emitter.graph([sequence], results)
    plan = Planner(graph, ARMV7EM).fastest()
    assert plan.layouts == {"scan", "integer_filter", "pool"}
    inputs = [rows[np.newaxis]]
    assert_same_outputs(run_on_host(write_image(plan), inputs), run(graph, inputs))


def test_it_is_the_default_and_the_first_loader_does_without():
    graph, _ = upsampler((16, 16), (3, 3), (2, 2), channels=(16, 8))
    assert "phases" in Planner(graph, ARMV7EM).default().layouts
    assert Planner(graph, ARMV7EM, PlanRequest(layouts=FIRST_LAYOUTS)).default().layouts == {"integer_filter", "pool"}


def test_a_stride_past_the_output_takes_the_plain_layout():
    graph, _ = upsampler((2, 8), (3, 3), (3, 2))
    assert "phases" not in Planner(graph, ARMV7EM).possible_layouts()
