"""The sample rate and the wake word's rule in the image."""

from collections.abc import Mapping

from packager.graph.audio import LONGEST_SLIDING_WINDOW, Audio, WakeWordRule
from packager.graph.model import Array
from packager.image.optional.field import OptionalField, Record, Writing
from packager.image.schema import ImageField


def _write(audio: Audio, writing: Writing) -> list[Record]:
    record = {"sample_rate": audio.sample_rate or 0, "detections": 0, "length": 0, "threshold": 0, "pause": 0}
    if rule := audio.wake_word:
        assert writing.plan is not None, "a packed image keeps this field as it is"
        (state,) = (op.input(1) for op in writing.plan.graph.operators if op.kind == "WAKE_WORD")
        offset = writing.plan.placements[state].offset
        record.update(detections=offset, length=rule.length, threshold=rule.threshold, pause=rule.pause)
    return [record]


def _read(rows: Array, records: Mapping[str, Array]) -> Audio:
    row = rows[0]
    rule = WakeWordRule(length=int(row["length"]), threshold=int(row["threshold"]), pause=int(row["pause"]))
    if rule.length > LONGEST_SLIDING_WINDOW:
        raise ValueError("a wake word adds up too many scores")
    return Audio(int(row["sample_rate"]) or None, rule if rule.length else None)


AUDIO = OptionalField(ImageField.AUDIO, "audio", _write, _read)
