"""Pictures that reach the model otherwise than in training: with another scale, not normalized, or with blue first."""

from collections.abc import Iterator

import numpy as np

from packager.graph.meaning import WHITE, ImageScale
from packager.graph.model import Array
from packager.model.mistakes.evidence import ChangedInputs, Evidence, Remedy, remedies_among
from packager.model.preprocessing import Preprocessing
from packager.samples.frames import picture_of
from packager.samples.pictures import PictureShape

_UNIT_SCALE = ImageScale(0, 1)
_PIXEL_SCALE = ImageScale(0, WHITE)
_USUAL_SCALES = (_UNIT_SCALE, ImageScale(-1, 1), _PIXEL_SCALE)
# By the number of channels: ImageNet's and MNIST's statistics, which training scripts use for other pictures too.
_USUAL_NORMALIZATIONS = {
    3: Preprocessing(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
    1: Preprocessing(mean=(0.1307,), std=(0.3081,)),
}


def other_preparations(evidence: Evidence, scale: ImageScale | None, steps: Preprocessing) -> list[Remedy]:
    """The usual ways to prepare pictures that clearly help."""
    picture = picture_of(evidence.network.inputs[0])
    if scale is None and _are_pixels(evidence.inputs):
        scale = _PIXEL_SCALE
    if picture is None or scale is None:
        return []
    return remedies_among(_attempts(evidence.inputs, picture, scale, steps), evidence)


def _are_pixels(values: Array) -> bool:
    return bool(values.min() >= 0 and 1 < values.max() <= WHITE and np.all(values == np.rint(values)))


def _attempts(inputs: Array, picture: PictureShape, scale: ImageScale, steps: Preprocessing) -> Iterator[ChangedInputs]:
    """The network does `steps` to whatever it gets. So to leave a step out, it gets the inverse of that step."""
    if steps.mean or steps.std:
        mean = steps.mean or (0,)
        std = steps.std or (1,)
        if steps.bgr:  # they have blue first, and the inputs have red first
            mean = mean[::-1]
            std = std[::-1]
        undone = inputs * _per_channel(std, picture) + _per_channel(mean, picture)
        yield ChangedInputs("without --image-mean and --image-std", undone)
    else:
        pixels = (inputs - scale.black) * (WHITE / (scale.white - scale.black))
        if picture.channels in _USUAL_NORMALIZATIONS and not steps.bgr:
            yield _normalized_as_usual(pixels, picture)
        for other in _USUAL_SCALES:
            if other != scale:
                yield ChangedInputs(f"with --image-scale={other}", other.apply(pixels))
    if picture.channels == 3:
        change = "without --bgr" if steps.bgr else "with --bgr, which puts blue first as OpenCV does"
        yield ChangedInputs(change, np.flip(inputs, axis=-3 if picture.channels_first else -1))


def _normalized_as_usual(pixels: Array, picture: PictureShape) -> ChangedInputs:
    usual = _USUAL_NORMALIZATIONS[picture.channels]
    assert usual.mean and usual.std
    flags = f"--image-scale 0..1 --image-mean {_as_flag(usual.mean)} --image-std {_as_flag(usual.std)}"
    centred = _UNIT_SCALE.apply(pixels) - _per_channel(usual.mean, picture)
    return ChangedInputs(f"with torchvision's usual Normalize: {flags}", centred / _per_channel(usual.std, picture))


def _per_channel(values: tuple[float, ...], picture: PictureShape) -> Array:
    """In a shape that broadcasts over pictures."""
    return np.array(values, np.float32).reshape((-1, 1, 1) if picture.channels_first else -1)


def _as_flag(values: tuple[float, ...]) -> str:
    return ",".join(map(str, values))
