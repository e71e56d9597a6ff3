"""The order in which bits are best given up: always those that add the least noise for the bytes that they save.

This is the greedy bit allocation of rate-distortion theory. Where the operators' noises add up, each choice on the way
has the least noise of all that are as small.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packager.graph.model import Operator
from packager.quantize.findings import ALL_BITS, FEWEST_BITS

Bits = Mapping[Operator, int]  # of the operators that have fewer than 8


@dataclass(frozen=True)
class ShrinkingRung:
    """One step down: this operator gets so many bits."""

    op: Operator
    bits: int


def ladder(noises: Mapping[Operator, Mapping[int, float]]) -> list[ShrinkingRung]:
    """`noises` has each operator's by its bits. After the last rung, all have the fewest."""
    current = dict.fromkeys(noises, ALL_BITS)

    def price(rung: ShrinkingRung) -> float:
        added_noise = noises[rung.op][rung.bits] - noises[rung.op][current[rung.op]]
        saved_bits = (current[rung.op] - rung.bits) * rung.op.input(1).size
        return added_noise / saved_bits

    def possible() -> list[ShrinkingRung]:
        return [
            ShrinkingRung(op, fewer) for op, bits in current.items() for fewer in reversed(range(FEWEST_BITS, bits))
        ]

    rungs = []
    while any(bits > FEWEST_BITS for bits in current.values()):
        rungs.append(min(possible(), key=price))
        current[rungs[-1].op] = rungs[-1].bits
    return rungs


def bits_after(rungs: Iterable[ShrinkingRung]) -> Bits:
    return {rung.op: rung.bits for rung in rungs}


def saved_bytes(bits: Bits) -> int:
    """Before what packing adds, or saves beyond that."""
    return sum(op.input(1).size * (ALL_BITS - width) for op, width in bits.items()) // 8
