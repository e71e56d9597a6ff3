"""Resizing, and moving values between the channels and the pixels.

A Resize treats each axis on its own. Every result has a position in the input, and is the nearest value or a weighted
sum of those around it. Where the positions are ones that TFLite's resize operators have, those run. Otherwise nearest
values are gathered, and weighted sums are a dense layer along the axis.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from packager.formats.onnx.builder import OnnxBuilder
from packager.formats.onnx.elementwise import on_real_values
from packager.formats.onnx.node import OnnxNode, axes_of, require
from packager.formats.onnx.operators.indexing import take
from packager.formats.onnx.operators.products import dense
from packager.formats.onnx.operators.registry import converts
from packager.formats.onnx.operators.shapes import shape_input
from packager.formats.onnx.operators.windows import on_image
from packager.graph.model import Array, Operator, Tensor
from packager.reference.conversion import bilinear_positions
from packager.reference.movement import nearest_indices

_TRANSFORMATIONS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
)
_ALIGNMENTS: tuple[dict[str, Any], ...] = (
    {"align_corners": False, "half_pixel_centers": False},
    {"align_corners": False, "half_pixel_centers": True},
    {"align_corners": True, "half_pixel_centers": False},
)
_POSITION_TOLERANCE = 1e-5  # in pixels


@dataclass(frozen=True)
class _Stretch:
    """What happens to one axis."""

    size: int
    resized: int
    scale: float  # the file may state one that is not the ratio of the sizes

    @property
    def changes(self) -> bool:
        return self.resized != self.size or self.scale != 1


@converts(
    "Resize Upsample",
    "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
    "keep_aspect_ratio_policy mode nearest_mode scales",
    limits="The scales or sizes must be constant. `tf_crop_and_resize` is refused.",
)
def _resize(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    x = node.input()
    require(x.size > 0, "its input is empty")
    stretches = _stretches(node, x)
    build.check_shape([stretch.resized for stretch in stretches])
    require(all(stretch.resized > 0 for stretch in stretches), "its output is empty")
    positions = [_positions(node, stretch) for stretch in stretches]
    mode = node.choice("mode", "nearest", "linear", "bilinear", "cubic")
    if not any(stretch.changes for stretch in stretches):
        return x
    if mode == "nearest":
        return _nearest(build, node, x, stretches, positions)
    return on_real_values(build, x, lambda real: _interpolated(build, node, real, stretches, positions))


def _is_of_opset_10(node: OnnxNode) -> bool:
    """Until then it had its scales second, and no choice of positions or rounding."""
    return node.kind == "Upsample" or node.opset <= 10


def _stretches(node: OnnxNode, x: Tensor) -> list[_Stretch]:
    rank = len(x.shape)
    axes = axes_of(node.integers("axes", range(rank)), rank)
    stretches = [_Stretch(size, size, 1.0) for size in x.shape]
    has_sizes = node.optional(3) is not None and node.input(3).size > 0
    changed = _to_sizes(node, [x.shape[axis] for axis in axes]) if has_sizes else _by_scales(node, x, axes)
    for axis, stretch in zip(axes, changed, strict=True):
        stretches[axis] = stretch
    return stretches


def _by_scales(node: OnnxNode, x: Tensor, axes: Sequence[int]) -> list[_Stretch]:
    if "scales" in node.attributes:
        scales = np.array(node.numbers("scales"), np.float32)
    else:
        scales = node.constant(1 if _is_of_opset_10(node) else 2, "scales").astype(np.float32)
    require(scales.shape == (len(axes),), "it must have a scale or a size for each axis")
    sizes = [x.shape[axis] for axis in axes]
    resized = np.floor(np.array(sizes, np.float32) * scales)
    require(np.isfinite(resized).all() and (scales > 0).all(), "its scales must be positive numbers")
    return [_Stretch(size, int(new), float(scale)) for size, new, scale in zip(sizes, resized, scales, strict=True)]


def _to_sizes(node: OnnxNode, sizes: Sequence[int]) -> list[_Stretch]:
    wanted = shape_input(node, 3, "sizes")
    require(len(wanted) == len(sizes) and min(wanted) > 0, "it must have a positive size for each axis")
    scales = [new / size for size, new in zip(sizes, wanted, strict=True)]
    policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if policy == "stretch":
        return [_Stretch(size, new, scale) for size, new, scale in zip(sizes, wanted, scales, strict=True)]
    scale = min(scales) if policy == "not_larger" else max(scales)
    return [_Stretch(size, math.floor(size * scale + 0.5), scale) for size in sizes]


def _positions(node: OnnxNode, stretch: _Stretch) -> Array:
    """Where each result lies in the input. In float32, as in onnxruntime, which decides how near ties are rounded."""
    mode = "asymmetric" if _is_of_opset_10(node) else node.choice("coordinate_transformation_mode", *_TRANSFORMATIONS)
    index = np.arange(stretch.resized, dtype=np.float32)
    if not stretch.changes:
        return index
    exact_size = stretch.size * stretch.scale
    from_centres = (index + 0.5) / stretch.scale - 0.5
    match mode:
        case "asymmetric":
            return index / stretch.scale
        case "tf_half_pixel_for_nn":
            return (index + 0.5) / stretch.scale
        case "align_corners":
            return index * (stretch.size - 1) / max(stretch.resized - 1, 1)
        case "half_pixel_symmetric":
            return from_centres + stretch.size / 2 * (1 - stretch.resized / exact_size)
        case "pytorch_half_pixel" if stretch.resized == 1:
            return index
    return from_centres


def _nearest(
    build: OnnxBuilder, node: OnnxNode, x: Tensor, stretches: Sequence[_Stretch], positions: Sequence[Array]
) -> Tensor:
    indices = [_rounded(node, stretch, places) for stretch, places in zip(stretches, positions, strict=True)]
    if x.dtype == "float32" or x.is_quantized:
        resized = _with_tflite_operator(build, "RESIZE_NEAREST_NEIGHBOR", x, stretches, indices)
        if resized is not None:
            return resized
    for axis in _smallest_first(stretches):
        x = take(build, x, indices[axis], axis)
    return x


def _rounded(node: OnnxNode, stretch: _Stretch, positions: Array) -> Array:
    if _is_of_opset_10(node):
        mode = "floor" if stretch.scale >= 1 else "ceil"
    else:
        mode = node.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    nearest = {
        "round_prefer_floor": np.ceil(positions - 0.5),
        "round_prefer_ceil": np.floor(positions + 0.5),
        "floor": np.floor(positions),
        "ceil": np.ceil(positions),
    }
    return np.clip(nearest[mode], 0, stretch.size - 1).astype(np.int64)


def _smallest_first(stretches: Sequence[_Stretch]) -> list[int]:
    """The axes that change, in the order that keeps the tensors between them smallest."""
    changed = [axis for axis, stretch in enumerate(stretches) if stretch.changes]
    return sorted(changed, key=lambda axis: stretches[axis].scale)


def _interpolated(
    build: OnnxBuilder, node: OnnxNode, x: Tensor, stretches: Sequence[_Stretch], positions: Sequence[Array]
) -> Tensor:
    require(node.input().dtype == "float32" or node.input().is_quantized, "it interpolates between plain integers")
    smooths = node.flag("antialias") and any(stretch.scale < 1 for stretch in stretches)
    if node.text("mode") != "cubic" and not smooths:
        inside = [np.clip(places, 0, stretch.size - 1) for stretch, places in zip(stretches, positions, strict=True)]
        resized = _with_tflite_operator(build, "RESIZE_BILINEAR", x, stretches, inside)
        if resized is not None:
            return resized
    for axis in _smallest_first(stretches):
        weights = _weights(build, node, stretches[axis], positions[axis])
        x = build.move_axis(dense(build, build.move_axis(x, axis, -1), weights), -1, axis)
    return x


def _weights(build: OnnxBuilder, node: OnnxNode, stretch: _Stretch, positions: Array) -> Tensor:
    """A row for each result, with the weight of each input."""
    is_cubic = node.text("mode") == "cubic"
    # Antialiasing widens the filter by the factor by which the axis shrinks.
    width = max(1 / stretch.scale, 1) if node.flag("antialias") else 1
    reach = math.ceil((2 if is_cubic else 1) * width)
    build.check_shape((stretch.resized, 2 * reach))

    def compute() -> Array:
        taps = np.floor(positions).astype(np.int64)[:, None] + np.arange(1 - reach, reach + 1)
        distances = np.abs(taps - positions[:, None]) / width
        shares = _cubic(distances, node.number("cubic_coeff_a", -0.75)) if is_cubic else np.maximum(1 - distances, 0)
        inside = np.clip(taps, 0, stretch.size - 1)
        if node.flag("exclude_outside"):
            shares[taps != inside] = 0
        matrix = np.zeros((stretch.resized, stretch.size), np.float32)
        np.add.at(matrix, (np.arange(stretch.resized)[:, None], inside), shares / shares.sum(axis=1, keepdims=True))
        return matrix

    return build.computed((stretch.resized, stretch.size), "float32", compute)


def _cubic(distances: Array, a: float) -> Array:
    """Keys's cubic convolution kernel."""
    near = (a + 2) * distances**3 - (a + 3) * distances**2 + 1
    far = a * (distances**3 - 5 * distances**2 + 8 * distances - 4)
    return np.select([distances <= 1, distances < 2], [near, far])


def _with_tflite_operator(
    build: OnnxBuilder, kind: str, x: Tensor, stretches: Sequence[_Stretch], positions: Sequence[Array]
) -> Tensor | None:
    """None unless only the pixels of an image change, and one of the operator's alignments has these positions."""
    rank = len(x.shape)
    changed = set(_smallest_first(stretches))
    has_channels_first = rank in (3, 4) and changed <= {2, 3}
    if not has_channels_first and not (rank == 4 and changed <= {1, 2}):  # tf2onnx leaves the channels last
        return None
    axes = range(2, rank) if has_channels_first else range(1, 3)
    own_positions = nearest_indices if kind == "RESIZE_NEAREST_NEIGHBOR" else bilinear_positions

    def agrees(options: dict[str, bool], axis: int) -> bool:
        probe = Operator(kind, "", [x], [x], options)
        own = own_positions(probe, stretches[axis].size, stretches[axis].resized)
        return np.allclose(own, positions[axis], rtol=0, atol=_POSITION_TOLERANCE)

    options = next((each for each in _ALIGNMENTS if all(agrees(each, axis) for axis in axes)), None)
    if options is None:
        return None
    size = [1, *(stretches[axis].resized for axis in axes)][-2:]

    def resize(image: Tensor) -> Tensor:
        return build.emit(kind, image, size, **options)

    return on_image(build, x, resize) if has_channels_first else resize(x)


def _block_size(node: OnnxNode) -> int:
    require(len(node.input().shape) == 4, "its input must have 4 dimensions")
    block = node.integer("blocksize")
    require(block > 0, "its blocksize must be positive")
    return block


@converts("DepthToSpace", "blocksize mode")
def _depth_to_space(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    """In the mode DCR, as in TFLite, a pixel's channels count by place in the block first; in CRD by channel."""
    block = _block_size(node)
    has_channel_first = node.choice("mode", "DCR", "CRD") == "CRD"

    def compute(image: Tensor) -> Tensor:
        batch, height, width, depth = image.shape
        channels = depth // block**2
        if not has_channel_first or channels == 1:
            return build.emit("DEPTH_TO_SPACE", image, block_size=block)
        blocks = build.reshape(image, (batch * height, width, channels, block, block))
        return build.reshape(build.transpose(blocks, (0, 3, 1, 4, 2)), (batch, height * block, width * block, channels))

    return on_image(build, node.input(), compute)


@converts("SpaceToDepth", "blocksize mode")
def _space_to_depth(build: OnnxBuilder, node: OnnxNode) -> Tensor:
    block = _block_size(node)
    has_channel_first = node.choice("mode", "DCR", "CRD") == "CRD"

    def compute(image: Tensor) -> Tensor:
        batch, height, width, channels = image.shape
        if not has_channel_first or channels == 1:
            return build.emit("SPACE_TO_DEPTH", image, block_size=block)
        rows = height // block
        columns = width // block
        blocks = build.reshape(image, (batch * rows, block, columns, block, channels))
        return build.reshape(build.transpose(blocks, (0, 2, 4, 1, 3)), (batch, rows, columns, channels * block**2))

    return on_image(build, node.input(), compute)
