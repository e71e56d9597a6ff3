"""Names the scikit-learn estimators behind refused nodes, since a user has never seen the nodes."""

from onnx import ModelProto

_NEIGHBOURS = (
    "Nearest neighbours (KNeighborsClassifier and the like) and Gaussian processes are not supported. "
    "Train a forest, an SVM or an MLP in their place."
)
# By the node that is refused.
_ESTIMATORS = {
    "Scan": _NEIGHBOURS,
    "com.microsoft.CDist": _NEIGHBOURS,
    "TopK": "Estimators that sort are not supported. In place of AdaBoostRegressor, use GradientBoostingRegressor.",
    "NonZero": "KNNImputer is not supported. Use SimpleImputer in its place.",
}


def refused_estimators(model: ModelProto, refused_kinds: set[str]) -> list[str]:
    if model.producer_name != "skl2onnx":
        return []
    return sorted({_ESTIMATORS[kind] for kind in refused_kinds & _ESTIMATORS.keys()})
