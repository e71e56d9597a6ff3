"""Checks a plan by acting it out on an arena of tags. It shares no reasoning with the planner."""

from collections.abc import Iterator

import numpy as np

from packager.graph.model import Tensor
from packager.plan.layer import CONTEXT_BYTES, View, Window
from packager.plan.plan import Plan, PlannedLayer, Step

_Run = tuple[int, int, int]  # start, end, and the tag that these bytes have while they hold the right data


class PlanFault(AssertionError):
    """The planner made a plan that would give wrong results. No input should lead here."""


def verify(plan: Plan) -> None:
    arena = _Arena(plan)
    states = [tensor for tensor in plan.placements if tensor.is_state]
    for tensor in (*states, *plan.graph.inputs):
        arena.write(arena.whole(tensor))
    rows_done = [0] * len(plan.layers)
    for step in plan.steps():
        if step.rows.start != rows_done[step.layer]:
            raise PlanFault(f"{plan.layers[step.layer].layer.name} skips rows")
        rows_done[step.layer] = step.rows.stop
        _act_out(arena, plan.layers[step.layer], step)
    if rows_done != [planned.layer.rows for planned in plan.layers]:
        raise PlanFault("a layer does not finish")
    kept_inputs = plan.graph.inputs if plan.request.keep_input else []
    for tensor in (*states, *kept_inputs, *plan.graph.outputs):
        arena.expect(arena.whole(tensor), f"{tensor.name} is lost by the end")


class _Arena:
    """A byte's tag is its tensor's number, and its position in the tensor less its address."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.tags = np.zeros(plan.arena_bytes, np.int64)
        # Reshaped tensors hold the very same placement object.
        self.numbers = {id(placement): number for number, placement in enumerate(plan.placements.values(), 1)}
        self.begun: set[int] = set()

    def number(self, tensor: Tensor) -> int:
        return self.numbers[id(self.plan.placements[tensor])]

    def whole(self, tensor: Tensor) -> list[_Run]:
        return list(self.rows(View.flat(tensor), 0, 1))

    def rows(self, view: View, first: int, end: int) -> Iterator[_Run]:
        placement = self.plan.placements[view.tensor]
        ring = placement.ring_rows or view.height
        if placement.offset % 4 or ring * view.row_bytes > placement.nbytes:
            raise PlanFault(f"{view.tensor.name} is misaligned or cut short")
        while first < end:
            count = min(end - first, ring - first % ring)
            start = placement.offset + first % ring * view.row_bytes
            yield (
                start,
                start + count * view.row_bytes,
                (self.number(view.tensor) << 32) + first * view.row_bytes - start,
            )
            first += count

    def write(self, runs: list[_Run]) -> None:
        for start, end, tag in runs:
            if start < CONTEXT_BYTES or end > len(self.tags):
                raise PlanFault("a buffer lies outside the arena")
            self.tags[start:end] = tag

    def expect(self, runs: list[_Run], complaint: str) -> None:
        if any(end > len(self.tags) or (self.tags[start:end] != tag).any() for start, end, tag in runs):
            raise PlanFault(complaint)


def _act_out(arena: _Arena, planned: PlannedLayer, step: Step) -> None:
    layer, variant = planned.layer, planned.variant
    scratch = [(planned.scratch, planned.scratch + variant.scratch_bytes, -1 - step.layer)]
    if step.rows.start and layer.keeps_scratch(variant):
        arena.expect(scratch, f"{layer.name} loses its scratch between steps")
    written = _written_runs(arena, planned, step)
    arena.write(scratch)
    for position, view in enumerate(layer.inputs):
        if view.tensor.is_constant:
            continue
        window = None if position in layer.whole_inputs else layer.window
        read = list(arena.rows(view, *_rows_read(window, step.rows, view.height)))
        arena.expect(read, f"{layer.name} reads {view.tensor.name} where it is not")
        if any(start < other[1] and other[0] < end for start, end, _ in read for other in written):
            if window is None or planned.splittable or layer.accumulates:
                raise PlanFault(f"{layer.name} may not write over its input")
            _check_overlap(arena.plan, planned, view, window, step.rows)
    arena.write(written)
    arena.expect(written + scratch, f"{layer.name}'s outputs and scratch collide")


def _written_runs(arena: _Arena, planned: PlannedLayer, step: Step) -> list[_Run]:
    layer = planned.layer
    if step.rows.stop < layer.rows and layer.accumulates:
        return []
    runs: list[_Run] = []
    for view in layer.outputs:
        number = arena.number(view.tensor)
        # State, and a tensor that several layers fill, must still hold what came before.
        if view.tensor.is_state or (number in arena.begun and not step.rows.start):
            arena.expect(arena.whole(view.tensor), f"{view.tensor.name} is lost before {layer.name}")
        arena.begun.add(number)
        by_rows = layer.window is not None and not layer.accumulates
        runs += arena.rows(view, step.rows.start, step.rows.stop) if by_rows else arena.whole(view.tensor)
    return runs


def _rows_read(window: Window | None, rows: range, height: int) -> tuple[int, int]:
    if window is None:
        return 0, height
    top, bottom = (row * window.stride_y - window.pad_top for row in (rows[0], rows[-1]))
    return max(top, 0), min(bottom + window.row_span, height)


def _check_overlap(plan: Plan, planned: PlannedLayer, source: View, window: Window, rows: range) -> None:
    """Each shared byte must be read for the last time before it is written."""
    variant, output = planned.variant, planned.layer.outputs[0]
    source_at, output_at = plan.placements[source.tensor], plan.placements[output.tensor]
    if source_at.ring_rows or output_at.ring_rows:
        raise PlanFault(f"{planned.layer.name} writes into a ring that it reads")
    first_pixel = rows.start * output.width
    shared = np.arange(
        max(source_at.offset, output_at.offset + rows.start * output.row_bytes),
        min(source_at.offset + source.tensor.nbytes, output_at.offset + rows.stop * output.row_bytes),
    )
    if variant.elementwise:
        read_at = (shared - source_at.offset) // source.tensor.itemsize
        written_at = (shared - output_at.offset) // output.tensor.itemsize
    else:
        last_y = _last_readers(rows, source.height, window.height, window.stride_y, window.dilation_y, window.pad_top)
        last_x = _last_readers(
            range(output.width), source.width, window.width, window.stride_x, window.dilation_x, window.pad_left
        )
        y, x = np.divmod((shared - source_at.offset) // source.pixel_bytes, source.width)
        read_at = (last_y[y] * output.width + last_x[x] - first_pixel) // variant.tile
        written_at = ((shared - output_at.offset) // output.pixel_bytes - first_pixel) // variant.tile
    if (written_at < read_at + (not variant.gathers and not variant.elementwise)).any():
        raise PlanFault(f"{planned.layer.name} writes over input that it has yet to read")


def _last_readers(outputs: range, size: int, taps: int, stride: int, dilation: int, pad: int) -> np.ndarray:
    """For each position on one axis of the input, the last output that reads it, or a number far below zero."""
    last = np.full(size, -(1 << 40))
    readers = np.arange(outputs.start, outputs.stop)
    for tap in reversed(range(taps)):
        positions = readers * stride - pad + tap * dilation
        inside = (positions >= 0) & (positions < size)
        last[positions[inside]] = readers[inside]
    return last
