"""--image-scale in the image."""

from collections.abc import Mapping

from packager.graph.meaning import ImageScale
from packager.graph.model import Array
from packager.image.optional.field import OptionalField, Record, Writing
from packager.image.schema import ImageField


def _write(scale: ImageScale, writing: Writing) -> list[Record]:
    return [{"black": scale.black, "white": scale.white}]


def _read(rows: Array, records: Mapping[str, Array]) -> ImageScale:
    # A float32 prints as the shortest decimal that gives it, which is what the user typed.
    return ImageScale(float(str(rows[0]["black"])), float(str(rows[0]["white"])))


IMAGE_SCALE = OptionalField(ImageField.IMAGE_SCALE, "image_scale", _write, _read)
