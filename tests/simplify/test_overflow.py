"""A scaling is not folded into constants that float32 could not hold."""

import numpy as np
import pytest

from packager.graph.model import Graph
from packager.reference.execute import run
from packager.simplify.fuse import fuse
from packager.simplify.prepare import prepare
from tests.samples.models import Tiny, constant

LARGE = 1e30


def dense(net, source, name):
    return net.dense(source, [[LARGE, 0], [0, LARGE]], name)


def scaling(net, source, name):
    return net.add("MUL", [source, constant(f"{name}/by", np.float32([LARGE, LARGE]))], name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("first", "second"), [(dense, scaling), (scaling, dense), (scaling, scaling)])
def test_small_inputs_keep_their_finite_results(first, second):
    net = Tiny(2)
    output = second(net, first(net, net.x, "first"), "second")
    fused = fuse(prepare(Graph([net.x], [output], net.operators)))
    (results,) = run(fused, [np.float32([[1 / LARGE, 0]])])
    np.testing.assert_allclose(results, [[LARGE, 0]], rtol=1e-5)
