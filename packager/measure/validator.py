"""Comparing a board with the reference and with expected outputs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from packager.errors import InputError
from packager.graph.fixed_point import dequantize, quantize, type_range
from packager.graph.model import Array, Tensor
from packager.image.self_test import inexact_tensors
from packager.measure.differences import Difference, allowed_error, departure, first_wrong, first_wrong_layer
from packager.measure.session import Session
from packager.progress import Progress
from packager.reference.execute import Reference
from packager.reference.samples import sample_shape, split_samples
from packager.samples.loader import Batch, Samples

RANDOM_SAMPLES = 8


@dataclass(frozen=True)
class Validation:
    passed: bool
    samples: int
    compared_with: list[str]
    accuracy: float | None  # on the board, for labelled samples
    difference: Difference | None
    failure: str | None
    notes: list[str]


def made_up_samples(inputs: list[Tensor]) -> list[Array]:
    """Seeded random inputs, then all lowest, all highest, all zero, and lowest and highest by turns."""
    rng = np.random.default_rng(0)
    arrays = []
    for tensor in inputs:
        shape = sample_shape(tensor.shape)
        random: Array
        if tensor.dtype == "float32":
            low, high, random = -1, 1, rng.uniform(-1, 1, (RANDOM_SAMPLES, *shape))
        else:
            # Plain integers are indices or flags.
            low, high = type_range(tensor.dtype) if tensor.dtype in ("int8", "uint8", "int16") else (0, 1)
            random = rng.integers(low, high, (RANDOM_SAMPLES, *shape), endpoint=True)
        extremes = [np.resize(pattern, shape) for pattern in ([low], [high], [tensor.zero_point], [low, high])]
        arrays.append(np.concatenate([random, extremes]).astype(tensor.dtype))
    return arrays


class Validator:
    def __init__(self, session: Session, keep_state: bool, tolerance: float | None) -> None:
        self._session, self._keep_state, self._tolerance = session, keep_state, tolerance
        plan = session.plan
        self._reference = Reference(session.source.graph) if plan else None
        self._inexact = inexact_tensors(plan) if plan else set()
        self._outputs = plan.graph.outputs if plan else session.image.outputs
        self._history: list[list[Array]] = []

    def validate(self, samples: Samples, min_accuracy: float | None, progress: Progress) -> Validation:
        against = ["reference"] * (self._reference is not None) + ["expected"] * samples.has_outputs
        if not against and not samples.has_labels:
            raise InputError("An image has no reference. Give the original model, or --input with output_0 in it.")
        if min_accuracy is not None and not samples.has_labels:
            raise InputError("--min-accuracy needs labelled samples: an array y, a label column or class folders.")
        done, correct, difference = 0, 0, None
        self._reset()
        for inputs, expected, label in _each_sample(self._session.image.inputs, samples.batches()):
            if not self._keep_state:
                self._reset()
            self._history.append(inputs)
            actual = self._session.infer(inputs)
            difference = self._against_reference(done, actual) or self._against_expected(done, actual, expected)
            done += 1
            progress("Validating", done, samples.count)
            if difference:
                break
            correct += label is not None and _is_correct(self._outputs, actual, label)
        accuracy = correct / done if samples.has_labels and not difference else None
        failure = _explain(difference, against) if difference else None
        if accuracy is not None and min_accuracy is not None and accuracy < min_accuracy:
            failure = f"The accuracy on the board is {accuracy:.2%}, under the floor of {min_accuracy:.2%}."
        notes = list(samples.notes)
        if self._tolerance is not None and not samples.has_outputs:
            notes.append("Warning: --tolerance has no effect, since the samples have no output_0 to compare with.")
        return Validation(not failure, done, against, accuracy, difference, failure, notes)

    def _reset(self) -> None:
        self._history.clear()
        self._session.reset()
        if self._reference:
            self._reference.reset()

    def _against_reference(self, sample: int, actual: list[Array]) -> Difference | None:
        if self._reference is None:
            return None
        for tensor, got, wanted in zip(self._outputs, actual, self._reference.invoke(self._history[-1]), strict=True):
            if wrong := first_wrong(got, wanted, allowed_error(tensor, wanted, self._inexact)):
                located = first_wrong_layer(self._session, self._history, sample)
                return located or Difference("reference", sample, tensor.name, *wrong)
        return None

    def _against_expected(self, sample: int, actual: list[Array], expected: list[Array]) -> Difference | None:
        for tensor, got, wanted in zip(self._outputs, actual, expected, strict=False):
            if wanted.dtype.kind == "f" and tensor.dtype != "float32" and tensor.quantization:
                wanted = quantize(wanted, tensor)
            allowed = allowed_error(tensor, wanted, self._inexact) if self._tolerance is None else self._tolerance
            if wrong := first_wrong(got, wanted.reshape(got.shape), allowed):
                return Difference("expected", sample, tensor.name, *wrong)
        return None


def _each_sample(
    inputs: list[Tensor], batches: Iterator[Batch]
) -> Iterator[tuple[list[Array], list[Array], Array | None]]:
    for batch in batches:
        for index, sample in enumerate(split_samples(inputs, batch.inputs)):
            label = None if batch.labels is None else np.asarray(batch.labels[index])
            yield sample, [np.asarray(outputs[index]) for outputs in batch.outputs], label


def _is_correct(outputs: list[Tensor], values: list[Array], label: Array) -> bool:
    """The class is the first output's largest score. A single score is the probability of class 1, or an index."""
    tensor, scores = outputs[0], dequantize(values[0], outputs[0]).ravel()
    is_index = tensor.size == 1 and tensor.dtype in ("int32", "int64")
    wanted = label.argmax() if label.size == tensor.size > 1 else label.ravel()[0]
    if label.size not in (1, tensor.size) or not (is_index or wanted in range(max(tensor.size, 2))):
        raise InputError(
            f"The label {label.tolist()} is no class of the output {tensor.name!r}, which has {tensor.size} scores. "
            "Number the classes from 0, or give one-hot rows."
        )
    return bool(wanted == (scores[0] if is_index else scores.argmax() if tensor.size > 1 else scores[0] > 0.5))


def _explain(difference: Difference, against: list[str]) -> str:
    if difference.against == "reference":
        return f"Sample {difference.sample} {departure(difference)} A kernel or the board is at fault."
    cause = "The board agrees with the reference, so the" if "reference" in against else "The"
    return (
        f"Sample {difference.sample} differs from its expected output in {difference.layer!r}: element "
        f"{list(difference.element)} is {difference.actual:.7g} on the board, not {difference.wanted:.7g}. {cause} "
        "model is not the one that gave these outputs. If that is intended, save new ones with "
        "`mcupack run --output`, or allow a --tolerance."
    )
