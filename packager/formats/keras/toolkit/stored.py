"""The weights that a wrapped layer computes with, from what is stored for it and for its wrapper.

A wrapper takes over some of its layer's weights, and adds its own. In the order in which they are stored:

    pruning      for each pruned weight a mask and a scalar threshold; then a count of steps
    clustering   each clustered weight, followed by its centroids; and the centroid that each element last had
    quantizing   the kernel; a count of steps; the lower and the upper end of each range

An .h5 file has them in one list with the layer's other weights, and names them. The numbered arrangement has a list
for the wrapper and one for the layer, and no names. There the wrapper may also list copies of the layer's weights.
"""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from packager.errors import InputError
from packager.formats.keras.toolkit.wrappers import CLUSTERING, KERNEL, PRUNING, QUANTIZE_LAYER, QUANTIZING, roundings
from packager.formats.keras.topology import WRONG_ARCHITECTURE, KerasLayer
from packager.formats.keras.weight_names import weight_names
from packager.graph.model import Array

_END_OF_A_RANGE = re.compile(r"_(min|max)(:\d+)?$")
_CENTROIDS = re.compile(r"(^|/)cluster_centroids_(?!tf)")
_BOOKKEEPING = re.compile(
    r"(^|/)(mask|threshold|pruning_step|optimizer_step|cluster_centroids_tf|ori_weights_vars_tf)(:\d+)?$"
    r"|(^|/)pulling_indices_"
)


@dataclass
class WrappedWeights:
    left: list[Array] = field(default_factory=list)  # those that the wrapper leaves to the layer, in the layer's order
    own: list[Array] = field(default_factory=list)  # as in the table above


def sorted_by_name(layer: KerasLayer, stored: list[tuple[str, Array]]) -> WrappedWeights:
    """Takes the one list of an .h5 file apart."""
    assert layer.wrapper
    takes_kernel = KERNEL in roundings(layer)
    names = [name for name, _ in stored]
    weights = WrappedWeights()
    for (name, values), next_name in zip(stored, [*names[1:], ""], strict=False):
        is_the_wrappers = any(pattern.search(name) for pattern in (_BOOKKEEPING, _CENTROIDS, _END_OF_A_RANGE))
        if takes_kernel and name.partition(":")[0].endswith(KERNEL):
            weights.own.insert(0, values)
        elif is_the_wrappers or _CENTROIDS.search(next_name):
            weights.own.append(values)
        else:
            weights.left.append(values)
    return weights


def assign_wrapped(layer: KerasLayer, stored: WrappedWeights) -> None:
    assert layer.wrapper
    kind = layer.wrapper.kind
    if kind in PRUNING:
        _fill(layer, stored.left, taken={})
        _apply_masks(layer, stored.own)
    elif kind in CLUSTERING:
        _fill(layer, stored.left, _clustered(layer, stored.own))
    elif kind in (*QUANTIZING, QUANTIZE_LAYER):
        _read_ranges(layer, stored.own)
        _fill(layer, stored.left, {KERNEL: stored.own[0]} if KERNEL in layer.wrapper.ranges else {})
    else:
        _fill(layer, stored.left, taken={})


def _misfit(layer: KerasLayer) -> InputError:
    assert layer.wrapper
    return InputError(
        f"The weights stored for layer '{layer.label}' are not those of a {layer.wrapper.kind} around a {layer.kind}. "
        f"Save the whole model as .h5, which names them. {WRONG_ARCHITECTURE}"
    )


def _fill(layer: KerasLayer, left: list[Array], taken: dict[str, Array]) -> None:
    """A layer that was never called since it was wrapped still lists the weights that the wrapper takes."""
    names = weight_names(layer)
    if not names:
        return
    if len(left) != len(names):
        names = [name for name in names if name not in taken]
    if len(left) != len(names):
        raise _misfit(layer)
    found = dict(zip(names, left, strict=True)) | taken
    layer.weights = {name: found[name] for name in weight_names(layer)}


def _compressed_names(layer: KerasLayer) -> list[str]:
    """The weights that the toolkit prunes or clusters. It leaves those of depthwise convolutions alone."""
    if layer.kind.startswith("Depthwise"):
        return []
    names = weight_names(layer)
    return [name for name in names if name.endswith(("kernel", "embeddings")) and name != "depthwise_kernel"]


def _is_float(values: Array) -> bool:
    return values.dtype.kind == "f"


def _apply_masks(layer: KerasLayer, own: list[Array]) -> None:
    """Training moves the pruned weights too, and each call sets them to zero again."""
    masks = [mask for mask, after in pairwise(own) if _is_float(after) and after.ndim == 0]
    names = _compressed_names(layer)
    if masks and [mask.shape for mask in masks] != [layer.weights[name].shape for name in names]:
        raise _misfit(layer)
    for name, mask in zip(names, masks, strict=False):
        layer.weights[name] = np.where(mask == 0, 0, layer.weights[name])


def _clustered(layer: KerasLayer, own: list[Array]) -> dict[str, Array]:
    """Each call gives every weight the value of the centroid that is nearest by then."""
    assert layer.wrapper
    floats = [values for values in own if _is_float(values)]
    last_choices = [values for values in own if not _is_float(values)]
    if not floats:
        return {}
    names = _compressed_names(layer)
    if len(floats) != 2 * len(names):
        raise _misfit(layer)
    keeps_zeros = layer.wrapper.config.get("preserve_sparsity") is True
    clustered = {}
    for name, weights, centroids in zip(names, floats[::2], floats[1::2], strict=True):
        rows = _rows_of(layer, weights, centroids)
        centroids = np.atleast_2d(centroids)
        if keeps_zeros:
            zero_clusters = np.abs(centroids).argmin(axis=1, keepdims=True)
            centroids = np.where(np.arange(centroids.shape[1]) == zero_clusters, 0, centroids)
            # The mask of zeros is not stored. With several weights, the order of their last choices is not known.
            if [choices.shape for choices in last_choices] == [weights.shape]:
                rows = np.where(zero_clusters == last_choices[0].reshape(-1, len(rows)).T, 0, rows)
        nearest = np.array([_nearest(row, choices) for row, choices in zip(rows, centroids, strict=True)])
        clustered[name] = nearest.T.reshape(weights.shape)
    return clustered


def _rows_of(layer: KerasLayer, weights: Array, centroids: Array) -> Array:
    """One row for each set of centroids: all the weights, or those of one output channel."""
    is_by_channel = centroids.ndim == 2 and centroids.shape[:1] == weights.shape[-1:]
    has_channels_last = str(layer.config.get("data_format")) != "channels_first"
    if not (centroids.size and weights.size) or not (centroids.ndim == 1 or (is_by_channel and has_channels_last)):
        raise _misfit(layer)
    return weights.reshape(-1, len(centroids) if is_by_channel else 1).T


def _nearest(weights: Array, centroids: Array) -> Array:
    ordered = np.sort(centroids).astype(np.float64)
    borders = (ordered[1:] + ordered[:-1]) / 2
    return ordered[np.searchsorted(borders, weights)].astype(np.float32)


def _read_ranges(layer: KerasLayer, own: list[Array]) -> None:
    assert layer.wrapper
    parts = [part for part, rounding in roundings(layer).items() if rounding.fixed_ends is None]
    if layer.wrapper.kind == QUANTIZE_LAYER:
        # One that was built twice has two ranges, and uses the later.
        ends = [values for values in own if _is_float(values)][-2:]
    else:
        step = next((position for position, values in enumerate(own) if not _is_float(values)), len(own))
        ends = [values for values in own[step:] if _is_float(values)]
    if len(ends) != 2 * len(parts):
        raise _misfit(layer)
    layer.wrapper.ranges = dict(zip(parts, zip(ends[::2], ends[1::2], strict=True), strict=True))
    if KERNEL in parts and KERNEL not in weight_names(layer):
        raise _misfit(layer)
