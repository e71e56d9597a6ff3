"""The warning for a model that does poorly on labelled samples."""

from collections import Counter
from collections.abc import Sequence

from packager.graph.meaning import Reading
from packager.model.mistakes.evidence import Evidence, Pairs, Remedy, accuracy_of, gather_evidence
from packager.model.mistakes.label_order import reordered_labels
from packager.model.mistakes.pictures import other_preparations
from packager.model.mistakes.readings import other_readings
from packager.model.source import Source
from packager.samples.loading import Samples
from packager.wording import short_list

_GOOD_ACCURACY = 0.9  # from here on, no mistake is looked for
_NEARLY_AS_GOOD = 0.03
_FEWEST_SAMPLES = 20  # to call an accuracy poor where no cause is found
# Guessing gets the commonest class right. A model that does little better, and does poorly, has learned nothing of use.
_NEAR_GUESSING = 0.1
_POOR_ACCURACY = 0.6


def accuracy_warnings(source: Source, samples: Samples, measured: Pairs | None = None) -> list[str]:
    """At most one. `measured` is how the model did on all the samples, where the caller has run them."""
    scoring = samples.scoring
    if not samples.has_labels or scoring is None or scoring.reading is Reading.VALUE:
        return []
    if measured and accuracy_of(measured) >= _GOOD_ACCURACY:
        return []
    evidence = None if source.image else gather_evidence(source.as_stored, samples)
    pairs = measured
    if evidence and not measured:
        pairs = evidence.pairs
    if not pairs or accuracy_of(pairs) >= _GOOD_ACCURACY:
        return []

    finding = f"Warning: The model gets {accuracy_of(pairs):.0%} of the samples in {samples.origin} right"
    if remedies := _best_remedies(source, samples, evidence, pairs, scoring.class_names):
        lines = [f"- It gets {remedy.accuracy:.0%} {remedy.change}." for remedy in remedies]
        return ["\n".join([f"{finding}. See what your training script did, and give the same:", *lines])]
    if sum(pairs.values()) < _FEWEST_SAMPLES:
        return []
    doubts = _doubts_about_columns(source, samples)
    if _is_like_guessing(pairs):
        finding += ", which is little better than guessing"
        ordered = "the labels and the columns" if len(samples.feature_names) > 1 else "the labels"
        doubts += (
            f" Check that {ordered} are in the order of training, and that the samples are prepared as they were then. "
            "If training used a scaler or a normalization, the model's file may lack it."
        )
    return [f"{finding}.{doubts}"] if doubts else []


def _best_remedies(
    source: Source, samples: Samples, evidence: Evidence | None, pairs: Pairs, names: Sequence[str]
) -> list[Remedy]:
    """Several may do equally well. Swapping red and blue, for one, can look just like swapping two labels."""
    remedies = []
    if evidence and samples.step_values and not evidence.network.meaning.audio:
        remedies += other_readings(evidence, samples.step_values, samples.feature_names)
    elif evidence:
        scale = source.stages.image_scale or evidence.network.meaning.image_scale
        remedies += other_preparations(evidence, scale, source.preprocessing)
    if reordered := reordered_labels(pairs, names):
        remedies.append(reordered)
    remedies.sort(key=lambda remedy: -remedy.accuracy)
    return [remedy for remedy in remedies if remedy.accuracy >= remedies[0].accuracy - _NEARLY_AS_GOOD]


def _doubts_about_columns(source: Source, samples: Samples) -> str:
    """Where only the samples themselves say which column is which."""
    named_by_model = source.interface if source.image else source.as_stored
    if len(samples.feature_names) < 2 or named_by_model.inputs[0].feature_names:
        return ""
    return (
        f" It gets the columns in the order {short_list(samples.feature_names)}. If training had another, give its "
        "file with --columns."
    )


def _is_like_guessing(pairs: Pairs) -> bool:
    class_sizes: Counter[int] = Counter()
    for (label, _), count in pairs.items():
        class_sizes[label] += count
    by_guessing = max(class_sizes.values()) / class_sizes.total()
    return len(class_sizes) > 1 and accuracy_of(pairs) <= min(by_guessing + _NEAR_GUESSING, _POOR_ACCURACY)
