"""Builds the int8 graph from a float one, its encodings and its rounded layers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from packager.errors import UnsupportedError
from packager.graph.fixed_point import channel_axis, layer_operands, quantize
from packager.graph.model import Graph, Operator, Quantization, Tensor
from packager.graph.operators import problems
from packager.quantize.encodings import Encodings
from packager.quantize.rules import SAME_SCALE, SELECTING, floats
from packager.quantize.weights import IntegerLayer
from packager.simplify.editing import operands


class Assembly:
    def __init__(
        self, source: Graph, integer: set[Operator], encodings: Encodings, layers: Mapping[Operator, IntegerLayer]
    ) -> None:
        self._encodings = encodings
        self._operators: list[Operator] = []
        # Each of the source's tensors has a form in int8, in its own type, or both.
        self._int8 = {tensor: self._new_int8(tensor) for tensor in floats(source.inputs)}
        self._plain: dict[Tensor, Tensor] = {}
        self.twins: dict[Tensor, Tensor] = {}  # where each of the source's results is first computed
        inputs = [self._as_int8(tensor) for tensor in source.inputs]
        for op in source.operators:
            if op in integer:
                self._add_integer(op, layers.get(op))
            else:
                self._add_float(op)
        outputs = [self._as_int8(tensor) for tensor in source.outputs]
        self.twins |= dict(zip(source.inputs + source.outputs, inputs + outputs, strict=True))
        self.graph = Graph(inputs, outputs, self._operators, [*source.notes, *_float_notes(source, integer)])
        if found := [f"{op.kind} {op.name!r}: {text}" for op in self._operators for text in problems(op)]:
            raise UnsupportedError(
                "\n- ".join(["The ranges in this model are too far apart for int8. Run it in float.", *found])
            )

    def _new_int8(self, tensor: Tensor) -> Tensor:
        twin = Tensor(tensor.name, tensor.shape, "int8", self._encodings[tensor])
        twin.data = None if tensor.data is None else quantize(tensor.data, twin)
        return twin

    def _convert(self, kind: str, source: Tensor, result: Tensor) -> Tensor:
        self._operators.append(Operator(kind, f"{source.name}/{kind.lower()}", [source], [result]))
        return result

    def _as_int8(self, tensor: Tensor) -> Tensor:
        if tensor.dtype != "float32":
            return self._as_plain(tensor)
        if tensor not in self._int8:
            self._int8[tensor] = self._new_int8(tensor)
            if not tensor.is_constant:
                self._convert("QUANTIZE", self._as_plain(tensor), self._int8[tensor])
        return self._int8[tensor]

    def _as_plain(self, tensor: Tensor) -> Tensor:
        if tensor not in self._plain:
            self._plain[tensor] = replace(tensor)
            if tensor in self._int8:
                self._convert("DEQUANTIZE", self._int8[tensor], self._plain[tensor])
        return self._plain[tensor]

    def _add_float(self, op: Operator) -> None:
        inputs = [tensor and self._as_plain(tensor) for tensor in op.inputs]
        outputs = [self._as_plain(tensor) for tensor in op.outputs]
        self._append(op, inputs, outputs)

    def _add_integer(self, op: Operator, layer: IntegerLayer | None) -> None:
        inputs: list[Tensor | None]
        if layer is not None:
            source = self._as_int8(layer_operands(op)[0])
            weights, bias = _constants(op, layer, source.scale)
            inputs = [source, weights, bias, *op.inputs[3:]]
        else:
            inputs = [tensor and self._operand(op, tensor) for tensor in op.inputs]
        self._int8 |= {tensor: self._new_int8(tensor) for tensor in floats(op.outputs)}
        self._append(op, inputs, [self._as_int8(tensor) for tensor in op.outputs])

    def _operand(self, op: Operator, tensor: Tensor) -> Tensor:
        twin = self._as_int8(tensor)
        if op.kind in SAME_SCALE and tensor.dtype == "float32" and twin.quantization is not self._encodings[op.output]:
            return self._convert("QUANTIZE", twin, replace(twin, quantization=self._encodings[op.output]))
        return twin

    def _append(self, op: Operator, inputs: list[Tensor | None], outputs: list[Tensor]) -> None:
        self._operators.append(replace(op, inputs=inputs, outputs=outputs, options=dict(op.options)))
        self.twins |= dict(zip(op.outputs, outputs, strict=True))


def _constants(op: Operator, layer: IntegerLayer, input_scale: float) -> tuple[Tensor, Tensor]:
    zeros = np.zeros(len(layer.scales), np.int64)
    for_weights = Quantization(layer.scales, zeros, channel_axis(op))
    for_bias = Quantization(layer.scales * np.float32(input_scale), zeros)
    return (
        Tensor(f"{op.name}/weights", layer.weights.shape, "int8", for_weights, layer.weights),
        Tensor(f"{op.name}/bias", layer.bias.shape, "int32", for_bias, layer.bias),
    )


def _float_notes(source: Graph, integer: set[Operator]) -> list[str]:
    kept = [
        f"{op.name!r} ({op.kind})"
        for op in source.operators
        if op not in integer and op.kind not in SELECTING and floats([*operands(op), *op.outputs])
    ]
    return (
        [f"These layers stay in float, as int8 does not suit them or TFLite Micro lacks it: {', '.join(kept)}."]
        if kept
        else []
    )
