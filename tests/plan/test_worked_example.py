"""The figures in docs/planning.md are the planner's own."""

import numpy as np
import pytest

from packager.plan.planner import Planner
from packager.target.instruction_sets import ARMV7EM
from tests.support.command import ROOT
from tests.support.graphs.cases import RandomBuilder
from tests.support.networks import add_filter

REMEDY = "put this line in docs/planning.md"
PAGE = (ROOT / "docs" / "planning.md").read_text("utf-8")


@pytest.fixture(scope="module")
def planner():
    b = RandomBuilder(np.random.default_rng(0))
    options = {"padding": "SAME", "stride_h": 1, "stride_w": 1, "fused_activation_function": "NONE"}
    wide = add_filter(b, "CONV_2D", b.source((1, 8, 16, 4), "int8", (0.05, 0)), (32, 1, 1, 4), **options)
    filtered = add_filter(b, "DEPTHWISE_CONV_2D", wide, (1, 3, 3, 32), depth_multiplier=1, **options)
    add_filter(b, "CONV_2D", filtered, (4, 1, 1, 32), **options)
    return Planner(b.graph(), ARMV7EM)


def test_plans_are_as_listed(planner):
    plans = planner.trade_off()
    for plan in plans:
        assert f"| {plan.arena_bytes:,} | {int(plan.cost):,} |" in PAGE, REMEDY
    assert planner.default() is plans[0]


def test_rows_are_as_pictured(planner):
    plan = planner.smallest()
    (loop,) = plan.loops
    for index, planned in enumerate(plan.layers):
        rows = [planned.pace.progress(iteration) for iteration in range(loop.iterations)]
        cells = [str(row) if 0 <= row < planned.layer.rows else "." for row in rows]
        assert f"layer {index}     {'  '.join(cells)}\n" in PAGE, REMEDY


def test_buffers_lie_as_listed(planner):
    for placement in planner.smallest().placements.values():
        assert f"| {placement.offset:,} | {placement.offset + placement.nbytes:,} |" in PAGE, REMEDY
