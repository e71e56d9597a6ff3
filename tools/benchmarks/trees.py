"""The flash and the instructions that scikit-learn's trees take. It needs scikit-learn and skl2onnx.

Exits with 1 where the image takes more than 8.5 bytes for each node, or an inference more than 25 instructions for each
branch and 170 for each tree.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import skl2onnx
from sklearn import datasets, ensemble, tree

from packager import api
from packager.target.catalog import load_target
from tools.benchmarks.cases import BenchmarkCase
from tools.benchmarks.measuring import count_inference, verdict_for
from tools.benchmarks.results import Goals, MarkdownTable

MOST_BYTES_PER_NODE = 8.5
MOST_INSTRUCTIONS_PER_BRANCH = 25
MOST_INSTRUCTIONS_PER_TREE = 170  # for its leaf, whose sum is in software on the M0+, and its share of the other layers


@dataclass(frozen=True)
class TreeCase:
    estimator: Any
    table: Callable[..., Any]  # one that comes with scikit-learn


TREE_CASES = {
    "Random forest, 50 trees, digits": TreeCase(
        ensemble.RandomForestClassifier(50, random_state=0), datasets.load_digits
    ),
    "Random forest, 100 trees, breast cancer": TreeCase(
        ensemble.RandomForestClassifier(100, random_state=0), datasets.load_breast_cancer
    ),
    "Boosting, 100 trees of depth 3, diabetes": TreeCase(
        ensemble.GradientBoostingRegressor(random_state=0), datasets.load_diabetes
    ),
}


def _fitted_trees(estimator: Any) -> list[tree.BaseDecisionTree]:
    return np.array(estimator.estimators_, object).ravel().tolist()


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    goals = Goals()
    table = MarkdownTable(["Model", "Nodes", "ONNX file", "Image", "Arena", "Branches taken", "M0+", "M4"])
    for name, each in TREE_CASES.items():
        features, targets = each.table(return_X_y=True)
        sample = features[:1].astype(np.float32)
        trees = _fitted_trees(each.estimator.fit(features, targets))
        nodes = sum(fitted.tree_.node_count for fitted in trees)
        branches = sum(int(fitted.decision_path(sample).sum()) - 1 for fitted in trees)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            onnx.save(skl2onnx.to_onnx(each.estimator, sample), path)
            file_bytes = path.stat().st_size
            graph = api.load(path).source.graph
        case = BenchmarkCase.from_reference(name, graph, [sample])

        counts = []
        for target in map(load_target, ("generic-m0plus", "generic-m4")):
            image = verdict_for(case, target, "speed").deployable.image
            counts.append(count_inference(case, image, target).instructions)
        table.row(name, nodes, file_bytes, len(image.data), image.arena_bytes, branches, *counts)
        goals.at_most(f"The bytes for each node of {name!r}", len(image.data) / nodes, MOST_BYTES_PER_NODE)
        allowed = MOST_INSTRUCTIONS_PER_BRANCH * branches + MOST_INSTRUCTIONS_PER_TREE * len(trees)
        goals.at_most(f"The count of {name!r}", max(counts), allowed)
    goals.conclude()


if __name__ == "__main__":
    main()
