"""A model as the user holds it, whichever kind of file it came from."""

from collections.abc import Mapping, Sequence

from packager.api.arguments import PathLike, as_path, as_shapes, as_text
from packager.formats.model_file import ReadOptions
from packager.graph.model import Array
from packager.model import description
from packager.model.description import Description
from packager.model.source import Source, TensorInfo, open_source, tensor_info


class Model:
    """Made by `load` or `quantize`."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def __repr__(self) -> str:
        return f"<Model {self.name!r}>"

    @property
    def name(self) -> str:
        """The file's name without its suffix."""
        return self._source.name

    @property
    def inputs(self) -> list[TensorInfo]:
        return [tensor_info(tensor) for tensor in self._source.interface.inputs]

    @property
    def outputs(self) -> list[TensorInfo]:
        return [tensor_info(tensor) for tensor in self._source.interface.outputs]

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the model was read or changed."""
        return self._source.notes


ModelLike = Model | PathLike


def load(
    path: PathLike,
    *,
    architecture: PathLike | None = None,
    input_shapes: Mapping[str | int, Sequence[int]] | None = None,
) -> Model:
    """Opens a .tflite, Keras or image file. Whether it can run is decided when it is first used."""
    described_by = None if architecture is None else as_path(architecture, "architecture")
    return Model(open_source(as_path(path, "the model"), ReadOptions(described_by, as_shapes(input_shapes))))


def as_model(model: ModelLike) -> Model:
    return model if isinstance(model, Model) else load(model)


def source_of(model: ModelLike) -> Source:
    return as_model(model)._source


def inspect(model: ModelLike) -> Description:
    """Describes any valid model file, and lists everything in it that mcupack cannot run."""
    return description.describe(source_of(model))


def tensor_values(model: ModelLike, name: str) -> Array:
    """A constant as the file stores it. Keras weights go by layer, as in "conv1/kernel"."""
    return description.constant_values(source_of(model), as_text(name, "the tensor's name"))
