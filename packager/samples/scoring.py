"""The one way in which outputs are compared with labels, for `quantize --test`, `validate` and the API.

`plan_scoring` decides, before anything runs, which output is scored, what its values mean and how classes are
numbered. A `Score` then adds up the results.
"""

import enum
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array, Graph, Tensor
from packager.samples.arrays import SampleArrays
from packager.samples.labels import alphabetical_classes, number_classes
from packager.samples.outputs import class_count, is_class_number, is_row, likeliest_outputs, probabilities
from packager.samples.stacks import chunk_size
from packager.samples.wording import listed

ScoreKind = Literal["logit", "probability", "value"]


@dataclass(frozen=True)
class ScoringOptions:
    """What the user says, where the model and the labels leave it open."""

    scored_output: str | int | None = None  # a name or a number
    score_kind: ScoreKind | None = None


class Reading(enum.Enum):
    """How an output's values become an answer. Each value completes a note to the user."""

    SCORES = "the largest score gives the class"
    CLASS_NUMBER = "its value is the class"
    PROBABILITY = "it is a probability, and the class is 1 above 0.5"
    LOGIT = "it is taken as a logit, and the class is 1 above 0"
    VALUE = "they are values and no classes, so their mean absolute error is measured"


@dataclass(frozen=True)
class Scoring:
    output: int  # its position among the model's outputs
    reading: Reading
    class_numbers: dict[str, int] = field(default_factory=dict)  # for labels that are names
    is_logit_assumed: bool = False  # neither the model nor the user said so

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
        if _are_names(labels):
            return np.array([self.class_numbers[name] for name in _names_in(labels)])
        rows = labels.reshape(len(labels), -1)
        return rows[:, 0] if rows.shape[1] == 1 else rows.argmax(axis=1)


class Score:
    """How well one model does on the samples so far."""

    def __init__(self, scoring: Scoring) -> None:
        self._scoring = scoring
        self._count = 0
        self._correct = 0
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
        self._correct += int(np.count_nonzero(self._scoring.classes(values) == self._scoring.true_classes(labels)))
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
        return self._correct / self._count

    def mean_error(self) -> float | None:
        return self._summed_error / self._count if self._scoring.reading is Reading.VALUE else None


def scoring_without_labels(graph: Graph, options: ScoringOptions) -> Scoring | None:
    """How the model itself shows its class, if it does: enough to tell whether two forms of it agree."""
    if options.scored_output is not None:
        outputs = [_named_output(graph, options.scored_output)]
    else:
        outputs = likeliest_outputs(graph, [tensor for tensor in graph.outputs if is_row(tensor)])
    reading = _stated_reading(graph, outputs[0], options) if len(outputs) == 1 and is_row(outputs[0]) else None
    if reading is None or reading is Reading.VALUE:
        return None
    return Scoring(graph.outputs.index(outputs[0]), reading)


def plan_scoring(
    graph: Graph, sources: Sequence[SampleArrays], class_names: Sequence[str], options: ScoringOptions
) -> tuple[Scoring | None, list[str]]:
    """For sources that all have labels. Also gives notes. There is no scoring where no output suits the labels."""
    labels = _summarize(sources)
    output = _choose_output(graph, labels, class_names, options)
    if output is None:
        shapes = listed(str(tensor.shape) for tensor in graph.outputs)
        return None, [f"Warning: the labels are not used, as no output is a row of class scores: {shapes}."]

    reading = _choose_reading(graph, output, labels, options)
    notes = []
    if len(graph.outputs) > 1 or reading is not Reading.SCORES:
        notes.append(f"The labels are compared with the output {output.name!r}: {reading.value}.")
    if reading is not Reading.VALUE:
        _check_class_numbers(labels, output)
    numbers = {}
    if labels.names:
        if not class_names:
            class_names = alphabetical_classes(labels.names, labels.origin)
            notes.append(f"Classes are numbered in alphabetical order, as in Keras: {listed(class_names)}.")
            _check_all_classes_are_named(class_names, labels.origin, output)
        elif class_count(output) not in (None, len(class_names)):
            raise InputError(
                f"There are {len(class_names)} labels, and the output {output.name!r} scores {class_count(output)} "
                "classes. Give one for each."
            )
        numbers = number_classes(labels.used_names, class_names, labels.origin)
    is_logit_assumed = reading is Reading.LOGIT and options.score_kind is None
    return Scoring(graph.outputs.index(output), reading, numbers, is_logit_assumed), notes


@dataclass
class _LabelSummary:
    origin: str
    size: int  # the values in one sample's label
    used_names: set[str] = field(default_factory=set)
    folder_names: set[str] = field(default_factory=set)
    # Of the labels that are numbers:
    lowest: float = math.inf
    highest: float = -math.inf
    fraction: float | None = None  # one that is no whole number
    rows_are_one_hot: bool = True  # or smoothed: shares that add up to 1

    @property
    def names(self) -> set[str]:
        return self.used_names | self.folder_names

    @property
    def are_0_or_1(self) -> bool:
        return self.fraction is None and self.lowest >= 0 and self.highest <= 1

    def add_numbers(self, rows: Array) -> None:
        self.lowest = min(self.lowest, float(rows.min()))
        self.highest = max(self.highest, float(rows.max()))
        fractions = rows[rows != np.rint(rows)]
        if fractions.size and self.fraction is None:
            self.fraction = float(fractions[0])
        self.rows_are_one_hot &= bool(rows.min() >= 0 and np.allclose(rows.sum(axis=1), 1, atol=1e-3))


def _summarize(sources: Sequence[SampleArrays]) -> _LabelSummary:
    sizes = {math.prod(source.labels.shape[1:]) for source in sources if source.labels is not None}
    summary = _LabelSummary(" and ".join(source.origin for source in sources), max(sizes))
    if len(sizes) > 1 or 0 in sizes:
        raise InputError(f"The labels in {summary.origin} have sizes {sorted(sizes)}. Give each sample one label.")
    for source in sources:
        assert source.labels is not None
        summary.folder_names.update(source.class_folders)
        for chunk in source.labels.chunks(chunk_size(summary.size)):
            if _are_names(chunk) and summary.size == 1:
                summary.used_names.update(_names_in(chunk))
            elif chunk.dtype.kind in "fiub" and np.isfinite(chunk).all():
                summary.add_numbers(chunk.reshape(len(chunk), -1).astype(float))
            else:
                raise InputError(
                    f"A label in {source.origin} is neither one class name nor finite numbers. Correct or remove it."
                )
    return summary


def _are_names(labels: Array) -> bool:
    return labels.dtype.kind in "USO"


def _names_in(labels: Array) -> Iterator[str]:
    for name in labels.flat:
        yield (name.decode() if isinstance(name, bytes) else str(name)).strip()


def _choose_output(
    graph: Graph, labels: _LabelSummary, class_names: Sequence[str], options: ScoringOptions
) -> Tensor | None:
    outputs = graph.outputs
    if options.scored_output is not None:
        outputs = [_named_output(graph, options.scored_output)]
    if labels.size == 1:
        suitable = [tensor for tensor in outputs if is_row(tensor)]
    else:
        suitable = [tensor for tensor in outputs if _suits_rows(tensor, labels)]
    if not suitable:
        if labels.size == 1 and options.scored_output is None:
            return None
        raise InputError(
            f"Each label in {labels.origin} has {labels.size} values, which suits no output of the shape "
            f"{listed(str(tensor.shape) for tensor in outputs)}. Give classes from 0, or a value for each score."
        )
    if class_names and len(suitable) > 1:
        suitable = [tensor for tensor in suitable if class_count(tensor) in (None, len(class_names))] or suitable
    likeliest = likeliest_outputs(graph, suitable)
    if len(likeliest) > 1:
        raise InputError(
            f"The labels in {labels.origin} could belong to any of the outputs "
            f"{listed(repr(tensor.name) for tensor in likeliest)}. Name one with --scored-output."
        )
    return likeliest[0]


def _suits_rows(output: Tensor, labels: _LabelSummary) -> bool:
    if output.size == labels.size:
        return True
    return labels.rows_are_one_hot and output.size == 1 and class_count(output) in (None, labels.size)


def _named_output(graph: Graph, wanted: str | int) -> Tensor:
    names = [tensor.name for tensor in graph.outputs]
    if wanted in names:
        return graph.outputs[names.index(str(wanted))]
    for position, tensor in enumerate(graph.outputs):
        if str(wanted) in (str(position), f"output_{position}"):
            return tensor
    raise InputError(
        f"--scored-output names {wanted!r}, but the outputs are {listed(map(repr, names))}. "
        "Give one of these, or its number from 0."
    )


def _stated_reading(graph: Graph, output: Tensor, options: ScoringOptions) -> Reading | None:
    """What the user or the model says that a row means. None for a single score of which neither says anything."""
    if options.score_kind not in (None, *get_args(ScoreKind)):
        raise InputError(f"--score-kind is one of {listed(get_args(ScoreKind))}, not {options.score_kind!r:.40}.")
    if options.score_kind == "value":
        return Reading.VALUE
    if output.size > 1:
        return Reading.SCORES
    if options.score_kind == "logit":
        return Reading.LOGIT
    if options.score_kind == "probability":
        return Reading.PROBABILITY
    if is_class_number(output):
        return Reading.CLASS_NUMBER
    return Reading.PROBABILITY if output in probabilities(graph) else None


def _choose_reading(graph: Graph, output: Tensor, labels: _LabelSummary, options: ScoringOptions) -> Reading:
    stated = _stated_reading(graph, output, options)
    if stated is Reading.VALUE:
        if labels.names or labels.size != output.size:
            raise InputError(
                f"With --score-kind value, each label in {labels.origin} must be {output.size} numbers, one for each "
                f"value of the output {output.name!r}."
            )
        return stated
    if labels.size > 1:
        if not (labels.rows_are_one_hot and is_row(output)):
            return Reading.VALUE
        return stated or Reading.LOGIT
    if stated is None:
        return Reading.LOGIT if labels.names or labels.are_0_or_1 else Reading.VALUE
    if stated is Reading.PROBABILITY and labels.fraction is not None and options.score_kind is None:
        return Reading.VALUE  # a sigmoid may also give a share, such as how full a tank is
    return stated


def _check_class_numbers(labels: _LabelSummary, output: Tensor) -> None:
    if labels.size > 1:
        return
    count = class_count(output)
    wrong = labels.fraction
    if count is not None and labels.lowest < 0:
        wrong = labels.lowest
    elif count is not None and labels.highest >= count:
        wrong = labels.highest
    if wrong is not None:
        raise InputError(
            f"The label {wrong:g} in {labels.origin} is no class of the output {output.name!r}. Number the classes "
            f"from 0{f' to {count - 1}' if count else ''}, or give their names or one-hot rows. If the labels belong "
            "to another output, name it with --scored-output."
        )


def _check_all_classes_are_named(names: Sequence[str], origin: str, output: Tensor) -> None:
    """Alphabetical order gives the numbers that training gave only if no class is absent, and none is new."""
    count = class_count(output)
    if count != len(names):
        scored = f"scores {count}" if count else "does not show how many it knows"
        raise InputError(
            f"{origin} names {len(names)} classes ({listed(names)}), but the model {scored}, so their numbers are "
            "unknown. List all of the model's classes, in its order, with --labels."
        )
