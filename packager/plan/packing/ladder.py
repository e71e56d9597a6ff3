"""Which layers are packed, and in which codec.

Each packing of a layer saves bytes and costs instructions. Given a *price*, the instructions that a byte is worth, each
layer takes the codec that gains the most, or none. This is Lagrangian relaxation: no other choice saves as many bytes
for fewer instructions. Raising the price packs one layer after another, the cheapest in time first, and each price at
which something changes is a *rung* of a ladder. A budget only chooses among the rungs.

A decoder's code is paid for once, whatever the number of layers. So each set of codecs has a ladder of its own.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

from packager.plan.dataflow import Dataflow
from packager.plan.packing.variants import CODECS, packables, packed_layer
from packager.plan.request import Packing

_MOST_RUNGS = 48  # bounds the searches that recognising an image can take
_TIE_BREAK = 1e-9  # of a price, for each layer: equal layers are packed one by one, the last first
_HEAVY_SCRATCH_SURCHARGE = 1000  # puts off the layers whose one block would take more RAM than any tensors do


@dataclass(frozen=True)
class Rung:
    packing: Packing
    saved_bytes: float  # of the image, for the layers' fastest variants
    instructions: float


@dataclass(frozen=True)
class _Offer:
    """One layer in one codec, or in none."""

    codec: str | None = None
    saved_bytes: float = 0
    instructions: float = 0
    surcharge: float = 1


@dataclass(frozen=True)
class _Move:
    price: float
    layer: int
    before: _Offer
    after: _Offer


def with_packing(flow: Dataflow, packing: Packing, page_bytes: int) -> Dataflow:
    layers = list(flow.layers)
    for move in _moves(flow, packing.codecs):
        if move.price <= packing.price and move.after.codec:
            layers[move.layer] = packed_layer(flow.layers[move.layer], move.after.codec, page_bytes)
    return flow.with_layers(layers)


def ladders(flow: Dataflow, layouts: frozenset[str] | None) -> list[list[Rung]]:
    """One for each set of codecs that all have a use. Each rises from the least packing to the most."""
    held = [codec for codec in CODECS if layouts is None or codec in layouts]
    found = []
    for count in range(1, len(held) + 1):
        for codecs in combinations(held, count):
            moves = _moves(flow, codecs)
            if {move.after.codec for move in moves} == set(codecs):
                found.append(_rungs(moves, codecs))
    return found


def _rungs(moves: list[_Move], codecs: tuple[str, ...]) -> list[Rung]:
    least_step = sum(move.after.saved_bytes - move.before.saved_bytes for move in moves) / _MOST_RUNGS
    rungs: list[Rung] = []
    saved_bytes = 0.0
    instructions = 0.0
    for move, next_move in zip(moves, [*moves[1:], None], strict=True):
        saved_bytes += move.after.saved_bytes - move.before.saved_bytes
        instructions += move.after.instructions - move.before.instructions
        step = saved_bytes - (rungs[-1].saved_bytes if rungs else 0)
        if next_move is None:
            rungs.append(Rung(Packing(codecs, math.inf), saved_bytes, instructions))
        elif next_move.price > move.price and (step >= least_step or len(moves) <= _MOST_RUNGS):
            rungs.append(Rung(Packing(codecs, move.price), saved_bytes, instructions))
    return rungs


@lru_cache(maxsize=64)
def _moves(flow: Dataflow, codecs: tuple[str, ...]) -> list[_Move]:
    """Cheapest first. Layers with equal constants share them in the image, so they move together."""
    constants = [layer.constants(layer.fastest_variant) for layer in flow.layers]
    sharers = Counter(constants)
    last_sharer = {key: index for index, key in enumerate(constants)}
    most_tensor_bytes = max(flow.bytes_before)
    moves: list[_Move] = []
    for index, (layer, key) in enumerate(zip(flow.layers, constants, strict=True)):
        offers = []
        for codec in codecs:
            if packable := packables(layer, codec).get(layer.fastest_variant):
                surcharge = _HEAVY_SCRATCH_SURCHARGE if packable.block_bytes > 4 * most_tensor_bytes else 1
                offers.append(_Offer(codec, packable.saved_bytes / sharers[key], packable.instructions, surcharge))
        moves += _layer_moves(index, offers, tie_break=1 - _TIE_BREAK * last_sharer[key])
    return sorted(moves, key=lambda move: move.price)


def _layer_moves(layer: int, offers: list[_Offer], tie_break: float) -> Iterator[_Move]:
    """Along the lower convex hull of instructions against bytes, so that the prices rise."""
    current = _Offer()
    while smaller := [offer for offer in offers if offer.saved_bytes > current.saved_bytes]:
        prices = {
            offer: (offer.instructions - current.instructions) / (offer.saved_bytes - current.saved_bytes)
            for offer in smaller
        }
        cheapest = min(prices, key=lambda offer: (prices[offer], -offer.saved_bytes))
        yield _Move(prices[cheapest] * cheapest.surcharge * tie_break, layer, current, cheapest)
        current = cheapest
