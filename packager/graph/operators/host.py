"""Operators that no device runs: the host folds them into constants, or into the layer between them."""

import math

from packager.graph.model import QUANTIZED_TYPES, Operator, Shape
from packager.graph.operators.movement import paddings
from packager.graph.operators.reduction import reduced_shapes
from packager.graph.operators.rule import Rule, ShapeRule, broadcast, broadcast_shapes, integers, require, same_shape
from packager.graph.operators.signatures import TENSOR_TYPES
from packager.graph.operators.trait_types import Check, Traits, first_operand, largest_operand, never, not_quantized

COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
CHOICES = ("SELECT", "SELECT_V2")


def _fill_shapes(op: Operator) -> list[Shape]:
    require(op.input(1).size == 1, "The value to fill with must be one number.")
    require(op.input(1).dtype == op.output.dtype, "The value to fill with must have the output's type.")
    return [tuple(integers(op, 0))]


def _range_shapes(op: Operator) -> list[Shape]:
    are_numbers = all(each.is_constant and each.size == 1 and each.values.dtype.kind in "iuf" for each in op.operands)
    require(are_numbers, "Its start, limit and step must each be one constant number.")
    start, limit, step = (tensor.values.item() for tensor in op.operands)
    require(step != 0 and math.isfinite((limit - start) / step), "Its steps never reach its limit.")
    return [(math.ceil((limit - start) / step),)]


def _broadcast_to_shapes(op: Operator) -> list[Shape]:
    shape = tuple(integers(op, 1))
    require(broadcast(op.input(0).shape, shape) == shape, f"The input does not broadcast to {shape}.")
    return [shape]


def _broadcast_args_shapes(op: Operator) -> list[Shape]:
    return [(len(broadcast(tuple(integers(op, 0)), tuple(integers(op, 1)))),)]


def leading_condition(op: Operator) -> Shape:
    """The shape in which a SELECT reads its condition: unlike in SELECT_V2, a vector chooses along the first axis."""
    condition = op.input(0).shape
    return condition + (1,) * (len(op.input(1).shape) - len(condition))


def _select_shapes(op: Operator) -> list[Shape]:
    return [broadcast(leading_condition(op), op.input(1).shape, op.input(2).shape)]


def _block_sizes(op: Operator) -> list[int]:
    """One for each of the axes that follow the batch."""
    blocks = integers(op, 1)
    require(0 < len(blocks) < len(op.input(0).shape) and min(blocks) > 0, f"The blocks {blocks} do not suit the input.")
    return blocks


def _space_to_batch_shapes(op: Operator) -> list[Shape]:
    blocks = _block_sizes(op)
    batch, *sizes = op.input(0).shape
    for axis, pads in enumerate(paddings(op, operand=2, axes=len(blocks))):
        padded = sizes[axis] + sum(pads)
        require(padded % blocks[axis] == 0, f"A size of {padded} does not divide into blocks of {blocks[axis]}.")
        sizes[axis] = padded // blocks[axis]
    return [(batch * math.prod(blocks), *sizes)]


def _batch_to_space_shapes(op: Operator) -> list[Shape]:
    blocks = _block_sizes(op)
    batch, *sizes = op.input(0).shape
    require(batch % math.prod(blocks) == 0, f"A batch of {batch} does not divide into blocks of {blocks}.")
    for axis, crops in enumerate(paddings(op, operand=2, axes=len(blocks))):
        sizes[axis] = sizes[axis] * blocks[axis] - sum(crops)
    return [(batch // math.prod(blocks), *sizes)]


def _unquantized(op: Operator) -> bool:
    return all(tensor.dtype in TENSOR_TYPES and tensor.dtype not in QUANTIZED_TYPES for tensor in op.tensors)


def _of_known_type(op: Operator) -> bool:
    return op.output.dtype in TENSOR_TYPES


_NO_TRAITS = Traits()
_FROM_A_SHAPE = Traits(needs_only_shape=True)
_BOUNDED = Traits(integer_bound=largest_operand)


def _on_host(kind: str, operands: str, shapes: ShapeRule, *, folds: Check, traits: Traits = _NO_TRAITS) -> Rule:
    int8 = not_quantized("no prepared graph has it")
    return Rule(kind, operands=operands, types=(), shapes=shapes, int8=int8, traits=traits, folds=folds)


RULES = (
    _on_host("SHAPE", "input", lambda op: [(len(op.input(0).shape),)], folds=_of_known_type, traits=_FROM_A_SHAPE),
    _on_host("RANK", "input", lambda op: [()], folds=_of_known_type, traits=_FROM_A_SHAPE),
    _on_host("ZEROS_LIKE", "input", same_shape, folds=_of_known_type, traits=_FROM_A_SHAPE),
    _on_host("FILL", "shape value", _fill_shapes, folds=_of_known_type),
    _on_host("BROADCAST_TO", "input shape", _broadcast_to_shapes, folds=_of_known_type),
    _on_host("BROADCAST_ARGS", "first second", _broadcast_args_shapes, folds=_unquantized),
    _on_host("RANGE", "start limit step", _range_shapes, folds=_unquantized),
    _on_host("REDUCE_PROD", "input axes", reduced_shapes, folds=_unquantized),
    _on_host("SELECT", "condition first second", _select_shapes, folds=_unquantized, traits=_BOUNDED),
    _on_host("SELECT_V2", "condition first second", broadcast_shapes, folds=_unquantized, traits=_BOUNDED),
    _on_host(
        "FLOOR_DIV", "first second", broadcast_shapes, folds=_unquantized, traits=Traits(integer_bound=first_operand)
    ),
    _on_host("FLOOR_MOD", "first second", broadcast_shapes, folds=_unquantized, traits=_BOUNDED),
    *(_on_host(kind, "first second", broadcast_shapes, folds=_unquantized) for kind in ("POW", *COMPARISONS)),
    _on_host("SPACE_TO_BATCH_ND", "input blocks paddings", _space_to_batch_shapes, folds=never),
    _on_host("BATCH_TO_SPACE_ND", "input blocks crops", _batch_to_space_shapes, folds=never),
)
