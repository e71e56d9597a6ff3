"""A model as the user holds it, whichever kind of file it came from."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from packager.errors import InputError
from packager.formats.recognise import recognise
from packager.graph.model import Graph, Shape, Tensor
from packager.image.containers import image_inside
from packager.image.reader import Image, read_image
from packager.simplify.fuse import fuse
from packager.simplify.prepare import prepare

if TYPE_CHECKING:
    from packager.quantize.quantizer import Quantized

_MODEL_SUFFIXES = (".tflite", ".lite", ".keras", ".h5", ".hdf5", ".weights", ".mpk", ".bin", ".hex", ".uf2")
_MOST_CONTAINER_BYTES = 64 << 20


@dataclass(frozen=True)
class TensorInfo:
    name: str
    shape: tuple[int, ...]  # -1 marks a dynamic dimension
    dtype: str
    scale: float | None
    zero_point: int | None


def tensor_info(tensor: Tensor) -> TensorInfo:
    quantized = tensor.quantization is not None and tensor.dtype != "float32"
    scale, zero_point = (tensor.scale, tensor.zero_point) if quantized else (None, None)
    return TensorInfo(tensor.name, tensor.shape, tensor.dtype, scale, zero_point)


@dataclass(frozen=True)
class Source:
    """What a Model holds. It is no public API."""

    path: Path
    format: str  # "tflite", "keras" or "image"
    architecture: Path | None
    input_shapes: dict[str | int, Shape]
    quantized: "Quantized | None" = None

    @cached_property
    def image(self) -> Image | None:
        if self.format != "image":
            return None
        content = self.content()
        return read_image(image_inside(content) or content)

    def content(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error

    @cached_property
    def raw(self) -> Graph:
        if self.format == "image":
            raise InputError(
                f"{self.path} is a packed image, which runs only on a board, real or emulated (--port emu), and "
                "cannot be turned back into a model. For this, give the model that it was packed from."
            )
        if self.format == "keras":
            from packager.formats.keras.reader import read_keras

            return read_keras(self.path, self.architecture, self.input_shapes)
        from packager.formats.tflite.reader import read_tflite

        return read_tflite(self.path)

    @cached_property
    def graph(self) -> Graph:
        if self.quantized:
            return prepare(self.quantized.graph)
        return fuse(prepare(self.raw, self.input_shapes if self.format == "tflite" else None))

    @cached_property
    def uncalibrated(self) -> Graph:
        """A float model with the operators and sizes that it would have in int8. Its values mean nothing."""
        from packager.quantize.estimate import estimate_int8

        return prepare(estimate_int8(self.graph).uncalibrated)

    @property
    def is_float(self) -> bool:
        """Whether --calibration could quantize it."""
        return not self.image and not any(it.quantization for it in self.graph.tensors() if it.dtype != "float32")

    @property
    def ports(self) -> Graph:
        """A graph with at least the model's inputs and outputs."""
        return Graph(self.image.inputs, self.image.outputs, []) if self.image else self.graph

    @property
    def name(self) -> str:
        """The file's name without its suffix."""
        path = self.path
        while path.suffix.lower() in _MODEL_SUFFIXES:
            path = path.with_suffix("")
        return path.name

    @property
    def notes(self) -> list[str]:
        warnings = self.quantized.warnings if self.quantized else []
        return list(dict.fromkeys([*self.ports.notes, *(f"Warning: {text}" for text in warnings)]))


def open_source(file: Path, architecture: Path | None, input_shapes: dict[str | int, Shape]) -> Source:
    kind = _format_of(file)
    if architecture is not None and kind != "keras":
        raise InputError(f"--architecture is for Keras weights, and {file} is not a Keras file. Leave it out.")
    if input_shapes and kind == "image":
        raise InputError(f"The shapes in {file} were fixed when it was packed. Leave --input-shape out.")
    return Source(file, kind, architecture, input_shapes)


def _format_of(file: Path) -> str:
    try:
        return {"hdf5": "keras", "keras-zip": "keras", "tflite": "tflite", "image": "image"}[recognise(file)]
    except InputError:
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= _MOST_CONTAINER_BYTES and image_inside(file.read_bytes()):
                return "image"
        raise
