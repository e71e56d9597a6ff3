"""Builds small graphs by hand."""

import numpy as np

from packager.graph.model import Graph, Operator, Quantization, Tensor
from packager.graph.operators import infer_shapes


def _quantization(given):
    return Quantization.per_tensor(*given) if isinstance(given, tuple) else given


def kinds(graph):
    return [op.kind for op in graph.operators]


class GraphBuilder:
    """Wherever a quantization is asked for, a pair (scale, zero point) will do."""

    def __init__(self):
        self.inputs = []
        self.operators = []
        self._count = 0

    def tensor(self, shape, dtype, quantization=None, **fields):
        self._count += 1
        return Tensor(f"tensor_{self._count}", tuple(map(int, shape)), dtype, _quantization(quantization), **fields)

    def input(self, shape, dtype="float32", quantization=None):
        self.inputs.append(self.tensor(shape, dtype, quantization))
        return self.inputs[-1]

    def constant(self, values, dtype="int32", quantization=None):
        data = np.array(values, dtype)
        return self.tensor(data.shape, dtype, quantization, data=data)

    def state(self, shape, dtype, quantization=None, initial=None):
        return self.tensor(shape, dtype, quantization, is_state=True, initial=initial)

    def add(self, kind, inputs, dtype=None, quantization=None, outputs=1, **options):
        """Appends an operator and returns its output, or a list unless there is one.

        The outputs take their type and quantization from the first operand that is not constant, unless given.
        """
        like = next((tensor for tensor in inputs if tensor and not tensor.is_constant), inputs[0])
        dtype = dtype or like.dtype
        quantization = quantization or (like.quantization if dtype == like.dtype else None)
        results = [self.tensor((), dtype, quantization) for _ in range(outputs)]
        op = Operator(kind, f"{kind.lower()}_{len(self.operators)}", list(inputs), results, options)
        for tensor, shape in zip(results, infer_shapes(op), strict=True):
            tensor.shape = shape
        self.operators.append(op)
        return results[0] if outputs == 1 else results

    def graph(self, outputs=None):
        """By default, the outputs are those of the last operator."""
        return Graph(list(self.inputs), list(outputs or self.operators[-1].outputs), list(self.operators))
