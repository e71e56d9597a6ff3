"""Weighted non-negative least squares."""

import numpy as np

from packager.graph.model import Array
from tools.fit_prices.measuring import Trials

_TOLERANCE = 1e-9


def fit(trials: Trials) -> Array:
    """The prices with the least squared relative error, none below 0. One that no trial pays is NaN.

    The error is relative so that a small layer counts as much as a large one: the planner compares a layer's variants
    with each other.
    """
    paid = trials.quantities.any(axis=0)
    matrix = trials.quantities[:, paid] / trials.measured[:, np.newaxis]
    wanted = 1 - trials.fixed / trials.measured
    lengths = np.linalg.norm(matrix, axis=0)  # columns of one length keep the tolerance meaningful
    prices = np.full(trials.quantities.shape[1], np.nan)
    prices[paid] = _non_negative_least_squares(matrix / lengths, wanted) / lengths
    return prices


def _non_negative_least_squares(matrix: Array, wanted: Array) -> Array:
    """Lawson and Hanson's active set method. All unknowns start held at 0, and the most promising is freed in turn."""
    solution = np.zeros(matrix.shape[1])
    free = np.zeros(matrix.shape[1], bool)
    while True:
        gains = np.where(free, 0, matrix.T @ (wanted - matrix @ solution))
        if gains.max() <= _TOLERANCE:
            return solution
        free[gains.argmax()] = True
        while True:
            proposal = np.zeros_like(solution)
            proposal[free] = np.linalg.lstsq(matrix[:, free], wanted)[0]
            negative = proposal < 0
            if not negative.any():
                break
            # Go towards the proposal until an unknown reaches 0, and hold that one again.
            share = (solution[negative] / (solution[negative] - proposal[negative])).min()
            solution += share * (proposal - solution)
            free &= solution > _TOLERANCE
        solution = proposal
