"""Reads a Keras model as a float32 graph, or as a list of its layers and weights."""

from pathlib import Path

from packager.errors import InputError, UnsupportedError
from packager.formats.contents import Contents, ListedLayer
from packager.formats.keras.container import SavedFile, open_saved
from packager.formats.keras.convert import Conversion, InputShapes, input_layers
from packager.formats.keras.support import dtype_of, objection
from packager.formats.keras.topology import Layer, parse_model
from packager.formats.keras.weights import WeightReader
from packager.graph.model import Graph, Tensor


def read_keras(path: Path, architecture: Path | None = None, input_shapes: InputShapes | None = None) -> Graph:
    """`architecture` is a JSON file or a whole model; `input_shapes` goes by an input's name or position."""
    model = describe_keras(path, architecture, input_shapes)
    if model.graph is None:
        lines = [f"  {refusal}" for refusal in model.refusals]
        raise UnsupportedError(
            "\n".join([f"{path} has layers that mcupack cannot convert:", *lines])
            + "\nReplace them with supported layers, or convert the model to .tflite with TensorFlow."
        )
    return model.graph


def describe_keras(path: Path, architecture: Path | None = None, input_shapes: InputShapes | None = None) -> Contents:
    """Like `read_keras`, but it lists unsupported layers in place of raising."""
    with open_saved(path) as saved:
        if saved.weights is None:
            raise InputError(
                f"{path} holds an architecture and no weights. Give the weights file, and this one as --architecture."
            )
        if architecture is None and saved.config is None:
            architecture = _json_beside(path)
        model = _parsed(saved, path) if architecture is None else _architecture_in(architecture)
        refusals = {layer: reason for layer in model.walk() if (reason := objection(layer))}
        WeightReader(saved.weights).load(model, set(refusals))
        conversion = Conversion(model, refusals)
        graph = conversion.run(input_shapes or {})
        if graph is not None:
            graph.notes += _notes(model, path, architecture)
    listed = [layer for layer in model.walk() if not layer.is_model or layer in refusals]
    layers = [ListedLayer(layer.label, layer.kind, conversion.shapes.get(layer), _weights(layer)) for layer in listed]
    constants = {weight.name: weight.data for layer in layers for weight in layer.weights if weight.data is not None}
    return Contents(
        inputs=graph.inputs if graph else [],
        outputs=graph.outputs if graph else [],
        layers=layers,
        weight_bytes=sum(values.nbytes for values in constants.values()),
        graph=graph,
        constants=constants,
        refusals=[f"'{layer.label}' ({layer.kind}): {refusals[layer]}" for layer in listed if layer in refusals],
    )


def _weights(layer: Layer) -> list[Tensor]:
    return [
        Tensor(f"{layer.label}/{name}", values.shape, values.dtype.name, data=values)
        for name, values in layer.weights.items()
    ]


def _json_beside(path: Path) -> Path:
    namesake = path.with_name(f"{path.stem.removesuffix('.weights')}.json")
    found = [namesake] if namesake.is_file() else sorted(path.parent.glob("*.json"))
    if len(found) != 1:
        raise InputError(
            f"{path} holds only weights, and {'several JSON files lie' if found else 'no JSON file lies'} beside it. "
            "Give --architecture: a file with the text of model.to_json(), or a whole saved model."
        )
    return found[0]


def _architecture_in(path: Path) -> Layer:
    with open_saved(path) as saved:
        return _parsed(saved, path)


def _parsed(saved: SavedFile, path: Path) -> Layer:
    if saved.config is None or "class_name" not in saved.config:
        raise InputError(
            f"{path} holds no Keras architecture. "
            "Give --architecture: a file with the text of model.to_json(), or a whole saved model."
        )
    return parse_model(saved.config, saved.version)


def _notes(model: Layer, path: Path, architecture: Path | None) -> list[str]:
    notes = [
        f"The weights are those in {path.name}"
        + (f", the architecture that in {architecture.name}." if architecture else ".")
    ]
    notes += [
        f"Input '{layer.name}' is {dtype_of(layer)} in Keras; it takes the same values as float32."
        for layer in input_layers(model)
        if dtype_of(layer) != "float32"
    ]
    if any("16" in dtype_of(layer) for layer in model.walk() if not layer.is_operation):
        notes.append("Layers that Keras computes in 16-bit floats are computed in float32.")
    return notes
