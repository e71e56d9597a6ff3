"""Some labelled samples, held in memory so that a network can be tried on changed forms of them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from packager.graph.fixed_point import dequantize, quantize
from packager.graph.model import Array, Graph
from packager.graph.states import is_streaming
from packager.quantize.batched import one_thread, peak_values, trace
from packager.samples.loading import Samples
from packager.samples.scoring import Scoring

Pairs = Mapping[tuple[int, int], int]  # how many samples have each true class and answer

_MOST_SAMPLES = 128
_FEWEST_SAMPLES = 32  # to hold, however large they are
_MOST_VALUES = 2**23  # while they run
_STANDARD_DEVIATIONS = 3


def errors_in(pairs: Pairs) -> int:
    return sum(count for (label, answer), count in pairs.items() if label != answer)


def accuracy_of(pairs: Pairs) -> float:
    return 1 - errors_in(pairs) / sum(pairs.values())


def is_clearly_better(errors_before: int, errors_after: int) -> bool:
    """Whether at least half of the errors are gone, and too many for chance.

    This is a sign test. If a change made no difference, each error would be as likely to come before it as after it.
    """
    gain = errors_before - errors_after
    by_chance = _STANDARD_DEVIATIONS * math.sqrt(errors_before + errors_after)
    return gain >= errors_after and gain > by_chance


@dataclass(frozen=True)
class Evidence:
    network: Graph  # it has one input
    inputs: Array  # real values, with the samples on the first axis
    true_classes: list[int]
    scoring: Scoring

    @cached_property
    def pairs(self) -> Pairs:
        """How the network does on the inputs as they are."""
        return self.pairs_for(self.inputs)

    @one_thread()
    def pairs_for(self, inputs: Array) -> Pairs:
        """How the network does on these in place of `self.inputs`."""
        (tensor,) = self.network.inputs
        stored = quantize(inputs, tensor) if tensor.is_quantized else inputs.astype(tensor.dtype)
        fresh_states = [state.fresh_state() for state in self.network.states()]
        states = [np.broadcast_to(state, (len(inputs), *state.shape)) for state in fresh_states]
        output = self.network.outputs[self.scoring.output]
        values = next(stack for traced, stack in trace(self.network, [stored, *states]) if traced is output)
        answers = self.scoring.classes(dequantize(values, output)).astype(int).tolist()
        return Counter(zip(self.true_classes, answers, strict=True))


def gather_evidence(network: Graph, samples: Samples) -> Evidence | None:
    """Spread over the set, which is often sorted by class. None where the network cannot run these samples singly."""
    scoring = samples.scoring
    assert scoring is not None
    shapes = [tensor.shape for tensor in samples.inputs]
    if len(shapes) != 1 or shapes != [tensor.shape for tensor in network.inputs] or is_streaming(network):
        return None
    affordable = min(max(_MOST_VALUES // peak_values(network), _FEWEST_SAMPLES), _MOST_SAMPLES)
    wanted = np.linspace(0, samples.count - 1, affordable).round()
    inputs = []
    true_classes = []
    first = 0
    for batch in samples.batches():
        assert batch.labels is not None
        is_taken = np.isin(first + np.arange(len(batch.labels)), wanted)
        if batch.is_scored is not None:
            is_taken &= batch.is_scored
        if is_taken.any():
            inputs.append(dequantize(batch.inputs[0][is_taken], samples.inputs[0]))
            true_classes += scoring.true_classes(batch.labels[is_taken]).astype(int).tolist()
        first += len(batch.labels)
    return Evidence(network, np.concatenate(inputs), true_classes, scoring) if inputs else None


@dataclass(frozen=True)
class Remedy:
    """A change under which the model does clearly better."""

    accuracy: float
    change: str  # completes "It gets 98% ..."


@dataclass(frozen=True)
class ChangedInputs:
    change: str  # as in a `Remedy`
    inputs: Array  # those of the evidence, with that change


def remedies_among(attempts: Iterable[ChangedInputs], evidence: Evidence) -> list[Remedy]:
    errors = errors_in(evidence.pairs)
    remedies = []
    for attempt in attempts:
        pairs = evidence.pairs_for(attempt.inputs)
        if is_clearly_better(errors, errors_in(pairs)):
            remedies.append(Remedy(accuracy_of(pairs), attempt.change))
    return remedies
