"""The confusion matrix counts what scikit-learn's counts, under the classes' names."""

import numpy as np
import pytest

from packager import api
from packager.graph.meaning import Reading
from packager.samples.scoring import Score, Scoring
from tests.support.command import CALIBRATION, KERAS, LABELS, MODEL, TEST, mcupack
from tests.support.outside import require_module


def as_matrix(confusion):
    matrix = np.zeros((len(confusion.classes),) * 2, int)
    for cell in confusion.cells:
        matrix[cell.label, cell.answer] = cell.samples
    return matrix


@pytest.mark.parametrize("classes", [2, 7, 1000])
def test_counts_are_those_of_scikit_learn(classes):
    metrics = require_module("sklearn.metrics")
    random = np.random.default_rng(classes)
    scores = random.random((300, classes))
    labels = random.integers(classes, size=300)
    score = Score(Scoring(0, Reading.SCORES))
    score.add(scores[:100], labels[:100])
    score.add(scores[100:], labels[100:])
    answers = scores.argmax(axis=1)
    confusion = score.confusion()
    np.testing.assert_array_equal(as_matrix(confusion), metrics.confusion_matrix(labels, answers))
    assert confusion.classes == [str(number) for number in np.union1d(labels, answers)]
    assert score.accuracy() == metrics.accuracy_score(labels, answers)


def test_values_have_no_confusion():
    score = Score(Scoring(0, Reading.VALUE))
    score.add(np.ones((3, 1)), np.zeros(3))
    assert score.confusion() is None


@pytest.mark.slow
def test_evaluate_and_validate_name_the_classes(tmp_path):
    with np.load(TEST) as test:
        pictures = test["x"][test["y"] == 3][:5]
    np.savez(tmp_path / "mislabelled.npz", x=pictures, y=np.ones(5, int))
    evaluation = api.evaluate(api.quantize(KERAS, CALIBRATION, labels=LABELS), tmp_path / "mislabelled.npz")
    assert evaluation.confusion == api.Confusion(["square", "cross"], [api.ConfusionCell(label=0, answer=1, samples=5)])
    flags = ("--port", "emu", "--labels", LABELS, "--input", tmp_path / "mislabelled.npz", "--json")
    expected = {"classes": ["square", "cross"], "cells": [{"label": 0, "answer": 1, "samples": 5}]}
    assert mcupack("validate", MODEL, *flags).json["confusion"] == expected
