"""Operators that only fold into constants. SHAPE, RANK and ZEROS_LIKE need no value for their input."""

from collections.abc import Callable

import numpy as np

from packager.graph.model import Array, Operator
from packager.graph.operators import infer_shapes
from packager.graph.operators.host import leading_condition
from packager.graph.operators.rule import broadcast


def _elementwise(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda op, *operands: function(*operands)


def select(op: Operator, condition: Array, first: Array, second: Array) -> Array:
    return np.where(condition.reshape(leading_condition(op)), first, second)


def broadcast_args(op: Operator, first: Array, second: Array) -> Array:
    return np.array(broadcast(tuple(first.ravel().tolist()), tuple(second.ravel().tolist())))


def number_range(op: Operator, start: Array, limit: Array, step: Array) -> Array:
    ((count,),) = infer_shapes(op)
    return start.item() + step.item() * np.arange(count)


KERNELS = {
    "SHAPE": lambda op, _: np.array(op.input(0).shape),
    "RANK": lambda op, _: np.array(len(op.input(0).shape)),
    "ZEROS_LIKE": lambda op, _: np.full(op.input(0).shape, op.output.zero_point if op.output.is_quantized else 0),
    "FILL": lambda op, shape, value: np.full(shape.ravel(), value.item(), op.output.dtype),
    "BROADCAST_TO": lambda op, x, shape: np.broadcast_to(x, shape.ravel()).copy(),
    "BROADCAST_ARGS": broadcast_args,
    "RANGE": number_range,
    "SELECT": select,
    "SELECT_V2": _elementwise(np.where),
    "FLOOR_DIV": _elementwise(np.floor_divide),
    "FLOOR_MOD": _elementwise(np.mod),
    "POW": _elementwise(np.float_power),
    "EQUAL": _elementwise(np.equal),
    "NOT_EQUAL": _elementwise(np.not_equal),
    "LESS": _elementwise(np.less),
    "LESS_EQUAL": _elementwise(np.less_equal),
    "GREATER": _elementwise(np.greater),
    "GREATER_EQUAL": _elementwise(np.greater_equal),
}
