"""Decision trees and the filling of missing values, as scikit-learn's models have them. TFLite has neither.

A TREE_ENSEMBLE takes one row of features, and gives a row of `targets` sums. It holds its trees as tables:

    features[b], thresholds[b]   branch b leads to children[b, 0] if that feature is at most the threshold,
    children[b, 0 or 1]          and otherwise to children[b, 1]
    nan_sides[b]                 which of the two a NaN takes
    roots[t]                     where tree t starts
    leaf_starts[l]               leaf l has the entries from here to leaf_starts[l + 1]
    entry_targets[e]             entry e adds entry_weights[e] to this sum

A child or a root is a branch's number, or -1 - l for the leaf l. Branches may share a child, but trees share no branch.
The sums are taken in float32 and in the trees' order, as onnxruntime takes them, so a tied vote has the same winner.
"""

from dataclasses import dataclass, fields
from typing import TypeVar

import numpy as np

from packager.graph.model import Array, Operator, Shape
from packager.graph.operators.rule import Rule, constraint, require, same_shape, shape_of
from packager.graph.operators.trait_types import Traits, not_quantized

MOST_FEATURES_AND_TARGETS = 2**14

Numbers = TypeVar("Numbers", int, Array)


@dataclass(frozen=True)
class TreeTables:
    """The operands after the first."""

    features: Array
    thresholds: Array
    children: Array
    nan_sides: Array
    roots: Array
    leaf_starts: Array
    entry_targets: Array
    entry_weights: Array

    @classmethod
    def of(cls, op: Operator) -> "TreeTables":
        return cls(*(tensor.values for tensor in op.operands[1:]))

    def arrays(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]


def leaf_number(child: Numbers) -> Numbers:
    """Of a child that is a leaf, and just as well the child for a leaf's number."""
    return -1 - child


def _tree_shapes(op: Operator) -> list[Shape]:
    rows, _ = shape_of(op, 0, rank=2)
    require(rows == 1, "It must take one row of features.")
    return [(1, op.options["targets"])]


@constraint(f"It must have at most {MOST_FEATURES_AND_TARGETS:,} features and results together.")
def _few_enough_values(op: Operator) -> bool:
    return op.input(0).size + op.options["targets"] <= MOST_FEATURES_AND_TARGETS


@constraint("Its trees must read features that exist, and add finite weights to results that exist.")
def _within_the_rows(op: Operator) -> bool:
    trees = TreeTables.of(op)
    reads_features = np.all((trees.features >= 0) & (trees.features < op.input(0).size))
    writes_targets = np.all((trees.entry_targets >= 0) & (trees.entry_targets < op.options["targets"]))
    return bool(reads_features and writes_targets and np.isfinite(trees.entry_weights).all())


@constraint("It must have one filling for each column.")
def _fills_each_column(op: Operator) -> bool:
    return op.input(1).shape == op.input(0).shape[-1:]


RULES = (
    Rule(
        "TREE_ENSEMBLE",
        operands="input " + " ".join(f"{field.name}!" for field in fields(TreeTables)),
        types=("float32 int32 float32 int32 int32 int32 int32 int32 float32 -> float32",),
        shapes=_tree_shapes,
        constraints=(_few_enough_values, _within_the_rows),
        int8=not_quantized("rounded features would choose other leaves"),
        traits=Traits(takes_missing_values=True, has_thresholds=True),
    ),
    # Gives the filling of an element's column in place of the option `missing`, which is a number or NaN.
    Rule(
        "IMPUTE",
        operands="input fillings!",
        types=("float32 -> float32",),
        shapes=same_shape,
        constraints=(_fills_each_column,),
        int8=not_quantized("int8 cannot mark a value as missing"),
        traits=Traits(takes_missing_values=True),
    ),
)
