"""The estimates of the layouts pool and global_pool. They follow the loops of kernels/int8/pool.c."""

from collections.abc import Callable

from packager.plan.layer import View
from packager.plan.layouts.int8 import GlobalPoolLayout, PoolLayout, PoolMode
from packager.plan.lowering.geometry import Geometry
from packager.sizes import divide_up
from packager.target.instruction_sets import InstructionSet
from packager.target.instruction_sets.plain_prices import PoolPrices

_LANES = 4  # the channels that are summed, or compared as a word, at a time


def pool_cost(views: Geometry, params: PoolLayout, isa: InstructionSet) -> Callable[[int], float]:
    prices = isa.plain_prices.pools
    window = views.window
    channels = views.output.channels
    taps = window.height * window.width * views.share_inside
    if params.mode == PoolMode.MAXIMUM:
        comparisons = max(taps - 1, 1)
        per_pixel = comparisons * _comparison_cost(channels, isa)
    else:
        summing = _summing_cost(channels, prices, runs=window.height, pixels=taps)
        per_pixel = summing + channels * prices.averaged
    if (params.low, params.high) != (-128, 127):
        per_pixel += channels * prices.clamped
    per_row = prices.row + views.output.width * (prices.pixel + per_pixel)
    return lambda rows: prices.step + rows * per_row


def global_pool_cost(source: View, params: GlobalPoolLayout, isa: InstructionSet) -> Callable[[int], float]:
    """A step's rows are one run. The totals are started and finished only once, so each row bears a share of that."""
    prices = isa.plain_prices.pools
    channels = source.channels
    if params.mode == PoolMode.MAXIMUM:
        per_step = channels * prices.lone_run
        per_row = source.row_bytes * prices.global_compared
        per_total = prices.total
    else:
        per_step = _summing_cost(channels, prices, runs=1, pixels=0)
        per_row = _summing_cost(channels, prices, runs=0, pixels=source.width)
        per_total = prices.total + (prices.averaged if params.mode == PoolMode.AVERAGE else prices.rescaled)
    per_row += channels * per_total / source.height
    return lambda rows: prices.global_step + per_step + rows * per_row


def _comparison_cost(channels: int, isa: InstructionSet) -> float:
    """Of one pixel with the maximum so far."""
    prices = isa.plain_prices.pools
    if isa.plain_prices.compares_words and channels >= _LANES:
        return prices.compared_tap + divide_up(channels, _LANES) * prices.compared_word
    return prices.compared_tap + channels * prices.compared_byte


def _summing_cost(channels: int, prices: PoolPrices, *, runs: int, pixels: float) -> float:
    """Of adding up so many pixels, which lie in so many runs."""
    fours, lone = divmod(channels, _LANES)
    per_four = runs * prices.four_run + pixels * prices.summed_four
    per_lone = runs * prices.lone_run + pixels * prices.summed_lone
    return fours * per_four + lone * per_lone
