"""The least that `validate` may be asked to accept: an accuracy for classes, or a mean error for values."""

from dataclasses import dataclass

from packager.errors import InputError
from packager.graph.meaning import Reading
from packager.samples.loading import Samples


@dataclass(frozen=True)
class Demands:
    min_accuracy: float | None = None  # where the labels are classes
    max_error: float | None = None  # where they are values

    def require_labels_in(self, samples: Samples) -> None:
        if self.min_accuracy is not None:
            _require_classes(samples)
        if self.max_error is not None:
            _require_values(samples)

    def shortfall(self, accuracy: float | None, mean_error: float | None) -> str | None:
        if accuracy is not None and self.min_accuracy is not None and accuracy < self.min_accuracy:
            return f"The accuracy on the board is {accuracy:.2%}, under the floor of {self.min_accuracy:.2%}."
        # An error of NaN is within no limit.
        if mean_error is not None and self.max_error is not None and not mean_error <= self.max_error:
            return f"The mean absolute error on the board is {mean_error:.4g}, over the limit of {self.max_error:g}."
        return None


def _require_classes(samples: Samples) -> None:
    if samples.scoring is None or not samples.has_labels:
        raise InputError(
            "--min-accuracy needs labelled samples (an array y, a column called 'label', or class folders), "
            "and an output of class scores."
        )
    if samples.scoring.reading is Reading.VALUE:
        raise InputError(
            f"--min-accuracy needs classes, and the labels in {samples.origin} are values. Limit their mean error "
            "with --max-error, or number the classes from 0."
        )


def _require_values(samples: Samples) -> None:
    if samples.scoring is None or not samples.has_labels:
        raise InputError("--max-error needs samples with their right values (an array y, or a column called 'label').")
    if samples.scoring.reading is not Reading.VALUE:
        raise InputError(
            f"--max-error needs values, and the labels in {samples.origin} are classes. Give --min-accuracy instead. "
            "If they are values, say so with --score-kind value."
        )
