"""From the trees of an ONNX file to the tables of a TREE_ENSEMBLE, whose branches all ask "at most this threshold?".

Every other test can be put that way, exactly, for features in float32:

    x <= t, for a double t    x <= the largest float32 that is at most t
    x < t                     x <= the largest float32 below t
    x > t, x >= t             the opposite test, with the children swapped
    x == t, x in a set        for each member in rising order: x < member, and else x <= member

A NaN fails every test but x != t. It takes the true side also where the node says so.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from packager.formats.onnx.node import require
from packager.graph.limits import MAX_TREE_NODES, check_limit
from packager.graph.operators.tabular import TreeTables, leaf_number

# In the order of their numbers in TreeEnsemble.
MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER")


@dataclass(frozen=True, slots=True)
class FileBranch:
    """Its children are positions in the list of all nodes."""

    mode: str
    feature: int
    values: Sequence[float]  # one threshold, or the members of a set
    if_true: int
    if_false: int
    nan_is_true: bool


FileLeaf = list[tuple[int, float]]  # what it adds to which target
FileNode = FileBranch | FileLeaf


def check_node_count(count: int) -> None:
    check_limit("nodes in its trees", count, MAX_TREE_NODES)


def tree_tables(nodes: Sequence[FileNode], roots: Sequence[int]) -> TreeTables:
    tables = _TableWriter(nodes)
    with np.errstate(over="ignore"):  # a double may be too large for float32
        return tables.finished([tables.write_tree(root) for root in roots])


class _TableWriter:
    def __init__(self, nodes: Sequence[FileNode]) -> None:
        self._nodes = nodes
        self._features: list[int] = []
        self._thresholds: list[float] = []
        self._children: list[tuple[int, int]] = []
        self._nan_sides: list[int] = []
        self._leaf_starts = [0]
        self._entries: FileLeaf = []

    def write_tree(self, root: int) -> int:
        """Depth first, and children before their parent. Nodes that several trees share are written for each."""
        written: dict[int, int] = {}
        on_path: set[int] = set()
        pending = [root]
        while pending:
            position = pending[-1]
            require(0 <= position < len(self._nodes), "one of its branches leads to a node that does not exist")
            node = self._nodes[position]
            if not isinstance(node, FileBranch):
                written[pending.pop()] = self._leaf(node)
            elif unwritten := [child for child in (node.if_true, node.if_false) if child not in written]:
                on_path.add(position)
                require(unwritten[0] not in on_path, "one of its trees leads in a circle")
                pending.append(unwritten[0])
            else:
                written[pending.pop()] = self._branch(node, written[node.if_true], written[node.if_false])
        return written[root]

    def finished(self, roots: list[int]) -> TreeTables:
        return TreeTables(
            features=np.array(self._features, np.int32),
            thresholds=np.array(self._thresholds, np.float32),
            children=np.array(self._children, np.int32).reshape(-1, 2),
            nan_sides=np.array(self._nan_sides, np.int32),
            roots=np.array(roots, np.int32),
            leaf_starts=np.array(self._leaf_starts, np.int32),
            entry_targets=np.array([target for target, _ in self._entries], np.int32),
            entry_weights=np.array([weight for _, weight in self._entries], np.float32),
        )

    def _leaf(self, entries: FileLeaf) -> int:
        self._entries += [(target, weight) for target, weight in entries if weight != 0]
        self._leaf_starts.append(len(self._entries))
        check_node_count(len(self._features) + max(len(self._leaf_starts), len(self._entries)))
        return leaf_number(len(self._leaf_starts) - 2)

    def _branch(self, node: FileBranch, if_true: int, if_false: int) -> int:
        """`if_true` and `if_false` are children in the tables."""
        if_nan = if_true if node.nan_is_true or node.mode == "BRANCH_NEQ" else if_false

        def test(limit: float, lower: int, upper: int, *, inclusive: bool) -> int:
            # Of several tests in a row, a NaN leaves the first that can take it to its child.
            nan_side = 0 if lower == if_nan else 1
            return self._at_most(node.feature, _threshold(limit, inclusive=inclusive), lower, upper, nan_side)

        if node.mode in ("BRANCH_GT", "BRANCH_GTE", "BRANCH_NEQ"):
            if_true, if_false = if_false, if_true
        members = sorted({value for value in node.values if not math.isnan(value)})
        if not members:  # no number passes a test against NaN
            if_number = if_false if node.mode not in ("BRANCH_GT", "BRANCH_GTE") else if_true
            return self._at_most(node.feature, math.inf, if_number, if_nan, nan_side=1)
        if node.mode in ("BRANCH_LEQ", "BRANCH_GT"):
            return test(members[0], if_true, if_false, inclusive=True)
        if node.mode in ("BRANCH_LT", "BRANCH_GTE"):
            return test(members[0], if_true, if_false, inclusive=False)
        rest = if_false
        for member in reversed(members):
            from_member_on = test(member, if_true, rest, inclusive=True)
            rest = test(member, if_false, from_member_on, inclusive=False)
        return rest

    def _at_most(self, feature: int, threshold: float | None, lower: int, upper: int, nan_side: int) -> int:
        if threshold is None:  # all numbers lie above it, and so at most at infinity
            return self._at_most(feature, math.inf, upper, lower, 1 - nan_side)
        self._features.append(feature)
        self._thresholds.append(threshold)
        self._children.append((lower, upper))
        self._nan_sides.append(nan_side)
        check_node_count(len(self._features))
        return len(self._features) - 1


def _threshold(limit: float, *, inclusive: bool) -> float | None:
    """The largest float32 that is below the limit or, if `inclusive`, equal to it. None where there is none."""
    nearest = float(np.float32(limit))
    if nearest < limit or (inclusive and nearest == limit):
        return nearest
    if nearest == -math.inf:
        return None
    return float(np.nextafter(np.float32(nearest), np.float32(-math.inf)))
