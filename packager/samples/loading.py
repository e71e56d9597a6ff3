"""Loads samples: checks them against a graph's inputs, and hands them out in batches."""

import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from packager.errors import InputError
from packager.graph.meaning import Reading
from packager.graph.model import Array, Graph, Tensor
from packager.notes import is_loud, loud_if
from packager.samples.arrays import LazyArray, SampleArrays
from packager.samples.column_order import order_note
from packager.samples.label_summary import names_in
from packager.samples.labels import number_classes
from packager.samples.pictures import picture_size
from packager.samples.pixels import parse_image_scale
from packager.samples.rates import Timing, rate_warnings
from packager.samples.recordings import Cutting
from packager.samples.scoring import Score, Scoring, ScoringOptions
from packager.samples.scoring_rules import plan_scoring, scoring_without_labels
from packager.samples.sources import ReadRules, SampleSource, each_source, origin_of, read_source
from packager.samples.stacks import SampleStack, chunk_size
from packager.samples.values import InputValues, ValueRules

# What NumPy and zipfile raise for a damaged file.
_DAMAGE = (ValueError, EOFError, RuntimeError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Batch:
    """Samples on the first axis, in place of the batch axis, as `reference.execute.run` takes them."""

    inputs: list[Array]  # in the inputs' own types
    outputs: list[Array]  # the expected ones, as stored; empty if the source has none
    labels: Array | None  # as stored, for a `Score`
    is_scored: Array | None  # for each sample, whether its label counts. None where all do
    starts_source: bool  # whether its first sample is the first of a file, folder or array
    is_recording: bool
    are_windows: bool  # whether they were cut from one recording, a hop apart
    gaps: Array | None = None  # as in SampleArrays

    def label_of(self, index: int) -> Array | None:
        """One sample's label, on a first axis of length 1, if it has one that counts."""
        if self.labels is None or (self.is_scored is not None and not self.is_scored[index]):
            return None
        return self.labels[index : index + 1]

    def keeps_state(self, model_streams: bool, keep_state: bool | None) -> bool:
        """Whether state passes from each sample to the next. `keep_state` is the user's word, if they gave one."""
        if keep_state is None:
            return model_streams and self.is_recording
        return keep_state


@dataclass(frozen=True)
class Answers:
    """Asks for the labels and expected outputs that lie beside the inputs, and says how to score the labels."""

    class_names: Sequence[str] = ()
    options: ScoringOptions = field(default_factory=ScoringOptions)


@dataclass(frozen=True)
class SamplePlace:
    file: str  # or how messages name an array
    number: int  # within that, from 0


_PLAIN_ANSWERS = Answers()
_WHOLE_SAMPLES = Cutting()
_MOST_NOTES = 20  # a folder of recordings may have some for each file


def load_samples(
    given: SampleSource,
    graph: Graph,
    image_scale: str | None = None,
    *,
    answers: Answers | None = _PLAIN_ANSWERS,
    takes_stored_values: bool = True,
    cutting: Cutting = _WHOLE_SAMPLES,
) -> "Samples":
    """Reads and checks every sample once. With `answers=None`, labels and expected outputs are not even opened.

    `takes_stored_values` says whether an array of a quantized input's own type holds what that input stores.
    """
    scale = None if image_scale is None else parse_image_scale(image_scale)
    rules = ValueRules(scale, takes_stored_values)
    reading = ReadRules(
        graph,
        feature_names=graph.inputs[0].feature_names,
        with_answers=answers is not None,
        class_names=answers.class_names if answers else (),
        cutting=cutting,
        expects_pictures=scale is not None,
    )
    parts = []
    sources = each_source(given)
    for source in sources:
        with _reading(origin_of(source)):
            for found in read_source(source, reading):
                parts.append(_Part(found, graph, rules))
                reading = replace(reading, feature_names=reading.feature_names or found.feature_names)
    return Samples(parts, " and ".join(map(origin_of, sources)), reading, answers)


class Samples:
    """The samples of one or more sources, in the order in which they were given."""

    def __init__(self, parts: list["_Part"], origin: str, reading: ReadRules, answers: Answers | None) -> None:
        graph = reading.graph
        self._hop = reading.cutting.hop
        self._parts = parts
        self._reading = reading
        self.inputs = graph.inputs  # the tensors whose types and scales the batches have
        self._answers = answers
        self._batch_size = chunk_size(sum(tensor.size for tensor in (*graph.inputs, *graph.outputs)))
        self.origin = origin
        self.count = sum(part.count for part in parts)
        self.feature_names = reading.feature_names  # of the first CSV file that names its columns
        self.input_types = frozenset(array.dtype.name for part in parts for array in part.found.inputs)
        self.notes = _first_few(list(dict.fromkeys(note for part in parts for note in part.notes)))
        timings = [Timing(part.found.origin, part.found.step_time) for part in parts if part.found.step_time]
        self.timing = reading.cutting.timing or next(iter(timings), None)
        if self.timing:
            self.notes += rate_warnings(self.timing, timings)
        # The values in a step of the first recording that was cut into windows.
        self.step_values = next((part.found.step_values for part in parts if part.found.step_values), None)
        self.are_recordings = all(part.found.is_recording for part in parts)
        self.has_outputs = any(part.found.outputs for part in parts)
        self.has_labels = False  # whether there are labels, and an output to compare them with
        self.scoring: Scoring | None = None  # without labels, how the model shows its class, if it does
        if answers is not None:
            self._plan_scoring(graph, answers)
        if len(self.feature_names) > 1 and not graph.inputs[0].feature_names:
            self.notes.insert(0, self._order_note())

    def with_class_names(self, names: Sequence[str]) -> "Samples":
        """Scored by these, if they were loaded with answers and before any names were known."""
        if self._answers is None or self._answers.class_names:
            return self
        return Samples(self._parts, self.origin, self._reading, replace(self._answers, class_names=names))

    def require_loaded_for(self, graph: Graph, answers: Answers | None, hop: int | None = None) -> None:
        """Loading fixes how values are converted and labels are scored, so a later job must want the same."""
        remedy = "Load them again, or give the files or arrays themselves."
        if _encodings(graph.inputs) != _encodings(self.inputs):
            raise InputError(f"The samples of {self.origin} were loaded for a model with other inputs. {remedy}")
        if self.step_values and hop != self._hop:
            raise InputError(f"The recordings of {self.origin} were cut into windows for another hop. {remedy}")
        if answers is None:
            return
        if self._answers is None:
            raise InputError(f"The samples of {self.origin} were loaded without their answers. {remedy}")
        if self.has_labels and answers != self._answers:
            raise InputError(f"The samples of {self.origin} were loaded with other labels or scoring. {remedy}")

    def batches(self, size: int | None = None) -> Iterator[Batch]:
        """May be called again, and then starts over. No batch spans two sources."""
        for part in self._parts:
            with _reading(part.found.origin):
                yield from part.batches(size or self._batch_size)

    def recordings(self) -> Iterator[tuple[str, range]]:
        """Each source that was cut into windows, with the numbers of its samples."""
        first = 0
        for part in self._parts:
            if part.found.step_values:
                yield part.found.origin, range(first, first + part.count)
            first += part.count

    def places(self) -> list[SamplePlace]:
        """Where each sample comes from."""
        places = []
        for part in self._parts:
            if part.found.picture_files:
                places += [SamplePlace(str(file), 0) for file in part.found.picture_files]
            else:
                places += [SamplePlace(part.found.origin, number) for number in range(part.count)]
        return places

    def frame_sizes(self) -> list[tuple[int, int] | None]:
        """For each sample that is a picture file, its width and height there."""
        sizes: list[tuple[int, int] | None] = []
        for part in self._parts:
            files = part.found.picture_files
            sizes += map(picture_size, files) if files else [None] * part.count
        return sizes

    def new_score(self) -> Score | None:
        """An empty tally for a model's results on the labels, if there are any."""
        return Score(self.scoring) if self.scoring and self.has_labels else None

    def _order_note(self) -> str:
        first_named = next(part.found for part in self._parts if part.found.feature_names)
        has_accuracy = self.has_labels and self.scoring is not None and self.scoring.reading is not Reading.VALUE
        return order_note(self.feature_names, first_named.origin, has_accuracy)

    def _plan_scoring(self, graph: Graph, answers: Answers) -> None:
        labelled = [part.found for part in self._parts if part.found.labels is not None]
        unlabelled = [part.found for part in self._parts if part.found.labels is None]
        if not labelled:
            self.scoring = scoring_without_labels(graph, answers.options)
            return
        if unlabelled:
            raise InputError(
                f"{labelled[0].origin} has labels and {unlabelled[0].origin} has none, so no accuracy would hold for "
                "both. Label both, or give them in separate commands."
            )
        with _reading(self.origin):
            self.scoring, notes = plan_scoring(graph, labelled, answers.class_names, answers.options)
        self.has_labels = self.scoring is not None
        self.notes += notes


def _with_classes_numbered(expected: LazyArray, graph: Graph, origin: str) -> LazyArray:
    """Where a model's file gives its classes as texts, so may an expected output."""
    if expected.dtype.kind not in "US" or not graph.meaning.labels:
        return expected

    def chunks(size: int) -> Iterator[Array]:
        for chunk in expected.chunks(size):
            names = list(names_in(chunk))
            numbers = number_classes(dict.fromkeys(names, origin), graph.meaning.labels)
            yield np.array([numbers[name] for name in names], np.int64).reshape(chunk.shape)

    return LazyArray(expected.shape, np.dtype(np.int64), chunks)


class _Part:
    """The samples of one source."""

    def __init__(self, found: SampleArrays, graph: Graph, rules: ValueRules) -> None:
        self.found = found
        if len(found.inputs) != len(graph.inputs):
            arrays = ", ".join(f"input_{index}" for index in range(len(graph.inputs)))
            raise InputError(
                f"The model has {len(graph.inputs)} inputs, but {found.origin} holds {len(found.inputs)}. "
                f"Give a .npz file with the arrays {arrays}."
            )
        input_stacks = self._stacks(found.inputs, graph.inputs)
        expected = [_with_classes_numbered(array, graph, found.origin) for array in found.outputs]
        self._outputs = self._stacks(expected, graph.outputs[: len(found.outputs)])
        self.count = self._common_count(input_stacks)
        self._inputs = [InputValues(stack, found, graph, rules) for stack in input_stacks]
        self.notes = [*found.notes, *(note for values in self._inputs for note in values.notes)]

    def batches(self, size: int) -> Iterator[Batch]:
        inputs = [values.chunks(size, self.count) for values in self._inputs]
        outputs = [stack.chunks(size, self.count) for stack in self._outputs]
        labels = None if self.found.labels is None else self.found.labels.chunks(size)
        gaps = None if self.found.gaps is None else self.found.gaps.chunks(size)
        for start in range(0, self.count, size):
            yield Batch(
                inputs=[next(chunks) for chunks in inputs],
                outputs=[next(chunks) for chunks in outputs],
                labels=None if labels is None else next(labels),
                is_scored=None if self.found.is_scored is None else self.found.is_scored[start : start + size],
                starts_source=start == 0,
                is_recording=self.found.is_recording,
                are_windows=self.found.step_values is not None,
                gaps=None if gaps is None else next(gaps),
            )

    def _stacks(self, arrays: list[LazyArray], tensors: list[Tensor]) -> list[SampleStack]:
        return [SampleStack(array, tensor, self.found.origin) for array, tensor in zip(arrays, tensors, strict=True)]

    def _common_count(self, inputs: list[SampleStack]) -> int:
        counts = {stack.count for stack in inputs if not stack.serves_every_sample} or {1}
        counts.update(stack.count for stack in self._outputs)
        if self.found.labels is not None:
            counts.add(len(self.found.labels))
        if len(counts) > 1:
            raise InputError(
                f"The arrays in {self.found.origin} hold different numbers of samples: {sorted(counts)}. "
                "Give each the same number."
            )
        return counts.pop()


def _first_few(notes: list[str]) -> list[str]:
    """Routine notes are the first to make room."""
    if len(notes) <= _MOST_NOTES:
        return notes
    loud_first = sorted(notes, key=is_loud, reverse=True)
    left_out = set(loud_first[_MOST_NOTES:])
    rest = loud_if(any(is_loud(note) for note in left_out), f"{len(left_out):,} more notes are not shown.")
    return [*(note for note in notes if note not in left_out), rest]


def _encodings(tensors: list[Tensor]) -> list[object]:
    return [(tensor.shape, tensor.dtype, tensor.scale, tensor.zero_point) for tensor in tensors]


@contextmanager
def _reading(origin: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or origin}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise InputError(f"Cannot read samples from {origin} ({error}). Save them again.") from error
