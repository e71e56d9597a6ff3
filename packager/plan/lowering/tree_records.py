"""Turns decision trees into the records of the layout `trees`.

The list is written from its end, so that wherever a record leads is known when it is written. A branch needs one of its
children right after it, and can reach the other anywhere further on. So that other one may be shared: a leaf that the
tree has already costs nothing, and nor does one that adds nothing, which is just the start of the next tree. Either
child can be the near one, since x > t is the same as -x <= the float just below -t.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from packager.errors import UnsupportedError
from packager.graph.model import Array
from packager.graph.operators.tabular import MOST_FEATURES_AND_TARGETS, TreeTables, leaf_number

RECORD = np.dtype([("value", "<u4"), ("slot", "<u2"), ("skip", "<u2")])
MOST_RECORDS_IN_A_TREE = 2**16
_NEGATES = 1
_NAN_SKIPS = 2
_FLAG_BITS = 2
_ONLY_SKIPS = (MOST_FEATURES_AND_TARGETS - 1) << _FLAG_BITS  # as a slot: no sum, or else one to which 0 is added

Entries = tuple[tuple[int, int], ...]  # of a leaf: for each, the sum's number and the weight's bits


@dataclass(frozen=True)
class TreeRecords:
    records: Array
    # In one inference, if each branch went either way equally often.
    branches_taken: float
    entries_added: float


def tree_records(trees: TreeTables, feature_count: int) -> TreeRecords:
    writer = _RecordWriter(trees, feature_count)
    work = [writer.write_tree(root) for root in reversed(trees.roots.tolist())]
    records = writer.backwards[::-1] or [(0, _ONLY_SKIPS, 0)]
    return TreeRecords(
        np.array(records, RECORD),
        branches_taken=sum(each.branches for each in work),
        entries_added=sum(each.entries for each in work),
    )


def _sorting_keys(thresholds: Array) -> list[int]:
    """Words that sort, as int32, in the order of these floats: a negative one has its lower 31 bits inverted."""
    bits = (thresholds + np.float32(0)).view(np.uint32)  # the sum turns -0 into 0
    is_negative = bits >= 2**31
    return np.where(is_negative, bits ^ np.uint32(0x7FFFFFFF), bits).tolist()


@dataclass(frozen=True)
class _Work:
    branches: float
    entries: float


class _RecordWriter:
    """A record's *place* is the number of records from it to the end."""

    def __init__(self, trees: TreeTables, feature_count: int) -> None:
        self.backwards: list[tuple[int, int, int]] = []
        self._feature_count = feature_count
        self._features = trees.features.tolist()
        self._children = trees.children.tolist()
        self._nan_sides = trees.nan_sides.tolist()
        self._keys = _sorting_keys(trees.thresholds)
        with np.errstate(over="ignore"):
            self._negated_keys = _sorting_keys(np.nextafter(-trees.thresholds, np.float32(-np.inf)))
        # Nothing lies above infinity, nor below its negative, so that test cannot be turned round.
        self._can_negate = (trees.thresholds < np.inf).tolist()
        self._leaves = _leaf_entries(trees)
        self._places: dict[Hashable, int] = {}  # in this tree: of a branch by its number, of a leaf by its entries

    def write_tree(self, root: int) -> _Work:
        """A depth-first walk that writes a branch's far child, then its near one, and then the branch."""
        self._places = {(): len(self.backwards)}
        work: dict[int, _Work] = {}
        pending = [root]
        while pending:
            node = pending[-1]
            if node < 0:
                entries = self._leaves[leaf_number(node)]
                self._write_leaf(entries)
                work[pending.pop()] = _Work(0, len(entries))
            elif node in work:
                pending.pop()
            elif unwritten := [child for child in self._children[node] if child not in work]:
                pending.append(self._to_write_next(node, unwritten))
            else:
                self._write_branch(node)
                first, second = (work[child] for child in self._children[node])
                work[node] = _Work(1 + (first.branches + second.branches) / 2, (first.entries + second.entries) / 2)
        return work[root]

    def _to_write_next(self, branch: int, unwritten: list[int]) -> int:
        """The near child comes last. That is best a branch, as a leaf may be there already."""
        leaves = [child for child in unwritten if child < 0]
        return leaves[-1] if leaves and self._can_negate[branch] else unwritten[-1]

    def _key(self, child: int) -> Hashable:
        return child if child >= 0 else self._leaves[leaf_number(child)]

    def _write_leaf(self, entries: Entries) -> None:
        """Leaves that end alike share those records."""
        for start in reversed(range(len(entries))):
            if entries[start:] not in self._places:
                self._write_entry(entries[start:])

    def _write_entry(self, entries: Entries) -> None:
        target, weight = entries[0]
        self._append(weight, (self._feature_count + target) << _FLAG_BITS, self._places[entries[1:]])
        self._places[entries] = len(self.backwards)

    def _write_branch(self, branch: int) -> None:
        keys = [self._key(child) for child in self._children[branch]]
        is_next = [self._places[key] == len(self.backwards) for key in keys]
        near_side = 1 if is_next[1] and not is_next[0] and self._can_negate[branch] else 0
        near = keys[near_side]
        if not is_next[near_side]:
            if isinstance(near, tuple) and near:
                self._write_entry(near)
            else:
                self._append(0, _ONLY_SKIPS, self._places[near])

        slot = self._features[branch] << _FLAG_BITS
        if near_side == 1:
            slot |= _NEGATES
        if self._nan_sides[branch] != near_side:
            slot |= _NAN_SKIPS
        thresholds = self._negated_keys if near_side == 1 else self._keys
        self._append(thresholds[branch], slot, self._places[keys[1 - near_side]])
        self._places[branch] = len(self.backwards)

    def _append(self, value: int, slot: int, destination: int) -> None:
        skip = len(self.backwards) - destination
        if skip >= MOST_RECORDS_IN_A_TREE:
            raise UnsupportedError(
                f"One of the model's trees takes more than {MOST_RECORDS_IN_A_TREE * RECORD.itemsize:,} bytes. "
                "Train it with a lower max_depth or max_leaf_nodes."
            )
        self.backwards.append((value, slot, skip))


def _leaf_entries(trees: TreeTables) -> list[Entries]:
    """Without those that add 0."""
    entries = list(zip(trees.entry_targets.tolist(), trees.entry_weights.view(np.uint32).tolist(), strict=True))
    adds = (trees.entry_weights != 0).tolist()
    bounds = pairwise(trees.leaf_starts.tolist())
    return [tuple(compress(entries[start:end], adds[start:end])) for start, end in bounds]
