"""Brings a float graph into the form that quantizes best. Its results stay, but for float rounding."""

from dataclasses import replace

import numpy as np

from packager.errors import InputError, UnsupportedError
from packager.graph.editing import GraphEditor, activation_like, integer_constant, reshape
from packager.graph.model import Graph, Operator, Tensor
from packager.graph.operators import traits
from packager.graph.passes import all_supported, graph_pass
from packager.graph.window import window
from packager.simplify.fuse import fuse


def is_quantized(graph: Graph) -> bool:
    activations = [tensor for tensor in graph.tensors() if not tensor.is_constant]
    return any(tensor.quantization is not None and tensor.dtype != "float32" for tensor in activations)


def restate(prepared: Graph) -> Graph:
    """A fused copy, with the operators that quantize best and no constants shared among them."""
    if is_quantized(prepared):
        raise InputError("The model is quantized already. Use it as it is, or start from the float model.")
    if trees := [op for op in prepared.operators if traits(op).has_thresholds]:
        raise UnsupportedError(
            f"The model has decision trees ({trees[0].kind} {trees[0].name!r}), which cannot be quantized: rounded "
            "features would choose other leaves. Use it as it is, without --calibration. Its trees compare integers "
            "already, and need no FPU."
        )
    if imputers := [op for op in prepared.operators if traits(op).takes_missing_values]:
        raise UnsupportedError(
            f"The model fills in missing values ({imputers[0].kind} {imputers[0].name!r}), and an int8 input cannot "
            "mark one. Use it as it is, without --calibration, or export it without its imputer."
        )
    graph = fuse(prepared)
    for tensor in graph.tensors():
        tensor.quantization = None
    # Each reader of a constant may need it in another scale.
    for op in graph.operators:
        op.inputs = [replace(tensor) if tensor and tensor.is_constant else tensor for tensor in op.inputs]
    _swap_operators(graph)
    return graph


@graph_pass(ensures=[all_supported])
def _swap_operators(graph: Graph) -> None:
    with GraphEditor(graph) as editor:
        for op in editor.operators():
            if op.input(0).dtype != "float32":
                continue
            # TFLite Micro has these two only in float.
            if op.kind == "SQUARE":
                editor.replace(op, [_product(op, op.input(0))])
            elif op.kind == "NEG":
                editor.replace(op, [_product(op, Tensor.constant(f"{op.name}/factor", np.array([-1], np.float32)))])
            elif _is_global_average(op):
                editor.replace(op, _as_mean(op))


def _product(op: Operator, factor: Tensor) -> Operator:
    return Operator("MUL", op.name, [op.input(0), factor], op.outputs)


def _is_global_average(op: Operator) -> bool:
    if op.kind != "AVERAGE_POOL_2D" or op.activation != "NONE":
        return False
    geometry = window(op)
    return geometry.kernel == geometry.input_size and geometry.output_size == (1, 1)


def _as_mean(pool: Operator) -> list[Operator]:
    """Unlike a pool, MEAN may give its much smaller results a scale of their own."""
    batch, _, _, channels = pool.output.shape
    means = activation_like(pool.output, "mean", (batch, channels))
    axes = integer_constant(f"{pool.name}/axes", [1, 2])
    return [
        Operator("MEAN", pool.name, [pool.input(0), axes], [means], {"keep_dims": False}),
        reshape(f"{pool.name}/reshape", means, pool.output),
    ]
