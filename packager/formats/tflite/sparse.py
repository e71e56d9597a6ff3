"""Sparse constants, expanded to all their values.

The tensor is cut into blocks, which adds one dimension for each entry of `block_map`. The dimensions are then
stored one level after another in `traversal_order`, each either whole or as compressed rows.
"""

import math

import numpy as np

from packager.formats.tflite.flatbuffer import FlatTable, damaged
from packager.formats.tflite.schema import SPARSE_DIMENSION, SPARSE_INDICES
from packager.graph.model import Array, Shape

_DENSE = 0  # a level's `format`; the other is compressed sparse rows


def stored_positions(sparsity: FlatTable, shape: Shape) -> Array:
    """For each stored value, its index in the flattened tensor."""
    order = sparsity.numbers("traversal_order")
    block_map = sparsity.numbers("block_map")
    rank = len(shape)
    _require(sorted(order) == list(range(rank + len(block_map))))
    _require(sparsity.count("dim_metadata") == len(order))
    _require(len(set(block_map)) == len(block_map))
    _require(all(0 <= axis < rank for axis in block_map))
    levels = sparsity.tables("dim_metadata", SPARSE_DIMENSION)

    sizes = list(shape)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for index, axis in enumerate(block_map):
        block = levels[order.index(rank + index)].scalar("dense_size")
        _require(block > 0 and shape[axis] % block == 0)
        # The new dimension goes through a block, and the old one from block to block.
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block

    positions: Array = np.zeros(1, np.int64)
    for level, axis in zip(levels, order, strict=True):
        positions = _descend(positions, level, size=sizes[axis], stride=strides[axis])
    return positions


def _descend(positions: Array, level: FlatTable, size: int, stride: int) -> Array:
    """From the positions of the entries of the level above to those of this level's."""
    if level.scalar("format") == _DENSE:
        _require(level.scalar("dense_size") == size)
        return (positions[:, None] + np.arange(size) * stride).ravel()
    # Entry n above has the children indices[segments[n] : segments[n + 1]].
    segments = _indices(level, "array_segments")
    indices = _indices(level, "array_indices")
    _require(len(segments) == len(positions) + 1)
    _require(segments[0] == 0 and segments[-1] == len(indices))
    counts = np.diff(segments)
    _require(bool(np.all((counts >= 0) & (counts <= size))))
    _require(bool(np.all((indices >= 0) & (indices < size))))
    return np.repeat(positions, counts) + indices * stride


def _indices(level: FlatTable, name: str) -> Array:
    schema = SPARSE_INDICES.get(level.scalar(f"{name}_type"))
    vector = level.table(name, schema) if schema else None
    if vector is None:
        raise damaged("a sparse tensor has no indices")
    return vector.array("values").astype(np.int64)


def _require(holds: bool) -> None:
    if not holds:
        raise damaged("a sparse tensor's indices do not match its shape")
