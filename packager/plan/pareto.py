"""Keeps the choices that trade one cost against another, and drops those that are worse in both."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Choice = TypeVar("Choice")


def unbeaten(in_order: Iterable[Choice], second_cost: Callable[[Choice], float]) -> list[Choice]:
    """Of choices that are sorted by their first cost, each whose second is lower than that of all before it.

    These are known as the *Pareto frontier*.
    """
    kept: list[Choice] = []
    for choice in in_order:
        if not kept or second_cost(choice) < second_cost(kept[-1]):
            kept.append(choice)
    return kept
