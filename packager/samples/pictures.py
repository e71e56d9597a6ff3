"""Samples in picture files, found and resized as Keras's `image_dataset_from_directory` does."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array, Shape
from packager.notes import Routine
from packager.samples.arrays import LazyArray, SampleArrays, in_memory
from packager.samples.folders import class_folders, class_of_each, files_below

if TYPE_CHECKING:
    from PIL import Image

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
MAX_PIXELS = 2**27

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # Pillow's, by the number of channels


@dataclass(frozen=True)
class PictureShape:
    height: int
    width: int
    channels: int
    channels_first: bool = False


def picture_shape(sample_shape: Shape) -> PictureShape | None:
    """None for a shape that no picture has."""
    match sample_shape:
        case (height, width):
            return PictureShape(height, width, channels=1)
        case (height, width, channels) if channels in _MODES:
            return PictureShape(height, width, channels)
        case (channels, height, width) if channels in _MODES:
            return PictureShape(height, width, channels, channels_first=True)
    return None


def batch_remedy(shape: Shape) -> str | None:
    """For the input of a model that was exported with a whole batch of training as its example."""
    if len(shape) != 4 or shape[0] == 1 or picture_shape(shape[1:]) is None:
        return None
    return f"That is a batch of {shape[0]} pictures. Export it again for one, with the shape {(1, *shape[1:])}."


def read_pictures(path: Path, sample_shape: Shape, with_labels: bool) -> SampleArrays:
    """One picture, or all below a folder. Its subfolders name the classes."""
    picture = picture_shape(sample_shape)
    if picture is None:
        remedy = batch_remedy(sample_shape) or "Give them as .npy, .npz or CSV."
        raise InputError(f"The samples are pictures, but the model takes the shape {sample_shape}. {remedy}")
    files = files_below(path, PICTURE_SUFFIXES) if path.is_dir() else [path]
    if not files:
        raise InputError(
            f"{path} holds no samples: it has no pictures ({', '.join(PICTURE_SUFFIXES)}). "
            "Give a folder of pictures, or each .npy, .npz or CSV file by its own name."
        )

    def chunks(size: int) -> Iterator[Array]:
        for start in range(0, len(files), size):
            pictures = [_read_picture(file, picture) for file in files[start : start + size]]
            yield np.reshape(pictures, (-1, *sample_shape))

    classes = class_of_each(files, path) if with_labels and path.is_dir() else []
    colour = "grey" if picture.channels == 1 else _MODES[picture.channels]
    return SampleArrays(
        str(path),
        inputs=[LazyArray((len(files), *sample_shape), np.dtype(np.float32), chunks)],
        labels=in_memory(np.array(classes, object)) if classes else None,
        class_folders=class_folders(path) if classes else (),
        are_pixels=True,
        picture_files=tuple(files),
        notes=[
            Routine(
                f"Pictures are read as {colour}, and stretched to {picture.width}x{picture.height} where they differ."
            )
        ],
    )


def picture_size(file: Path) -> tuple[int, int]:
    """The width and height of a file that has been read as a sample."""
    with _opened(file) as image:
        return image.size


@contextmanager
def _opened(file: Path) -> Iterator["Image.Image"]:
    from PIL import Image  # slow to import

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=_FORMATS) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the picture {file} ({error}). Replace or remove it.") from error


def _read_picture(file: Path, picture: PictureShape) -> Array:
    """As in Keras, transparency is dropped, an animation gives its first frame, and EXIF does not turn a photograph."""
    with _opened(file) as image:
        if image.mode.startswith(("I", "F")):
            raise InputError(f"{file} has more than 8 bits a pixel. Save such samples as .npy.")
        if image.width * image.height > MAX_PIXELS:
            raise InputError(f"{file} has more than {MAX_PIXELS:,} pixels. Make it smaller.")
        pixels = np.atleast_3d(np.asarray(image.convert(_MODES[picture.channels])))
    resized = resize_bilinear(pixels, picture.height, picture.width)
    return resized.transpose(2, 0, 1) if picture.channels_first else resized


def resize_bilinear(pixels: Array, height: int, width: int) -> Array:
    """Bilinear interpolation between pixel centres, with no antialiasing and no rounding, as `tf.image.resize` does.

    Pillow's filter of that name averages over more pixels when it shrinks, and so gives a softer picture than the
    model saw in training.
    """
    rows = _interpolate_first_axis(pixels, height)
    return _interpolate_first_axis(rows.swapaxes(0, 1), width).swapaxes(0, 1)


def _interpolate_first_axis(values: Array, length: int) -> Array:
    step = np.float32(len(values) / length)
    centres = (np.arange(length, dtype=np.float32) + 0.5) * step - 0.5
    before = values[np.maximum(np.floor(centres), 0).astype(int)].astype(np.float32)
    after = values[np.minimum(np.ceil(centres), len(values) - 1).astype(int)].astype(np.float32)
    fractions = (centres - np.floor(centres)).reshape(-1, 1, 1)
    return before + (after - before) * fractions
