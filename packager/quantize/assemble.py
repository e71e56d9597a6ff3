"""Builds the int8 graph from a float one, its encodings and its rounded weights."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from packager.errors import UnsupportedError
from packager.graph.audio import FULL_SCALE
from packager.graph.fixed_point import channel_axis, dequantize, quantize
from packager.graph.model import Graph, Operator, Quantization, Tensor
from packager.graph.operators import int8_form, problems, selects, traits
from packager.quantize.encodings import Encodings
from packager.quantize.interface import float_interface
from packager.quantize.precision import floats
from packager.quantize.rounding import RoundedWeights

_RANGE_SLACK = 1.02  # rounding a zero point may move the end of an int8 range this far past the values


class Assembly:
    """Each of the source's tensors has a form in int8, a plain one in its own type, or both.

    An operator writes the form that suits it. The other is made, by QUANTIZE or DEQUANTIZE, when it is first read.
    """

    def __init__(
        self, source: Graph, integer: set[Operator], encodings: Encodings, weights: Mapping[Operator, RoundedWeights]
    ) -> None:
        self._encodings = encodings
        self._operators: list[Operator] = []
        stay_float = float_interface(source)
        self._int8 = {tensor: self._new_int8(tensor) for tensor in floats(source.inputs) if tensor not in stay_float}
        self._plain: dict[Tensor, Tensor] = {}
        if source.meaning.audio:
            self._take_as_pcm(source.inputs[0])
        self.twins: dict[Tensor, Tensor] = {}  # where each of the source's results is first computed

        def at_the_edge(tensor: Tensor) -> Tensor:
            return self._as_plain(tensor) if tensor in stay_float else self._as_int8(tensor)

        inputs = [at_the_edge(tensor) for tensor in source.inputs]
        for op in source.operators:
            if op in integer:
                self._add_integer(op, weights.get(op))
            else:
                self._add_float(op)
        outputs = [at_the_edge(tensor) for tensor in source.outputs]
        self.twins.update(zip(source.inputs + source.outputs, inputs + outputs, strict=True))

        notes = [*source.notes, *_float_notes(source, integer), *stay_float.values()]
        self.graph = Graph(inputs, outputs, self._operators, notes, meaning=source.meaning)
        _require_supported(self.graph)

    def _new_int8(self, tensor: Tensor) -> Tensor:
        twin = Tensor(tensor.name, tensor.shape, "int8", self._encodings[tensor])
        if tensor.is_constant:
            twin.data = quantize(tensor.values, twin)
        return twin

    def _take_as_pcm(self, samples: Tensor) -> None:
        """Sound needs 16 bits. They span -1 to 1, unless calibration shows that the model was trained on more."""
        loudest = float(np.abs(dequantize(np.array([-128, 127]), self._int8[samples])).max())
        full_scale = max(2.0 ** math.ceil(math.log2(loudest / _RANGE_SLACK)), 1)
        quantization = Quantization.per_tensor(full_scale / FULL_SCALE, 0)
        self._int8[samples] = replace(samples, dtype="int16", quantization=quantization)

    def _convert(self, kind: str, source: Tensor, result: Tensor) -> Tensor:
        self._operators.append(Operator(kind, f"{source.name}/{kind.lower()}", [source], [result]))
        return result

    def _as_int8(self, tensor: Tensor) -> Tensor:
        """Indices and truth values stay as they are."""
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
        inputs = [None if tensor is None else self._for_float_operator(op, tensor) for tensor in op.inputs]
        outputs = [self._as_plain(tensor) for tensor in op.outputs]
        self._append(op, inputs, outputs)

    def _for_float_operator(self, op: Operator, tensor: Tensor) -> Tensor:
        is_pcm = tensor in self._int8 and self._int8[tensor].dtype == "int16"
        return self._int8[tensor] if is_pcm and traits(op).reads_pcm else self._as_plain(tensor)

    def _add_integer(self, op: Operator, weights: RoundedWeights | None) -> None:
        inputs: list[Tensor | None]
        if weights is None:
            inputs = [None if tensor is None else self._operand(op, tensor) for tensor in op.inputs]
        else:
            source = self._as_int8(op.input(0))
            inputs = [source, *_weight_tensors(op, weights, source.scale), *op.inputs[3:]]
        for tensor in floats(op.outputs):
            self._int8[tensor] = self._new_int8(tensor)
        self._append(op, inputs, [self._as_int8(tensor) for tensor in op.outputs])

    def _operand(self, op: Operator, tensor: Tensor) -> Tensor:
        """Requantized, if the operator needs its output's encoding and the tensor has stayed out of that group."""
        twin = self._as_int8(tensor)
        if tensor.dtype != "float32" or not int8_form(op).shares_scale:
            return twin
        needed = self._encodings[op.output]
        if twin.quantization is needed:
            return twin
        return self._convert("QUANTIZE", twin, replace(twin, quantization=needed))

    def _append(self, op: Operator, inputs: list[Tensor | None], outputs: list[Tensor]) -> None:
        self._operators.append(replace(op, inputs=inputs, outputs=outputs, options=dict(op.options)))
        self.twins.update(zip(op.outputs, outputs, strict=True))


def _weight_tensors(op: Operator, rounded: RoundedWeights, input_scale: float) -> list[Tensor]:
    zeros = np.zeros(len(rounded.scales), np.int64)
    for_weights = Quantization(rounded.scales, zeros, channel_axis(op))
    for_bias = Quantization(rounded.scales * np.float32(input_scale), zeros)
    return [
        Tensor.constant(f"{op.name}/weights", rounded.weights, for_weights),
        Tensor.constant(f"{op.name}/bias", rounded.bias, for_bias),
    ]


def _require_supported(graph: Graph) -> None:
    """The source's operators were supported, so only the scales can break a constraint."""
    found = [f"{op.kind} {op.name!r}: {sentence}" for op in graph.operators for sentence in problems(op)]
    if found:
        heading = "The ranges in this model are too far apart for int8. Run it in float."
        raise UnsupportedError("\n- ".join([heading, *found]))


def _float_notes(source: Graph, integer: set[Operator]) -> list[str]:
    in_float = [op for op in source.operators if op not in integer and not selects(op) and floats(op.tensors)]
    if not in_float:
        return []
    listed = ", ".join(f"{op.name!r} ({op.kind})" for op in in_float)
    return [f"These layers stay in float, as int8 does not suit them or TFLite Micro lacks it: {listed}."]
