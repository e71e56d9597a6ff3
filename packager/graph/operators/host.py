"""Operators that no device runs: the host folds them into constants, or into the layer between them."""

import math
from collections.abc import Callable

import numpy as np

from packager.errors import InputError
from packager.graph.model import QUANTIZED_TYPES, Operator, Shape
from packager.graph.operators.movement import paddings
from packager.graph.operators.reduction import reduced_shapes
from packager.graph.operators.rule import (
    TYPE_GROUPS,
    Rule,
    broadcast_shapes,
    integers,
    present,
    require,
    same_shape,
)

COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")


def _fill_shapes(op: Operator) -> list[Shape]:
    require(op.input(1).size == 1, "The value to fill with must be one number.")
    return [tuple(integers(op, 0))]


def _range_shapes(op: Operator) -> list[Shape]:
    start, limit, step = (_number(op, index) for index in range(3))
    return [(math.ceil((limit - start) / step),)]


def _number(op: Operator, index: int) -> float:
    data = op.input(index).data
    if data is None:
        raise InputError("Its start, limit and step must be constant.")
    return data.item()


def _broadcast_to_shapes(op: Operator) -> list[Shape]:
    shape = tuple(integers(op, 1))
    require(np.broadcast_shapes(op.input(0).shape, shape) == shape, f"The input does not broadcast to {shape}.")
    return [shape]


def _space_to_batch_shapes(op: Operator) -> list[Shape]:
    (batch, *sizes), blocks = op.input(0).shape, integers(op, 1)
    padded = [size + sum(pads) for size, pads in zip(sizes[: len(blocks)], paddings(op, 2), strict=True)]
    parts = [divmod(size, block) for size, block in zip(padded, blocks, strict=True)]
    require(not any(rest for _, rest in parts), f"The sizes {padded} do not divide into blocks of {blocks}.")
    return [(batch * math.prod(blocks), *(size for size, _ in parts), *sizes[len(blocks) :])]


def _batch_to_space_shapes(op: Operator) -> list[Shape]:
    (batch, *sizes), blocks = op.input(0).shape, integers(op, 1)
    require(batch % math.prod(blocks) == 0, f"A batch of {batch} does not divide into blocks of {blocks}.")
    axes = zip(sizes[: len(blocks)], blocks, paddings(op, 2), strict=True)
    cropped = [size * block - sum(crops) for size, block, crops in axes]
    return [(batch // math.prod(blocks), *cropped, *sizes[len(blocks) :])]


def _unquantized(op: Operator) -> bool:
    return all(tensor.dtype in TYPE_GROUPS["T"] and tensor.dtype not in QUANTIZED_TYPES for tensor in present(op))


def _computes(kind: str, operands: str, shapes: Callable[[Operator], list[Shape]]) -> Rule:
    return Rule(kind, operands, shapes, types=(), folds=_unquantized)


def _copies(kind: str, operands: str, shapes: Callable[[Operator], list[Shape]]) -> Rule:
    return Rule(kind, operands, shapes, types=(), folds=lambda op: op.output.dtype in TYPE_GROUPS["T"])


RULES = (
    _copies("SHAPE", "input", lambda op: [(len(op.input(0).shape),)]),
    _copies("RANK", "input", lambda op: [()]),
    _copies("ZEROS_LIKE", "input", same_shape),
    _copies("FILL", "shape value", _fill_shapes),
    _copies("BROADCAST_TO", "input shape", _broadcast_to_shapes),
    _computes("BROADCAST_ARGS", "first second", lambda op: [(max(op.input(0).size, op.input(1).size),)]),
    _computes("RANGE", "start limit step", _range_shapes),
    _computes("REDUCE_PROD", "input axes", reduced_shapes),
    _computes("SELECT", "condition first second", broadcast_shapes),
    _computes("SELECT_V2", "condition first second", broadcast_shapes),
    *(_computes(kind, "first second", broadcast_shapes) for kind in ("FLOOR_DIV", "FLOOR_MOD", "POW", *COMPARISONS)),
    Rule("SPACE_TO_BATCH_ND", "input blocks paddings", _space_to_batch_shapes, types=()),
    Rule("BATCH_TO_SPACE_ND", "input blocks crops", _batch_to_space_shapes, types=()),
)
