"""Constants, shapes, and the operators that only give a tensor another shape or order of axes."""

import math

import numpy as np

from packager.formats.onnx.builder import OnnxBuilder, broadcast_shape
from packager.formats.onnx.constants import computed_type
from packager.formats.onnx.node import NodeValue, OnnxNode, axes_of, require
from packager.formats.onnx.operators.registry import converts
from packager.graph.limits import MAX_RANK
from packager.graph.model import Tensor


@converts("Constant", "value sparse_value value_float value_floats value_int value_ints")
def _constant(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    require(len(node.attributes) == 1, "it must have one value")
    (name,) = node.attributes
    if name == "value":
        return Tensor.constant(name, node.array(name))
    if name == "sparse_value":
        return Tensor.constant(name, node.constants.read_sparse(node.attribute(name, "SPARSE_TENSOR")))
    kind = name.removeprefix("value_").upper()
    return build.constant(node.attribute(name, kind), "float32" if kind.startswith("FLOAT") else "int64")


def shape_input(node: OnnxNode, index: int, role: str = "shape") -> list[int]:
    """A constant input with one number for each axis."""
    given = node.optional(index)
    require(given is None or given.size <= MAX_RANK, f"its {role} has more than {MAX_RANK} numbers")
    return node.constant_integers(index, role)


@converts("ConstantOfShape", "value", limits="The shape must be constant.")
def _constant_of_shape(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    value = node.array("value") if "value" in node.attributes else np.zeros(1, np.float32)
    require(value.size == 1, "its value must be one number")
    return build.filled(shape_input(node, 0), value.item(), value.dtype.name)


@converts("Range", "stash_type", limits="Its inputs must be constant.")
def _range(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    bounds = [node.constant(index, role) for index, role in enumerate(["start", "limit", "delta"])]
    require(all(bound.size == 1 for bound in bounds), "its inputs must be single numbers")
    start, limit, delta = (bound.item() for bound in bounds)
    require(delta != 0 and math.isfinite((limit - start) / delta), "its steps never reach its limit")
    count = max(math.ceil((limit - start) / delta), 0)
    dtype = bounds[0].dtype
    return build.computed((count,), dtype.name, lambda: bounds[0].ravel() + np.arange(count) * bounds[2].ravel())


@converts("EyeLike", "dtype k")
def _eye_like(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.input()
    require(len(x.shape) == 2, "its input must be a matrix")
    dtype = computed_type(node.integer("dtype")) if "dtype" in node.attributes else x.dtype
    rows, columns = x.shape
    return build.computed(x.shape, dtype, lambda: np.eye(rows, columns, node.integer("k", 0), dtype))


@converts("Shape", "start end")
def _shape(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    shape = node.input().shape
    return build.constant(np.array(shape[node.integer("start", 0) : node.integer("end", len(shape))], np.int64))


@converts("Size")
def _size(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    return build.constant(node.input().size, "int64")


@converts("Identity")
def _identity(build: OnnxBuilder, node: OnnxNode) -> list[NodeValue]:
    return [value for value in node.inputs[:1] if value is not None]


@converts("Dropout", "ratio seed", limits="It must not be in training mode.")
def _dropout(build: OnnxBuilder, node: OnnxNode) -> list[Tensor]:
    x = node.input()
    is_training = node.optional(2) is not None and node.constant(2, "training_mode").any()
    drops_nothing = node.optional(1) is not None and node.input(1).is_constant and not node.input(1).values.any()
    require(not is_training or drops_nothing, "it is in training mode. Call model.eval() before the export")
    if not node.uses_output(1):
        return [x]
    return [x, build.filled(x.shape, 1, "bool" if node.opset >= 10 else x.dtype)]


@converts("Reshape", "allowzero", limits="The shape must be constant.")
def _reshape(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    """A size of 0 is that of the input along the same axis, and -1 is the size that follows from the others."""
    x = node.input()
    sizes = shape_input(node, 1)
    if not node.flag("allowzero"):
        require(0 not in sizes[len(x.shape) :], f"it copies a size that its input {list(x.shape)} does not have")
        sizes = [size or x.shape[axis] for axis, size in enumerate(sizes)]
    known = math.prod(size for size in sizes if size != -1)
    if sizes.count(-1) == 1 and known > 0:
        sizes[sizes.index(-1)] = x.size // known
    return build.reshape(x, sizes)


@converts("Flatten", "axis")
def _flatten(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.input()
    axis = node.integer("axis", 1)
    require(abs(axis) <= len(x.shape), f"it names the axis {axis} of a tensor with {len(x.shape)} dimensions")
    return build.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@converts("Squeeze", "axes", limits="The axes must be constant.")
def _squeeze(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.input()
    stated = node.optional_integers(1, "axes")
    axes = axes_of(stated, len(x.shape)) if stated else [axis for axis, size in enumerate(x.shape) if size == 1]
    return build.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@converts("Unsqueeze", "axes", limits="The axes must be constant.")
def _unsqueeze(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.input()
    stated = shape_input(node, 1, "axes")
    sizes = list(x.shape)
    for axis in sorted(axes_of(stated, len(sizes) + len(stated))):
        sizes.insert(axis, 1)
    return build.reshape(x, sizes)


@converts("Transpose", "perm")
def _transpose(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.input()
    rank = len(x.shape)
    order = axes_of(node.integers("perm", range(rank)[::-1]), rank)
    require(len(order) == rank, f"its perm must name all {rank} axes")
    return build.transpose(x, order)


@converts("Expand", limits="The shape must be constant.")
def _expand(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.input()
    return build.broadcast(x, broadcast_shape(x.shape, tuple(shape_input(node, 1))))


@converts("Tile", limits="The repeats must be constant.")
def _tile(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.input()
    repeats = shape_input(node, 1, "repeats")
    require(len(repeats) == len(x.shape), "its repeats must have one number for each axis")
    shape = [size * count for size, count in zip(x.shape, repeats, strict=True)]
    build.check_shape(shape)
    if 0 in shape:
        return build.filled(shape, 0, x.dtype)
    return x if tuple(shape) == x.shape else build.emit("TILE", x, repeats)
