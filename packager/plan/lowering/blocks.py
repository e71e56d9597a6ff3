"""Arranging a layer's constants into blocks."""

import numpy as np

from packager.graph.model import Array


def in_blocks(values: Array, channels: int) -> Array:
    """Splits the first axis into blocks of this many channels, filling the last with zeros."""
    filling = np.zeros((-len(values) % channels, *values.shape[1:]), values.dtype)
    return np.concatenate([values, filling]).reshape(-1, channels, *values.shape[1:])


def overlapping_blocks(channels: int, lanes: int) -> Array:
    """The channel in each lane of each block, where the last block starts early so that all its lanes exist."""
    starts = np.minimum(np.arange(0, channels, lanes), channels - lanes)
    return starts[:, np.newaxis] + np.arange(lanes)


def join_blocks(*parts: Array) -> bytes:
    """Each part has blocks on its first axis; a block of the result holds its share of each part in turn."""
    rows = [np.ascontiguousarray(part).reshape(len(part), -1).view(np.uint8) for part in parts]
    return np.concatenate(rows, axis=1).tobytes()


def in_every_byte(value: int) -> int:
    """A word that holds this signed or unsigned byte four times."""
    return int.from_bytes(bytes([value % 256] * 4), "little")
