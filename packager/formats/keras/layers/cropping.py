"""CenterCrop and RandomCrop, as they work at inference."""

from packager.formats.keras.forms import COUNT
from packager.formats.keras.layers.registry import converts
from packager.formats.keras.layers.spatial import resizing, spatial_axes
from packager.formats.keras.topology import KerasLayer
from packager.formats.keras.values import KerasBuilder, Value

_SETTINGS = "height width data_format bounding_box_format rng_type"


@converts("CenterCrop", _SETTINGS)
def _center_crop(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    height, width = _given_size(layer, x)
    wanted_height, wanted_width = _wanted_size(layer)
    if height < wanted_height or width < wanted_width:
        return _fitted(build, layer, x)
    return _centre(build, layer, x, (wanted_height, wanted_width))


@converts("RandomCrop", _SETTINGS)
def _random_crop(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    """Keras 3 crops only in training, so the layers after it get the whole image."""
    if layer.keras_version < 3:
        return _fitted(build, layer, x)
    if _given_size(layer, x) != _wanted_size(layer):
        build.notes.append(
            f"Warning: in Keras 3, the RandomCrop '{layer.label}' does nothing at inference, and so it does here. "
            "The layers after it get a larger or smaller image than in training."
        )
    return x


def _wanted_size(layer: KerasLayer) -> tuple[int, int]:
    return layer.setting("height", COUNT), layer.setting("width", COUNT)


def _given_size(layer: KerasLayer, x: Value) -> tuple[int, int]:
    rows, columns = spatial_axes(layer, x)
    return x.shape[rows], x.shape[columns]


def _fitted(build: KerasBuilder, layer: KerasLayer, x: Value) -> Value:
    """The largest central part with the wanted proportions, resized. Keras calls this smart_resize."""
    height, width = _given_size(layer, x)
    wanted_height, wanted_width = _wanted_size(layer)
    kept_height = max(min(height, width * wanted_height // wanted_width), 1)
    kept_width = max(min(width, height * wanted_width // wanted_height), 1)
    return resizing(build, layer, _centre(build, layer, x, (kept_height, kept_width)))


def _centre(build: KerasBuilder, layer: KerasLayer, x: Value, size: tuple[int, int]) -> Value:
    parts = [slice(None)] * x.rank
    for axis, kept in zip(spatial_axes(layer, x), size, strict=True):
        start = (x.shape[axis] - kept) // 2
        parts[axis] = slice(start, start + kept)
    return build.slice(x, parts)
