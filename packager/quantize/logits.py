"""What feeds a softmax is judged by the probabilities: only differences among the leading logits matter.

So logits far below the leaders may be clipped for nothing, and so may a leader that is far ahead of all others.
"""

import math

import numpy as np

from packager.graph.fixed_point import softmax_beta
from packager.graph.model import Array, Graph, Operator, Quantization, Tensor
from packager.quantize.ranges import rounding_error, spanning

# The search works on about so many logits, or on so many rows if those hold more.
_VALUES_KEPT = 2**14
_FEWEST_ROWS_KEPT = 128
_LIMITS_TRIED = 24
# A binomial distribution with a variance of 1, which stands in for the normal one.
_SHIFTS = np.array([-2, -1, 0, 1, 2])
_SHIFT_ODDS = np.array([1, 4, 6, 4, 1]) / 16


def softmax_inputs(graph: Graph) -> dict[Tensor, Operator]:
    """The tensors that only a softmax reads, with that softmax."""
    return {
        tensor: readers[0]
        for tensor, readers in graph.consumers().items()
        if [op.kind for op in readers] == ["SOFTMAX"] and tensor not in graph.outputs and tensor.shape[-1] > 1
    }


def row_stride(logits: Tensor, sample_count: int) -> int:
    """One row in so many is kept for the search."""
    return math.ceil(sample_count * logits.size / max(_VALUES_KEPT, _FEWEST_ROWS_KEPT * logits.shape[-1]))


def logit_encoding(logits: Array, softmax: Operator) -> Quantization:
    """The range whose clipping and rounding change the probabilities least, by squared error."""
    beta = softmax_beta(softmax)
    rows = beta * logits.astype(np.float64)
    exact = _softmax(rows)

    # Noise in the logits reaches the probabilities through the softmax's Jacobian, p_i (delta_ij - p_j). This is the
    # sum of that matrix's squares.
    squares = (exact**2).sum(axis=1, keepdims=True)
    sensitivity = (exact**2 * (1 - 2 * exact + squares)).sum(axis=1).mean()

    # Close calls are rare and decide the error, so each sample is also tried at the levels at which others lie.
    two_leaders = np.sort(rows, axis=1)[:, -2:]
    spread = two_leaders.mean(axis=1).std() / 2
    shifted = rows + (_SHIFTS * spread)[:, None, None]

    def error(low: float, high: float) -> float:
        changes = _softmax(np.clip(shifted, low, high)) - exact
        clipping = (changes**2).sum(axis=2).mean(axis=1) @ _SHIFT_ODDS
        return clipping + rounding_error(high - low, sensitivity)

    # One end is searched, and then the other.
    lowest = min(shifted.min(), 0)
    highest = max(shifted.max(), 0)
    low = min(np.linspace(lowest, 0, _LIMITS_TRIED), key=lambda tried: error(tried, highest))
    high = min(np.linspace(highest, 0, _LIMITS_TRIED), key=lambda tried: error(low, tried))
    return spanning(low / beta, high / beta)


def _softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
