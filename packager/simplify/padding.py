"""Folds PAD and PADV2 into the convolutions and max pools that read them.

A convolution's kernel skips the taps that fall outside its input, which is the same as reading zeros there. So zeros
added around the height and width can become the convolution's own, EXPLICIT padding, and the padded copy is never
made. Reshapes may lie between the two, as they do before a causal 1D convolution, if they only move axes of size 1.

A max pool skips such taps too, which is the same as reading the lowest value of the type. PyTorch pads with that.
"""

import math

import numpy as np

from packager.graph.editing import GraphEditor, activation_like, reshape
from packager.graph.fixed_point import type_range
from packager.graph.model import Array, Graph, Operator
from packager.graph.operators import traits
from packager.graph.passes import all_supported, graph_pass
from packager.graph.window import window

_LONGEST_CHAIN = 6


@graph_pass(requires=[all_supported])
def fold_padding(graph: Graph) -> None:
    """Leaves the folded operators in place for any other reader."""
    with GraphEditor(graph) as editor:
        for op in editor.operators():
            if traits(op).slides and (traits(op).weighted or op.kind == "MAX_POOL_2D"):
                _absorb_padding(op, editor)


def _neutral_value(reader: Operator) -> float:
    """The stored value that changes none of its results."""
    source = reader.input(0)
    if traits(reader).weighted:
        return source.zero_point
    return -math.inf if source.dtype == "float32" else type_range(source.dtype)[0]


def _absorb_padding(reader: Operator, editor: GraphEditor) -> None:
    geometry = window(reader)
    original = reader.input(0)

    # Walking back, `source` holds the values of the reader's input without `pads`, which leaves `shape`.
    source = original
    shape = np.array(original.shape)
    pads = np.array(geometry.pads).reshape(2, 2)
    unpadded = None
    reshapes = []
    for _ in range(_LONGEST_CHAIN):
        op = editor.producer(source)
        if op is None:
            break
        added = _spatial_margins(op, shape, _neutral_value(reader))
        # Kernels may count on every window touching the input.
        if added is None or np.any(pads + added >= np.array(geometry.span)[:, None]):
            break
        source = op.input(0)
        shape[1:3] -= added.sum(axis=1)
        pads = pads + added
        if op.kind == "RESHAPE":
            reshapes.append(op)
        else:
            unpadded = source
    if unpadded is None:
        return

    if reshapes and unpadded.shape != tuple(shape):
        image = activation_like(original, "unpadded", shape.tolist())
        editor.insert_before(reader, [reshape(reshapes[0].name, unpadded, image)])
        unpadded = image
    editor.replace_use(reader, original, unpadded)
    reader.options |= {"padding": "EXPLICIT", "explicit_padding": tuple(pads.ravel().tolist())}


def _spatial_margins(op: Operator, shape: Array, neutral: float) -> Array | None:
    """The rows and columns of `neutral` that `op` adds, when its output is seen in the NHWC `shape`.

    None if it does anything else.
    """
    if op.kind not in ("RESHAPE", "PAD", "PADV2"):
        return None
    source = op.input(0)
    if source.is_state or source.is_constant or not source.has_encoding_of(op.output):
        return None
    if op.kind == "RESHAPE":
        return np.zeros((2, 2), int)
    fill = op.optional_input(2)
    if (source.zero_point if fill is None else fill.values.item()) != neutral:
        return None

    # The two shapes must have the same axes apart from those of size 1, which cannot have been padded.
    own_shape = np.array(op.output.shape)
    own_axes = np.flatnonzero(own_shape != 1)
    image_axes = np.flatnonzero(shape != 1)
    if not np.array_equal(own_shape[own_axes], shape[image_axes]):
        return None
    margins = np.zeros((4, 2), int)
    margins[image_axes] = op.input(1).values.reshape(-1, 2)[own_axes]
    batch, _, _, channels = margins
    return None if batch.any() or channels.any() else margins[1:3]
