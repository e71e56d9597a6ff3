"""Raises the precision of as little as it can, for a model whose signal int8 loses.

1. The cheapest remedy is tried first: a float input, up to its normalization.
2. If that is not enough, everything goes to int16. That is the best there is, since weights stay in int8.
3. Then most of it is taken back. Each activation is rounded to int8 alone, which shows the noise that it adds to the
   results. Such noises are independent, so they add up. That makes it a knapsack problem, which is solved greedily:
   the activations with the least noise for their cost go back to int8, until the noise that is allowed is used up.
"""

import math
from dataclasses import dataclass

import numpy as np

from packager.errors import UnsupportedError
from packager.graph.model import Array, Graph, Tensor
from packager.graph.operators import macs
from packager.quantize.calibration import Attempt, Calibration
from packager.quantize.data_checks import coarse_features
from packager.quantize.fidelity import Yardstick, judged_tensors, noise_at
from packager.quantize.input_scaling import with_float_front
from packager.quantize.ranges import rounded
from packager.quantize.sensitivity import BranchingRun, Change, probing_samples
from packager.samples.loading import Samples

FAITHFUL_DB = 20  # an error of a tenth of the signal; int8 layers are kept from here up, and nothing is accepted below
_AIM_DB = 30  # once precision must be paid for
_NEAR_THE_BEST = 1.25  # times the noise in int16, which is 1 dB; the aim, where the weights allow no better
_WORTHWHILE = 0.8  # a remedy must leave at most this share of the noise
_EXACT = 1e-6  # of the largest value

_MOST_GROUPS = 40  # activations are tried in so many groups, each of which takes one run
_MACS_PER_VALUE = 16  # rescaling one result takes about as long as so many products
_TRIES = 3


def raise_precision(plain: Attempt, restated: Graph, samples: Samples) -> Attempt:
    """Gives `plain` itself where int8 serves. `restated` is the graph of `plain`, before it was equalized."""
    if plain.sqnr_db >= FAITHFUL_DB:
        # The weights were fitted to these samples, which can hide that a feature is gone. New samples show it.
        known = plain.calibration
        erases_features = any(
            coarse_features(tensor, values).any()
            for tensor, values in known.held_inputs.items()
            if tensor in known.interface
        )
        return _with_float_inputs(plain, restated, samples) if erases_features else plain
    base = _with_float_inputs(plain, restated, samples)
    if base.noise <= noise_at(_AIM_DB):
        return base
    best = in_int16(base.calibration)
    if base.sqnr_db >= FAITHFUL_DB and best.noise > _WORTHWHILE * base.noise:
        return base
    if best.sqnr_db < FAITHFUL_DB:
        raise UnsupportedError(
            f"Quantizing loses this model's signal. On the calibration samples its output has an SQNR of "
            f"{plain.sqnr_db:.1f} dB in int8, and {best.sqnr_db:.1f} dB even with int16 activations, where "
            f"{FAITHFUL_DB} dB is the least that counts as faithful. Its weights need more than 8 bits, or its results "
            "leap at small changes. Check that the samples are scaled as in training. Then run it in float, without "
            "--calibration, or accept the loss with --activations int8 or int16."
        )
    aim = max(noise_at(_AIM_DB), _NEAR_THE_BEST * best.noise)
    return _least_that_reaches(min(aim, noise_at(FAITHFUL_DB)), best)


def in_int16(calibration: Calibration) -> Attempt:
    return calibration.attempt(frozenset(_activations(calibration)))


def _activations(calibration: Calibration) -> list[Tensor]:
    """Those that int8 would round, in the order in which they are computed."""
    graph = calibration.graph
    inputs = [tensor for tensor in graph.inputs if tensor in calibration.interface]
    results = [tensor for op in graph.operators for tensor in op.outputs]
    return [tensor for tensor in inputs + results if tensor in calibration.int8_encodings]


def _with_float_inputs(plain: Attempt, restated: Graph, samples: Samples) -> Attempt:
    """Or `plain`, where they hardly help."""
    known = plain.calibration
    inputs = known.graph.inputs
    positions = [position for position, tensor in enumerate(inputs) if loses_in_int8(tensor, known)]
    if not positions or known.graph.meaning.audio:
        return plain
    front = with_float_front(restated, known.held, positions)
    attempt = Calibration(front.graph, samples, known.held, known.progress, front.inputs | front.operators).attempt()
    return attempt if attempt.noise <= _WORTHWHILE * plain.noise else plain


def loses_in_int8(tensor: Tensor, known: Calibration) -> bool:
    """Pixels do not."""
    if tensor not in known.interface:
        return False
    values = known.held_inputs[tensor]
    error = np.abs(rounded(values, known.int8_encodings[tensor], "int8") - values).max()
    return bool(error > _EXACT * np.abs(values).max())


@dataclass(frozen=True)
class _Group:
    """Neighbouring activations, which are raised together."""

    tensors: list[Tensor]
    noise: float  # that they add to the results in int8
    cost: int  # of the operators that write and read them, in products


def _least_that_reaches(aim: float, best: Attempt) -> Attempt:
    """The sum of the noises is only a forecast. Where the attempt falls short, less noise is allowed in the next."""
    groups = sorted(_probe(best.calibration), key=lambda group: group.noise / group.cost)
    allowed = aim - best.noise
    for _ in range(_TRIES):
        raised: set[Tensor] = set()
        forecast = 0.0
        for group in groups:
            if forecast + group.noise <= allowed:
                forecast += group.noise
            else:
                raised.update(group.tensors)
        attempt = best.calibration.attempt(raised)
        if attempt.noise <= aim:
            return attempt
        allowed = forecast / 2
    return best


def _probe(known: Calibration) -> list[_Group]:
    graph = known.graph
    exact = [tensor for tensor in graph.inputs if not loses_in_int8(tensor, known)]
    activations = [tensor for tensor in _activations(known) if tensor not in exact]
    size = max(math.ceil(len(activations) / _MOST_GROUPS), 1)
    pending = [activations[start : start + size] for start in range(0, len(activations), size)]
    count = len(pending)

    run = BranchingRun(graph, probing_samples(graph, known.held), judged_tensors(graph))
    yardstick = Yardstick(graph, run.branch())
    groups = []
    for op in run.operators():
        while pending and pending[0][0] in (*graph.inputs, *op.outputs):
            tensors = pending.pop(0)
            noise = yardstick.noise(run.branch(_rounding(tensors, known)))
            groups.append(_Group(tensors, noise, _cost(tensors, graph)))
            known.progress("Finding where int8 loses", len(groups), count)
    assert not pending
    return groups


def _rounding(tensors: list[Tensor], known: Calibration) -> Change:
    def change(tensor: Tensor, stack: Array) -> Array:
        return rounded(stack, known.int8_encodings[tensor], "int8") if tensor in tensors else stack

    return change


def _cost(tensors: list[Tensor], graph: Graph) -> int:
    touching = [op for op in graph.operators if not set(tensors).isdisjoint(op.tensors)]
    results = sum(tensor.size for op in touching for tensor in op.outputs)
    return max(sum(map(macs, touching)) + _MACS_PER_VALUE * results, 1)
