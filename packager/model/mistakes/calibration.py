"""The warning from calibration samples that happen to be labelled."""

import os
from collections.abc import Mapping
from pathlib import Path

from packager.errors import InputError
from packager.model.mistakes.diagnosis import accuracy_warnings
from packager.model.samples import SamplesLike, network_samples
from packager.model.source import Source
from packager.samples.labels import StrayClass
from packager.samples.loading import Answers, Samples
from packager.samples.sources import SampleSource, each_source
from packager.wording import short_list


def calibration_warnings(source: Source, calibration: SamplesLike, image_scale: str | None) -> list[str]:
    """Calibration needs no labels. Where it has some that suit the model, they show whether the options do too."""
    if isinstance(calibration, Samples) or not any(map(_may_have_labels, each_source(calibration))):
        return []
    network = source.as_stored
    answers = Answers(source.stages.labels or network.meaning.labels, source.stages.scoring)
    try:
        samples = network_samples(source, network, calibration, image_scale, answers)
    except StrayClass as stray:
        return [
            f"Warning: The calibration samples have the class {stray.name[:40]!r}, which is none of the labels "
            f"({short_list(answers.class_names)}), so they cannot show whether those are in the right order. "
            "Correct the name or, for a new class, add its label and train again."
        ]
    except InputError:  # the inputs have been read before, so the labels are at fault
        return []
    return accuracy_warnings(source, samples)


def _may_have_labels(source: SampleSource) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() != ".npy"
    return isinstance(source, Mapping)
