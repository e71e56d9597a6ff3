"""Linear models and support vector machines."""

from itertools import accumulate, combinations, pairwise

import numpy as np

from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.classes import best_class, stated_classes
from packager.formats.onnx.elementwise import affine, apply, cast, power
from packager.formats.onnx.node import OnnxNode, require
from packager.formats.onnx.operators.ml_features import feature_rows
from packager.formats.onnx.operators.products import dense
from packager.formats.onnx.operators.registry import converts
from packager.graph.model import Array, Tensor

TRANSFORM_LIMITS = "The post_transform must be NONE, LOGISTIC or SOFTMAX."
_CLASSES = "classlabels_ints classlabels_strings"
_KERNEL = "coefficients kernel_params kernel_type post_transform rho support_vectors"


def stated_transform(node: OnnxNode) -> str:
    return node.choice("post_transform", "NONE", "LOGISTIC", "SOFTMAX")


def transformed(build: OnnxBuilder, scores: Tensor, transform: str) -> Tensor:
    if transform == "SOFTMAX":
        return build.emit("SOFTMAX", scores, beta=1.0)
    return build.emit("LOGISTIC", scores) if transform == "LOGISTIC" else scores


def _matrix(node: OnnxNode, name: str, rows: int, columns: int) -> Array:
    numbers = np.array(node.numbers(name), np.float32)
    require(0 < len(numbers) == rows * columns and rows > 0, f"its attribute {name} does not suit its input")
    return numbers.reshape(rows, columns)


def _linear(build: OnnxBuilder, node: OnnxNode, rows: int) -> Tensor:
    x = feature_rows(build, node)
    weights = _matrix(node, "coefficients", rows, x.shape[1])
    bias = build.constant(_matrix(node, "intercepts", 1, rows)[0]) if node.numbers("intercepts", []) else None
    return dense(build, x, build.constant(weights), bias)


@converts(
    "ai.onnx.ml.LinearRegressor",
    "coefficients intercepts post_transform targets",
    limits="The post_transform must be NONE.",
)
def _linear_regressor(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    node.choice("post_transform", "NONE")
    return _linear(build, node, node.integer("targets", 1))


@converts(
    "ai.onnx.ml.LinearClassifier",
    f"{_CLASSES} coefficients intercepts multi_class post_transform",
    limits=f"{TRANSFORM_LIMITS} It must have coefficients for each class, as skl2onnx writes them.",
)
def _linear_classifier(build: OnnxBuilder, node: OnnxNode) -> list[Tensor]:
    """`multi_class` only tells how it was trained."""
    classes = stated_classes(node)
    require(len(classes) > 1, "it must have two classes or more")
    scores = _linear(build, node, len(classes))
    return [best_class(build, scores, classes), transformed(build, scores, stated_transform(node))]


def _decisions(build: OnnxBuilder, node: OnnxNode, coefficients: Array, offsets: Array) -> Tensor:
    """For each row of coefficients, its weighted sum of the kernel between the features and each support vector."""
    x = feature_rows(build, node)
    vectors = _matrix(node, "support_vectors", coefficients.shape[1], x.shape[1])
    kernel = node.choice("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID")
    if kernel == "LINEAR":  # the sum of the products is a product with the sum
        weights = build.computed(
            (len(coefficients), x.shape[1]), "float32", lambda: coefficients.astype(np.float64) @ vectors
        )
        return dense(build, x, weights, build.constant(offsets))

    gamma, shift, degree = _matrix(node, "kernel_params", 1, 3)[0].tolist()
    if kernel == "RBF":
        # From differences, as |x|^2 - 2 x.v + |v|^2 would cancel where features lie far from 0.
        rows = build.reshape(x, (x.shape[0], 1, x.shape[1]))
        squares = build.emit("SQUARED_DIFFERENCE", rows, build.constant(vectors))
        distances = build.emit("SUM", squares, [2], keep_dims=False)
        similarities = build.emit("EXP", affine(build, distances, -gamma))
    else:
        products = affine(build, dense(build, x, build.constant(vectors)), gamma, shift)
        similarities = build.emit("TANH", products) if kernel == "SIGMOID" else power(build, products, degree)
    return dense(build, similarities, build.constant(coefficients), build.constant(offsets))


@converts("ai.onnx.ml.SVMRegressor", f"{_KERNEL} n_supports one_class", limits="The post_transform must be NONE.")
def _support_vector_regressor(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    node.choice("post_transform", "NONE")
    count = node.integer("n_supports", 0)
    require(count > 0, "it has no support vectors")
    value = _decisions(build, node, _matrix(node, "coefficients", 1, count), _matrix(node, "rho", 1, 1)[0])
    return affine(build, _is_positive(build, value), 2, -1) if node.flag("one_class") else value


def _is_positive(build: OnnxBuilder, x: Tensor) -> Tensor:
    return cast(build, apply(build, "GREATER", x, 0), "float32")


@converts(
    "ai.onnx.ml.SVMClassifier",
    f"{_CLASSES} {_KERNEL} prob_a prob_b vectors_per_class",
    limits="The post_transform must be NONE, and the model must be trained without `probability=True`.",
)
def _support_vector_classifier(build: OnnxBuilder, node: OnnxNode) -> list[Tensor]:
    """One against one, as in libsvm: each pair of classes has a decision, and a positive one votes for the first."""
    require(
        not node.numbers("prob_a", []),
        "the probabilities of an SVM are not supported. Train it with probability=False, which gives the same classes",
    )
    node.choice("post_transform", "NONE")
    classes = stated_classes(node)
    counts = node.integers("vectors_per_class", [])
    require(len(counts) == len(classes) > 1 and min(counts) >= 0, "it must have support vectors for each class")
    by_opponent = _matrix(node, "coefficients", len(classes) - 1, sum(counts))
    (offsets,) = _matrix(node, "rho", 1, len(classes) * (len(classes) - 1) // 2)
    pairs = list(combinations(range(len(classes)), 2))

    coefficients = build.filled((len(pairs), sum(counts)), 0).values
    ballots = build.filled((len(classes), len(pairs)), 0).values
    vectors_of = [slice(*bounds) for bounds in pairwise(accumulate(counts, initial=0))]
    for pair, (first, second) in enumerate(pairs):
        # A class's vectors have a row of coefficients for each other class.
        coefficients[pair, vectors_of[first]] = by_opponent[second - 1, vectors_of[first]]
        coefficients[pair, vectors_of[second]] = by_opponent[first, vectors_of[second]]
        ballots[first, pair] = 1
        ballots[second, pair] = -1
    decisions = _decisions(build, node, coefficients, offsets)

    if len(classes) == 2:
        scores = apply(build, "MUL", decisions, build.constant(np.array([-1, 1]), "float32"))
        # The second class wins unless the decision is positive.
        return [best_class(build, scores, classes[::-1]), scores]
    # A class has the votes of all pairs in which it is the second, until it loses them.
    votes = dense(
        build,
        _is_positive(build, decisions),
        build.constant(ballots),
        build.constant(np.arange(len(classes)), "float32"),
    )
    return [best_class(build, votes, classes), decisions]
