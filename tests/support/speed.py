"""For a test's parameters: which of its cases the quick tests leave to CI."""

import pytest


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def mostly_slow(seeds):
    """The first quarter of them stays among the quick tests."""
    quick_count = len(seeds) // 4
    return [*seeds[:quick_count], *map(slow, seeds[quick_count:])]
