"""Decision trees, forests and boosted trees.

TreeEnsembleRegressor and TreeEnsembleClassifier list all nodes, each named by a tree's id and its own, and then the
leaves' weights under those names. TreeEnsemble, which replaces both, lists branches and leaves apart, by position.
"""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.classes import best_class, stated_classes
from packager.formats.onnx.elementwise import apply
from packager.formats.onnx.node import OnnxNode, require
from packager.formats.onnx.operators.ml_features import feature_rows
from packager.formats.onnx.operators.ml_linear import TRANSFORM_LIMITS, stated_transform, transformed
from packager.formats.onnx.operators.registry import converts
from packager.formats.onnx.trees import MODES, FileBranch, FileLeaf, FileNode, check_node_count, tree_tables
from packager.graph.model import Tensor
from packager.graph.operators.tabular import MOST_FEATURES_AND_TARGETS

_NODES = (
    "nodes_treeids nodes_nodeids nodes_featureids nodes_modes nodes_values nodes_values_as_tensor nodes_truenodeids "
    "nodes_falsenodeids nodes_missing_value_tracks_true nodes_hitrates nodes_hitrates_as_tensor "
    "base_values base_values_as_tensor post_transform"
)
_AGGREGATE_LIMITS = "The aggregate_function must be SUM or AVERAGE."
_AGGREGATES = {0: "AVERAGE", 1: "SUM"}  # by their numbers in TreeEnsemble


def _weight_attributes(prefix: str) -> str:
    return " ".join(f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights", "weights_as_tensor"))


def _reals(node: OnnxNode, name: str) -> list[float]:
    """Floats, or a tensor that may hold doubles."""
    as_tensor = f"{name}_as_tensor"
    return _tensor_values(node, as_tensor) if as_tensor in node.attributes else node.numbers(name, [])


def _tensor_values(node: OnnxNode, name: str) -> list[Any]:
    return node.constants.read(node.attribute(name, "TENSOR"), keeps_doubles=True).ravel().tolist()


def _side_by_side(*columns: Sequence[Any]) -> "zip[tuple[Any, ...]]":
    require(len(set(map(len, columns))) == 1, "the lists that describe its trees differ in length")
    return zip(*columns, strict=True)


def _indices(node: OnnxNode, name: str) -> list[int]:
    """Of features or targets."""
    indices = node.integers(name)
    are_possible = min(indices, default=0) >= 0 and max(indices, default=0) < MOST_FEATURES_AND_TARGETS
    require(are_possible, f"its {name} must lie between 0 and {MOST_FEATURES_AND_TARGETS - 1:,}")
    return indices


def _nan_is_true(node: OnnxNode, count: int) -> list[int]:
    return node.integers("nodes_missing_value_tracks_true", []) or [0] * count


def _named_nodes(node: OnnxNode, prefix: str, targets: list[int]) -> tuple[list[FileNode], list[int]]:
    """The nodes and the roots of one of the two older operators. A tree's first node is its root."""
    check_node_count(len(node.attribute("nodes_treeids", "INTS")))
    names = list(_side_by_side(node.integers("nodes_treeids"), node.integers("nodes_nodeids")))
    positions = {name: position for position, name in enumerate(names)}
    require(len(positions) == len(names), "two of its nodes have the same ids")

    leaves: dict[tuple[int, int], FileLeaf] = {}
    leaf_names = (node.integers(f"{prefix}_treeids"), node.integers(f"{prefix}_nodeids"))
    for tree, leaf, target, weight in _side_by_side(*leaf_names, targets, _reals(node, f"{prefix}_weights")):
        leaves.setdefault((tree, leaf), []).append((target, weight))

    nodes: list[FileNode] = []
    roots: dict[int, int] = {}
    for name, mode, feature, value, if_true, if_false, nan_is_true in _side_by_side(
        names,
        node.texts("nodes_modes"),
        _indices(node, "nodes_featureids"),
        _reals(node, "nodes_values"),
        node.integers("nodes_truenodeids"),
        node.integers("nodes_falsenodeids"),
        _nan_is_true(node, len(names)),
    ):
        tree, _ = name
        roots.setdefault(tree, len(nodes))
        if mode == "LEAF":
            nodes.append(leaves.get(name, []))
            continue
        require(mode in MODES and mode != "BRANCH_MEMBER", f"its mode {mode!r:.40} is not supported")
        true_child, false_child = (positions.get((tree, child), -1) for child in (if_true, if_false))
        nodes.append(FileBranch(mode, feature, (value,), true_child, false_child, nan_is_true=bool(nan_is_true)))
    return nodes, list(roots.values())


def _sums(build: OnnxBuilder, node: OnnxNode, nodes: list[FileNode], roots: list[int], targets: int) -> Tensor:
    require(roots and targets > 0, "it has no trees or no targets")
    x = feature_rows(build, node)
    tables = [build.constant(array) for array in tree_tables(nodes, roots).arrays()]
    rows = (build.slice_axis(x, 0, slice(row, row + 1)) for row in range(x.shape[0]))
    return build.join([build.emit("TREE_ENSEMBLE", row, *tables, targets=targets) for row in rows], 0)


def _with_base(build: OnnxBuilder, sums: Tensor, base: list[float]) -> Tensor:
    require(len(base) in (0, sums.shape[1]), "it must have one base value for each sum, or none")
    return apply(build, "ADD", sums, build.constant(np.array(base), "float32")) if any(base) else sums


@converts(
    "ai.onnx.ml.TreeEnsembleRegressor",
    f"{_NODES} {_weight_attributes('target')} aggregate_function n_targets",
    limits=f"{_AGGREGATE_LIMITS} {TRANSFORM_LIMITS} With one target it must be NONE.",
)
def _regressor(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    aggregate = node.choice("aggregate_function", "SUM", "AVERAGE")
    transform = stated_transform(node)
    nodes, roots = _named_nodes(node, "target", _indices(node, "target_ids"))
    sums = _sums(build, node, nodes, roots, node.integer("n_targets"))
    if aggregate == "AVERAGE":
        sums = apply(build, "DIV", sums, len(roots))
    require(transform == "NONE" or sums.shape[1] > 1, "onnxruntime ignores the post_transform of a single target")
    return transformed(build, _with_base(build, sums, _reals(node, "base_values")), transform)


@converts(
    "ai.onnx.ml.TreeEnsembleClassifier",
    f"{_NODES} {_weight_attributes('class')} classlabels_int64s classlabels_strings",
    limits=TRANSFORM_LIMITS,
)
def _classifier(build: OnnxBuilder, node: OnnxNode) -> list[Tensor]:
    classes = stated_classes(node)
    transform = stated_transform(node)
    targets = _indices(node, "class_ids")
    base = _reals(node, "base_values")
    has_one_score = len(classes) == 2 and set(targets) == {0}
    nodes, roots = _named_nodes(node, "class", targets)
    scores = _with_base(build, _sums(build, node, nodes, roots, 1 if has_one_score else len(classes)), base)
    if has_one_score:
        # Listed under the first class, it is the second's: its probability, or else a score around 0.
        require(transform != "SOFTMAX", "a single score cannot have the post_transform SOFTMAX")
        scores = apply(build, "MUL", scores, build.constant(np.array([-1, 1]), "float32"))
        if transform == "NONE" and min(_reals(node, "class_weights")) >= 0:
            scores = apply(build, "ADD", scores, build.constant(np.array([1, 0]), "float32"))
    return [best_class(build, scores, classes), transformed(build, scores, transform)]


@converts(
    "ai.onnx.ml.TreeEnsemble",
    "aggregate_function post_transform n_targets tree_roots leaf_targetids leaf_weights membership_values "
    "nodes_featureids nodes_modes nodes_splits nodes_truenodeids nodes_trueleafs nodes_falsenodeids nodes_falseleafs "
    "nodes_missing_value_tracks_true nodes_hitrates",
    limits=f"{_AGGREGATE_LIMITS} The post_transform must be NONE. A member of a set must be met exactly.",
)
def _ensemble(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    aggregate = _AGGREGATES.get(node.integer("aggregate_function", 1))
    require(aggregate, "its aggregate_function is not supported, and must be SUM or AVERAGE")
    require(
        node.integer("post_transform", 0) == 0,
        "its post_transform is not supported, as ONNX and onnxruntime number them differently. Export it with a "
        "Softmax or a Sigmoid node in its place",
    )
    branches = _listed_branches(node)
    entries = _side_by_side(_indices(node, "leaf_targetids"), _tensor_values(node, "leaf_weights"))
    roots = node.integers("tree_roots")
    require(all(root < len(branches) for root in roots), "one of its roots does not exist")
    nodes: list[FileNode] = [*branches, *([entry] for entry in entries)]
    sums = _sums(build, node, nodes, roots, node.integer("n_targets"))
    return apply(build, "DIV", sums, len(roots)) if aggregate == "AVERAGE" else sums


def _listed_branches(node: OnnxNode) -> list[FileBranch]:
    """Those of a TreeEnsemble, for a list of nodes in which its leaves follow them."""
    count = len(node.attribute("nodes_featureids", "INTS"))
    check_node_count(count + len(node.attribute("leaf_targetids", "INTS")))

    def children(side: str) -> list[int]:
        pairs = list(_side_by_side(node.integers(f"nodes_{side}nodeids"), node.integers(f"nodes_{side}leafs")))
        are_listed = all(index >= 0 and (is_leaf or index < count) for index, is_leaf in pairs)
        require(are_listed, "one of its branches leads to a node that does not exist")
        return [count + index if is_leaf else index for index, is_leaf in pairs]

    sets = iter(_member_sets(node))
    branches = []
    for number, feature, split, if_true, if_false, nan_is_true in _side_by_side(
        _tensor_values(node, "nodes_modes"),
        _indices(node, "nodes_featureids"),
        _tensor_values(node, "nodes_splits"),
        children("true"),
        children("false"),
        _nan_is_true(node, count),
    ):
        require(isinstance(number, int) and 0 <= number < len(MODES), f"its mode {number} is not supported")
        values = next(sets, []) if MODES[number] == "BRANCH_MEMBER" else [split]
        require(values, "it lacks the members of one of its sets")
        branches.append(FileBranch(MODES[number], feature, values, if_true, if_false, bool(nan_is_true)))
    return branches


def _member_sets(node: OnnxNode) -> list[list[float]]:
    """A NaN ends each."""
    values = _tensor_values(node, "membership_values") if "membership_values" in node.attributes else []
    return [list(members) for is_end, members in groupby(values, key=math.isnan) if not is_end]
