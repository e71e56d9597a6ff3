"""Runs the reference on many samples at once. A stack has samples on an axis in front of its tensor's whole shape."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.operators.reduction import reduced_axes
from packager.quantize.start_states import state_tensors
from packager.reference.execute import evaluate
from packager.simplify.editing import operands, values

Stacks = dict[Tensor, Array]

_CHUNK_VALUES = 2**17  # small enough for the processor's cache
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX")
_ROW_BY_ROW = (
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "AVERAGE_POOL_2D", "MAX_POOL_2D"),
    *("RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH", "LOGISTIC", "TANH", "QUANTIZE", "DEQUANTIZE", "RECURRENT"),
)
_BROADCASTING = ("ADD", "SUB", "MUL", "DIV", "MINIMUM", "MAXIMUM", "PRELU", "SOFTMAX")


@contextmanager
def one_thread() -> Iterator[None]:
    """On products this small, BLAS threads gain nothing, and on a busy machine they mostly wait for each other."""
    with threadpool_limits(1, "blas"):
        yield


def stack_inputs(graph: Graph, arrays: Sequence[Array]) -> Stacks:
    """`arrays` are the inputs and then the states, as `StartStates` gives them. States change, so they are copied."""
    tensors = [*graph.inputs, *state_tensors(graph)]
    stacks = {tensor: array.reshape(-1, *tensor.shape) for tensor, array in zip(tensors, arrays, strict=True)}
    return {tensor: stack.copy() if tensor.is_state else stack for tensor, stack in stacks.items()}


def run_operator(op: Operator, stacks: Mapping[Tensor, Array]) -> Stacks:
    count = len(next(iter(stacks.values())))
    if op.kind == "RESHAPE" and op.input(0) in stacks and not op.input(0).is_state:
        return {op.output: stacks[op.input(0)].reshape(count, *op.output.shape)}
    results = {tensor: np.empty((count, *tensor.shape), tensor.dtype) for tensor in op.outputs}
    merges = _merges_samples(op)
    step = max(1, _CHUNK_VALUES // max(t.size for t in (*operands(op), *op.outputs) if not t.is_constant))
    for start in range(0, count, step if merges else 1):
        part = slice(start, start + step) if merges else start
        given = [None if t is None else stacks[t][part, ...] if t in stacks else values(t) for t in op.inputs]
        if merges:
            given = [
                x.reshape(-1, *x.shape[2:]) if t in stacks and x is not None else x
                for t, x in zip(op.inputs, given, strict=True)
            ]
        for stack, result in zip(results.values(), evaluate(op, given), strict=True):
            stack[part] = result.reshape(stack[part].shape)
    return results


def releases(graph: Graph) -> dict[Operator, list[Tensor]]:
    """The tensors that nothing needs after each operator."""
    last = {tensor: op for op in graph.operators for tensor in (*operands(op), *op.outputs) if not tensor.is_constant}
    released: dict[Operator, list[Tensor]] = {op: [] for op in graph.operators}
    for tensor, op in last.items():
        released[op].append(tensor)
    return released


def trace(graph: Graph, inputs: Sequence[Array]) -> Iterator[tuple[Tensor, Array]]:
    """The stack of every input and every result in turn; only those still needed are kept."""
    stacks, released = stack_inputs(graph, inputs), releases(graph)
    yield from ((tensor, stacks[tensor]) for tensor in graph.inputs)
    for op in graph.operators:
        results = run_operator(op, stacks)
        yield from results.items()
        stacks |= results
        for tensor in released[op]:
            del stacks[tensor]


def peak_values(graph: Graph) -> int:
    """The most values that one sample has in memory at a time."""
    live = {tensor for tensor in graph.tensors() if tensor.is_state} | set(graph.inputs)
    peak = sum(tensor.size for tensor in live)
    for op, released in releases(graph).items():
        live.update(op.outputs)
        peak = max(peak, sum(tensor.size for tensor in live))
        live.difference_update(released)
    return peak


def _merges_samples(op: Operator) -> bool:
    """Whether samples can stand side by side on the first axis of every operand that is not constant."""
    variable = [tensor for tensor in operands(op) if not tensor.is_constant]
    if not variable or any(len(tensor.shape) < 2 or tensor.is_state for tensor in variable):
        return False
    if op.kind in _REDUCTIONS:
        return 0 not in reduced_axes(op)
    if op.kind in _BROADCASTING:
        rank = len(op.output.shape)
        return op.output.shape[0] == 1 and all(len(tensor.shape) == rank for tensor in variable)
    return op.kind in _ROW_BY_ROW
