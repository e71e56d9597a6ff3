"""Decides which operators run in int8, from what their rules say and what surrounds them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from packager.graph.model import Graph, Operator, Tensor
from packager.graph.operators import int8_form, selects
from packager.graph.operators.trait_types import Scaling


def floats(tensors: Iterable[Tensor]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor.dtype == "float32"]


def possible_masks(graph: Graph) -> set[Tensor]:
    """The results of the operators that need float, and what is only moved on from those."""
    masks: set[Tensor] = set()
    for op in graph.operators:
        if op.needs_float or (selects(op) and op.input(0) in masks):
            masks.update(op.outputs)
    return masks


def integer_operators(graph: Graph, unsafe: set[Operator]) -> set[Operator]:
    """Those to run in int8. `unsafe` are the ones that calibration has shown to need float."""
    chosen: set[Operator] = set()
    in_float: set[Tensor] = set()
    unsafe = unsafe | _feedback_operators(graph)
    masks = possible_masks(graph)
    for op in graph.operators:
        sources = _float_sources(op)
        # Converting for an operator that only moves values would gain nothing.
        follows_floats = selects(op) and in_float.issuperset(sources)
        # A mask adds huge negative numbers, beside which int8 would lose the logits.
        is_masked = op.kind == "SOFTMAX" and not masks.isdisjoint(sources)
        if sources and _has_int8_form(op) and not (follows_floats or is_masked or op in unsafe):
            chosen.add(op)
        else:
            in_float.update(op.outputs)
    return chosen


def _float_sources(op: Operator) -> list[Tensor]:
    """The operands that give it a reason to run in int8."""
    is_embedding = op.kind == "GATHER" and op.input(0).is_constant  # whose table is worth quantizing
    return floats(op.operands if is_embedding else op.variable_operands)


def _has_int8_form(op: Operator) -> bool:
    if op.needs_float or any(tensor.is_state for tensor in floats(op.tensors)):
        return False
    form = int8_form(op)
    return form.scaling is not Scaling.NONE and form.suits(op)


def _feedback_operators(graph: Graph) -> set[Operator]:
    """Those on a path by which a variable's next value is computed from its last, as in a running total.

    In int8, the rounding errors of every inference would pile up there. A buffer that only moves values along is no
    such case: rounding a value again does not change it.
    """
    successors: dict[Tensor, list[Tensor]] = defaultdict(list)
    predecessors: dict[Tensor, list[Tensor]] = defaultdict(list)
    variables = set()
    for op in graph.operators:
        results = op.outputs
        if op.kind == "ASSIGN_VARIABLE":
            results = [op.input(0)]
            variables.add(op.input(0))
        for source in op.variable_operands:
            successors[source] += results
        for result in results:
            predecessors[result] += op.variable_operands

    producers = graph.producers()
    found: set[Operator] = set()
    for variable in variables:
        cycle = _reachable(variable, successors) & _reachable(variable, predecessors)
        operators = {producers[tensor] for tensor in cycle if tensor in producers}
        if any(op.kind != "READ_VARIABLE" and not selects(op) for op in operators):
            found |= operators
    return found


def _reachable(start: Tensor, neighbours: Mapping[Tensor, list[Tensor]]) -> set[Tensor]:
    reached = {start}
    pending = [start]
    while pending:
        new = set(neighbours.get(pending.pop(), ())) - reached
        reached |= new
        pending += new
    return reached
