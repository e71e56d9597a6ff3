"""What quantization cost, measured on test samples with the exact integer reference."""

import math
from collections import defaultdict

import numpy as np

from packager.errors import InputError
from packager.graph.fixed_point import dequantize, quantize
from packager.graph.model import Array, Operator, Tensor
from packager.progress import Progress, silent
from packager.quantize.batched import one_thread, trace
from packager.quantize.data_checks import range_warning
from packager.quantize.encodings import saturation_bounds
from packager.quantize.findings import Evaluation, LayerLoss
from packager.quantize.quantizer import Quantized
from packager.quantize.rules import SELECTING, floats
from packager.samples.loader import Batch, Samples
from packager.simplify.editing import operands

MAX_SQNR_DB = 150.0  # stands for no error at all, as JSON has no infinity
_BATCH_VALUES = 2**22
_DISCARDING = ("SOFTMAX", "MAX_POOL_2D", "REDUCE_MAX", "MINIMUM", "MAXIMUM", "RELU6")


@one_thread()
def evaluate(quantized: Quantized, test: Samples, progress: Progress = silent) -> Evaluation:
    """`test` must have been loaded for the float model."""
    tally = _Tally(quantized, test)
    values = sum(tensor.size for tensor in quantized.twins)
    done = 0
    for batch in test.batches(min(max(_BATCH_VALUES // values, 1), 256)):
        tally.add(batch)
        done += len(batch.inputs[0])
        progress("Testing", done, test.count)
    return tally.result()


def _decibels(signal: float, noise: float) -> float:
    if not (signal and noise):
        return -MAX_SQNR_DB if noise else MAX_SQNR_DB
    return min(10 * math.log10(signal / noise), MAX_SQNR_DB)


def _classes(scores: Array) -> Array:
    """A single score is the probability of class 1."""
    rows = scores.reshape(len(scores), -1)
    return rows.argmax(axis=1) if rows.shape[1] > 1 else (rows[:, 0] > 0.5).astype(int)


class _Tally:
    def __init__(self, quantized: Quantized, test: Samples) -> None:
        self._quantized, self._graph, self._test = quantized, quantized.float_graph, test
        self._scores = self._class_output()
        self._energies: dict[Tensor, Array] = defaultdict(lambda: np.zeros(2))
        self._ranges = dict.fromkeys(quantized.input_ranges, (math.inf, -math.inf))
        self._bounds = saturation_bounds(self._graph)
        self._agreed = 0
        self._correct = np.zeros(2, int)
        self._label_problem = None if self._scores else "the model has no output of class scores"
        if test.class_names and self._scores and len(test.class_names) != max(self._scores.size, 2):
            raise InputError(
                f"{test.origin} names {len(test.class_names)} classes, but the model scores {self._scores.size}. "
                "Give samples of every class, or number the classes from 0 in the array y of a .npz file."
            )

    def _class_output(self) -> Tensor | None:
        """The first output that is a softmax or a sigmoid of one row, or else the first row of several scores."""
        producers = self._graph.producers()
        rows = [tensor for tensor in floats(self._graph.outputs) if tensor.shape[-1:] == (tensor.size,)]
        squashed = [tensor for tensor in rows if producers[tensor].kind in ("SOFTMAX", "LOGISTIC")]
        return next(iter(squashed + [tensor for tensor in rows if tensor.size > 1]), None)

    def add(self, batch: Batch) -> None:
        integer = self._quantized.graph
        stored = [
            x if t.quantization is None else quantize(x, t) for t, x in zip(integer.inputs, batch.inputs, strict=True)
        ]
        results = dict(trace(integer, stored))
        for tensor, exact in trace(self._graph, batch.inputs):
            twin = self._quantized.twins[tensor]
            real = dequantize(results[twin], twin)
            wanted, got = (np.clip(it, *self._bounds[tensor]) if tensor in self._bounds else it for it in (exact, real))
            self._energies[tensor] += [np.square(it, dtype=np.float64).sum() for it in (wanted, wanted - got)]
            if tensor in self._ranges:
                low, high = self._ranges[tensor]
                self._ranges[tensor] = min(low, float(exact.min())), max(high, float(exact.max()))
            if tensor is self._scores:
                self._count_classes(np.array([_classes(exact), _classes(real)]), batch.labels, max(tensor.size, 2))

    def _count_classes(self, predicted: Array, labels: Array | None, classes: int) -> None:
        self._agreed += int(np.count_nonzero(predicted[0] == predicted[1]))
        if labels is None:
            return
        rows = labels.reshape(len(labels), -1)
        is_one_hot = rows.shape[1] == classes and np.allclose(rows.sum(axis=1), 1, atol=1e-3) and rows.min() >= 0
        if is_one_hot or (rows.shape[1] == 1 and np.isin(rows, range(classes)).all()):
            self._correct += np.count_nonzero(predicted == (rows.argmax(axis=1) if is_one_hot else rows[:, 0]), axis=1)
        else:
            self._label_problem = f"the labels are neither classes from 0 to {classes - 1} nor one-hot rows"

    def result(self) -> Evaluation:
        count = self._test.count
        if not np.isfinite(list(self._energies.values())).all():
            raise InputError("The float model gives NaN or an infinity for some test samples. Check their scaling.")
        found = [range_warning(t, self._quantized.input_ranges[t], span) for t, span in self._ranges.items()]
        warnings = [warning for warning in found if warning]
        if self._test.has_labels and self._label_problem:
            warnings.append(f"Accuracy is not measured, because {self._label_problem}.")
        scored = self._test.has_labels and not self._label_problem
        float_accuracy, int8_accuracy = (int(correct) / count if scored else None for correct in self._correct)
        signal, noise = np.sum([self._energies[tensor] for tensor in self._graph.outputs], axis=0)
        agreement = self._agreed / count if self._scores else None
        notes = [*self._test.notes, *(f"Warning: {text}" for text in warnings)]
        return Evaluation(
            count, float_accuracy, int8_accuracy, agreement, _decibels(signal, noise), self._layers(), notes
        )

    def _layers(self) -> list[LayerLoss]:
        """Values that the next operator discards are clipped on purpose, so a layer is judged after that operator."""
        readers, judged = self._graph.consumers(), {tensor: tensor for tensor in self._energies}
        for op in reversed(self._graph.operators):
            sources = [tensor for tensor in operands(op) if tensor in judged]
            if op.kind in _DISCARDING and len(sources) == 1 and readers[sources[0]] == [op]:
                judged[sources[0]] = judged[op.output]
        sqnr = {tensor: _decibels(*self._energies[judged[tensor]]) for tensor in self._energies}
        # An input on the int8 grid has no error, and against that the first layer would always seem the worst.
        ceiling = 10 * math.log10(1.5 * 256**2)

        def error(op: Operator) -> LayerLoss:
            before = min([ceiling, *(sqnr[tensor] for tensor in operands(op) if tensor in sqnr)])
            return LayerLoss(op.name, op.kind, sqnr[op.output], before - sqnr[op.output])

        return [error(op) for op in self._graph.operators if op.kind not in SELECTING and floats(op.outputs)]
