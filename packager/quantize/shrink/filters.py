"""Fits the weights of one integer operator to fewer bits."""

from collections import Counter
from dataclasses import replace

import numpy as np

from packager.graph.fixed_point import dequantize
from packager.graph.model import Array, Graph, Operator
from packager.graph.operators import traits
from packager.quantize.assemble import weight_tensors
from packager.quantize.findings import FEWEST_SHRUNK_WEIGHTS
from packager.quantize.patches import as_matrix, patches_of
from packager.quantize.rounding import Levels, RoundedWeights, clipped_scales, round_in_sequence, round_to_nearest
from packager.simplify.float_weights import along_output_channels, set_weights_and_bias, weights_and_bias


def shrinkable(graph: Graph) -> list[Operator]:
    """Weights that several operators share are stored once, and would no longer be if each fitted its own."""
    weighted = [op for op in graph.operators if traits(op).weighted and op.input(0).is_quantized]
    readers = Counter(op.input(1) for op in weighted)
    return [
        op
        for op in weighted
        if op.input(1).dtype == "int8" and op.input(1).size >= FEWEST_SHRUNK_WEIGHTS and readers[op.input(1)] == 1
    ]


class Filters:
    """An operator's weights as real numbers. All stacks here are of its input, in stored values."""

    def __init__(self, op: Operator, stack: Array) -> None:
        self._op = op
        self._real = _with_real_weights(op)
        # An error in a weight counts as much as the input that it meets varies.
        self._importance = patches_of(self._real, self._real_values(stack)).var(axis=1, keepdims=True)
        self._matrix, _ = as_matrix(self._real)
        self._scales: dict[int, Array] = {}

    def rounding_error(self, bits: int) -> float:
        """The squared error in its outputs from rounding each weight to the nearest level, for uncorrelated inputs."""
        draft, _ = as_matrix(_with_real_weights(self.drafted(bits)))
        return float(((draft - self._matrix) ** 2 * self._importance).sum())

    def drafted(self, bits: int) -> Operator:
        """Rounded to the nearest level. That is quick, and packs to nearly the size of `fitted`."""
        op = self._op
        return self._with(
            round_to_nearest(
                self._real, input_scale=op.input(0).scale, output_scale=op.output.scale, levels=self._levels(bits)
            )
        )

    def fitted(self, bits: int, exact: Array, noisy: Array) -> Operator:
        """Aims at the operator's results for the `exact` inputs, given the `noisy` ones that it will get."""
        return self._with(
            round_in_sequence(
                self._real,
                self._real_values(exact),
                self._real_values(noisy),
                input_scale=self._op.input(0).scale,
                output_scale=self._op.output.scale,
                levels=self._levels(bits),
            )
        )

    def _levels(self, bits: int) -> Levels:
        if bits not in self._scales:
            self._scales[bits] = clipped_scales(self._matrix, self._importance, bits)
        return Levels.of(bits, self._scales[bits])

    def _real_values(self, stack: Array) -> Array:
        return dequantize(stack, self._op.input(0)).astype(np.float32, copy=False)

    def _with(self, rounded: RoundedWeights) -> Operator:
        op = self._op
        return replace(op, inputs=[op.input(0), *weight_tensors(op, rounded, op.input(0)), *op.inputs[3:]])


def _with_real_weights(op: Operator) -> Operator:
    quantization = op.input(1).quantization
    assert quantization is not None
    weights, bias = weights_and_bias(op)
    scales = quantization.scales.astype(np.float64)
    steps = weights - along_output_channels(op, quantization.zero_points)
    real = replace(op, inputs=list(op.inputs))
    set_weights_and_bias(real, steps * along_output_channels(op, scales), bias * scales * op.input(0).scale)
    return real
