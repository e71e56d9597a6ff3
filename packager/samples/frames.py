"""A camera's frames as the host reads them, and the order of rows in an input that is fed by rows.

firmware_stubs/runtime/frames/ is the board's side, and gather.c there has the formats byte by byte.
"""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from packager.graph.fixed_point import quantize, type_range
from packager.graph.meaning import WHITE, ImageScale, Meaning
from packager.graph.model import QUANTIZED_TYPES, Array, Tensor
from packager.reference.samples import sample_shape
from packager.samples.pictures import PictureShape, picture_shape, resize_bilinear

LONGEST_SIDE = 0xFFFF

# ITU-R BT.601. The grey weights have 16 bits of fraction, as Pillow has them.
_GREY_WEIGHTS = (19595, 38470, 7471)
_RGB_FROM_YUV = ((1, 0, 1.402), (1, -0.344136, -0.714136), (1, 1.772, 0))
_NO_COLOUR = 128


class FrameFormat(enum.IntEnum):
    """Numbered as `mcupack_format`."""

    GRAY = 0
    RGB565 = 1
    RGB565_BE = 2
    RGB888 = 3
    YUV422 = 4

    @property
    def pixel_bytes(self) -> int:
        return {FrameFormat.GRAY: 1, FrameFormat.RGB888: 3}.get(self, 2)


@dataclass(frozen=True)
class CameraMode:
    width: int
    height: int
    format: FrameFormat

    @property
    def row_bytes(self) -> int:
        return self.width * self.format.pixel_bytes

    @property
    def frame_bytes(self) -> int:
        return self.height * self.row_bytes


def picture_of(tensor: Tensor) -> PictureShape | None:
    """None for an input that no frame can become."""
    picture = picture_shape(sample_shape(tensor.shape))
    holds_reals = tensor.dtype in (*QUANTIZED_TYPES, "float32")
    return picture if picture and holds_reals and max(picture.height, picture.width) <= LONGEST_SIDE else None


def picture_input(inputs: Sequence[Tensor]) -> Tensor | None:
    """The one that a frame goes to."""
    return next((tensor for tensor in inputs if picture_of(tensor)), None)


def takes_frames(meaning: Meaning, inputs: Sequence[Tensor]) -> bool:
    """An image scale alone is not enough: only the host can scale flattened pixels, say."""
    if meaning.stream or meaning.audio:
        return False
    return meaning.image_scale is not None and picture_input(inputs) is not None


def has_planes(tensor: Tensor) -> bool:
    """Whether it is a picture with its channels first."""
    picture = picture_of(tensor)
    return picture is not None and picture.channels_first


def as_fed(values: Array, tensor: Tensor) -> Array:
    """An input's values in the order in which they are fed: row by row, with a pixel's channels side by side."""
    shaped = values.reshape(tensor.shape)
    return np.moveaxis(shaped, -3, -1) if has_planes(tensor) else shaped


def from_fed(values: Array, tensor: Tensor) -> Array:
    """The other way round."""
    if not has_planes(tensor):
        return values.reshape(tensor.shape)
    *batch, channels, height, width = tensor.shape
    return np.moveaxis(values.reshape(*batch, height, width, channels), -1, -3)


def input_from_frame(frame: bytes, camera: CameraMode, tensor: Tensor, scale: ImageScale) -> Array:
    """The stored values that the same picture gives as a picture file."""
    picture = picture_of(tensor)
    assert picture is not None, "only a picture input takes frames"
    pixels = _pixels(np.frombuffer(frame, np.uint8).reshape(camera.height, -1), camera.format, picture.channels)
    reals = from_fed(scale.apply(resize_bilinear(pixels, picture.height, picture.width)), tensor)
    if tensor.dtype == "float32":
        return reals
    if tensor.is_quantized:
        return quantize(reals, tensor)
    return np.clip(np.rint(reals), *type_range(tensor.dtype)).astype(tensor.dtype)


def _pixels(rows: Array, frame_format: FrameFormat, channels: int) -> Array:
    """Grey, RGB or RGBA, in levels from 0 to 255."""
    if channels == 1:
        return _grey(rows, frame_format)[..., np.newaxis]
    alpha = [(0, 0), (0, 0), (0, channels - 3)]
    return np.pad(_colours(rows, frame_format), alpha, constant_values=WHITE)


def _grey(rows: Array, frame_format: FrameFormat) -> Array:
    if frame_format is FrameFormat.YUV422:
        return rows[:, ::2]
    return (_colours(rows, frame_format) @ np.array(_GREY_WEIGHTS) + 2**15) // 2**16


def _colours(rows: Array, frame_format: FrameFormat) -> Array:
    if frame_format is FrameFormat.GRAY:
        return np.dstack([rows] * 3)
    if frame_format is FrameFormat.RGB888:
        return rows.reshape(len(rows), -1, 3)
    if frame_format is FrameFormat.YUV422:
        u = rows[:, 1::4].repeat(2, axis=1).astype(int) - _NO_COLOUR
        v = rows[:, 3::4].repeat(2, axis=1).astype(int) - _NO_COLOUR
        weights = np.rint(np.transpose(_RGB_FROM_YUV) * 2**16).astype(int)
        return np.clip((np.dstack([rows[:, ::2], u, v]) @ weights + 2**15) >> 16, 0, WHITE)
    words: Array = rows.view("<u2" if frame_format is FrameFormat.RGB565 else ">u2")
    return np.dstack([_widened(words >> 11, bits=5), _widened(words >> 5 & 63, bits=6), _widened(words & 31, bits=5)])


def _widened(values: Array, bits: int) -> Array:
    """To eight bits, by repeating the top ones below."""
    return values << (8 - bits) | values >> (2 * bits - 8)
