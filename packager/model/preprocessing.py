"""What a training script did to each picture outside its network, such as torchvision's Normalize.

The steps become the network's first operators. So they are quantized and fused with it, the reference checks them, and
neither a sample nor a camera's frame needs to know of them.
"""

from dataclasses import dataclass

import numpy as np

from packager.errors import InputError
from packager.graph.editing import copy_graph
from packager.graph.emitter import Emitter
from packager.graph.meaning import ImageScale
from packager.graph.model import Graph, Tensor
from packager.samples.frames import picture_input, picture_of
from packager.samples.pictures import PictureShape
from packager.simplify.prepare import prepare

# No pictures have a mean this near to black or white, as a share of the range between them.
_EDGE_OF_SCALE = 0.01


@dataclass(frozen=True)
class Preprocessing:
    """In this order. `mean` and `std` have one value, or one for each channel in the model's own order."""

    bgr: bool = False
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None

    @property
    def flags(self) -> list[str]:
        """Those that were given."""
        values = {"--bgr": self.bgr, "--image-mean": self.mean, "--image-std": self.std}
        return [flag for flag, value in values.items() if value]

    def require_suits(self, scale: ImageScale | None) -> None:
        """The mean and the standard deviation are those of pixels that have been scaled."""
        if not self.mean and not self.std:
            return
        remedy = "Give the range that pixels had before they were normalized with --image-scale: torchvision's is 0..1."
        if scale is None:
            raise InputError(f"--image-mean and --image-std apply to scaled pixels. {remedy}")
        edge = _EDGE_OF_SCALE * (scale.white - scale.black)
        for mean in self.mean or ():
            if mean != 0 and not scale.black + edge < mean < scale.white - edge:
                raise InputError(f"An --image-mean of {mean:g} does not suit pixels of {scale}. {remedy}")


def with_preprocessing(prepared: Graph, steps: Preprocessing) -> Graph:
    if not steps.flags:
        return prepared
    graph = copy_graph(prepared)
    normalized = _float_picture(graph, steps)
    picture = picture_of(normalized)
    assert picture is not None
    pixels = Tensor(normalized.name, normalized.shape, "float32")

    emitter = Emitter()
    with emitter.named("preprocessing"):
        result = _emit_steps(emitter, pixels, picture, steps)
    graph.inputs[graph.inputs.index(normalized)] = pixels
    normalized.name = "preprocessed"
    graph.operators[:0] = emitter.writing(normalized, result)
    return prepare(graph)


def _float_picture(graph: Graph, steps: Preprocessing) -> Tensor:
    flags = " and ".join(steps.flags)
    tensor = picture_input(graph.inputs)
    if tensor is None:
        shapes = " and ".join(str(each.shape) for each in graph.inputs)
        raise InputError(
            f"The model takes the shape {shapes}, and one picture has a shape such as (1, 3, 96, 96). "
            f"Export it for one picture, or leave out {flags}."
        )
    if tensor.dtype != "float32":
        raise InputError(
            f"The input {tensor.name!r} is {tensor.dtype}, and only a float input takes {flags}. Give the float model "
            "with --calibration. A file that `mcupack quantize` wrote with these options holds them already."
        )
    return tensor


def _emit_steps(emitter: Emitter, pixels: Tensor, picture: PictureShape, steps: Preprocessing) -> Tensor:
    """They work with the channels last, as the kernels do, so that they can be folded into the first weights."""
    result = pixels
    axes = list(range(len(pixels.shape)))
    to_channels_last = [*axes[:-3], *axes[-2:], *axes[-3:-2]]
    if picture.channels_first:
        result = emitter.emit("TRANSPOSE", result, to_channels_last)
    if steps.bgr:
        if picture.channels != 3:
            raise InputError(f"--bgr is for pictures with 3 channels, and the model's have {picture.channels}.")
        result = emitter.emit("GATHER", result, [2, 1, 0], axis=axes[-1])
    if steps.mean:
        result = emitter.emit("ADD", result, -_by_channel(steps.mean, picture, "--image-mean"))
    if steps.std:
        result = emitter.emit("MUL", result, 1 / _by_channel(steps.std, picture, "--image-std"))
    if picture.channels_first:
        result = emitter.emit("TRANSPOSE", result, np.argsort(to_channels_last))
    return result


def _by_channel(values: tuple[float, ...], picture: PictureShape, flag: str) -> np.ndarray:
    if len(values) not in (1, picture.channels):
        raise InputError(
            f"{flag} has {len(values)} values, and the model's pictures have {picture.channels} channels. "
            "Give one value for each channel, or one for all."
        )
    return np.resize(np.array(values, np.float32), picture.channels)
