"""The one way in which outputs are compared with labels, for `quantize --test`, `validate` and the API.

A `Scoring` is decided before anything runs, by the rules in scoring_rules.py. A `Score` then adds up the results.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from packager.errors import InputError
from packager.graph.meaning import Reading
from packager.graph.model import Array
from packager.samples.confusion import Confusion, confusion_of
from packager.samples.label_summary import are_names, names_in

ScoreKind = Literal["logit", "probability", "value"]


@dataclass(frozen=True)
class ScoringOptions:
    """What the user says, where the model and the labels leave it open."""

    scored_output: str | int | None = None  # a name or a number
    score_kind: ScoreKind | None = None


@dataclass(frozen=True)
class Scoring:
    output: int  # its position among the model's outputs
    reading: Reading
    class_numbers: dict[str, int] = field(default_factory=dict)  # for labels that are texts
    renumbering: dict[int, int] = field(default_factory=dict)  # for labels that are numbers, where those are names
    is_logit_assumed: bool = False  # neither the model nor the user said so
    class_names: tuple[str, ...] = ()  # by class number, where they are known

    def classes(self, values: Array) -> Array:
        """The class that the model gives each sample, from the output's real values."""
        rows = values.reshape(len(values), -1)
        match self.reading:
            case Reading.SCORES:
                return rows.argmax(axis=1)
            case Reading.PROBABILITY:
                return (rows[:, 0] > 0.5).astype(int)
            case Reading.LOGIT:
                return (rows[:, 0] > 0).astype(int)
        assert self.reading is Reading.CLASS_NUMBER, "values have no class"
        return rows[:, 0]

    def true_classes(self, labels: Array) -> Array:
        if are_names(labels):
            return np.array([self.class_numbers[name] for name in names_in(labels)])
        rows = labels.reshape(len(labels), -1)
        if rows.shape[1] > 1:
            return rows.argmax(axis=1)
        if self.renumbering:
            return np.array([self.renumbering[int(number)] for number in rows[:, 0]])
        return rows[:, 0]


class Score:
    """How well one model does on the samples so far."""

    def __init__(self, scoring: Scoring) -> None:
        self._scoring = scoring
        self._count = 0
        self._pairs: Counter[tuple[int, int]] = Counter()  # of the true class and the model's
        self._summed_error = 0.0
        self._stays_within_0_to_1 = True
        self._cut_matters = False

    def add(self, values: Array, labels: Array) -> None:
        """`values` are the scored output's real ones. Both have the samples on their first axis."""
        self._count += len(labels)
        if self._scoring.reading is Reading.VALUE:
            errors = np.abs(values.astype(float).reshape(len(labels), -1) - labels.reshape(len(labels), -1))
            self._summed_error += float(errors.mean(axis=1).sum())
            return
        true_classes = self._scoring.true_classes(labels).astype(int).tolist()
        answers = self._scoring.classes(values).astype(int).tolist()
        self._pairs.update(zip(true_classes, answers, strict=True))
        if self._scoring.is_logit_assumed:
            self._stays_within_0_to_1 &= bool(np.all((values >= 0) & (values <= 1)))
            self._cut_matters |= bool(np.any((values > 0) & (values <= 0.5)))

    def accuracy(self) -> float | None:
        if self._scoring.reading is Reading.VALUE:
            return None
        if self._stays_within_0_to_1 and self._cut_matters:
            raise InputError(
                "The model's single score comes from no sigmoid that mcupack can see, yet it stays between 0 and 1 "
                "for every sample. Say what it is with --score-kind probability or --score-kind logit."
            )
        return sum(count for (label, answer), count in self._pairs.items() if label == answer) / self._count

    @property
    def pairs(self) -> Mapping[tuple[int, int], int]:
        """How many samples have each true class and answer."""
        return self._pairs

    def confusion(self) -> Confusion | None:
        return confusion_of(self._pairs, self._scoring.class_names) if self._pairs else None

    def mean_error(self) -> float | None:
        return self._summed_error / self._count if self._scoring.reading is Reading.VALUE else None
