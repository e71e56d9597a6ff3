"""A 1D layer takes longer as a column than as a row. The planner chooses between the two, so it must know how much."""

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.target.cores import CORES
from tests.support.bare import run_many_in_qemu
from tests.support.graphs.cases import RandomBuilder
from tests.support.plans import random_plan
from tests.support.single_layers import CONV, layer, noise


def along(as_column, extent):
    """A height and a width."""
    return (extent, 1) if as_column else (1, extent)


def convolution(as_column, factors):
    weights = noise(8, *along(as_column, 5), 6)
    return layer(CONV, (*along(as_column, 50), 6), weights, factors, padding="VALID")


def pool(as_column, kind, dtype):
    b = RandomBuilder(np.random.default_rng(0))
    shape = (1, *along(as_column, 46), 8)
    height, width = along(as_column, 2)
    source = b.source(shape, dtype, None if dtype == "float32" else (0.03, 0))
    b.add(kind, [source], padding="VALID", filter_height=height, filter_width=width, stride_h=height, stride_w=width)
    return b.graph(), [b.values((1, *shape), dtype)]


LAYERS = {
    "convolution": lambda as_column: convolution(as_column, factors=None),
    "convolution that shifts left": lambda as_column: convolution(as_column, factors=1.5),
    "int8 maximum": lambda as_column: pool(as_column, "MAX_POOL_2D", "int8"),
    "int8 average": lambda as_column: pool(as_column, "AVERAGE_POOL_2D", "int8"),
    "int16 maximum": lambda as_column: pool(as_column, "MAX_POOL_2D", "int16"),
    "float maximum": lambda as_column: pool(as_column, "MAX_POOL_2D", "float32"),
}


@pytest.mark.slow
@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"])
def test_rows_and_columns_are_estimated_near_their_counts(core):
    cases = {(name, as_column): make(as_column) for name, make in LAYERS.items() for as_column in (False, True)}
    plans = {key: random_plan(graph, CORES[core].isa, seed=0, variant=0) for key, (graph, _) in cases.items()}
    jobs = [(write_image(plans[key]), inputs) for key, (_, inputs) in cases.items()]
    results = run_many_in_qemu(jobs, core, count=True)
    counts = {key: result.count.instructions for key, result in zip(cases, results, strict=True)}
    assert {key: plan.cost for key, plan in plans.items()} == pytest.approx(counts, rel=0.12)
