"""Small tables, the estimators that are fitted to them, and their export."""

import warnings

import numpy as np

from tests.support.outside import require_module

onnx = require_module("onnx")
onnxruntime = require_module("onnxruntime")
skl2onnx = require_module("skl2onnx")

_RANDOM = np.random.default_rng(0)
# Columns of very different sizes, as sensors give them.
FEATURES = (_RANDOM.normal(size=(160, 5)) * [1, 1, 30, 0.01, 2] + [0, 0, 100, 0, -1]).astype(np.float32)
TRAINING = slice(120)
UNSEEN = FEATURES[120:]
THREE_CLASSES = (FEATURES[:, 0] > 0).astype(int) + (FEATURES[:, 1] + _RANDOM.normal(0, 0.5, 160) > 0.3)
TWO_CLASSES = THREE_CLASSES % 2
VALUES = np.abs(FEATURES[:, 0] * 2 + FEATURES[:, 4] ** 2)
WITH_GAPS = np.where(_RANDOM.random(FEATURES.shape) < 0.15, np.nan, FEATURES).astype(np.float32)


def export(estimator, targets, path, features=FEATURES, **options):
    """Fits it to the training rows."""
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(features[TRAINING], targets[TRAINING])
        onnx.save(skl2onnx.to_onnx(estimator, features[:1], **options), path)
    return path


def run_in_onnxruntime(path, rows):
    """One row at a time, on one thread and as the file has it. A ZipMap's rows become arrays."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(str(path), options)
    results = [session.run(None, {session.get_inputs()[0].name: row[None]}) for row in rows]
    return [np.array([_as_array(result) for result in output]) for output in zip(*results, strict=True)]


def _as_array(result):
    if isinstance(result, list):
        return np.array([result[0][key] for key in sorted(result[0])], np.float32)
    return result.ravel()
