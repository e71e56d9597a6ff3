"""What `inspect` says of a model: the file's own contents, and what preparing its graph adds to them."""

import difflib
from collections import Counter
from dataclasses import dataclass

from packager.errors import InputError
from packager.formats.contents import ListedLayer
from packager.graph.limits import planning_excesses
from packager.graph.model import DYNAMIC, Array, Graph, Operator
from packager.graph.operators import macs, problems
from packager.model.packed_labels import with_packed_labels
from packager.model.source import Source, TensorInfo, tensor_info, with_learned_ranges
from packager.quantize.aware import simulates_integers
from packager.reference.departures import departures
from packager.simplify.fuse import fuse
from packager.simplify.prepare import try_prepare

_MAX_SUGGESTIONS = 8


@dataclass(frozen=True)
class LayerInfo:
    name: str
    kind: str
    output_shape: tuple[int, ...] | None
    parameters: int
    macs: int | None  # None where it is not known
    weights: list[TensorInfo]  # with the first scale of a tensor that has one for each channel


@dataclass(frozen=True)
class Description:
    format: str  # one of those in docs/formats.md
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    layers: list[LayerInfo]
    parameters: int
    weight_bytes: int
    macs: int | None
    unsupported: list[str]  # empty if the model can run on a board that is large enough
    notes: list[str]
    departures: list[str]  # where its results differ from TFLite Micro's on purpose


def describe(source: Source) -> Description:
    """Describes any valid model file, and lists everything in it that mcupack cannot run."""
    contents = source.contents()
    if contents.graph is None:
        prepared = Graph([], [], [])
        unsupported = contents.refusals
    else:
        prepared, unsupported = try_prepare(contents.graph, source.file.options.input_shapes)
    can_run = contents.graph is not None and not unsupported
    if can_run and simulates_integers(prepared):
        prepared = with_learned_ranges(fuse(prepared))
    if can_run:
        prepared = with_packed_labels(prepared, source.file)
    weights = {weight for layer in contents.layers for weight in layer.weights}
    return Description(
        format=source.file.format,
        inputs=[tensor_info(tensor) for tensor in contents.inputs],
        outputs=[tensor_info(tensor) for tensor in contents.outputs],
        layers=_describe_layers(contents.layers, prepared),
        parameters=sum(weight.size for weight in weights),
        weight_bytes=contents.weight_bytes,
        macs=sum(map(macs, prepared.operators)) if can_run else None,
        unsupported=planning_excesses(prepared) if can_run else unsupported,
        notes=[*contents.notes, *prepared.notes],
        departures=[str(departure) for departure in departures(prepared)],
    )


def constant_values(source: Source, name: str) -> Array:
    """A constant as the file stores it, by its name or by a part of the name that no other has."""
    if source.image:
        raise InputError(f"{source.path} is a packed image, whose constants have no names. Give the original model.")
    constants = source.contents().constants
    if name in constants:
        return constants[name]
    matches = [known for known in constants if name.lower() in known.lower()]
    if len(matches) == 1:
        return constants[matches[0]]
    cause = "Several constants match" if matches else "The model has no constant called"
    suggestions = matches[:_MAX_SUGGESTIONS] or difflib.get_close_matches(name, constants, _MAX_SUGGESTIONS, cutoff=0)
    raise InputError("\n  ".join([f"{cause} {name!r}. Give one such as:", *suggestions]))


def _describe_layers(layers: list[ListedLayer], prepared: Graph) -> list[LayerInfo]:
    inferred_shapes = {op.output.name: op.output.shape for op in prepared.operators if op.outputs}
    layer_macs = _macs_by_layer({layer.name for layer in layers}, prepared)
    return [
        LayerInfo(
            name=layer.name,
            kind=layer.kind,
            output_shape=inferred_shapes.get(layer.output_name or "", layer.output_shape),
            parameters=sum(weight.size for weight in layer.weights),
            macs=layer_macs.get(layer.name),
            weights=[tensor_info(weight) for weight in layer.weights],
        )
        for layer in layers
    ]


def _macs_by_layer(layer_names: set[str], prepared: Graph) -> Counter[str]:
    """Adds up the operators that each layer became, such as the two of a separable convolution."""
    totals: Counter[str] = Counter()
    for op in prepared.operators:
        if _has_known_cost(op):
            totals[_layer_of(op.name, layer_names)] += macs(op)
    return totals


def _layer_of(operator_name: str, layer_names: set[str]) -> str:
    """Drops suffixes, as from "conv1/pad:2", until a layer's name is left, or nothing."""
    name = operator_name
    while name and name not in layer_names:
        name = name[: max(name.rfind("/"), name.rfind(":"), 0)]
    return name


def _has_known_cost(op: Operator) -> bool:
    is_static = all(DYNAMIC not in tensor.shape for tensor in (*op.inputs, *op.outputs) if tensor)
    return is_static and not problems(op)
