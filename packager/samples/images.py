"""Samples in image files. Subfolders name the classes, as in Keras's image_dataset_from_directory."""

import math
import re
import unicodedata
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from packager.errors import InputError
from packager.graph.model import Array, Shape
from packager.samples.arrays import Rows, in_memory

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_SCALE_REMEDY = "Give the range that pixels had in training with --image-scale, such as 0..1, -1..1 or 0..255."


class Images:
    def __init__(self, root: Path, files: list[Path], sample_shape: Shape, image_scale: str | None) -> None:
        self._files, self._sample_shape = files, sample_shape
        self._low, self._high = _parse_scale(image_scale)
        self._height, self._width, self._channels, self._channels_first = _geometry(sample_shape)
        self.samples = Rows((len(files), *sample_shape), np.dtype(np.float32), self._chunks)
        folders = [file.relative_to(root).parts[:-1] for file in files]
        self.labels = (
            in_memory(np.array([unicodedata.normalize("NFC", parts[0]) for parts in folders])) if all(folders) else None
        )
        self.notes = [
            f"Images are read as {'grey' if self._channels == 1 else _MODES[self._channels]}, stretched to "
            f"{self._width}x{self._height} where they differ, with pixels scaled to {self._low:g}..{self._high:g}."
        ]
        if any(folders) and not all(folders):
            self.notes.append(f"Some images in {root} are in no class's subfolder, so none has a label.")

    def _chunks(self, size: int) -> Iterator[Array]:
        for start in range(0, len(self._files), size):
            pixels = np.array([self._decode(file) for file in self._files[start : start + size]], np.float64)
            pixels = pixels.reshape(-1, self._height, self._width, self._channels)
            scaled = (pixels * (self._high - self._low) / 255 + self._low).astype(np.float32)
            yield (scaled.transpose(0, 3, 1, 2) if self._channels_first else scaled).reshape(-1, *self._sample_shape)

    def _decode(self, file: Path) -> Array:
        try:
            with warnings.catch_warnings(action="ignore"), Image.open(file, formats=_FORMATS) as image:
                if image.mode.startswith(("I", "F")):
                    raise InputError(f"{file} has more than 8 bits a pixel. Save such samples as .npy.")
                upright = ImageOps.exif_transpose(image).convert(_MODES[self._channels])
                return np.asarray(upright.resize((self._width, self._height), Image.Resampling.BILINEAR))
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise InputError(f"Cannot read the image {file} ({error}). Replace or remove it.") from error


def _parse_scale(text: str | None) -> tuple[float, float]:
    if text is None:
        raise InputError(f"The samples are images, and nothing says how the model wants them scaled. {_SCALE_REMEDY}")
    try:
        low, high = map(float, re.split(r"\.\.|[:,]", text))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(f"The image scale {text!r} is not a range from low to high. {_SCALE_REMEDY}")
    return low, high


def _geometry(shape: Shape) -> tuple[int, int, int, bool]:
    match shape:
        case (height, width):
            return height, width, 1, False
        case (height, width, channels) if channels in _MODES:
            return height, width, channels, False
        case (channels, height, width) if channels in _MODES:
            return height, width, channels, True
    raise InputError(f"The samples are images, but the model takes the shape {shape}. Give them as .npy, .npz or CSV.")
