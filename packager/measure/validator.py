"""Comparing a board with the reference, with expected outputs and with labels."""

from dataclasses import dataclass

import numpy as np

from packager.errors import InputError
from packager.graph.fixed_point import dequantize, quantize
from packager.graph.model import Array
from packager.image.self_test import inexact_tensors
from packager.measure.demands import Demands
from packager.measure.differences import (
    Difference,
    allowed_error,
    first_wrong,
    first_wrong_layer,
    first_wrong_layer_of_stream,
    where_it_differs,
)
from packager.measure.running import Sample, each_sample, reference_for, state_notes
from packager.measure.session import Session
from packager.model.mistakes.diagnosis import accuracy_warnings
from packager.progress import Progress
from packager.reference.departures import departures
from packager.reference.execute import evaluate
from packager.samples.confusion import Confusion
from packager.samples.loading import Samples


@dataclass(frozen=True)
class Validation:
    passed: bool
    samples: int
    compared_with: list[str]
    accuracy: float | None  # on the board, for samples that are labelled with classes
    mean_error: float | None  # the mean absolute error on the board, for labels that are values
    difference: Difference | None
    failure: str | None
    notes: list[str]
    confusion: Confusion | None = None  # on the board, where there is an accuracy


class Validator:
    def __init__(self, session: Session, keep_state: bool | None, tolerance: float | None) -> None:
        self._session = session
        self._keep_state = keep_state
        self._tolerance = tolerance
        plan = session.plan
        self._reference = reference_for(session.source.graph) if plan else None
        self._inexact = inexact_tensors(plan) if plan else set()
        self._outputs = plan.graph.outputs if plan else session.image.outputs
        self._history: list[list[Array]] = []  # the inputs since the last reset, by which a difference is repeated

    def validate(self, samples: Samples, demands: Demands, progress: Progress) -> Validation:
        compared_with = []
        if self._reference:
            compared_with.append("reference")
        if samples.has_outputs:
            compared_with.append("expected")
        if not compared_with and not samples.has_labels:
            raise InputError("An image has no reference. Give the original model, or --input with output_0 in it.")
        demands.require_labels_in(samples)

        score = samples.new_score()
        difference = None
        done = 0
        for sample in each_sample(self._session.source, samples, self._keep_state):
            actual = self._infer(sample)
            difference = self._against_reference(done, actual) or self._against_expected(done, actual, sample.expected)
            done += 1
            progress("Validating", done, samples.count)
            if difference:
                score = None
                break
            if score and samples.scoring and sample.label is not None:
                scored = samples.scoring.output
                score.add(dequantize(actual[scored], self._outputs[scored])[np.newaxis], sample.label)

        accuracy = score.accuracy() if score else None
        mean_error = score.mean_error() if score else None
        failure = self._explain(difference, samples) if difference else demands.shortfall(accuracy, mean_error)
        warnings = accuracy_warnings(self._session.source, samples, score.pairs) if score else []
        return Validation(
            passed=failure is None,
            samples=done,
            compared_with=compared_with,
            accuracy=accuracy,
            mean_error=mean_error,
            difference=difference,
            failure=failure,
            notes=self._notes(samples) + warnings,
            confusion=score.confusion() if score else None,
        )

    def _infer(self, sample: Sample) -> list[Array]:
        if sample.starts_afresh:
            self._history.clear()
            self._session.reset()
            if self._reference:
                self._reference.reset()
        self._history.append(sample.inputs)
        return self._session.infer(sample.inputs)

    def _against_reference(self, number: int, actual: list[Array]) -> Difference | None:
        if self._reference is None:
            return None
        computed = self._reference.invoke(self._history[-1])
        self._decode_again(computed, actual)
        for tensor, got, wanted in zip(self._outputs, actual, computed, strict=True):
            wrong = first_wrong(got, wanted, allowed_error(tensor, wanted, self._inexact))
            if wrong:
                return self._first_wrong_layer(number) or wrong.located("reference", number, tensor.name)
        return None

    def _decode_again(self, computed: list[Array], actual: list[Array]) -> None:
        """Scores that differ in their last bits may rank otherwise, so objects must follow from the board's own."""
        graph = self._session.source.graph
        if graph.meaning.objects and graph.meaning.objects.is_added:
            decoder = graph.producers()[graph.outputs[-1]]
            if decoder.input(0) in graph.outputs:
                (computed[-1],) = evaluate(decoder, [actual[graph.outputs.index(decoder.input(0))]])

    def _first_wrong_layer(self, number: int) -> Difference | None:
        if self._session.image.meaning.stream:
            pushed = np.concatenate([steps for (steps,) in self._history])
            return first_wrong_layer_of_stream(self._session, pushed, number)
        return first_wrong_layer(self._session, self._history, number)

    def _against_expected(self, number: int, actual: list[Array], expected: list[Array]) -> Difference | None:
        if not expected:
            return None
        for tensor, got, wanted in zip(self._outputs, actual, expected, strict=False):  # they may lack the objects
            if wanted.dtype.kind == "f" and tensor.is_quantized:
                wanted = quantize(wanted, tensor)
            allowed = allowed_error(tensor, wanted, self._inexact) if self._tolerance is None else self._tolerance
            wrong = first_wrong(got, wanted.reshape(got.shape), allowed)
            if wrong:
                return wrong.located("expected", number, tensor.name)
        return None

    def _notes(self, samples: Samples) -> list[str]:
        notes = [*samples.notes, *state_notes(self._session.source, samples, self._keep_state)]
        if self._tolerance is not None and not samples.has_outputs:
            notes.append("Warning: --tolerance has no effect, since the samples have no output_0 to compare with.")
        return notes

    def _explain(self, difference: Difference, samples: Samples) -> str:
        if difference.against == "reference":
            return f"Sample {difference.sample} {where_it_differs(difference)} A kernel or the board is at fault."
        sentences = [
            f"Sample {difference.sample} differs from its expected output in {difference.layer!r}: element "
            f"{list(difference.element)} is {difference.actual:.7g} on the board, not {difference.wanted:.7g}."
        ]
        if self._reference:
            sentences.append("The board agrees with the reference.")
        likely_causes = self._likely_causes(difference, samples)
        sentences += likely_causes
        sentences.append(
            f"{'Otherwise the' if likely_causes else 'The'} model is not the one that gave these outputs. If that is "
            "intended, save new ones with `mcupack run --output`, or allow a --tolerance."
        )
        return " ".join(sentences)

    def _likely_causes(self, difference: Difference, samples: Samples) -> list[str]:
        """Why the right model may still give other outputs than the expected ones."""
        causes = []
        found = departures(self._session.source.graph) if self._reference else []
        if found:
            causes.append(
                "If the outputs came from TFLite Micro or LiteRT, a deliberate difference is the likely cause."
            )
            causes += map(str, found)
        if difference.sample > 0 and state_notes(self._session.source, samples, self._keep_state):
            was_kept = len(self._history) > 1
            made_with = "from fresh state, give --reset-state" if was_kept else "with state kept, give --keep-state"
            causes.append(f"If each expected output was made {made_with}.")
        return causes
