"""The tool that fits prices finds known ones, and those that the instruction sets state agree with the emulator."""

import itertools

import numpy as np
import pytest

from packager.target.cores import CORES
from tests.support.outside import require_program
from tests.support.speed import mostly_slow
from tools.bare.machines import MACHINES
from tools.fit_prices.fitting import fit
from tools.fit_prices.measuring import Trials, measure, prices_of


def made_up_trials(rng, prices, noise=0.0):
    quantities = rng.integers(0, 50, (60, len(prices))) * 10.0 ** np.arange(len(prices))
    fixed = rng.uniform(1e5, 2e5, 60)
    measured = (fixed + quantities @ prices) * (1 + noise * rng.standard_normal(60))
    return Trials(np.full(60, "made up"), quantities, fixed, measured)


def test_it_finds_the_prices_behind_exact_counts():
    prices = np.array([300, 0, 8.5, 0.125])
    np.testing.assert_allclose(fit(made_up_trials(np.random.default_rng(0), prices)), prices, atol=1e-6)


def test_a_price_that_nothing_pays_is_not_made_up():
    trials = made_up_trials(np.random.default_rng(1), np.array([5, 0, 2]))
    trials.quantities[:, 1] = 0
    np.testing.assert_allclose(fit(trials), [5, np.nan, 2])


@pytest.mark.parametrize("seed", mostly_slow(range(20)))
def test_no_prices_from_zero_up_fit_better(seed):
    """The best of them is a plain least squares fit of some of the prices, so trying every choice finds it."""
    rng = np.random.default_rng(seed)
    trials = made_up_trials(rng, rng.uniform(-1, 3, 4), noise=0.05)
    matrix = trials.quantities / trials.measured[:, np.newaxis]
    wanted = 1 - trials.fixed / trials.measured
    best = np.inf
    for chosen in map(np.array, itertools.product([False, True], repeat=4)):
        prices = np.zeros(4)
        prices[chosen] = np.linalg.lstsq(matrix[:, chosen], wanted)[0]
        if (prices >= 0).all():
            best = min(best, np.square(trials.errors(prices)).sum())
    found = fit(trials)
    assert (found >= 0).all()
    assert np.square(trials.errors(found)).sum() == pytest.approx(best)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc", "xtensa-mac16"])
def test_the_stated_prices_estimate_what_the_kernels_take(name):
    """If this fails, a kernel has changed: run python -m tools.fit_prices."""
    require_program(MACHINES[name].program)
    trials = measure(CORES[name], layer_count=60, seed=0)
    errors = trials.errors(np.array(list(prices_of(CORES[name].isa).values())))
    for layout in set(trials.layouts):
        assert np.median(np.abs(errors[trials.layouts == layout])) < 0.2, layout
