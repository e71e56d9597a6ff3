"""Runs the samples that the report's sections on accuracy are about."""

from dataclasses import dataclass, field

from packager.errors import InputError
from packager.measure.running import score_in_reference, state_notes
from packager.model.evaluating import evaluation_of
from packager.model.model import Model
from packager.model.samples import SamplesLike, samples_for
from packager.progress import Progress
from packager.quantize.findings import Evaluation
from packager.samples.confusion import Confusion


@dataclass(frozen=True)
class SampleResults:
    """How a model did on some samples. By default, on none."""

    evaluation: Evaluation | None = None  # for a model that mcupack has quantized
    confusion: Confusion | None = None  # for samples that are labelled with classes
    sample_noun: str = "test sample"
    notes: list[str] = field(default_factory=list)


def sample_results(
    model: Model, evaluation: Evaluation | None, test: SamplesLike | None, progress: Progress
) -> SampleResults:
    """By the caller's own evaluation, or else on the test samples, or else on those of calibration."""
    if evaluation:
        return _from_evaluation(evaluation, "sample")
    if test is not None and model.source.quantized:
        return _from_evaluation(evaluation_of(model, test, progress), "test sample")
    if test is not None:
        return _as_it_is(model, test, progress)
    calibration = model.options.calibration
    if calibration is None:
        return SampleResults()
    try:
        return _from_evaluation(evaluation_of(model, calibration, progress), "calibration sample")
    except InputError as error:  # calibration needs no labels, so those beside its samples may not suit the model
        return SampleResults(
            notes=[f"The report shows no accuracy, as the calibration samples cannot be scored. {error}"]
        )


def _from_evaluation(evaluation: Evaluation, sample_noun: str) -> SampleResults:
    return SampleResults(evaluation, evaluation.confusion, sample_noun, evaluation.notes)


def _as_it_is(model: Model, test: SamplesLike, progress: Progress) -> SampleResults:
    """For a model that has no float form to be compared with."""
    source = model.source
    options = model.options
    if source.image:
        raise InputError(
            "--test runs the model on this computer, which a packed image cannot. Give the original model."
        )
    samples = samples_for(source, test, options.image_scale, options.labels, options.scoring)
    score = score_in_reference(source, samples, options.keep_state, progress)
    notes = [*samples.notes, *state_notes(source, samples, options.keep_state)]
    if score is None or score.accuracy() is None:
        return SampleResults(
            notes=[*notes, "Warning: --test has no effect, since its samples are not labelled with classes."]
        )
    return SampleResults(confusion=score.confusion(), notes=notes)
