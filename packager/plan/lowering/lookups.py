"""Runs a function of one 8-bit value as a lookup table of its 256 results, which the reference works out.

The function may be one operator, or several. A quantized file computes in float whatever has no integer kernel with its
scales, such as a hard sigmoid: DEQUANTIZE, some pointwise operators, QUANTIZE. As a table, those give the same results,
and the device needs neither floats nor the RAM for them.
"""

from dataclasses import dataclass, replace

import numpy as np

from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators import traits
from packager.plan.layer import Layer
from packager.plan.layouts.elementwise import LookupLayout
from packager.plan.lowering.elementwise.common import unary_layer
from packager.reference.execute import evaluate
from packager.target.instruction_sets import InstructionSet

_TABLE = "TABLE"  # the kind of an operator that only lowering knows. Its option `results` is the table
_BYTE_TYPES = ("int8", "uint8")
_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE", "CAST")
_MOST_OPERATORS = 32


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    return [_layer(op)] if op.kind == _TABLE else None


def _layer(op: Operator) -> Layer:
    return unary_layer(op, LookupLayout(), per_element=4, block=op.options["results"])


def lookup_layer(op: Operator, source: Tensor) -> Layer:
    """For one operator. Any operand but `source` must have one value throughout."""
    return replace(_layer(_ByteFunction(source, [op]).as_operator()), kind=op.kind)


def has_one_value(tensor: Tensor) -> bool:
    """Whether it is a constant that is the same for every element."""
    return tensor.data is not None and bool((tensor.data == tensor.data.flat[0]).all())


def with_lookups(graph: Graph) -> Graph:
    """Each function from bytes through floats to bytes becomes one operator, in the place of its last."""
    if not any(op.kind in _CONVERSIONS and op.input(0).dtype in _BYTE_TYPES for op in graph.operators):
        return graph
    search = _FunctionSearch(graph)
    replaced: set[Operator] = set()
    backwards = []
    for op in reversed(graph.operators):
        if op in replaced:
            continue
        if function := search.longest_ending_in(op):
            replaced.update(function.operators)
            backwards.append(function.as_operator())
        else:
            backwards.append(op)
    return replace(graph, operators=backwards[::-1])


@dataclass(frozen=True)
class _ByteFunction:
    source: Tensor
    operators: list[Operator]  # in order; only the last one's output is read by others

    def as_operator(self) -> Operator:
        values: dict[Tensor, Array] = {self.source: np.arange(256, dtype=np.uint8).view(self.source.dtype)}
        for op in self.operators:
            operands = [values[tensor] if tensor in values else tensor.values.flat[:1] for tensor in op.operands]
            (values[op.output],) = evaluate(op, operands)
        last = self.operators[-1]
        principal = next((op for op in self.operators if op.kind not in _CONVERSIONS), last)
        return Operator(_TABLE, principal.name, [self.source], last.outputs, {"results": values[last.output].tobytes()})


def _is_pointwise(op: Operator) -> bool:
    """With constants that are the same for every element."""
    if not traits(op).pointwise or None in op.inputs or any(tensor.is_state for tensor in op.tensors):
        return False
    keeps_shape = all(tensor.shape == op.output.shape for tensor in op.variable_operands)
    return keeps_shape and all(has_one_value(tensor) for tensor in op.operands if tensor.is_constant)


class _FunctionSearch:
    def __init__(self, graph: Graph) -> None:
        self._outputs = graph.outputs
        self._producers = graph.producers()
        self._readers = graph.consumers()
        self._written_at = {tensor: index for index, op in enumerate(graph.operators) for tensor in op.outputs}

    def longest_ending_in(self, last: Operator) -> _ByteFunction | None:
        """Grows backwards. Each step takes in the latest of the operators whose results are still needed."""
        if not _is_pointwise(last) or last.output.dtype not in _BYTE_TYPES:
            return None
        members = [last]
        needed = set(last.variable_operands)
        found = None
        while needed and len(members) < _MOST_OPERATORS:
            latest = max(needed, key=lambda tensor: self._written_at.get(tensor, -1))
            op = self._producers.get(latest)
            is_private = latest not in self._outputs and set(self._readers[latest]) <= set(members)
            if op is None or not is_private or not _is_pointwise(op):
                break
            members.insert(0, op)
            needed = needed - {latest} | set(op.variable_operands)
            source, *others = needed
            has_floats = any(member.output.dtype == "float32" for member in members)
            if not others and source.dtype in _BYTE_TYPES and has_floats:
                found = _ByteFunction(source, list(members))
        return found
