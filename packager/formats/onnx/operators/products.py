"""Matrix products. One with a constant matrix is a dense layer."""

import math

from packager.formats.onnx.builder import OnnxBuilder, broadcast_shape
from packager.formats.onnx.elementwise import affine, apply
from packager.formats.onnx.node import OnnxNode, require
from packager.formats.onnx.operators.registry import converts
from packager.graph.model import Tensor


def dense(build: OnnxBuilder, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """Along the last axis of `x`, with constant weights of the shape (units, depth)."""
    units, _ = weights.shape
    bias = bias or build.filled((units,), 0)
    return build.emit("FULLY_CONNECTED", x, weights, bias, keep_num_dims=len(x.shape) != 2)


def matmul(build: OnnxBuilder, left: Tensor, right: Tensor) -> Tensor:
    """As NumPy's matmul: a vector counts as one row on the left and as one column on the right."""
    require(left.shape and right.shape, "it multiplies a scalar")
    if len(right.shape) == 1:
        column = matmul(build, left, build.reshape(right, (*right.shape, 1)))
        return build.reshape(column, column.shape[:-1])
    if len(left.shape) == 1:
        row = matmul(build, build.reshape(left, (1, *left.shape)), right)
        return build.reshape(row, (*row.shape[:-2], row.shape[-1]))

    require(left.shape[-1] == right.shape[-2], f"it cannot multiply {list(left.shape)} by {list(right.shape)}")
    shape = (*broadcast_shape(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1])
    if _is_constant_matrix(right):
        weights = build.transpose(build.reshape(right, right.shape[-2:]), (1, 0))
        return build.reshape(dense(build, left, weights), shape)
    if _is_constant_matrix(left):  # A X = (X' A')'
        swapped = dense(build, build.move_axis(right, -1, -2), build.reshape(left, left.shape[-2:]))
        return build.reshape(build.move_axis(swapped, -1, -2), shape)
    return build.emit("BATCH_MATMUL", left, right, adj_x=False, adj_y=False)


def _is_constant_matrix(x: Tensor) -> bool:
    return x.is_constant and math.prod(x.shape[:-2]) == 1


@converts("MatMul", limits="Floats only.")
def _matmul(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    return matmul(build, node.float_input(0), node.float_input(1))


@converts("Gemm", "alpha beta transA transB", limits="Floats only.")
def _gemm(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    """alpha A B + beta C."""
    left = node.float_input(0)
    right = node.float_input(1)
    require(len(left.shape) == len(right.shape) == 2, "it multiplies something other than matrices")
    if node.flag("transA"):
        left = build.transpose(left, (1, 0))
    depth, units = reversed(right.shape) if node.flag("transB") else right.shape
    require(left.shape[1] == depth, f"it cannot multiply rows of {left.shape[1]} values by columns of {depth}")
    alpha = node.number("alpha", 1.0)
    addend = node.optional(2) and affine(build, node.float_input(2), scale=node.number("beta", 1.0))
    shape = (left.shape[0], units)
    require(not addend or broadcast_shape(addend.shape, shape) == shape, "its third input does not suit the product")

    if right.is_constant:
        weights = affine(build, right if node.flag("transB") else build.transpose(right, (1, 0)), scale=alpha)
        if addend and addend.is_constant and math.prod(addend.shape[:-1]) == 1:
            return dense(build, left, weights, build.broadcast(build.reshape(addend, (addend.size,)), (units,)))
        product = dense(build, left, weights)
    else:
        product = build.emit("BATCH_MATMUL", left, right, adj_x=False, adj_y=node.flag("transB"))
        product = affine(build, product, scale=alpha)
    return apply(build, "ADD", product, addend) if addend else product
