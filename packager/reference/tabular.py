"""Decision trees, and the filling of missing values."""

import numpy as np

from packager.graph.model import Array, Operator
from packager.graph.operators.tabular import TreeTables, leaf_number


def _tree_ensemble(op: Operator, x: Array, *tables: Array) -> Array:
    trees = TreeTables(*tables)
    sums = np.zeros(op.output.size, np.float32)
    leaves = leaf_number(_walk(trees, x.ravel()))
    starts = trees.leaf_starts[leaves]
    counts = trees.leaf_starts[leaves + 1] - starts
    # Each leaf's range of entries, one after the other.
    entries = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
    np.add.at(sums, trees.entry_targets[entries], trees.entry_weights[entries])  # one by one, in this order
    return sums.reshape(op.output.shape)


def _walk(trees: TreeTables, row: Array) -> Array:
    """Takes all trees down a level at a time, and returns where each ends."""
    places = trees.roots.copy()
    while (walking := np.flatnonzero(places >= 0)).size:
        branches = places[walking]
        values = row[trees.features[branches]]
        sides = np.where(values <= trees.thresholds[branches], 0, 1)
        sides = np.where(np.isnan(values), trees.nan_sides[branches], sides)
        places[walking] = trees.children[branches, sides]
    return places


def _impute(op: Operator, x: Array, fillings: Array) -> Array:
    missing = np.float32(op.options["missing"])
    return np.where(np.isnan(x) if np.isnan(missing) else x == missing, fillings, x)


KERNELS = {"TREE_ENSEMBLE": _tree_ensemble, "IMPUTE": _impute}
