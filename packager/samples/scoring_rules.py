"""Decides which output is scored, what its values mean, and how classes are numbered."""

from collections.abc import Sequence
from typing import get_args

from packager.errors import InputError
from packager.graph.meaning import Reading
from packager.graph.model import Graph, Tensor
from packager.graph.outputs import (
    class_count,
    gives_own_numbers,
    is_class_number,
    is_row,
    likeliest_outputs,
    probabilities,
    scores_beside_own_numbers,
)
from packager.notes import loud_if
from packager.samples.arrays import SampleArrays
from packager.samples.label_summary import LabelSummary, summarize_labels
from packager.samples.labels import alphabetical_classes, number_classes
from packager.samples.numeric_labels import are_class_names, classes_of_numbers
from packager.samples.scoring import ScoreKind, Scoring, ScoringOptions
from packager.wording import short_list


def scoring_without_labels(graph: Graph, options: ScoringOptions) -> Scoring | None:
    """How the model itself shows its class, if it does: enough to tell whether two forms of it agree."""
    if options.scored_output is not None:
        outputs = [named_output(graph, options.scored_output)]
    else:
        outputs = likeliest_outputs(graph, [tensor for tensor in graph.outputs if is_row(tensor)])
    if len(outputs) != 1 or not is_row(outputs[0]):
        return None
    reading = stated_reading(graph, outputs[0], options)
    if reading is None or reading is Reading.VALUE:
        return None
    return Scoring(graph.outputs.index(outputs[0]), reading)


def plan_scoring(
    graph: Graph, sources: Sequence[SampleArrays], class_names: Sequence[str], options: ScoringOptions
) -> tuple[Scoring | None, list[str]]:
    """For sources that all have labels. Also gives notes. There is no scoring where no output suits the labels."""
    labels = summarize_labels(sources)
    output = _choose_output(graph, labels, class_names, options)
    if output is None:
        shapes = short_list(str(tensor.shape) for tensor in graph.outputs)
        return None, [f"Warning: the labels are not used, as no output is a row of class scores: {shapes}."]

    reading = _choose_reading(graph, output, labels, class_names, options)
    is_logit_assumed = reading is Reading.LOGIT and options.score_kind is None
    notes = []
    if len(graph.outputs) > 1 or reading is not Reading.SCORES:
        is_output_guessed = options.scored_output is None and _has_rival(graph, output)
        note = f"The labels are compared with the output {output.name!r}: {reading.value}."
        notes.append(loud_if(is_logit_assumed or is_output_guessed, note))
    numbers = {}
    if labels.names:
        if not class_names:
            class_names = alphabetical_classes(labels.names, labels.origin)
            notes.append(f"Classes are numbered in alphabetical order, as in Keras: {short_list(class_names)}.")
            _check_all_classes_are_named(class_names, labels.origin, output)
        elif class_count(output) not in (None, len(class_names)):
            raise InputError(
                f"There are {len(class_names)} labels, and the output {output.name!r} scores {class_count(output)} "
                "classes. Give one for each."
            )
        numbers = number_classes(labels.used_names, class_names)
    renumbering = {} if reading is Reading.VALUE else classes_of_numbers(labels, class_names, graph, output)
    # One name alone is that of a wake word or the like, and not that of class 0.
    names_go_by_number = len(class_names) > 1 and not gives_own_numbers(graph, output)
    scoring = Scoring(
        output=graph.outputs.index(output),
        reading=reading,
        class_numbers=numbers,
        renumbering=renumbering,
        is_logit_assumed=is_logit_assumed,
        class_names=tuple(class_names) if names_go_by_number else (),
    )
    return scoring, notes


def _has_rival(graph: Graph, chosen: Tensor) -> bool:
    """Whether the labels could belong to another output. A class number beside its scores gives the same answer."""
    rivals = [output for output in graph.outputs if output is not chosen and is_row(output)]
    if len(rivals) == 1 and is_class_number(rivals[0]) != is_class_number(chosen):
        return False
    return bool(rivals)


def _choose_output(
    graph: Graph, labels: LabelSummary, class_names: Sequence[str], options: ScoringOptions
) -> Tensor | None:
    outputs = graph.outputs
    if options.scored_output is not None:
        outputs = [named_output(graph, options.scored_output)]
    elif (labels.names or labels.size > 1) and (scores := scores_beside_own_numbers(graph)):
        outputs = [scores]
    if labels.size == 1:
        suitable = [tensor for tensor in outputs if is_row(tensor)]
    else:
        suitable = [tensor for tensor in outputs if _suits_rows(tensor, labels)]
    if not suitable:
        if labels.size == 1 and options.scored_output is None:
            return None
        raise InputError(
            f"Each label in {labels.origin} has {labels.size} values, which suits no output of the shape "
            f"{short_list(str(tensor.shape) for tensor in outputs)}. Give classes from 0, or a value for each score."
        )
    if class_names and len(suitable) > 1:
        suitable = [tensor for tensor in suitable if class_count(tensor) in (None, len(class_names))] or suitable
    likeliest = likeliest_outputs(graph, suitable)
    if len(likeliest) > 1:
        raise InputError(
            f"The labels in {labels.origin} could belong to any of the outputs "
            f"{short_list(repr(tensor.name) for tensor in likeliest)}. Name one with --scored-output."
        )
    return likeliest[0]


def _suits_rows(output: Tensor, labels: LabelSummary) -> bool:
    if output.size == labels.size:
        return True
    return labels.rows_are_one_hot and output.size == 1 and class_count(output) in (None, labels.size)


def named_output(graph: Graph, wanted: str | int) -> Tensor:
    names = [tensor.name for tensor in graph.outputs]
    if wanted in names:
        return graph.outputs[names.index(str(wanted))]
    for position, tensor in enumerate(graph.outputs):
        if str(wanted) in (str(position), f"output_{position}"):
            return tensor
    raise InputError(
        f"--scored-output names {wanted!r}, but the outputs are {short_list(map(repr, names))}. "
        "Give one of these, or its number from 0."
    )


def stated_reading(graph: Graph, output: Tensor, options: ScoringOptions) -> Reading | None:
    """What the user or the model says that a row means. None for a single score of which neither says anything."""
    if options.score_kind not in (None, *get_args(ScoreKind)):
        raise InputError(f"--score-kind is one of {short_list(get_args(ScoreKind))}, not {options.score_kind!r:.40}.")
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
    stored = graph.meaning.answer  # a packed image has no operators to show a sigmoid
    if stored and stored.reading is Reading.PROBABILITY and graph.outputs[stored.output] is output:
        return Reading.PROBABILITY
    return Reading.PROBABILITY if output in probabilities(graph) else None


def _choose_reading(
    graph: Graph, output: Tensor, labels: LabelSummary, class_names: Sequence[str], options: ScoringOptions
) -> Reading:
    stated = stated_reading(graph, output, options)
    if stated is Reading.VALUE:
        if labels.names or labels.size != output.size:
            raise InputError(
                f"With --score-kind value, each label in {labels.origin} must be {output.size} numbers, one for each "
                f"value of the output {output.name!r}."
            )
        return stated
    if labels.size > 1:  # a row for each sample: one-hot, or values
        if not (labels.rows_are_one_hot and is_row(output)):
            return Reading.VALUE
        return stated or Reading.LOGIT
    if stated is None:
        name_two_classes = len(class_names) == 2 and are_class_names(labels, class_names)
        return Reading.LOGIT if labels.names or labels.are_0_or_1 or name_two_classes else Reading.VALUE
    if stated is Reading.PROBABILITY and labels.fraction is not None and options.score_kind is None:
        return Reading.VALUE  # a sigmoid may also give a share, such as how full a tank is
    return stated


def _check_all_classes_are_named(names: Sequence[str], origin: str, output: Tensor) -> None:
    """Alphabetical order gives the numbers that training gave only if no class is absent, and none is new."""
    count = class_count(output)
    if count != len(names):
        scored = f"scores {count}" if count else "gives only the number of a class"
        raise InputError(
            f"{origin} names {len(names)} classes ({short_list(names)}), but the model {scored}, so their numbers are "
            "unknown. List all of the model's classes, in its order, with --labels."
        )
