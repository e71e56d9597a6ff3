"""Runs a float function of one 8-bit value as a table of its 256 results.

A quantized file computes in float whatever has no integer kernel with its scales, such as a hard sigmoid: DEQUANTIZE,
some pointwise operators, QUANTIZE. The reference works out what those give for each value. The results are the same,
and the device needs neither floats nor the RAM for them.
"""

from dataclasses import dataclass

import numpy as np

from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators import traits
from packager.plan.layer import Layer
from packager.plan.layouts.elementwise import LookupLayout
from packager.plan.lowering.elementwise.common import unary_layer
from packager.reference.execute import evaluate

_BYTE_TYPES = ("int8", "uint8")
_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE", "CAST")
_MOST_OPERATORS = 32


@dataclass(frozen=True)
class TabulatedFunction:
    source: Tensor
    operators: list[Operator]  # in order; only the last one's output is read by others

    def layer(self) -> Layer:
        values: dict[Tensor, Array] = {self.source: np.arange(256, dtype=np.uint8).view(self.source.dtype)}
        for op in self.operators:
            operands = [values[tensor] if tensor.data is None else tensor.data.flat[:1] for tensor in op.operands]
            (values[op.output],) = evaluate(op, operands)
        last = self.operators[-1]
        principal = next((op for op in self.operators if op.kind not in _CONVERSIONS), last)
        whole = Operator("TABLE", principal.name, [self.source], last.outputs)
        return unary_layer(whole, LookupLayout(), per_element=4, block=values[last.output].tobytes())


def tabulated_functions(graph: Graph) -> dict[Operator, TabulatedFunction]:
    """For each operator that is part of such a function, that function."""
    if not any(op.kind in _CONVERSIONS and op.input(0).dtype in _BYTE_TYPES for op in graph.operators):
        return {}
    search = _Search(graph)
    functions: dict[Operator, TabulatedFunction] = {}
    for op in reversed(graph.operators):
        if op not in functions and _is_pointwise(op) and op.output.dtype in _BYTE_TYPES:
            function = search.longest_ending_in(op)
            if function is not None:
                functions |= dict.fromkeys(function.operators, function)
    return functions


def _is_pointwise(op: Operator) -> bool:
    """With constants that are the same for every element."""
    if not traits(op).pointwise or None in op.inputs or any(tensor.is_state for tensor in op.tensors):
        return False
    constants = [tensor.values for tensor in op.operands if tensor.is_constant]
    keeps_shape = all(tensor.shape == op.output.shape for tensor in op.variable_operands)
    return keeps_shape and all((values == values.flat[0]).all() for values in constants)


class _Search:
    def __init__(self, graph: Graph) -> None:
        self._outputs = graph.outputs
        self._producers = graph.producers()
        self._readers = graph.consumers()
        self._written_at = {tensor: index for index, op in enumerate(graph.operators) for tensor in op.outputs}

    def longest_ending_in(self, last: Operator) -> TabulatedFunction | None:
        """Grows backwards. Each step takes in the latest of the operators whose results are still needed."""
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
                found = TabulatedFunction(source, list(members))
        return found
