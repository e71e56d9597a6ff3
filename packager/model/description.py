"""What a model holds, whether it can run or not."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from packager.errors import InputError
from packager.graph.model import DYNAMIC, Array, Graph, Operator, Tensor
from packager.graph.operators import macs, problems
from packager.model.source import Source, TensorInfo, tensor_info
from packager.simplify.prepare import try_prepare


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
    format: str  # "tflite", "keras" or "image"
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    layers: list[LayerInfo]
    parameters: int
    weight_bytes: int
    macs: int | None
    unsupported: list[str]  # empty if the model can run
    notes: list[str]


def describe(source: Source) -> Description:
    """Describes any valid model file, and lists everything in it that mcupack cannot run."""
    if source.image:
        return _describe_image(source)
    if source.format == "keras" and not source.quantized:
        return _describe_keras(source)
    raw = source.graph if source.quantized else source.raw
    prepared, unsupported = try_prepare(raw, None if source.quantized else source.input_shapes)
    ready = {op.output.name: op for op in prepared.operators if op.outputs}
    layers = [_layer(op, ready.get(op.output.name) if op.outputs else None) for op in raw.operators]
    weights = _weights(raw.operators)
    return Description(
        format=source.format,
        inputs=[tensor_info(tensor) for tensor in raw.inputs],
        outputs=[tensor_info(tensor) for tensor in raw.outputs],
        layers=layers,
        parameters=sum(tensor.size for tensor in weights),
        weight_bytes=sum(tensor.data.nbytes for tensor in weights if tensor.data is not None),
        macs=None if unsupported else sum(map(macs, prepared.operators)),
        unsupported=unsupported,
        notes=prepared.notes,
    )


def constant_values(source: Source, name: str) -> Array:
    """A constant as the file stores it. Keras weights go by layer, as in "conv1/kernel"."""
    if source.format == "keras" and not source.quantized:
        from packager.formats.keras.reader import describe_keras

        stored = describe_keras(source.path, source.architecture, source.input_shapes).weights
    else:
        graph = source.graph if source.quantized else source.raw
        stored = {tensor.name: tensor.data for tensor in graph.tensors() if tensor.data is not None}
    matches = [name] if name in stored else [known for known in stored if name.lower() in known.lower()]
    if len(matches) != 1:
        near = matches[:8] or difflib.get_close_matches(name, stored, 8, 0)
        cause = "Several constants match" if matches else "The model has no constant called"
        raise InputError("\n  ".join([f"{cause} {name!r}. Give one such as:", *near]))
    return stored[matches[0]]


def _weights(operators: Iterable[Operator]) -> list[Tensor]:
    """Constants other than shapes and axes, which are plain integers."""
    used = dict.fromkeys(tensor for op in operators for tensor in op.inputs if tensor and tensor.is_constant)
    return [tensor for tensor in used if tensor.quantization or tensor.dtype not in ("int32", "int64")]


def _known_macs(op: Operator | None) -> int | None:
    if op is None:
        return None
    is_static = all(DYNAMIC not in tensor.shape for tensor in (*op.inputs, *op.outputs) if tensor)
    return macs(op) if is_static and not problems(op) else None


def _layer(op: Operator, prepared: Operator | None) -> LayerInfo:
    weights = _weights([op])
    shape = (prepared or op).output.shape if op.outputs else None
    count = sum(tensor.size for tensor in weights)
    return LayerInfo(op.name, op.kind, shape, count, _known_macs(prepared), [tensor_info(each) for each in weights])


def _describe_keras(source: Source) -> Description:
    from packager.formats.keras.reader import describe_keras

    model = describe_keras(source.path, source.architecture, source.input_shapes)
    graph, unsupported = try_prepare(model.graph) if model.graph else (Graph([], [], []), [])
    unsupported += [f"'{layer.name}' ({layer.kind}): {layer.refusal}" for layer in model.layers if layer.refusal]
    work: dict[str, int] = {}
    for op in graph.operators:
        work[op.name] = work.get(op.name, 0) + (_known_macs(op) or 0)
    stored: dict[str, list[TensorInfo]] = {}
    for name, values in model.weights.items():
        stored.setdefault(name.rpartition("/")[0], []).append(
            TensorInfo(name, values.shape, values.dtype.name, None, None)
        )
    layers = [
        LayerInfo(it.name, it.kind, it.output_shape, it.parameters, work.get(it.name), stored.get(it.name, []))
        for it in model.layers
    ]
    return Description(
        format="keras",
        inputs=[tensor_info(tensor) for tensor in graph.inputs],
        outputs=[tensor_info(tensor) for tensor in graph.outputs],
        layers=layers,
        parameters=sum(layer.parameters for layer in layers),
        weight_bytes=sum(values.nbytes for values in model.weights.values()),
        macs=None if unsupported else sum(work.values()),
        unsupported=unsupported,
        notes=graph.notes,
    )


def _describe_image(source: Source) -> Description:
    image = source.image
    assert image is not None
    outputs = image.records["operands"][image.records["layers"]["first_operand"]]
    layers = [
        LayerInfo(f"layer {index}", layout, tuple(output[["height", "width", "channels"]].tolist()), 0, None, [])
        for index, (layout, output) in enumerate(zip(image.layer_layouts, outputs, strict=True))
    ]
    inputs, results = ([tensor_info(tensor) for tensor in ports] for ports in (image.inputs, image.outputs))
    note = f"This image is packed for the core {image.isa}, and needs an arena of {image.arena_bytes:,} bytes."
    return Description("image", inputs, results, layers, 0, len(image.data) - image.head_bytes, None, [], [note])
