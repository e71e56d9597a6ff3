"""Number formats that the device lacks, turned into ones that it has."""

from dataclasses import replace

import numpy as np

from packager.graph.fixed_point import dequantize
from packager.graph.model import QUANTIZED_TYPES, Graph, Operator, Tensor
from packager.simplify.editing import add_note, values

# Operators that take quantized weights with float activations, and which operand the activations are.
_HYBRID = {
    **dict.fromkeys(["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "SVDF"], 0),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": 0,
    "TRANSPOSE_CONV": 0,
}
_UINT8_OFFSET = 128


def dequantize_weights(graph: Graph) -> None:
    """Gives float weights to the float operators of a dynamic-range model."""
    floats: dict[Tensor, Tensor] = {}
    for op in graph.operators:
        activations = op.optional_input(_HYBRID[op.kind]) if op.kind in _HYBRID else None
        if activations is None or activations.dtype != "float32":
            continue
        for index, weights in enumerate(op.inputs):
            if weights is None or not (weights.is_constant and _is_narrow(weights)):
                continue
            if weights not in floats:
                # Old converters label the signed weights of a dynamic-range model as uint8.
                signed = replace(weights, data=values(weights).view(np.int8)) if weights.dtype == "uint8" else weights
                floats[weights] = Tensor(
                    weights.name, weights.shape, "float32", data=dequantize(values(signed), signed)
                )
            op.inputs[index] = floats[weights]
            if "asymmetric_quantize_inputs" in op.options:
                op.options["asymmetric_quantize_inputs"] = False
    if floats:
        add_note(graph, "Dynamic-range weights were turned into float32. Quantize the model to make it int8.")


def _is_narrow(weights: Tensor) -> bool:
    return weights.dtype == "float16" or (weights.dtype in ("int8", "uint8") and weights.quantization is not None)


def widen_initial_states(graph: Graph) -> None:
    """A float16 model gives an LSTM's states their first values by way of DEQUANTIZE."""
    kept = []
    for op in graph.operators:
        source = op.optional_input(0) if op.kind == "DEQUANTIZE" and len(op.outputs) == 1 else None
        is_half = source is not None and source.is_constant and source.dtype == "float16"
        if is_half and op.output.is_state and op.output.dtype == "float32":
            op.output.shape, op.output.initial = op.input(0).shape, values(op.input(0)).astype(np.float32)
        else:
            kept.append(op)
    graph.operators = kept


def replace_zero_scales(graph: Graph) -> None:
    """Converters give a constant of zeros the scale 0. The smallest positive scale rescales to nothing just as well."""
    for tensor in graph.tensors():
        quantization = tensor.quantization
        if tensor.is_constant and tensor.dtype in QUANTIZED_TYPES and quantization and not quantization.scales.all():
            scales = np.where(quantization.scales == 0, np.finfo(np.float32).tiny, quantization.scales)
            tensor.quantization = replace(quantization, scales=scales)


def narrow_positions(graph: Graph) -> None:
    """TensorFlow's argmax gives int64, which no kernel casts, so a CAST reads the same position in int32."""
    readers, operators = graph.consumers(), []
    for op in graph.operators:
        is_wide = op.kind in ("ARG_MAX", "ARG_MIN") and [tensor.dtype for tensor in op.outputs] == ["int64"]
        if is_wide and (casts := [reader for reader in readers[op.output] if reader.kind == "CAST"]):
            narrow = replace(op.output, name=f"{op.output.name}/int32", dtype="int32")
            options = op.options | {"output_type": "INT32"}
            operators.append(Operator(op.kind, f"{op.name}/int32", list(op.inputs), [narrow], options))
            for cast in casts:
                cast.inputs = [narrow if tensor is op.output else tensor for tensor in cast.inputs]
        operators.append(op)
    graph.operators = operators


def convert_uint8(graph: Graph) -> None:
    """Moves a legacy uint8 model's arithmetic to int8. Its inputs and outputs stay uint8."""
    converter = _Uint8Converter(graph)
    for op in graph.operators:
        converter.convert(op)
    for tensor in graph.outputs:
        converter.unsigned(tensor)
    graph.operators = converter.operators
    if converter.twins:
        add_note(
            graph,
            "This uint8 model runs in int8 and still takes and gives uint8. "
            "Its results may differ from TensorFlow Lite's by a step or two.",
        )


class _Uint8Converter:
    """Each uint8 tensor may have an int8 twin. Whichever of the two is missing is made when it is first read."""

    def __init__(self, graph: Graph) -> None:
        self.operators: list[Operator] = []
        self.twins: dict[Tensor, Tensor] = {}
        self._outputs = set(graph.outputs)
        self._only_signed: set[Tensor] = set()

    def convert(self, op: Operator) -> None:
        op.inputs = [None if tensor is None else self._operand(op, tensor) for tensor in op.inputs]
        for index, tensor in enumerate(op.outputs):
            keeps_uint8 = op.kind == "CAST" or (op.kind == "QUANTIZE" and tensor in self._outputs)
            if _is_legacy(tensor) and not keeps_uint8:
                op.outputs[index] = self._twin(tensor)
                self._only_signed.add(tensor)
        self.operators.append(op)

    def unsigned(self, tensor: Tensor) -> Tensor:
        if tensor in self._only_signed:
            self._only_signed.remove(tensor)
            self._quantize("to_uint8", self.twins[tensor], tensor)
        return tensor

    def _operand(self, op: Operator, tensor: Tensor) -> Tensor:
        # CAST reads the stored numbers, and the two conversions take either type.
        if not _is_legacy(tensor) or op.kind == "CAST":
            return self.unsigned(tensor)
        if tensor in self.twins or op.kind in ("QUANTIZE", "DEQUANTIZE"):
            return self.twins.get(tensor, tensor)
        twin = self._twin(tensor)
        return twin if tensor.is_constant else self._quantize("to_int8", tensor, twin)

    def _twin(self, tensor: Tensor) -> Tensor:
        assert tensor.quantization
        shifted = replace(tensor.quantization, zero_points=tensor.quantization.zero_points - _UINT8_OFFSET)
        data = None if tensor.data is None else np.asarray(tensor.data ^ _UINT8_OFFSET).view(np.int8)
        name = tensor.name if tensor.is_constant else f"{tensor.name}/int8"
        self.twins[tensor] = Tensor(name, tensor.shape, "int8", shifted, data)
        return self.twins[tensor]

    def _quantize(self, role: str, source: Tensor, result: Tensor) -> Tensor:
        self.operators.append(Operator("QUANTIZE", f"{role}_{len(self.operators)}", [source], [result]))
        return result


def _is_legacy(tensor: Tensor) -> bool:
    return tensor.dtype == "uint8" and tensor.quantization is not None and not tensor.is_state
