"""Operators that rearrange values without changing them."""

import math

import numpy as np

from packager.graph.fixed_point import round_half_away
from packager.graph.model import QUANTIZED_TYPES, Array, Operator
from packager.graph.operators import infer_shapes
from packager.graph.operators.movement import gather_axes, paddings, permutation, slice_ranges, split_sizes


def reshape(op: Operator, x: Array, _: Array | None = None) -> Array:
    (shape,) = infer_shapes(op)
    return x.reshape(shape if x.size == math.prod(shape) else (-1, *shape[1:]))


def _split(op: Operator, x: Array) -> list[Array]:
    axis, sizes = split_sizes(op)
    return np.split(x, np.cumsum(sizes[:-1]), axis)


def take_slice(op: Operator, x: Array, *_: Array) -> Array:
    # A backward range that reaches index 0 stops at -1, which a slice would take for the last index.
    index = [slice(r.start, r.stop if r.stop >= 0 else None, r.step) if r else slice(0) for r in slice_ranges(op)]
    return x[tuple(index)].reshape(infer_shapes(op)[0])


def pad(op: Operator, x: Array, _: Array, value: Array | None = None) -> Array:
    fill = value.item() if value is not None else op.output.zero_point if x.dtype.name in QUANTIZED_TYPES else 0
    return np.pad(x, paddings(op), constant_values=fill) if x.ndim else x


def mirror_pad(op: Operator, x: Array, _: Array) -> Array:
    return np.pad(x, paddings(op), op.options.get("mode", "REFLECT").lower()) if x.ndim else x


def gather(op: Operator, x: Array, indices: Array) -> Array:
    axis, shared = gather_axes(op)
    parts = [x[at].take(indices[at], axis - shared, mode="clip") for at in np.ndindex(x.shape[:shared])]
    return np.reshape(parts, x.shape[:shared] + np.shape(parts[0]))


def depth_to_space(op: Operator, x: Array) -> Array:
    (batch, height, width, depth), block = x.shape, op.options["block_size"]
    return reshape(op, x.reshape(batch, height, width, block, block, depth // block**2).swapaxes(2, 3))


def space_to_depth(op: Operator, x: Array) -> Array:
    (batch, height, width, depth), block = x.shape, op.options["block_size"]
    return reshape(op, x.reshape(batch, height // block, block, width // block, block, depth).swapaxes(2, 3))


def nearest_indices(op: Operator, size: int, resized: int) -> Array:
    """The input index that each output index of one axis copies."""
    corners = bool(op.options.get("align_corners", False))
    ends = int(corners and resized > 1)
    offset = np.float32(0.5 if op.options.get("half_pixel_centers", False) else 0)
    positions = (np.arange(resized, dtype=np.float32) + offset) * (np.float32(size - ends) / np.float32(resized - ends))
    return np.minimum(round_half_away(positions) if corners else np.floor(positions), size - 1).astype(np.int64)


def resize_nearest_neighbor(op: Operator, x: Array, size: Array) -> Array:
    for axis, resized in enumerate(size.ravel().tolist(), start=1):
        x = x.take(nearest_indices(op, x.shape[axis], resized), axis)
    return x


KERNELS = {
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), reshape),
    "CONCATENATION": lambda op, *parts: np.concatenate(parts, op.options.get("axis", 0)),
    "PACK": lambda op, *parts: np.stack(parts, op.options.get("axis", 0)),
    "UNPACK": lambda op, x: list(np.moveaxis(x, op.options.get("axis", 0), 0)),
    "SPLIT": lambda op, x, _: _split(op, x),
    "SPLIT_V": lambda op, x, *_: _split(op, x),
    "SLICE": take_slice,
    "STRIDED_SLICE": take_slice,
    "PAD": pad,
    "PADV2": pad,
    "MIRROR_PAD": mirror_pad,
    "TRANSPOSE": lambda op, x, _: x.transpose(permutation(op)),
    "REVERSE_V2": lambda op, x, axes: np.flip(x, axes.ravel().tolist()),
    "TILE": lambda op, x, multiples: np.tile(x, multiples.ravel()),
    "GATHER": gather,
    "DEPTH_TO_SPACE": depth_to_space,
    "SPACE_TO_DEPTH": space_to_depth,
    "RESIZE_NEAREST_NEIGHBOR": resize_nearest_neighbor,
}
