"""A scikit-learn model from the command line: its classes, its missing values, and what is refused."""

import pickle
import re
import textwrap

import numpy as np
import pytest

from packager import api
from packager.reference.answers import top_class
from packager.reference.execute import run
from tests.scikit_learn.exports import FEATURES, THREE_CLASSES, TWO_CLASSES, UNSEEN, VALUES, WITH_GAPS, export
from tests.support.command import mcupack
from tests.support.corpus import shared_folder
from tests.support.outside import require_program

# isort: split
# After the import above, which skips this file where scikit-learn is missing.
import joblib
from sklearn import compose, ensemble, impute, linear_model, neural_network, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

pytestmark = pytest.mark.slow

M0 = ("--target", "generic-m0plus")


def logistic():
    return make_pipeline(StandardScaler(), linear_model.LogisticRegression())


def forest(trees=5):
    return ensemble.RandomForestClassifier(trees, random_state=0)


def write_csv(path, rows, labels):
    """As pandas does, with nothing for a missing value."""
    lines = [
        ",".join([*("" if np.isnan(x) else repr(float(x)) for x in row), str(y)])
        for row, y in zip(rows, labels, strict=True)
    ]
    path.write_text("\n".join(["a,b,c,d,e,label", *lines]))
    return path


def accuracy(model, samples, *flags):
    return mcupack("validate", model, *M0, "--port", "emu", "--input", samples, "--json", *flags).json["accuracy"]


def best_labels(path, rows, **options):
    graph = api.load(path, **options).source.graph
    results = zip(*run(graph, [rows]), strict=True)
    return [top_class(graph.meaning, graph.outputs, values).label for values in results]


@pytest.mark.parametrize("classes", [["walk", "idle", "run"], [30, -1, 7], [1, 2, 3], ["5", "10", "20"]], ids=str)
@pytest.mark.parametrize("make", [logistic, forest])
def test_classes_mean_in_samples_and_answers_what_they_meant_in_training(make, classes, tmp_path):
    targets = np.array(classes)[THREE_CLASSES]
    estimator = make()
    path = export(estimator, targets, tmp_path / "model.onnx")
    samples = write_csv(tmp_path / "test.csv", UNSEEN, targets[120:])
    assert accuracy(path, samples) == pytest.approx(estimator.score(UNSEEN, targets[120:]))
    assert best_labels(path, UNSEEN) == [str(each) for each in estimator.predict(UNSEEN)]


def test_labels_name_numbered_classes_in_their_order(tmp_path):
    estimator = logistic()
    targets = np.array([-1, 7, 30])[THREE_CLASSES]
    path = export(estimator, targets, tmp_path / "model.onnx")
    names = {-1: "low", 7: "mid", 30: "high"}
    assert best_labels(path, UNSEEN, labels=list(names.values())) == [names[each] for each in estimator.predict(UNSEEN)]

    score = pytest.approx(estimator.score(UNSEEN, targets[120:]))
    (tmp_path / "labels.txt").write_text("low\nmid\nhigh\n")
    by_name = write_csv(tmp_path / "names.csv", UNSEEN, [names[each] for each in targets[120:]])
    by_number = write_csv(tmp_path / "numbers.csv", UNSEEN, targets[120:])
    assert accuracy(path, by_name, "--labels", tmp_path / "labels.txt") == score
    assert accuracy(path, by_number, "--labels", tmp_path / "labels.txt") == score
    assert accuracy(path, by_number, "--scored-output", "1") == score


def test_an_svm_with_its_own_numbers_takes_no_labels(tmp_path):
    estimator = svm.SVC()
    targets = TWO_CLASSES * 2 - 1
    path = export(estimator, targets, tmp_path / "model.onnx")
    samples = write_csv(tmp_path / "test.csv", UNSEEN, targets[120:])
    assert accuracy(path, samples) == pytest.approx(estimator.score(UNSEEN, targets[120:]))
    (tmp_path / "labels.txt").write_text("no\nyes\n")
    assert "as its classes" in mcupack("check", path, *M0, "--labels", tmp_path / "labels.txt", status=2).err


def test_an_empty_cell_is_a_missing_value(tmp_path):
    estimator = make_pipeline(StandardScaler(), ensemble.HistGradientBoostingClassifier(max_iter=5))
    path = export(estimator, THREE_CLASSES, tmp_path / "model.onnx", WITH_GAPS)
    samples = write_csv(tmp_path / "test.csv", WITH_GAPS[120:], THREE_CLASSES[120:])
    assert accuracy(path, samples) == pytest.approx(estimator.score(WITH_GAPS[120:], THREE_CLASSES[120:]))


def test_a_gap_is_refused_in_a_column_that_is_not_imputed(tmp_path):
    columns = compose.ColumnTransformer([("first", impute.SimpleImputer(), [0])], remainder="passthrough")
    path = export(make_pipeline(columns, linear_model.Ridge()), VALUES, tmp_path / "model.onnx")
    rows = UNSEEN.copy()
    rows[:, 0] = np.nan
    np.save(tmp_path / "rows.npy", rows)
    mcupack("run", path, "--input", tmp_path / "rows.npy")
    rows[3, 2] = np.nan
    np.save(tmp_path / "rows.npy", rows)
    assert "Sample 3" in mcupack("run", path, "--input", tmp_path / "rows.npy", status=2).err


def test_trees_are_not_quantized(tmp_path):
    path = export(forest(), THREE_CLASSES, tmp_path / "model.onnx")
    np.save(tmp_path / "rows.npy", FEATURES)
    calibration = ("--calibration", tmp_path / "rows.npy")
    assert "decision trees" in mcupack("quantize", path, *calibration, "-o", tmp_path / "q.tflite", status=2).err
    assert "decision trees" in mcupack("check", path, *M0, *calibration, status=2).err
    assert "calibration" not in mcupack("check", path, *M0, "--flash", "1K", status=1).out


def test_an_mlp_is_quantized_with_its_labels(tmp_path):
    rows = StandardScaler().fit_transform(FEATURES).astype(np.float32)
    estimator = neural_network.MLPClassifier((8,), solver="lbfgs", alpha=1, random_state=0)
    path = export(estimator, np.array(["a", "b", "c"])[THREE_CLASSES], tmp_path / "model.onnx", rows)
    samples = write_csv(tmp_path / "test.csv", rows, estimator.predict(rows))
    assert accuracy(path, samples, "--calibration", samples) > 0.95


def test_a_forest_larger_than_the_heap_is_paged_on_micropython(tmp_path):
    require_program("micropython")
    estimator = ensemble.ExtraTreesRegressor(40, random_state=0)
    path = export(estimator, VALUES, tmp_path / "model.onnx")
    np.save(tmp_path / "rows.npy", UNSEEN[:5])
    board = ("--target", "unix-micropython", "--ram", "40K")
    assert "paged" in mcupack("check", path, *board).out
    mcupack("validate", path, *board, "--port", "emu", "--input", tmp_path / "rows.npy")


@pytest.mark.parametrize("name", ["model.pkl", "model.joblib", "model.joblib.z", "model.joblib.gz", "model.pkl.xz"])
def test_a_pickle_is_refused_with_lines_that_export_it(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    estimator = logistic().fit(FEATURES, THREE_CLASSES)
    if name == "model.pkl":
        (tmp_path / name).write_bytes(pickle.dumps(estimator))
    else:
        joblib.dump(estimator, name)
    message = mcupack("inspect", name, status=2).err
    assert "scikit-learn" in message
    lines = textwrap.dedent("\n".join(re.findall(r"^ +\S.*", message, re.MULTILINE)))
    exec(lines.replace("model.pkl'", f"{name}'"), {})
    classes, _ = api.run("model.onnx", UNSEEN)
    np.testing.assert_array_equal(classes.ravel(), estimator.predict(UNSEEN))


@pytest.mark.parametrize("target", ["generic-m4", "generic-m0plus", "unix-micropython"])
@pytest.mark.parametrize("case", ["boosting", "forest", "logistic", "mlp"])
def test_the_shared_cases_match_their_vectors(case, target, tmp_path):
    folder = shared_folder("imports") / f"onnx_sk_{case}"
    if target == "unix-micropython":
        require_program("micropython")
    vectors = folder / "vectors.npz"
    board = ("--target", target, "--port", "emu")
    mcupack("validate", folder / "model.onnx", *board, "--input", vectors)
    mcupack("run", folder / "model.onnx", *board, "--input", vectors, "--output", tmp_path / "found.npz")
    labels = api.load(folder / "model.onnx").source.graph.meaning.labels
    with np.load(vectors) as expected, np.load(tmp_path / "found.npz") as found:
        classes = np.array(labels)[found["output_0"]] if labels else found["output_0"]
        np.testing.assert_array_equal(classes, expected["output_0"])
        np.testing.assert_allclose(found["output_1"], expected["output_1"], rtol=1e-4, atol=1e-4)
