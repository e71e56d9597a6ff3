"""A damaged export is refused or read; it never raises anything but an InputError. What is read also runs."""

import random
from copy import deepcopy

import numpy as np
import onnx
import pytest

from packager.errors import InputError
from packager.formats.onnx.trees import MODES
from packager.plan.lowering.lower import lower
from packager.reference.execute import Reference
from packager.target.instruction_sets import PORTABLE
from tests.onnx.models import graph_of
from tests.scikit_learn.exports import THREE_CLASSES, TWO_CLASSES, VALUES, export
from tests.scikit_learn.trees import Branch, as_ensemble, random_tree

# isort: split
# After the import above, which skips this file where scikit-learn is missing.
from sklearn import ensemble, impute, linear_model, neural_network, preprocessing, svm
from sklearn.pipeline import make_pipeline

INTEGERS = [0, 1, 2, 3, 5, -1, -2, 300, 2**31, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 0.5, 3e38, np.inf, -np.inf, np.nan]
TEXTS = [b"", b"LEAF", b"BRANCH_EQ", b"SOFTMAX", b"POLY", b"MAX", b"\xff\0"]
TRIALS = 1500


def exports(folder):
    steps = [impute.SimpleImputer(), preprocessing.StandardScaler(), preprocessing.Normalizer()]
    codes = np.stack([THREE_CLASSES, TWO_CLASSES], axis=1).astype(np.float32)
    path = folder / "model.onnx"
    for estimator, targets in [
        (make_pipeline(*steps, linear_model.LogisticRegression()), THREE_CLASSES * 2),
        (neural_network.MLPClassifier((3,), max_iter=2), np.array(["a", "b"])[TWO_CLASSES]),
        (ensemble.GradientBoostingClassifier(n_estimators=2, max_depth=2), TWO_CLASSES),
        (ensemble.RandomForestRegressor(2, max_depth=2), VALUES),
        (svm.SVC(decision_function_shape="ovo"), THREE_CLASSES),
        (svm.SVR(kernel="poly"), VALUES),
        (linear_model.Ridge(), VALUES),
    ]:
        yield onnx.load(export(estimator, targets, path))
    for encoder in (preprocessing.OneHotEncoder(), preprocessing.OrdinalEncoder()):
        yield onnx.load(export(encoder, VALUES, path, codes))
    subtrees = [random_tree(np.random.default_rng(seed), MODES, 2, 2) for seed in range(2)]
    yield as_ensemble([Branch("BRANCH_MEMBER", 0, [1.0, 2.0], 0, *subtrees)], 2)


def damage(rng, model):
    node = rng.choice([node for node in model.graph.node if node.domain and node.attribute])
    attribute = rng.choice(node.attribute)
    if rng.random() < 0.1:
        node.attribute.remove(attribute)
    elif rng.random() < 0.05:
        model.graph.input[0].type.tensor_type.elem_type = rng.choice([3, 6, 7, 9])
    elif rng.random() < 0.05:
        model.graph.input[0].type.tensor_type.shape.dim[rng.randrange(2)].dim_value = rng.choice([1, 2, 7])
    else:
        attribute.i = rng.choice(INTEGERS)
        attribute.f = rng.choice(FLOATS)
        attribute.s = rng.choice(TEXTS)
        attribute.t.raw_data = rng.randbytes(len(attribute.t.raw_data))
        for values, choices in ((attribute.ints, INTEGERS), (attribute.floats, FLOATS), (attribute.strings, TEXTS)):
            if values and rng.random() < 0.3:
                del values[rng.randrange(len(values)) :]
            elif values:
                values[rng.randrange(len(values))] = rng.choice(choices)


@pytest.mark.slow
def test_damaged_attributes(tmp_path):
    models = list(exports(tmp_path))
    rng = random.Random(0)
    read = 0
    for _ in range(TRIALS):
        model = deepcopy(rng.choice(models))
        damage(rng, model)
        try:
            graph = graph_of(model)
            lower(graph, PORTABLE)
        except InputError:
            continue
        outputs = Reference(graph).invoke([np.ones(tensor.shape, tensor.dtype) for tensor in graph.inputs])
        assert [output.shape for output in outputs] == [tensor.shape for tensor in graph.outputs]
        read += 1
    assert TRIALS / 10 < read < TRIALS * 9 / 10
