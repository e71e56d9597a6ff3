"""Builds the integer graph from a float one, its scheme and its rounded weights."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from packager.errors import UnsupportedError
from packager.graph.audio import FULL_SCALE
from packager.graph.fixed_point import channel_axis, dequantize, quantize
from packager.graph.model import Graph, Operator, Quantization, Tensor
from packager.graph.operators import int8_form, problems, selects, traits
from packager.notes import Routine
from packager.quantize.int16 import with_int16_kernels
from packager.quantize.interface import float_interface
from packager.quantize.precision import floats
from packager.quantize.rounding import RoundedWeights
from packager.quantize.scheme import Scheme

_RANGE_SLACK = 1.02  # rounding a zero point may move the end of an int8 range this far past the values


class Assembly:
    """Each of the source's tensors has forms: in int8, in int16, or a plain one in its own type.

    An operator writes the form that suits it. Any other is made from that one, by QUANTIZE or DEQUANTIZE, when it is
    first read.
    """

    def __init__(self, source: Graph, scheme: Scheme, weights: Mapping[Operator, RoundedWeights]) -> None:
        self._scheme = scheme
        self._operators: list[Operator] = []
        self._forms: dict[Tensor, dict[str, Tensor]] = {}  # by type, with the one that is written first
        self.twins: dict[Tensor, Tensor] = {}  # where each of the source's results is first computed

        inputs = [self._written(tensor, scheme.interface.get(tensor, tensor.dtype)) for tensor in source.inputs]
        self._pcm = source.inputs[0] if source.meaning.audio else None
        if self._pcm:
            inputs[0] = self._take_as_pcm(self._pcm)
        for op in source.operators:
            if op in scheme.operators:
                self._add_integer(op, scheme.operators[op], weights.get(op))
            else:
                self._add_float(op)
        outputs = [self._read(tensor, scheme.interface.get(tensor, tensor.dtype)) for tensor in source.outputs]
        self.twins.update(zip(source.inputs + source.outputs, inputs + outputs, strict=True))

        notes = [*source.notes, *_float_notes(source, scheme), *float_interface(source).values()]
        self.graph = Graph(inputs, outputs, self._operators, notes, meaning=source.meaning)
        _require_supported(self.graph)

    def _new_form(self, tensor: Tensor, dtype: str) -> Tensor:
        if dtype == tensor.dtype:
            return replace(tensor)
        form = Tensor(tensor.name, tensor.shape, dtype, self._scheme.encodings[dtype][tensor])
        if tensor.is_constant:
            form.data = quantize(tensor.values, form)
        return form

    def _written(self, tensor: Tensor, dtype: str) -> Tensor:
        """The first form of a tensor. Indices and truth values stay as they are."""
        form = self._new_form(tensor, dtype if tensor.dtype == "float32" else tensor.dtype)
        self._forms[tensor] = {form.dtype: form}
        return form

    def _read(self, tensor: Tensor, dtype: str) -> Tensor:
        if tensor not in self._forms:  # a constant or a state
            return self._written(tensor, dtype)
        forms = self._forms[tensor]
        first = next(iter(forms.values()))
        if tensor.dtype != "float32":
            return first
        if dtype not in forms:
            forms[dtype] = self._new_form(tensor, dtype)
            if not tensor.is_constant:
                self._convert("DEQUANTIZE" if dtype == "float32" else "QUANTIZE", first, forms[dtype])
        return forms[dtype]

    def _take_as_pcm(self, samples: Tensor) -> Tensor:
        """Sound needs 16 bits. They span -1 to 1, unless calibration shows that the model was trained on more."""
        loudest = float(np.abs(dequantize(np.array([-128, 127]), self._new_form(samples, "int8"))).max())
        full_scale = max(2.0 ** math.ceil(math.log2(loudest / _RANGE_SLACK)), 1)
        pcm = replace(samples, dtype="int16", quantization=Quantization.per_tensor(full_scale / FULL_SCALE, 0))
        self._forms[samples] = {"int16": pcm}
        return pcm

    def _convert(self, kind: str, source: Tensor, result: Tensor) -> Tensor:
        self._operators.append(Operator(kind, f"{source.name}/{kind.lower()}", [source], [result]))
        return result

    def _add_float(self, op: Operator) -> None:
        inputs = [None if tensor is None else self._for_float_operator(op, tensor) for tensor in op.inputs]
        self._append(op, inputs, "float32")

    def _for_float_operator(self, op: Operator, tensor: Tensor) -> Tensor:
        takes_pcm = tensor is self._pcm and traits(op).reads_pcm
        return self._read(tensor, "int16" if takes_pcm else "float32")

    def _add_integer(self, op: Operator, dtype: str, weights: RoundedWeights | None) -> None:
        inputs: list[Tensor | None]
        if weights is None:
            inputs = [None if tensor is None else self._operand(op, tensor, dtype) for tensor in op.inputs]
        else:
            source = self._read(op.input(0), dtype)
            inputs = [source, *weight_tensors(op, weights, source), *op.inputs[3:]]
        self._append(op, inputs, dtype)

    def _operand(self, op: Operator, tensor: Tensor, dtype: str) -> Tensor:
        """Requantized, if the operator needs its output's encoding and the tensor has stayed out of that group."""
        form = self._read(tensor, dtype)
        if tensor.dtype != "float32" or not int8_form(op).shares_scale:
            return form
        needed = self._scheme.encodings[dtype][op.output]
        if form.quantization is needed:
            return form
        return self._convert("QUANTIZE", form, replace(form, quantization=needed))

    def _append(self, op: Operator, inputs: list[Tensor | None], dtype: str) -> None:
        outputs = [self._written(tensor, dtype) for tensor in op.outputs]
        twin = replace(op, inputs=inputs, outputs=outputs, options=dict(op.options))
        self._operators += with_int16_kernels(twin) if dtype == "int16" else [twin]
        self.twins.update(zip(op.outputs, outputs, strict=True))


def weight_tensors(op: Operator, rounded: RoundedWeights, source: Tensor) -> list[Tensor]:
    """The weights and the bias, for an operator that reads `source`."""
    for_weights = Quantization.symmetric(rounded.scales, channel_axis(op))
    for_bias = Quantization.symmetric(rounded.scales * np.float32(source.scale))
    # Beside int16 activations, some of TFLite Micro's kernels read any bias as int64.
    bias = rounded.bias.astype(np.int64) if source.dtype == "int16" else rounded.bias
    return [
        Tensor.constant(f"{op.name}/weights", rounded.weights, for_weights),
        Tensor.constant(f"{op.name}/bias", bias, for_bias),
    ]


def _require_supported(graph: Graph) -> None:
    """The source's operators were supported, so only the scales can break a constraint."""
    found = [f"{op.kind} {op.name!r}: {sentence}" for op in graph.operators for sentence in problems(op)]
    if found:
        heading = (
            "The ranges in this model are too far apart for integer layers. If you gave --activations, leave it out, "
            "so that the input may stay in float. Otherwise run the model in float, without --calibration."
        )
        raise UnsupportedError("\n- ".join([heading, *found]))


def _float_notes(source: Graph, scheme: Scheme) -> list[str]:
    left = [op for op in source.operators if op not in scheme.operators and op not in scheme.raised_to_float]
    in_float = [op for op in left if not selects(op) and floats(op.tensors)]
    if not in_float:
        return []
    listed = ", ".join(f"{op.name!r} ({op.kind})" for op in in_float)
    return [Routine(f"These layers stay in float, as int8 does not suit them or TFLite Micro lacks it: {listed}.")]
