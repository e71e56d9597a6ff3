"""Trees choose the leaves that onnxruntime chooses, and give its sums to the bit: on the host, on cores and paged."""

import numpy as np
import pytest
from onnx import helper

from packager.errors import InputError
from packager.formats.onnx.trees import MODES
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.plan.request import PlanRequest
from packager.reference.execute import run
from packager.target.cores import CORES
from packager.target.instruction_sets import PORTABLE
from tests.onnx.models import graph_of, run_in_onnxruntime
from tests.scikit_learn.trees import Branch, as_ensemble, as_regressor, edge_rows, model_of, random_tree
from tests.support.bare import run_many_in_qemu
from tests.support.host import fuzz_on_host, run_on_host

OLD_MODES = MODES[:-1]


def forest(seed, modes=OLD_MODES, write=as_regressor, **attributes):
    random = np.random.default_rng(seed)
    targets = 1 + seed % 3
    trees = [random_tree(random, modes, 5, targets) for _ in range(8)]
    if write is as_ensemble:
        trees = [tree for tree in trees if isinstance(tree, Branch)]
    return write(trees, targets, **attributes), edge_rows(random, 60)


def image_of(graph, isa=PORTABLE, page_bytes=0):
    return write_image(Planner(graph, isa, PlanRequest(page_bytes)).default())


def assert_same_bits(model, rows, expected):
    graph = graph_of(model)
    np.testing.assert_array_equal(run(graph, [rows]), expected)
    np.testing.assert_array_equal(run_on_host(image_of(graph), [rows]), expected)


@pytest.mark.parametrize("seed", range(12))
def test_the_older_operator_with_every_test(seed):
    model, rows = forest(seed)
    assert_same_bits(model, rows, run_in_onnxruntime(model, [rows]))


@pytest.mark.parametrize("mode", OLD_MODES)
def test_the_older_operator_with_one_test_throughout(mode):
    """onnxruntime has other code for that."""
    model, rows = forest(3, [mode], aggregate_function="AVERAGE", base_values=[0.5])
    graph = graph_of(model)
    np.testing.assert_array_equal(run(graph, [rows]), run_in_onnxruntime(model, [rows]))


@pytest.mark.parametrize("seed", range(12))
def test_the_operator_of_opset_5(seed):
    has_sets = seed % 2
    model, rows = forest(seed, MODES if has_sets else OLD_MODES, as_ensemble)
    if has_sets:  # onnxruntime takes some fractions for the whole number below them, against the specification
        rows = np.trunc(rows)
    assert_same_bits(model, rows, run_in_onnxruntime(model, [rows]))


def test_its_average():
    model, rows = forest(2, OLD_MODES, as_ensemble, aggregate_function=0)
    np.testing.assert_array_equal(run(graph_of(model), [rows]), run_in_onnxruntime(model, [rows]))


def test_its_transforms_are_refused():
    with pytest.raises(InputError, match="number them differently"):
        graph_of(forest(2, OLD_MODES, as_ensemble, post_transform=1)[0])


@pytest.mark.parametrize("transform", ["LOGISTIC", "SOFTMAX"])
def test_the_transforms_of_the_older_operator(transform):
    model, rows = forest(2, post_transform=transform)
    np.testing.assert_allclose(run(graph_of(model), [rows]), run_in_onnxruntime(model, [rows]), atol=1e-6)


@pytest.mark.parametrize("mode", OLD_MODES)
def test_a_threshold_in_double_is_not_rounded_to_the_nearest_float(mode):
    limits = [0.1, -0.1, 0.7, 1e300, -1e300, 1e-50, -1e-50, np.nan]
    trees = [Branch(mode, 0, [limit], 0, (index, 1.0), (index, 2.0)) for index, limit in enumerate(limits)]
    model = as_ensemble(trees, len(trees), np.float64)
    near = np.float32([0.1, -0.1, 0.7, 0, np.inf, -np.inf])
    rows = np.concatenate([near, np.nextafter(near, np.float32(1)), np.nextafter(near, np.float32(-1))]).repeat(4)
    rows = rows.reshape(-1, 4)
    assert_same_bits(model, rows, run_in_onnxruntime(model, [rows.astype(np.float64)]))


@pytest.mark.parametrize("page_bytes", [8, 40, 256])
def test_a_page_may_end_anywhere(page_bytes):
    model, rows = forest(5)
    image = image_of(graph_of(model), page_bytes=page_bytes)
    np.testing.assert_array_equal(run_on_host(image, [rows], page_bytes=page_bytes), run_in_onnxruntime(model, [rows]))


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "rv32imc"])
def test_on_the_cores(core):
    cases = [forest(seed) for seed in range(3)]
    jobs = [(image_of(graph_of(model), CORES[core].isa), [rows]) for model, rows in cases]
    for result, (model, rows) in zip(run_many_in_qemu(jobs, core), cases, strict=True):
        np.testing.assert_array_equal(result.outputs, run_in_onnxruntime(model, [rows]))


def test_trees_that_add_nothing_give_zeros():
    rows = edge_rows(np.random.default_rng(0), 2)
    assert_same_bits(as_regressor([(0, 0.0)], 1), rows, np.zeros((1, 2, 1)))


def test_a_leaf_that_a_tree_has_already_takes_no_more_room():
    def full_tree(depth, first):
        if depth == 0:
            return first % 3, 1.0
        return Branch("BRANCH_LEQ", 0, [float(first)], 0, *(full_tree(depth - 1, 2 * first + side) for side in (0, 1)))

    (layer,) = Planner(graph_of(as_regressor([full_tree(8, 1)], 3)), PORTABLE).default().layers
    branches = 255
    pairs_of_leaves = 128
    assert layer.variant.block_count <= branches + pairs_of_leaves + 3


def imputer(missing):
    fillings = [1.0, 2.0, 3.0, 4.0]
    node = helper.make_node(
        "Imputer", ["x"], ["y"], domain="ai.onnx.ml", imputed_value_floats=fillings, replaced_value_float=missing
    )
    return model_of(node, 1)


@pytest.mark.parametrize("missing", [np.nan, 0.0, -1.0])
def test_missing_values_are_filled(missing):
    rows = edge_rows(np.random.default_rng(0), 60)
    assert_same_bits(imputer(missing), rows, run_in_onnxruntime(imputer(missing), [rows]))


@pytest.mark.parametrize("page_bytes", [0, 24])
def test_a_damaged_image_is_refused_or_harmless(page_bytes):
    for model in (forest(2)[0], imputer(np.nan)):
        assert fuzz_on_host(image_of(graph_of(model), page_bytes=page_bytes), seed=1, count=1500) > 0


STUMP = Branch("BRANCH_LEQ", 0, [0.0], 0, (0, 1.0), (0, 2.0))


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "in a circle"),
        ({"nodes_truenodeids": [7, 0, 0]}, "does not exist"),
        ({"nodes_featureids": [4, 0, 0]}, "features that exist"),
        ({"target_ids": [0, 1]}, "results that exist"),
        ({"target_weights": [1.0, np.inf]}, "finite weights"),
        ({"nodes_values": [1.0]}, "differ in length"),
        ({"aggregate_function": "MAX"}, "aggregate_function='MAX'"),
        ({"post_transform": "PROBIT"}, "post_transform='PROBIT'"),
    ],
)
def test_refusals(attributes, words):
    with pytest.raises(InputError, match=words):
        graph_of(as_regressor([STUMP], 1, **attributes))


def test_trees_that_share_their_nodes_count_each_use(monkeypatch):
    monkeypatch.setattr("packager.formats.onnx.trees.MAX_TREE_NODES", 100)
    model = as_ensemble([STUMP], 1)
    (roots,) = (each for each in model.graph.node[0].attribute if each.name == "tree_roots")
    roots.ints.extend([0] * 100)
    with pytest.raises(InputError, match="nodes in its trees"):
        graph_of(model)


def test_a_tree_may_be_as_deep_as_it_has_branches():
    tree = (0, -1.0)
    for depth in reversed(range(3000)):
        tree = Branch("BRANCH_LEQ", 0, [float(depth)], 0, (0, float(depth)), tree)
    rows = np.float32([[2998.5, 0, 0, 0], [5000, 0, 0, 0]])
    assert_same_bits(as_regressor([tree], 1), rows, [[[2999], [-1]]])
