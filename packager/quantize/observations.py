"""Watches the float model on the calibration samples, and chooses ranges from what it has seen."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from packager.errors import InputError
from packager.graph.model import Array, Graph, Operator, Quantization, Tensor
from packager.graph.operators import int8_form, selects
from packager.quantize.batched import trace
from packager.quantize.logits import logit_encoding, row_stride, softmax_inputs
from packager.quantize.precision import possible_masks
from packager.quantize.ranges import Bins, Histogram, least_error, on_grid

_NEAREST_TO_POLE = 1 / 32  # of the range: closer to zero, one step changes a reciprocal by over an eighth


def only_passed_on(graph: Graph) -> set[Tensor]:
    """The tensors that operators only select from. Their values count where they arrive, if they do."""
    return {
        tensor
        for tensor, readers in graph.consumers().items()
        if tensor not in graph.outputs and all(map(selects, readers))
    }


def _stay_masks(graph: Graph) -> set[Tensor]:
    """The masks and masked logits that never get a scale, since nothing that computes in int8 reads them."""
    readers = graph.consumers()
    return {
        tensor
        for tensor in possible_masks(graph).difference(graph.outputs)
        if all(op.needs_float or selects(op) or op.kind == "SOFTMAX" for op in readers[tensor])
    }


def finite_trace(graph: Graph, arrays: Sequence[Array]) -> Iterator[tuple[Tensor, Array]]:
    """As `trace`, for the float tensors alone, and refusing values that no scale can hold.

    An infinity that is only passed on does no harm: PyTorch pads a max pool's input with minus infinity, and in int8
    the lowest value serves as well. Nor does one in an attention mask. Each is reported as 0, which every range holds.
    """
    passed_on = None
    for tensor, stack in trace(graph, arrays):
        if tensor.dtype != "float32":
            continue
        if np.isfinite(stack).all():
            yield tensor, stack
            continue
        if passed_on is None:
            passed_on = only_passed_on(graph) | _stay_masks(graph)
        if tensor not in passed_on or np.isnan(stack).any():
            raise InputError(
                f"{tensor.name!r} is NaN or infinite for some calibration samples, which int8 cannot hold. "
                "Check that the samples are scaled as in training, and the model's weights and other constants."
            )
        yield tensor, np.where(np.isinf(stack), np.float32(0), stack)


def saturation_bounds(graph: Graph) -> dict[Tensor, tuple[float, float]]:
    """For the tensors whose every reader saturates, the range outside which values make no difference."""
    bounds = {}
    for tensor, readers in graph.consumers().items():
        ranges = [int8_form(op).saturates_outside for op in readers]
        if ranges and None not in ranges and tensor not in graph.outputs:
            lows, highs = zip(*filter(None, ranges), strict=True)
            bounds[tensor] = (min(lows), max(highs))
    return bounds


class Observations:
    def __init__(self, graph: Graph, sample_count: int) -> None:
        self.histograms: dict[Tensor, Histogram] = defaultdict(Histogram)
        self._graph = graph
        self._sample_count = sample_count
        self._passed_on = only_passed_on(graph)
        self._inherit_scales = {tensor for op in graph.operators if int8_form(op).shares_scale for tensor in op.outputs}
        self._bounds = saturation_bounds(graph)
        self._softmaxes = softmax_inputs(graph)
        self._logits: dict[Tensor, list[Array]] = defaultdict(list)
        self._rows_seen: dict[Tensor, int] = defaultdict(int)

    def add(self, tensor: Tensor, stack: Array) -> None:
        self.histograms[tensor].add(stack)
        if tensor in self._softmaxes:
            # Keeps one row in every `stride`, counting across batches.
            rows = stack.reshape(-1, tensor.shape[-1])
            stride = row_stride(tensor, self._sample_count)
            first = -self._rows_seen[tensor] % stride
            self._logits[tensor].append(rows[first::stride].copy())
            self._rows_seen[tensor] += len(rows)

    def spans(self) -> dict[Tensor, float]:
        """The width of each tensor's range, widened to hold zero."""
        return {tensor: max(seen.high, 0) - min(seen.low, 0) for tensor, seen in self.histograms.items()}

    def peaks(self) -> dict[Tensor, float]:
        """The largest magnitude in each tensor."""
        return {tensor: max(seen.high, -seen.low) for tensor, seen in self.histograms.items()}

    def near_poles(self) -> set[Operator]:
        """Divisions by values that come too close to zero for int8, and the steps that work out such a variance."""
        producers = self._graph.producers()
        unsafe = set()
        for op in self._graph.operators:
            if int8_form(op).divides and self._comes_near_zero(op.operands[-1]):
                unsafe.add(op)
                unsafe.update(_steps_to_divisor(op.operands[-1], producers))
        return unsafe

    def choose(self, members: list[Tensor], inputs: dict[Tensor, Array]) -> Quantization:
        """For activations that must share an encoding. `inputs` has some samples of the model's inputs."""
        # A max pool's input, for one, need not hold the values that lose.
        used = [tensor for tensor in members if tensor not in self._passed_on] or members
        if len(used) == 1 and used[0] in self._logits:
            return logit_encoding(np.concatenate(self._logits[used[0]]), self._softmaxes[used[0]])
        if grid := self._grid(members, inputs):
            return grid
        is_output = any(tensor in self._graph.outputs for tensor in used)
        return least_error([self._bins(tensor) for tensor in used], may_clip=not is_output)

    def _comes_near_zero(self, tensor: Tensor) -> bool:
        seen = self.histograms[tensor]
        nearest = max(seen.low, -seen.high)  # negative where the range has both signs
        furthest = max(seen.high, -seen.low)
        return nearest <= _NEAREST_TO_POLE * furthest

    def _grid(self, members: list[Tensor], inputs: dict[Tensor, Array]) -> Quantization | None:
        """An exact encoding, where the members hold nothing but the model's inputs, and those lie on a grid."""
        given = [inputs[tensor].ravel() for tensor in members if tensor in inputs]
        if not given or not all(tensor in inputs or tensor in self._inherit_scales for tensor in members):
            return None
        low = min(self.histograms[tensor].low for tensor in members)
        high = max(self.histograms[tensor].high for tensor in members)
        return on_grid(np.concatenate(given), low, high)

    def _bins(self, tensor: Tensor) -> Bins:
        bins = self.histograms[tensor].bins()
        low, high = self._bounds.get(tensor, (-math.inf, math.inf))
        return Bins(np.clip(bins.values, low, high), bins.counts)


def _steps_to_divisor(divisor: Tensor, producers: dict[Tensor, Operator]) -> Iterator[Operator]:
    """Back to where values are squared. In int8, an added epsilon would round away and leave a division by zero."""
    step = producers.get(divisor)
    while step is not None and int8_form(step).leads_to_divisor:
        yield step
        sources = set(step.variable_operands)
        if len(sources) != 1 or step.kind == "MUL":
            return
        step = producers.get(sources.pop())
