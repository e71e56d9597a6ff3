"""Models from real scikit-learn give what onnxruntime and scikit-learn give, in the reference and in C."""

import numpy as np
import pytest

from packager import api
from packager.errors import UnsupportedError
from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.reference.execute import run
from packager.target.instruction_sets import PORTABLE
from tests.scikit_learn.exports import (
    FEATURES,
    THREE_CLASSES,
    TWO_CLASSES,
    UNSEEN,
    VALUES,
    WITH_GAPS,
    export,
    run_in_onnxruntime,
)
from tests.support.host import run_on_host

# isort: split
# After the import above, which skips this file where scikit-learn is missing.
from sklearn import (
    cluster,
    compose,
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.slow

SEEDED = {"random_state": 0}


def scaled(estimator):
    return make_pipeline(preprocessing.StandardScaler(), estimator)


CLASSIFIERS = {
    "logistic": scaled(linear_model.LogisticRegression()),
    "ridge": linear_model.RidgeClassifier(),
    "sgd": scaled(linear_model.SGDClassifier(loss="log_loss", **SEEDED)),
    "linear_svc": svm.LinearSVC(),
    "svc": scaled(svm.SVC()),
    "svc_linear": scaled(svm.SVC(kernel="linear")),
    "svc_poly": scaled(svm.SVC(kernel="poly", coef0=1, decision_function_shape="ovo")),
    "svc_sigmoid": scaled(svm.SVC(kernel="sigmoid")),
    "lda": scaled(discriminant_analysis.LinearDiscriminantAnalysis()),
    "qda": scaled(discriminant_analysis.QuadraticDiscriminantAnalysis()),
    "naive_bayes": naive_bayes.GaussianNB(),
    "mlp": make_pipeline(
        preprocessing.MinMaxScaler(), neural_network.MLPClassifier((12, 8), solver="lbfgs", max_iter=60, **SEEDED)
    ),
    "pca_mlp": make_pipeline(
        decomposition.PCA(3, whiten=True), neural_network.MLPClassifier((8,), "tanh", max_iter=40, **SEEDED)
    ),
    "tree": tree.DecisionTreeClassifier(**SEEDED),
    "forest": scaled(ensemble.RandomForestClassifier(10, **SEEDED)),
    "shallow_extra_trees": ensemble.ExtraTreesClassifier(7, max_depth=3, **SEEDED),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=8, **SEEDED),
    "histogram_boosting": ensemble.HistGradientBoostingClassifier(max_iter=6, **SEEDED),
    "ada_boost": ensemble.AdaBoostClassifier(n_estimators=4, **SEEDED),
    "bagging": ensemble.BaggingClassifier(n_estimators=3, **SEEDED),
    "one_against_rest": scaled(multiclass.OneVsRestClassifier(linear_model.LogisticRegression())),
    "voting": ensemble.VotingClassifier(
        [("linear", scaled(linear_model.LogisticRegression())), ("tree", tree.DecisionTreeClassifier(**SEEDED))],
        voting="soft",
        flatten_transform=False,
    ),
}
REGRESSORS = {
    "linear": linear_model.LinearRegression(),
    "lasso": make_pipeline(preprocessing.RobustScaler(), linear_model.Lasso(0.1)),
    "poisson": scaled(linear_model.PoissonRegressor()),
    "pls": cross_decomposition.PLSRegression(),
    "svr": svm.SVR(),
    "mlp": scaled(neural_network.MLPRegressor(hidden_layer_sizes=(8,), max_iter=40, **SEEDED)),
    "tree": tree.DecisionTreeRegressor(**SEEDED),
    "forest": ensemble.RandomForestRegressor(5, **SEEDED),
    "boosting": ensemble.GradientBoostingRegressor(n_estimators=8, **SEEDED),
    "histogram_boosting": ensemble.HistGradientBoostingRegressor(max_iter=6, **SEEDED),
}
TRANSFORMERS = {
    "clipped": preprocessing.MinMaxScaler(clip=True),
    "max_abs": preprocessing.MaxAbsScaler(),
    "l1": preprocessing.Normalizer("l1"),
    "l2": preprocessing.Normalizer("l2"),
    "max": preprocessing.Normalizer("max"),
    "binarizer": preprocessing.Binarizer(threshold=0.2),
    "polynomial": preprocessing.PolynomialFeatures(),
    "power": scaled(preprocessing.PowerTransformer()),
    "bins": preprocessing.KBinsDiscretizer(encode="ordinal"),
    "svd": decomposition.TruncatedSVD(2, **SEEDED),
    "best": feature_selection.SelectKBest(k=3),
    "columns": compose.ColumnTransformer(
        [("some", preprocessing.StandardScaler(), [4, 0, 1])], remainder="passthrough"
    ),
    "k_means": scaled(cluster.KMeans(3, **SEEDED)),
    "one_class_svm": scaled(svm.OneClassSVM()),
}


def same_as_onnxruntime(path, rows):
    """Returns the reference's outputs, with a row for each sample and texts for the classes that have them."""
    model = api.load(path)
    graph = model.source.graph
    inputs = [rows.astype(graph.inputs[0].dtype)]
    in_c = run_on_host(write_image(Planner(graph, PORTABLE).default()), inputs)
    for outputs in (in_c, run(graph, inputs)):
        found = []
        for actual, expected in zip(outputs, run_in_onnxruntime(path, rows), strict=True):
            actual = actual.reshape(expected.shape)
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
            else:
                actual = np.array(graph.meaning.labels)[actual] if expected.dtype.kind == "O" else actual
                np.testing.assert_array_equal(actual, expected)
            found.append(actual)
    return found


@pytest.mark.parametrize("targets", [TWO_CLASSES, THREE_CLASSES], ids=["two", "three"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier(name, targets, tmp_path):
    estimator = clone(CLASSIFIERS[name])
    classes, _ = same_as_onnxruntime(export(estimator, targets, tmp_path / "model.onnx"), UNSEEN)
    # They may differ on a tie, which scikit-learn takes in doubles.
    assert np.mean(classes.ravel() == estimator.predict(UNSEEN)) > 0.9


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("classes", [["walk", "idle", "läuft"], [30, -1, 7]], ids=["texts", "numbers"])
@pytest.mark.parametrize("name", ["logistic", "mlp", "forest", "svc", "naive_bayes", "bagging"])
def test_classes_keep_their_meaning(name, classes, zipmap, tmp_path):
    estimator = clone(CLASSIFIERS[name])
    path = export(estimator, np.array(classes)[THREE_CLASSES], tmp_path / "model.onnx", options={"zipmap": zipmap})
    found, _ = same_as_onnxruntime(path, UNSEEN)
    assert set(found.ravel()) == set(classes)


@pytest.mark.parametrize("name", REGRESSORS)
def test_regressor(name, tmp_path):
    estimator = clone(REGRESSORS[name])
    (values,) = same_as_onnxruntime(export(estimator, VALUES, tmp_path / "model.onnx"), UNSEEN)
    np.testing.assert_allclose(values.ravel(), estimator.predict(UNSEEN).ravel(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["linear", "mlp", "forest"])
def test_regressor_of_several_values(name, tmp_path):
    targets = np.stack([VALUES, FEATURES[:, 1]], axis=1)
    (values,) = same_as_onnxruntime(export(clone(REGRESSORS[name]), targets, tmp_path / "model.onnx"), UNSEEN)
    assert values.size == 2 * len(UNSEEN)


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transformer(name, tmp_path):
    rows = np.vstack([UNSEEN, np.zeros(5, np.float32)])
    same_as_onnxruntime(export(clone(TRANSFORMERS[name]), THREE_CLASSES, tmp_path / "model.onnx"), rows)


@pytest.mark.parametrize("encoder", [preprocessing.OneHotEncoder(), preprocessing.OrdinalEncoder()])
def test_categories(encoder, tmp_path):
    codes = np.stack([THREE_CLASSES * 5 - 3, TWO_CLASSES], axis=1).astype(np.float32)
    same_as_onnxruntime(export(clone(encoder), VALUES, tmp_path / "model.onnx", codes), codes[:20])


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), linear_model.LogisticRegression()),
        make_pipeline(impute.SimpleImputer(strategy="median"), ensemble.RandomForestClassifier(4, **SEEDED)),
        scaled(ensemble.HistGradientBoostingClassifier(max_iter=6, **SEEDED)),
    ],
)
def test_missing_values(estimator, tmp_path):
    estimator = clone(estimator)
    classes, _ = same_as_onnxruntime(export(estimator, THREE_CLASSES, tmp_path / "model.onnx", WITH_GAPS), WITH_GAPS)
    np.testing.assert_array_equal(classes.ravel()[120:], estimator.predict(WITH_GAPS[120:]))


def test_a_number_may_mark_a_missing_value(tmp_path):
    rows = np.nan_to_num(WITH_GAPS, nan=-0.0)
    path = export(impute.SimpleImputer(missing_values=0.0), VALUES, tmp_path / "model.onnx", rows)
    (filled,) = same_as_onnxruntime(path, rows)
    assert filled.all()


@pytest.mark.parametrize("dtype", ["float64", "int64"])
@pytest.mark.parametrize("name", ["logistic", "mlp"])
def test_features_of_other_types(name, dtype, tmp_path):
    rows = (FEATURES * 4).astype(dtype)
    same_as_onnxruntime(
        export(clone(CLASSIFIERS[name]), THREE_CLASSES, tmp_path / "model.onnx", rows, options={"zipmap": False}),
        rows[120:],
    )


def test_a_feature_far_from_zero_keeps_its_digits(tmp_path):
    pressures = (FEATURES[:, :2] + [101_325, 90_000]).astype(np.float32)
    path = export(clone(CLASSIFIERS["logistic"]), THREE_CLASSES, tmp_path / "model.onnx", pressures)
    same_as_onnxruntime(path, pressures[120:])


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (neighbors.KNeighborsClassifier(), "KNeighborsClassifier"),
        (svm.SVC(probability=True), "probability=False"),
        (impute.KNNImputer(), "SimpleImputer"),
        (ensemble.AdaBoostRegressor(n_estimators=3), "GradientBoostingRegressor"),
    ],
)
def test_the_rest_is_refused_by_name(estimator, words, tmp_path):
    with pytest.raises(UnsupportedError, match=words):
        api.run(export(estimator, THREE_CLASSES, tmp_path / "model.onnx"), UNSEEN)
