"""Arithmetic that Keras records between layers: TensorFlow functions in Keras 2, and keras.ops in Keras 3."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from packager.errors import UnsupportedError
from packager.formats.keras.forms import (
    ANYTHING,
    INTEGER,
    INTEGERS,
    MARGINS,
    NUMBER,
    NUMBERS,
    SIZES,
    TEXT,
    Form,
    as_list,
    is_in_use,
    one_of,
)
from packager.formats.keras.layers import indexing
from packager.formats.keras.layers.activations import ACTIVATIONS, clip, elu
from packager.formats.keras.topology import KerasCall, KerasLayer
from packager.formats.keras.values import TENSOR, TENSORS, KerasBuilder, Value

# The one name that is used here, for the many that Keras and TensorFlow have for an argument.
_SPELLINGS = {
    **dict.fromkeys(("x1", "xs", "a", "t", "input", "input_tensor", "tensor", "features", "logits", "values"), "x"),
    "value": "x",
    "x2": "y",
    "other": "y",
    "newshape": "shape",
    "perm": "axes",
    "pad_width": "paddings",
    "slice_spec": "key",
    "negative_slope": "alpha",
    "clip_value_min": "x_min",
    "clip_value_max": "x_max",
}
OPERAND: Form[Any] = Form("a tensor or numbers", lambda value: TENSOR.accepts(value) or NUMBERS.accepts(value))


@dataclass(frozen=True)
class _Operation:
    function: Callable[..., Any]  # takes the builder, and then the operation's own arguments
    forms: dict[str, Form[Any]]  # of each of those


OPERATIONS: dict[str, _Operation] = {}


def define(names: str, function: Callable[..., Any], **forms: Form[Any]) -> None:
    """`names` has Keras 3's classes, and then TensorFlow's functions. `x` is one tensor unless `forms` says more."""
    for name in names.split():
        OPERATIONS[name] = _Operation(function, {"x": TENSOR, **forms})


def apply_operation(build: KerasBuilder, layer: KerasLayer, call: KerasCall) -> Any:
    operation = OPERATIONS[layer.kind]
    try:
        bound = inspect.signature(operation.function).bind(build, *call.args, **_keywords(layer, call))
    except TypeError as error:
        raise UnsupportedError(f"its arguments are not supported: {error}") from error
    _, *own = bound.arguments.items()
    arguments = {name: operation.forms[name].check(name, value) for name, value in own}
    return operation.function(build, **arguments)


def _keywords(layer: KerasLayer, call: KerasCall) -> dict[str, Any]:
    """Keras 3 keeps an operation's settings in its config, and Keras 2 in the call. None asks for the default."""
    bookkeeping = ("trainable",) if layer.kind == "Cast" else ("trainable", "dtype")
    settings = {key: value for key, value in layer.config.items() if key not in bookkeeping}
    given = settings | call.kwargs
    return {_SPELLINGS.get(key, key): value for key, value in given.items() if key != "name" and value is not None}


def _define_binary(names: str, kind: str) -> None:
    define(names, lambda build, x, y: build.binary(kind, x, y), x=OPERAND, y=OPERAND)


def _define_unary(names: str, kind: str) -> None:
    define(names, lambda build, x: build.unary(kind, x))


def _define_reduction(names: str, kind: str) -> None:
    def reduce(build: KerasBuilder, x: Value, axis: Any = None, keepdims: Any = False) -> Value:
        axes = range(x.rank) if axis is None else as_list(axis)
        return build.reduce(kind, x, axes, keep_dims=is_in_use(keepdims))

    define(names, reduce, axis=INTEGERS, keepdims=ANYTHING)


def _define_along_axis(names: str, kind: str, **options: Any) -> None:
    define(names, lambda build, x, axis=-1: build.along_axis(kind, x, axis, **options), axis=INTEGER)


def _power(build: KerasBuilder, x: Value, y: float) -> Value:
    if y == 2:
        return build.binary("MUL", x, x)
    if y == 0.5:
        return build.unary("SQRT", x)
    raise UnsupportedError("only the powers 2 and 0.5 are supported")


def _bias_add(build: KerasBuilder, x: Value, bias: Any, data_format: str = "NHWC") -> Value:
    if data_format.startswith("NC") and NUMBERS.accepts(bias):
        bias = np.reshape(bias, (-1, *[1] * (x.rank - 2)))
    elif data_format.startswith("NC"):
        raise UnsupportedError("with the channels first, its bias must be constant")
    return build.binary("ADD", x, bias)


def _leaky_relu(build: KerasBuilder, x: Value, alpha: float = 0.2) -> Value:
    return build.unary("LEAKY_RELU", x, alpha=float(alpha))


_define_binary("Add __operators__.add math.add", "ADD")
_define_binary("Subtract math.subtract", "SUB")
_define_binary("Multiply math.multiply", "MUL")
_define_binary("Divide TrueDivide math.divide math.truediv", "DIV")
_define_binary("Maximum math.maximum", "MAXIMUM")
_define_binary("Minimum math.minimum", "MINIMUM")
_define_binary("math.squared_difference", "SQUARED_DIFFERENCE")
define("nn.bias_add", _bias_add, bias=OPERAND, data_format=TEXT)
define("Power math.pow", _power, y=NUMBER)
define("Square math.square", lambda build, x: _power(build, x, 2))
define("Negative math.negative", lambda build, x: build.affine(x, scale=-1))
define("Clip clip_by_value", clip, x_min=OPERAND, x_max=OPERAND)
_define_unary("Abs Absolute math.abs", "ABS")
_define_unary("Exp math.exp", "EXP")
_define_unary("Log math.log", "LOG")
_define_unary("Sqrt math.sqrt", "SQRT")
_define_unary("Rsqrt math.rsqrt", "RSQRT")

_define_unary("Relu nn.relu", "RELU")
_define_unary("Relu6 nn.relu6", "RELU6")
_define_unary("Sigmoid math.sigmoid", "LOGISTIC")
_define_unary("Tanh math.tanh", "TANH")
_define_unary("HardSilu", "HARD_SWISH")
define("HardSigmoid", lambda build, x: ACTIVATIONS["hard_sigmoid"](build, x))
define("Silu nn.silu", ACTIVATIONS["silu"])
define("LeakyRelu nn.leaky_relu", _leaky_relu, alpha=NUMBER)
define("Elu nn.elu", lambda build, x, alpha=1: elu(build, x, alpha), alpha=NUMBER)
_define_along_axis("Softmax nn.softmax", "SOFTMAX", beta=1.0)
_define_along_axis("LogSoftmax nn.log_softmax", "LOG_SOFTMAX")

_define_reduction("Mean math.reduce_mean", "MEAN")
_define_reduction("Sum math.reduce_sum", "SUM")
_define_reduction("Max Amax math.reduce_max", "REDUCE_MAX")

define("Concatenate concat", lambda build, x, axis=0: build.concatenate(x, axis), x=TENSORS, axis=INTEGER)
define("Stack stack", indexing.stack, x=TENSORS, axis=INTEGER)
define("Split", indexing.split_at, indices_or_sections=INTEGERS, axis=INTEGER)
define("split", indexing.split_into, num_or_size_splits=INTEGERS, axis=INTEGER)
define("Reshape reshape", lambda build, x, shape: build.reshaped(x, shape), shape=SIZES)
define("ExpandDims expand_dims", indexing.expand_dims, axis=INTEGERS)
define("Squeeze squeeze compat.v1.squeeze", indexing.squeeze, axis=INTEGERS)
define("Transpose transpose compat.v1.transpose", indexing.transpose, axes=INTEGERS, conjugate=ANYTHING)
define("Pad pad compat.v1.pad", indexing.pad, paddings=MARGINS, mode=TEXT, constant_values=NUMBER)
define("GetItem __operators__.getitem", indexing.get_item, x=OPERAND, key=ANYTHING)
define("Cast cast", lambda build, x, dtype="float32": x, dtype=one_of("float32"))
define("shape compat.v1.shape", lambda build, x, out_type=None: np.array(x.shape), out_type=ANYTHING)
