"""Takes a change of order into the weights of a FULLY_CONNECTED with one row, on either of its sides.

Such an operator gives the same sums for its input in any order, if the columns of its weights are in that order too.
And it gives its results in the order of its weights' rows.
"""

import math
from dataclasses import replace

import numpy as np

from packager.graph.editing import reshape
from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators import traits
from packager.graph.operators.movement import permutation
from packager.graph.passes import all_supported, graph_pass
from packager.simplify.transposes.orders import ElementOrder


def only_moves_values(op: Operator) -> bool:
    """Whether it is a reshape or a TRANSPOSE that may as well run later, or not at all."""
    if op.kind != "TRANSPOSE" and not traits(op).only_reshapes:
        return False
    source = op.input(0)
    # State may change before the reader runs.
    return source.has_encoding_of(op.output) and not source.is_state and not source.is_constant


def is_dense_with_one_row(op: Operator) -> bool:
    return op.kind == "FULLY_CONNECTED" and op.input(0).size == op.input(1).shape[1]


def with_units_in(order: ElementOrder, dense: Operator) -> list[Tensor | None]:
    """The weights and the bias with which the operator gives its results in this order."""
    units = order.applied_to(np.arange(dense.output.size))
    return [None if constant is None else _with_rows(constant, units) for constant in dense.inputs[1:]]


def _with_rows(constant: Tensor, rows: Array) -> Tensor:
    scales = constant.quantization
    if scales and len(scales.scales) == len(rows):
        scales = replace(scales, scales=scales.scales[rows], zero_points=scales.zero_points[rows])
    values = constant.values.reshape(len(rows), -1)[rows]
    return replace(constant, data=values.reshape(constant.shape), quantization=scales)


def read_only_by_dense(graph: Graph) -> set[Tensor]:
    """The tensors whose order does not matter, as every path from them ends in such an operator."""
    read = set()
    order_matters = set(graph.outputs)
    for op in reversed(graph.operators):
        read.update(op.variable_operands)
        passes_on = _takes_any_order(op) and op.output in read and op.output not in order_matters
        if not passes_on and not is_dense_with_one_row(op):
            order_matters.update(op.operands)
    return read - order_matters


def _takes_any_order(op: Operator) -> bool:
    """Whether its result then is the same values in some other order."""
    if op.kind == "CONCATENATION":  # of which each operand is one stretch
        return math.prod(op.output.shape[: op.options.get("axis", 0)]) == 1
    if traits(op).pointwise:
        return [tensor.size for tensor in op.variable_operands] == [op.output.size]
    return only_moves_values(op)


@graph_pass(ensures=[all_supported])
def fold_into_dense(graph: Graph) -> None:
    """Leaves out each TRANSPOSE that only such operators see, as in a flatten, and notes where the values then lie."""
    indifferent = read_only_by_dense(graph)
    # For each value of a tensor, the place at which it lies in fact.
    places: dict[Tensor, Array] = {}

    def places_of(tensor: Tensor) -> Array:
        return places[tensor] if tensor in places else np.arange(tensor.size)

    for index, op in enumerate(graph.operators):
        if op.kind == "TRANSPOSE" and only_moves_values(op) and op.output in indifferent:
            source = op.input(0)
            places[op.output] = places_of(source).reshape(source.shape).transpose(permutation(op)).ravel()
            graph.operators[index] = reshape(op.name, source, op.output)
        elif places.keys().isdisjoint(op.operands):
            continue
        elif op.kind == "FULLY_CONNECTED":
            weights = op.input(1)
            op.inputs[1] = replace(weights, data=_scattered(weights.values, places[op.input(0)]))
        elif op.kind == "CONCATENATION":
            starts = np.cumsum([0, *(tensor.size for tensor in op.operands[:-1])])
            stretches = [start + places_of(tensor) for start, tensor in zip(starts, op.operands, strict=True)]
            places[op.output] = np.concatenate(stretches)
        else:
            places[op.output] = places[op.variable_operands[0]]
            if traits(op).pointwise:
                op.inputs = [_following(tensor, op.output, places[op.output]) for tensor in op.operands]


def _scattered(rows: Array, places: Array) -> Array:
    moved = np.empty_like(rows)
    moved[..., places] = rows
    return moved


def _following(operand: Tensor, result: Tensor, places: Array) -> Tensor:
    """A pointwise operator's constant must move with the values that it meets."""
    if not operand.is_constant or operand.size == 1:
        return operand
    values = _scattered(np.broadcast_to(operand.values, result.shape).ravel(), places)
    return replace(operand, shape=result.shape, data=values.reshape(result.shape))
