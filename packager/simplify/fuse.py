"""Folds constant scalings, such as batch normalization, and activations into the float layers beside them."""

from dataclasses import replace

import numpy as np

from packager.graph.fixed_point import channel_axis, layer_operands
from packager.graph.model import Array, Graph, Operator, Tensor
from packager.graph.window import window
from packager.simplify.editing import copy_graph, operands, remove_dead_operators, values
from packager.simplify.reshapes import merge_reshapes

LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
ACTIVATION = "fused_activation_function"

_FUSABLE = ("RELU", "RELU6", "RELU_N1_TO_1")
_TAKE_ACTIVATION = (*LAYERS, "ADD", "SUB", "MUL", "AVERAGE_POOL_2D", "MAX_POOL_2D")
# Scaling a layer's inputs more unevenly than this would leave some of its int8 weights with too few steps.
_MAX_SPREAD = 16


def fuse(prepared: Graph) -> Graph:
    graph = copy_graph(prepared)
    _Fusion(graph).run()
    merge_reshapes(graph, set(graph.operators))
    remove_dead_operators(graph)
    return graph


def activation(op: Operator) -> str:
    return op.options.get(ACTIVATION, "NONE")


def weights_and_bias(layer: Operator) -> tuple[Array, Array]:
    _, weights, bias = layer_operands(layer)
    channels = weights.shape[channel_axis(layer)]
    return values(weights), np.zeros(channels, np.float32) if bias is None else values(bias).ravel()


def set_constants(layer: Operator, weights: Array, bias: Array) -> None:
    """New tensors, because other operators may share the old ones."""
    tensors = [
        Tensor(f"{layer.name}/{role}", data.shape, "float32", data=np.ascontiguousarray(data, np.float32))
        for role, data in (("weights", weights), ("bias", bias))
    ]
    layer.inputs = [layer.inputs[0], *tensors, *layer.inputs[3:]]


def scale_outputs(layer: Operator, scale: Array, offset: Array | float = 0.0) -> None:
    """Makes the layer put out scale * y + offset, channel by channel, before its activation."""
    weights, bias = weights_and_bias(layer)
    spread = [-1 if axis == channel_axis(layer) else 1 for axis in range(weights.ndim)]
    set_constants(layer, weights * scale.reshape(spread), bias * scale + offset)


def scale_inputs(layer: Operator, scale: Array, offset: Array | None = None) -> None:
    """Makes the layer do with x what it did with scale * x + offset. An offset must not meet padding."""
    weights, bias = weights_and_bias(layer)

    def per_weight(channels: Array) -> Array:
        if layer.kind == "DEPTHWISE_CONV_2D":
            return channels.repeat(weights.shape[-1] // len(channels))
        groups = channels.reshape(-1, *[1] * (weights.ndim - 2), weights.shape[-1])
        return groups.repeat(len(weights) // len(groups), axis=0)

    if offset is not None:
        others = tuple(axis for axis in range(weights.ndim) if axis != channel_axis(layer))
        bias = bias + (weights * per_weight(offset)).sum(others, dtype=np.float64)
    set_constants(layer, weights * per_weight(scale), bias)


def _as_affine(op: Operator) -> tuple[Tensor, Array, Array] | None:
    """The x, scale and offset of an operator that computes scale * x + offset with constants."""
    if op.kind not in ("ADD", "SUB", "MUL", "DIV") or op.input(0).is_constant == op.input(1).is_constant:
        return None
    x, constant = sorted(operands(op), key=lambda tensor: tensor.is_constant)
    data, first = values(constant).astype(np.float64), x is op.input(0)
    if x.shape != op.output.shape or not x.shape or (op.kind == "DIV" and not (first and data.all())):
        return None
    if op.kind in ("MUL", "DIV"):
        return x, data if op.kind == "MUL" else 1 / data, np.zeros_like(data)
    if op.kind == "ADD":
        return x, np.ones_like(data), data
    return (x, np.ones_like(data), -data) if first else (x, -np.ones_like(data), data)


def _per_channel(constant: Array, x: Tensor, channels: int) -> Array | None:
    """The constant that meets each channel when `x` is read in rows of `channels`, if all rows meet the same."""
    rows = np.broadcast_to(constant, x.shape).reshape(-1, channels)
    return rows[0] if (rows == rows[0]).all() else None


class _Fusion:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._producers = graph.producers()
        readers = graph.consumers()
        self._private = {t for t in readers if len(readers[t]) == 1 and t not in graph.outputs and not t.is_state}

    def run(self) -> None:
        floats = [op for op in self._graph.operators if {t.dtype for t in op.outputs} == {"float32"}]
        absorbed = {op for op in floats if self._fold_backward(op)}
        for op in floats:
            while op.kind in LAYERS and (earlier := self._fold_forward(op)):
                absorbed.add(earlier)
        self._graph.operators = [op for op in self._graph.operators if op not in absorbed]
        for op in floats:
            if op.kind == "DIV" and op not in absorbed and (affine := _as_affine(op)):
                op.kind, op.inputs[1] = "MUL", replace(op.input(1), data=affine[1].astype(np.float32))

    def _source(self, tensor: Tensor) -> Operator | None:
        """The operator that computes these values, behind any reshapes, if nothing else reads them."""
        while tensor in self._private and tensor in self._producers:
            op = self._producers[tensor]
            if op.kind != "RESHAPE":
                return op if tensor.dtype == "float32" else None
            tensor = op.input(0)
        return None

    def _bypass(self, op: Operator, x: Tensor) -> None:
        """Lets whatever made `x` write the output of `op`, whose work it has taken over."""
        maker = self._producers[op.output] = self._producers[x]
        maker.outputs = [op.output]

    def _fold_backward(self, op: Operator) -> bool:
        if op.kind in _FUSABLE:
            x, fused = op.input(0), op.kind
            host = self._source(x)
            if host is None or host.kind not in _TAKE_ACTIVATION or activation(host) != "NONE":
                return False
        else:
            affine = _as_affine(op)
            host = None if affine is None else self._source(affine[0])
            if affine is None or host is None or not self._absorb(host, activation(op), *affine):
                return False
            x, fused = affine[0], activation(op)
        if fused != "NONE":
            host.options[ACTIVATION] = fused
        self._bypass(op, x)
        return True

    def _absorb(self, host: Operator, fused: str, x: Tensor, scale: Array, offset: Array) -> bool:
        commutes = activation(host) == "RELU" and fused == "NONE" and (scale > 0).all() and not offset.any()
        if activation(host) != "NONE" and not commutes:
            return False
        if host.kind in LAYERS:
            scales, offsets = (_per_channel(it, x, host.output.shape[-1]) for it in (scale, offset))
            if scales is None or offsets is None:
                return False
            scale_outputs(host, scales, offsets)
            return True
        earlier = _as_affine(host)
        if earlier is None or host.output is not x:
            return False
        scale, offset = earlier[1] * scale, earlier[2] * scale + offset
        if offset.any() and (scale != 1).any():
            return False
        host.kind, data = ("ADD", offset) if offset.any() else ("MUL", scale)
        host.inputs = [earlier[0], Tensor(f"{host.name}/constant", data.shape, "float32", data=data.astype(np.float32))]
        host.options = {ACTIVATION: activation(host)}
        return True

    def _fold_forward(self, layer: Operator) -> Operator | None:
        """Takes the scaling just before a layer into its weights, and returns that operator."""
        source, weights, _ = layer_operands(layer)
        earlier = self._source(source)
        affine = None if earlier is None else _as_affine(earlier)
        if earlier is None or affine is None or activation(earlier) != "NONE" or affine[0].is_state:
            return None
        x, channels = affine[0], (weights if layer.kind == "FULLY_CONNECTED" else source).shape[-1]
        scale, offset = (_per_channel(it, x, channels) for it in affine[1:])
        if scale is None or offset is None:
            return None
        padded = layer.kind == "TRANSPOSE_CONV" or (layer.kind != "FULLY_CONNECTED" and any(window(layer).pads))
        uneven = layer.kind != "DEPTHWISE_CONV_2D" and abs(scale).max() > _MAX_SPREAD * np.median(abs(scale))
        if uneven or (padded and offset.any()):
            return None
        scale_inputs(layer, scale, offset)
        reader = layer
        while earlier.output not in reader.inputs:
            reader = self._producers[source if reader is layer else reader.input(0)]
        reader.inputs = [x if tensor is earlier.output else tensor for tensor in reader.inputs]
        return earlier
