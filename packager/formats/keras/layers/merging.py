"""Layers that make one tensor of several."""

from packager.errors import UnsupportedError
from packager.formats.keras.forms import INTEGER, INTEGERS, as_list
from packager.formats.keras.layers.registry import converts, listed_inputs
from packager.formats.keras.topology import KerasLayer
from packager.formats.keras.values import KerasBuilder, Value

_OPERATORS = {
    "Add": "ADD",
    "Average": "ADD",
    "Subtract": "SUB",
    "Multiply": "MUL",
    "Maximum": "MAXIMUM",
    "Minimum": "MINIMUM",
}


@converts(" ".join(_OPERATORS), takes=listed_inputs)
def _merge(build: KerasBuilder, layer: KerasLayer, parts: list[Value]) -> Value:
    rank = max(part.rank for part in parts)
    merged, *others = [_with_rank(build, part, rank) for part in parts]
    for other in others:
        merged = build.binary(_OPERATORS[layer.kind], merged, other)
    if layer.kind == "Average":
        return build.affine(merged, scale=1 / len(parts))
    return merged


def _with_rank(build: KerasBuilder, x: Value, rank: int) -> Value:
    """These layers add axes after the batch, where NumPy would add them before it."""
    if x.rank == rank:
        return x
    ones = (1,) * (rank - x.rank)
    return build.reshaped(x, (x.shape[0], *ones, *x.shape[1:]))


@converts("Concatenate", "axis", takes=listed_inputs)
def _concatenate(build: KerasBuilder, layer: KerasLayer, parts: list[Value]) -> Value:
    return build.concatenate(parts, layer.setting("axis", INTEGER, default=-1))


@converts("Dot", "axes normalize", takes=listed_inputs)
def _dot(build: KerasBuilder, layer: KerasLayer, parts: list[Value]) -> Value:
    if [part.rank for part in parts] not in ([2, 2], [3, 3]):
        raise UnsupportedError("its inputs must both have two dimensions, or both three")
    left, right = parts
    axes = as_list(layer.setting("axes", INTEGERS))
    if len(axes) not in (1, 2):
        raise UnsupportedError("it must name one axis for each input")
    left_axis = left.axis(axes[0])
    right_axis = right.axis(axes[-1])
    if 0 in (left_axis, right_axis):
        raise UnsupportedError("it multiplies along the batch")
    if layer.is_on("normalize"):
        left = build.along_axis("L2_NORMALIZATION", left, left_axis)
        right = build.along_axis("L2_NORMALIZATION", right, right_axis)
    if left.rank == 2:
        return build.reduce("SUM", build.binary("MUL", left, right), axes=[1], keep_dims=True)
    # A matrix product sums over the left's last axis and the right's middle one.
    rows = build.arranged(left, (0, 1, 2) if left_axis == 2 else (0, 2, 1))
    columns = build.arranged(right, (0, 1, 2) if right_axis == 1 else (0, 2, 1))
    return Value.plain(build.emit("BATCH_MATMUL", rows, columns))
