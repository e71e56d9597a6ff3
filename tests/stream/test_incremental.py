"""How much a stream computes for a result. That it computes the right thing is in test_same_as_windows.py."""

import pytest

from packager.deploy.loader.way import LoaderWay
from packager.fit.verdict import Budget
from packager.graph.operators import macs
from packager.simplify.optimize import optimize
from packager.simplify.prepare import prepare
from packager.stream.graphs import streamed
from packager.stream.incremental import incremental_form
from packager.target.catalog import load_target
from tests.stream.models import SequenceBuilder, gesture_case

STEPS = 64


def rows_computed(b, hop):
    """By all the runs of each convolution, in order. None where only the window is kept."""
    form = incremental_form(optimize(streamed(prepare(b.graph()), hop)))
    if form is None:
        return None
    rows = {}
    for op in form.operators:
        if op.kind.endswith("CONV_2D"):
            rows[op.name] = rows.get(op.name, 0) + op.output.shape[b.time_axis]
    return list(rows.values())


@pytest.fixture(params=[("int8", 1), ("int8", 2), ("float32", 2)], ids=str)
def b(request):
    return SequenceBuilder(0, *request.param)


def test_valid_convolutions_compute_only_the_new_rows(b):
    x = b.convolution(b.window(STEPS, 3), taps=5)
    b.dense(b.convolution(b.convolution(x, dilation=3, depthwise=True), taps=1))
    assert rows_computed(b, hop=3) == [3, 3, 3]


@pytest.mark.parametrize(("hop", "rows"), [(4, [2, 1]), (8, [4, 2]), (2, [1, 13]), (3, None)])
def test_strides_and_pools_pass_it_on_as_far_as_they_divide_the_hop(b, hop, rows):
    b.dense(b.convolution(b.pool(b.convolution(b.window(STEPS, 3), stride=2))))
    assert rows_computed(b, hop) == rows


def test_causal_convolutions_before_the_last_step_compute_no_edge(b):
    x = b.window(STEPS, 3)
    for dilation in (1, 2, 4):
        x = b.add("ADD", [x, b.convolution(x, 3, "CAUSAL", dilation=dilation, channels=3)], quantization=b.encoding())
    b.dense(b.crop(x, STEPS - 1, 1))
    assert rows_computed(b, hop=1) == [1, 1, 1]


@pytest.mark.parametrize("padding", ["SAME", "CAUSAL"])
def test_padding_adds_the_rows_on_its_edges(b, padding):
    b.dense(b.convolution(b.convolution(b.window(STEPS, 3), 3, padding), 3, padding))
    assert rows_computed(b, hop=1) == [1 + 2, 1 + 4]


def test_a_constant_that_differs_from_step_to_step_ends_it(b):
    x = b.convolution(b.window(STEPS, 3))
    b.dense(b.convolution(b.scaled(x, x.shape)))
    assert rows_computed(b, hop=1) == [1, 60]


def test_under_a_tight_budget_only_the_window_is_kept():
    graph = gesture_case(hop=2, padding="SAME", steps=128, channels=32).stream
    way = LoaderWay(load_target("generic-m4"))
    roomy = way.assess(graph, Budget())
    tight = way.assess(graph, Budget(ram=roomy.ram_bytes * 2 // 3))
    assert tight.fits
    plans = (roomy.deployable.plan, tight.deployable.plan)
    assert [sum(op.kind == "SLIDE" for op in plan.graph.operators) > 1 for plan in plans] == [True, False]
    assert sum(map(macs, plans[0].graph.operators)) * 4 < sum(map(macs, plans[1].graph.operators))
