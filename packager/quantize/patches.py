"""Sees every weighted operator as groups of matrix products, for the rounding of its weights.

matrix    (groups, outputs, taps)   a filter is one row; a depthwise convolution has a group for each input channel
patches   (groups, rows, taps)      the inputs that a filter meets at one output position are one row (im2col)
"""

import math

import numpy as np

from packager.graph.model import Array, Operator
from packager.graph.window import window
from packager.simplify.float_weights import weights_and_bias

_FEWEST_ROWS = 256
_MOST_ROWS = 8192
_MOST_PATCH_VALUES = 2**21


def as_matrix(op: Operator) -> tuple[Array, Array]:
    """The weights, and the bias as (groups, outputs)."""
    weights, bias = weights_and_bias(op)
    if op.kind == "FULLY_CONNECTED":
        matrix = weights[np.newaxis]
    elif op.kind == "DEPTHWISE_CONV_2D":
        depth = op.input(0).shape[-1]
        matrix = weights.reshape(-1, depth, len(bias) // depth).transpose(1, 2, 0)
    else:
        groups = op.input(0).shape[-1] // weights.shape[-1]
        matrix = weights.reshape(groups, len(bias) // groups, -1)
    return matrix, bias.reshape(matrix.shape[:2])


def as_weights(op: Operator, matrix: Array) -> Array:
    """Back in the shape of the operator's weights."""
    if op.kind == "DEPTHWISE_CONV_2D":
        matrix = matrix.transpose(2, 0, 1)
    return matrix.reshape(op.input(1).shape)


def patches_of(op: Operator, stack: Array) -> Array:
    """A new array, for a bounded choice of output positions that depends only on the shapes."""
    matrix, _ = as_matrix(op)
    groups, _, taps = matrix.shape
    positions = len(stack) * op.output.size // op.output.shape[-1]
    affordable = max(min(_MOST_ROWS, _MOST_PATCH_VALUES // (groups * taps)), _FEWEST_ROWS)
    chosen = _spread(positions, affordable)
    if op.kind == "FULLY_CONNECTED":
        return stack.reshape(-1, taps)[chosen][np.newaxis]

    windows = _windows(op, stack, chosen)
    by_group = windows.reshape(len(chosen), -1, groups, windows.shape[-1] // groups).transpose(2, 0, 1, 3)
    return np.ascontiguousarray(by_group).reshape(groups, len(chosen), taps)


def _spread(positions: int, count: int) -> Array:
    """At most `count` of them. Steps of the golden ratio spread evenly without falling in with the rows of an image."""
    if positions <= count:
        return np.arange(positions)
    fractions = np.arange(count) * (math.sqrt(5) - 1) / 2 % 1
    return np.sort((fractions * positions).astype(int))


def _windows(op: Operator, stack: Array, chosen: Array) -> Array:
    """What the window covers at each chosen output position: (position, row, column, channel)."""
    _, height, width, depth = op.input(0).shape
    images = stack.reshape(-1, height, width, depth)
    image, output_y, output_x = np.unravel_index(chosen, (len(images), *op.output.shape[1:3]))
    ys, y_inside = _sources(op, output_y, axis=0)
    xs, x_inside = _sources(op, output_x, axis=1)

    pixels = (image[:, None, None] * height + ys[:, :, None]) * width + xs[:, None]
    windows = images.reshape(-1, depth).take(pixels, axis=0)
    windows[~(y_inside[:, :, None] & x_inside[:, None])] = 0
    return windows


def _sources(op: Operator, outputs: Array, axis: int) -> tuple[Array, Array]:
    """For each output position and tap along one axis, the input position, and whether that exists."""
    geometry = window(op)
    size = op.input(0).shape[1 + axis]
    offsets = np.arange(geometry.kernel[axis]) * geometry.dilation[axis] - geometry.pads[2 * axis]
    if op.kind == "TRANSPOSE_CONV":
        # The input is spread out by the stride, and most taps fall between its values.
        positions, between = np.divmod(outputs[:, None] - offsets, geometry.strides[axis])
        positions[between != 0] = -1
    else:
        positions = outputs[:, None] * geometry.strides[axis] + offsets
    return np.clip(positions, 0, size - 1), (positions >= 0) & (positions < size)
