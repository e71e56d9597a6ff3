"""Damages an operator in the ways that a file can.

A reader gives every option its schema's type, every constant the data of its shape, and every scale a zero point. So
those stay true here, and anything else may go wrong.
"""

import math

import numpy as np

from packager.graph.model import Quantization, Tensor

_TYPES = ["int8", "uint8", "int16", "int32", "int64", "float32", "float16", "bool"]
_SCALES = [0, -1, math.nan, math.inf, 1e-44, 1e-12, 1e5, 3e38]
_NUMBERS = [0, -1, 2, 9, 2**31 - 1]


def damage_at_random(op, rng):
    def pick(choices):
        return choices[rng.integers(len(choices))]

    tensor = pick(op.tensors or [Tensor("", (), "int8")])
    match rng.integers(7):
        case 0:
            inputs = op.inputs
            op.inputs = pick([inputs[:-1], inputs[1:], inputs + inputs[-1:], [*inputs[:-1], None], [None, *inputs[1:]]])
        case 1:
            op.outputs = pick([[], [*op.outputs, Tensor("extra", tensor.shape, tensor.dtype)]])
        case 2:
            tensor.dtype = pick(_TYPES)
        case 3:
            scales = np.full(pick([1, 1, 2]), pick(_SCALES), np.float32)
            zero_points = np.full(len(scales), pick([0, 0, -129, 2**40]))
            tensor.quantization = pick([None, Quantization(scales, zero_points, axis=pick([0, 7]))])
        case 4:
            shape = tensor.shape
            tensor.shape = pick([(), shape[1:], (1, *shape), shape[::-1], (*shape[:-1], 0)])
        case 5 if op.options:
            _damage_option(op.options, pick)
        case _ if tensor.is_constant:
            tensor.data = pick([None, rng.integers(-2, 5, tensor.shape)])
    if tensor.is_constant:
        with np.errstate(over="ignore", invalid="ignore"):
            tensor.data = np.resize(tensor.data, tensor.shape).astype(tensor.dtype)


def _damage_option(options, pick):
    name = pick(list(options))
    if pick([False, True]) and name != "explicit_padding":
        del options[name]
    elif isinstance(options[name], str):
        options[name] = "UNKNOWN"
    elif isinstance(options[name], tuple):
        options[name] = tuple(pick(_NUMBERS) for _ in options[name])
    else:
        options[name] = pick(_NUMBERS)
