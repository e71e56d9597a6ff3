"""Matrix products. One with a constant matrix is a dense layer."""

import math
import re
from dataclasses import dataclass

from packager.formats.onnx.builder import OnnxBuilder, broadcast_shape
from packager.formats.onnx.elementwise import affine, apply
from packager.formats.onnx.node import OnnxNode, require
from packager.formats.onnx.operators.reductions import reduced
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
    """alpha A B + beta C. From opset 29, A may have any number of axes before its last."""
    left = node.float_input(0)
    right = node.float_input(1)
    require(left.shape and len(right.shape) == 2, "it multiplies something other than matrices")
    if node.flag("transA") and len(left.shape) > 1:
        left = build.move_axis(left, -2, -1)
    depth, units = reversed(right.shape) if node.flag("transB") else right.shape
    require(left.shape[-1] == depth, f"it cannot multiply rows of {left.shape[-1]} values by columns of {depth}")
    alpha = node.number("alpha", 1.0)
    beta = node.number("beta", 1.0)
    addend = affine(build, node.float_input(2), scale=beta) if node.optional(2) and beta != 0 else None
    shape = (*left.shape[:-1], units)
    require(not addend or broadcast_shape(addend.shape, shape) == shape, "its third input does not suit the product")

    if right.is_constant:
        weights = affine(build, right if node.flag("transB") else build.transpose(right, (1, 0)), scale=alpha)
        if addend and addend.is_constant and math.prod(addend.shape[:-1]) == 1:
            return dense(build, left, weights, build.broadcast(build.reshape(addend, (addend.size,)), (units,)))
        product = dense(build, left, weights)
    else:
        rows = build.reshape(left, (math.prod(shape[:-1]), depth))
        product = build.emit("BATCH_MATMUL", rows, right, adj_x=False, adj_y=node.flag("transB"))
        product = affine(build, build.reshape(product, shape), scale=alpha)
    return apply(build, "ADD", product, addend) if addend else product


@dataclass(frozen=True)
class _Factor:
    """An operand of an Einsum, with a letter for each of its axes."""

    tensor: Tensor
    letters: str

    def sizes(self, letters: str) -> list[int]:
        return [self.tensor.shape[self.letters.index(letter)] for letter in letters]

    def arranged(self, build: OnnxBuilder, letters: str) -> Tensor:
        return build.transpose(self.tensor, [self.letters.index(letter) for letter in letters])

    def summed_down_to(self, build: OnnxBuilder, needed: str) -> "_Factor":
        axes = [axis for axis, letter in enumerate(self.letters) if letter not in needed]
        return _Factor(reduced(build, "SUM", self.tensor, axes, keep_dims=False), _among(self.letters, needed))


def _among(letters: str, others: str) -> str:
    return "".join(letter for letter in letters if letter in others)


def _not_among(letters: str, others: str) -> str:
    return "".join(letter for letter in letters if letter not in others)


_TERM = "[a-zA-Z]*(?:[.]{3}[a-zA-Z]*)?"
_ELLIPSIS_LETTERS = "01234567"  # for the axes that "..." stands for
_MAX_FACTORS = 16


@converts("Einsum", "equation", limits="Floats only, and no letter twice in one operand.")
def _einsum(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    """From left to right, each product of two factors is a batch of matrix products."""
    factors, result_letters = _parse_equation(node)
    product, *others = factors
    while others:
        right = others.pop(0)
        needed = result_letters + "".join(other.letters for other in others)
        left = product.summed_down_to(build, needed + right.letters)
        product = _contract(build, left, right.summed_down_to(build, needed + left.letters), needed)
    return product.summed_down_to(build, result_letters).arranged(build, result_letters)


def _parse_equation(node: OnnxNode) -> tuple[list[_Factor], str]:
    equation = node.text("equation").replace(" ", "")
    operands, arrow, result = equation.partition("->")
    terms = operands.split(",")
    are_valid = len(terms) == len(node.inputs) <= _MAX_FACTORS and all(re.fullmatch(_TERM, t) for t in (*terms, result))
    require(are_valid, "its equation does not suit its inputs")

    factors = []
    for index, term in enumerate(terms):
        tensor = node.float_input(index)
        unnamed = max(len(tensor.shape) - len(term.replace("...", "")), 0)
        letters = term.replace("...", _ELLIPSIS_LETTERS[len(_ELLIPSIS_LETTERS) - unnamed :])
        require(len(letters) == len(tensor.shape), "its equation does not suit its inputs")
        require(len(set(letters)) == len(letters), "it takes a diagonal, which is not supported")
        factors.append(_Factor(tensor, letters))

    used = "".join(factor.letters for factor in factors)
    if not arrow:  # the result has the letters that appear once, in alphabetical order
        result = "..." + "".join(sorted(letter for letter in used if used.count(letter) == 1 and letter.isalpha()))
    result = result.replace("...", _among(_ELLIPSIS_LETTERS, used))
    require(len(set(result) & set(used)) == len(result), "its equation does not suit its inputs")
    return factors, result


def _contract(build: OnnxBuilder, left: _Factor, right: _Factor, needed: str) -> _Factor:
    common = _among(left.letters, right.letters)
    batch = _among(common, needed)
    depth = _not_among(common, needed)
    rows = _not_among(left.letters, common)
    columns = _not_among(right.letters, common)
    require(left.sizes(depth) == right.sizes(depth), "an axis that it sums over has different sizes")
    batch_shape = broadcast_shape(tuple(left.sizes(batch)), tuple(right.sizes(batch)))

    def matrices(factor: _Factor, first: str, second: str) -> Tensor:
        shape = (*factor.sizes(batch), math.prod(factor.sizes(first)), math.prod(factor.sizes(second)))
        return build.reshape(factor.arranged(build, batch + first + second), shape)

    product = matmul(build, matrices(left, rows, depth), matrices(right, depth, columns))
    shape = (*batch_shape, *left.sizes(rows), *right.sizes(columns))
    return _Factor(build.reshape(product, shape), batch + rows + columns)
