"""Random trees with every kind of test, written as each of ONNX's tree operators, and rows that lie on their edges."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from packager.formats.onnx.trees import MODES

FEATURE_COUNT = 4
_FLOAT = np.finfo(np.float32)
_THRESHOLDS = np.array(
    [0, -0.0, 1, -1, 0.1, -2.5, _FLOAT.smallest_subnormal, -_FLOAT.smallest_subnormal, _FLOAT.max, np.inf, -np.inf],
    np.float32,
)


@dataclass
class Branch:
    mode: str
    feature: int
    values: list
    nan_is_true: int
    if_true: object
    if_false: object


def edge_rows(random, count):
    """Each value is a threshold, a float next to one, or a NaN of either sign."""
    with np.errstate(over="ignore"):
        neighbours = [np.nextafter(_THRESHOLDS, np.float32(side)) for side in (-np.inf, np.inf)]
    nans = np.array([0x7FC00000, 0xFFC00000, 0x7FC00001], np.uint32).view(np.float32)
    return random.choice(np.concatenate([_THRESHOLDS, _THRESHOLDS, *neighbours, nans]), (count, FEATURE_COUNT))


def random_tree(random, modes, depth, targets):
    """A leaf is a target and a weight. Few weights, so that leaves repeat, and some add nothing."""
    if depth == 0 or random.random() < 0.15:
        return int(random.integers(targets)), float(random.choice([0, 0.1, -0.7, 3, random.normal()]))
    mode = str(random.choice(modes))
    # onnxruntime takes only whole numbers as members.
    values = (
        random.choice([0.0, 1, -1, 5], 2, replace=False) if mode == "BRANCH_MEMBER" else [random.choice(_THRESHOLDS)]
    )
    children = [random_tree(random, modes, depth - 1, targets) for _ in range(2)]
    return Branch(
        mode, int(random.integers(FEATURE_COUNT)), list(map(float, values)), int(random.integers(2)), *children
    )


def model_of(node, opset, code=TensorProto.FLOAT, columns=FEATURE_COUNT):
    source = helper.make_tensor_value_info("x", code, [None, columns])
    graph = helper.make_graph([node], "trees", [source], [*map(helper.make_empty_tensor_value_info, node.output)])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def _add_row(lists, **values):
    for name, value in values.items():
        lists.setdefault(name, []).append(value)


def as_regressor(trees, targets, **attributes):
    lists = {}
    for tree_id, root in enumerate(trees):
        nodes = [root]
        for node_id, node in enumerate(nodes):  # which grows meanwhile
            _add_row(lists, nodes_treeids=tree_id, nodes_nodeids=node_id)
            if isinstance(node, Branch):
                _add_row(lists, nodes_truenodeids=len(nodes), nodes_falsenodeids=len(nodes) + 1)
                nodes += [node.if_true, node.if_false]
            else:
                _add_row(lists, nodes_truenodeids=0, nodes_falsenodeids=0)
                _add_row(lists, target_treeids=tree_id, target_nodeids=node_id)
                _add_row(lists, target_ids=node[0], target_weights=node[1])
                node = Branch("LEAF", 0, [0.0], 0, None, None)
            _add_row(lists, nodes_modes=node.mode, nodes_featureids=node.feature, nodes_values=node.values[0])
            _add_row(lists, nodes_missing_value_tracks_true=node.nan_is_true)
    lists |= attributes
    return model_of(
        helper.make_node("TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_targets=targets, **lists), 3
    )


def as_ensemble(trees, targets, dtype=np.float32, **attributes):
    """Each tree must have a branch."""
    lists = {"tree_roots": list(range(len(trees)))}
    members = []
    branches = list(trees)
    for branch in branches:  # which grows meanwhile
        _add_row(lists, nodes_modes=MODES.index(branch.mode), nodes_featureids=branch.feature)
        _add_row(lists, nodes_splits=branch.values[0], nodes_missing_value_tracks_true=branch.nan_is_true)
        if branch.mode == "BRANCH_MEMBER":
            members += [*branch.values, np.nan]
        for side, child in (("true", branch.if_true), ("false", branch.if_false)):
            is_leaf = not isinstance(child, Branch)
            position = len(lists.get("leaf_weights", [])) if is_leaf else len(branches)
            _add_row(lists, **{f"nodes_{side}nodeids": position, f"nodes_{side}leafs": int(is_leaf)})
            if is_leaf:
                _add_row(lists, leaf_targetids=child[0], leaf_weights=child[1])
            else:
                branches.append(child)
    if members:
        lists["membership_values"] = members
    for name in lists.keys() & {"nodes_modes", "nodes_splits", "leaf_weights", "membership_values"}:
        lists[name] = numpy_helper.from_array(np.array(lists[name], np.uint8 if name == "nodes_modes" else dtype))
    node = helper.make_node("TreeEnsemble", ["x"], ["y"], domain="ai.onnx.ml", n_targets=targets, **lists, **attributes)
    return model_of(node, 5, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
