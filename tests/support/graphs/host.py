"""Operators on constants, which only the host computes."""

import numpy as np

from tests.support.graphs.builder import GraphBuilder


def ints(*values):
    return np.array(values, np.int32)


# Each has the kind, the operands' values, the result's type and the options.
HOST_CASES = [
    ("SHAPE", [np.zeros((2, 3, 4), np.float32)], "int32", {"out_type": "INT32"}),
    ("RANK", [np.zeros((2, 3, 4), np.float32)], "int32", {}),
    ("ZEROS_LIKE", [ints(4, 5)], "int32", {}),
    ("FILL", [ints(2, 3), np.float32(1.5)], "float32", {}),
    ("BROADCAST_TO", [ints(4, 5), ints(3, 2)], "int32", {}),
    ("BROADCAST_ARGS", [ints(4, 1, 2), ints(3, 1)], "int32", {}),
    ("RANGE", [np.int32(7), np.int32(-3), np.int32(-3)], "int32", {}),
    ("RANGE", [np.float32(0), np.float32(1), np.float32(0.3)], "float32", {}),
    ("REDUCE_PROD", [ints([1, 2, 3], [4, 5, 6]), ints(1)], "int32", {"keep_dims": True}),
    ("SELECT", [np.array([True, False]), ints([1, 2], [3, 4]), ints([5, 6], [7, 8])], "int32", {}),
    ("SELECT_V2", [np.array([True, False]), ints([1, 2], [3, 4]), ints(9)], "int32", {}),
    ("POW", [ints(7, -3, 2), ints(2, 3, 10)], "int32", {}),
    ("SUM", [ints(7, -3, 2), ints(0)], "int32", {}),
    ("NEG", [ints(7, -3)], "int32", {}),
    ("DEQUANTIZE", [np.array([0.1, -3], np.float16)], "float32", {}),
    *(
        (kind, [ints(7, -7, 7, -7, 2), ints(2, 2, -2, -2, 2)], "int32", {})
        for kind in ("ADD", "SUB", "MUL", "DIV", "MINIMUM", "FLOOR_DIV", "FLOOR_MOD")
    ),
    *(
        (kind, [ints(1, 2, 3), ints(2)], "bool", {})
        for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
    ),
]


def host_case(kind, values, dtype, options):
    """A graph whose last operator is the case."""
    builder = GraphBuilder()
    builder.add("RELU", [builder.input((1, 1))])  # LiteRT needs an input
    builder.add(kind, [builder.constant(value, value.dtype.name) for value in values], dtype, **options)
    return builder.graph()
