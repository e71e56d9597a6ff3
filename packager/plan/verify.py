"""Checks a plan by acting it out on an arena of tags. It shares no reasoning with the planner.

The method is *shadow memory*, as in a sanitizer, and its use is *translation validation*: the planner is not proved
right, but each of its results is. Every byte of the arena carries a tag that says which byte of which tensor it holds.
The verifier takes the steps in the device's order. Each step must find the right tags wherever it reads, and leaves new
tags wherever it writes. No address depends on the data, so one such run speaks for all inputs.

A step counts as reading first and writing afterwards. That is too kind where it writes over its own input, so there
`_check_overlap` also compares, byte by byte, when the kernel last reads and when it writes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from packager.graph.model import Array, Tensor
from packager.plan.dataflow import written_inputs
from packager.plan.layer import View, Window
from packager.plan.marks import possible_marks
from packager.plan.plan import CONTEXT_BYTES, Plan, PlannedLayer, Step

NEVER_READ = -(2**40)  # as the number of an output pixel, it comes before any write
BYTES_AT_A_TIME = 2**18  # bounds the memory that checking an overlap takes


class PlanFault(AssertionError):
    """The planner made a plan that would give wrong results. No input should lead here."""


class _TaggedBytes(NamedTuple):
    start: int
    end: int
    tag: int  # that these bytes have while they hold the right data

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


def verify(plan: Plan) -> None:
    arena = _ShadowArena(plan)
    states = [tensor for tensor in plan.placements if tensor.is_state]
    last_result = plan.graph.outputs if plan.graph.meaning.stream else []
    for tensor in (*last_result, *states, *written_inputs(plan.graph)):
        arena.write(arena.whole(tensor))
    _check_last_result(arena, last_result)

    rows_done = [0] * len(plan.layers)
    for step in plan.steps():
        if step.rows.start != rows_done[step.layer]:
            raise PlanFault(f"{plan.layers[step.layer].layer.name} skips rows")
        rows_done[step.layer] = step.rows.stop
        _act_out(arena, plan.layers[step.layer], step)
        if plan.layers[step.layer].layer.kind == "GATE":
            _check_last_result(arena, last_result)
    if rows_done != [planned.layer.rows for planned in plan.layers]:
        raise PlanFault("a layer does not finish")
    if plan.layers and plan.layers[-1].layer.kind == "GATE":
        raise PlanFault("the last gate holds nothing back, so `push` would take every run for a result")

    kept_inputs = written_inputs(plan.graph) if plan.request.keep_input else []
    for tensor in (*states, *kept_inputs, *plan.graph.outputs):
        arena.expect(arena.whole(tensor), f"{tensor.name} is lost by the end")
    _check_marks(arena)


class _ShadowArena:
    """A byte's tag is its tensor's number times 2**32, plus its position in the tensor less its address.

    So neighbouring bytes have one tag, and a row that a ring has replaced has another. Scratch has negative tags.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.tags = np.zeros(plan.arena_bytes, np.int64)
        self.numbers = {placement: number for number, placement in enumerate(plan.placements.values(), 1)}
        self.begun: set[int] = set()  # the tensors that a layer has written to

    def number(self, tensor: Tensor) -> int:
        """Tensors that share a placement, such as a reshaped one and its source, share a number."""
        return self.numbers[self.plan.placements[tensor]]

    def whole(self, tensor: Tensor) -> list[_TaggedBytes]:
        return list(self.rows(View.flat(tensor), range(1)))

    def rows(self, view: View, rows: range) -> Iterator[_TaggedBytes]:
        """Where these rows lie: in one stretch, or in more where they wrap around a ring."""
        placement = self.plan.placements[view.tensor]
        ring_rows = placement.ring_rows or view.height
        if placement.offset % 4 or ring_rows * view.row_bytes > placement.nbytes:
            raise PlanFault(f"{view.tensor.name} is misaligned or cut short")
        row = rows.start
        while row < rows.stop:
            slot = row % ring_rows
            count = min(rows.stop - row, ring_rows - slot)
            start = placement.offset + slot * view.row_bytes
            tag = self.number(view.tensor) * 2**32 + row * view.row_bytes - start
            yield _TaggedBytes(start, start + count * view.row_bytes, tag)
            row += count

    def write(self, stretches: list[_TaggedBytes]) -> None:
        for start, end, tag in stretches:
            if start < CONTEXT_BYTES or end > len(self.tags):
                raise PlanFault("a buffer lies outside the arena")
            self.tags[start:end] = tag

    def holds(self, stretches: list[_TaggedBytes]) -> bool:
        return all(end <= len(self.tags) and (self.tags[start:end] == tag).all() for start, end, tag in stretches)

    def expect(self, stretches: list[_TaggedBytes], complaint: str) -> None:
        if not self.holds(stretches):
            raise PlanFault(complaint)


def _check_last_result(arena: _ShadowArena, outputs: list[Tensor]) -> None:
    """A stream's program may read its outputs wherever a push can return: between runs, and at each gate."""
    for tensor in outputs:
        arena.expect(arena.whole(tensor), f"{tensor.name} does not keep the last result")


def _check_marks(arena: _ShadowArena) -> None:
    """An input that the run read and then lost needs an end outside the outputs, for the runtime's mark."""
    plan = arena.plan
    operands = [view.tensor for planned in plan.layers for view in planned.layer.inputs]
    read = {arena.number(tensor) for tensor in operands if not tensor.is_constant}
    outputs = [stretch for tensor in plan.graph.outputs for stretch in arena.whole(tensor)]

    def is_clear(offset: int, mark: range) -> bool:
        return not any(output.overlaps(offset + mark.start, offset + mark.stop) for output in outputs)

    for position, tensor in enumerate(written_inputs(plan.graph)):
        if arena.number(tensor) in read and not arena.holds(arena.whole(tensor)):
            offset = plan.placements[tensor].offset
            if not any(is_clear(offset, mark) for mark in possible_marks(tensor, position)):
                raise PlanFault(f"{tensor.name} is consumed, and has no room for a mark")


def _act_out(arena: _ShadowArena, planned: PlannedLayer, step: Step) -> None:
    layer = planned.layer
    scratch = [_TaggedBytes(planned.scratch, planned.scratch + planned.variant.scratch_bytes, tag=-1 - step.layer)]
    if step.rows.start > 0 and layer.keeps_scratch(planned.variant):
        arena.expect(scratch, f"{layer.name} loses its scratch between steps")
    written = _written_bytes(arena, planned, step)
    arena.write(scratch)  # before the reads, since a kernel may write it at any time
    for position, view in enumerate(layer.inputs):
        if view.tensor.is_constant:
            continue
        window = layer.window_over(position)
        read = list(arena.rows(view, _rows_read(window, step.rows, view.height)))
        arena.expect(read, f"{layer.name} reads {view.tensor.name} where it is not")
        if any(stretch.overlaps(start, end) for stretch in read for start, end, _ in written):
            if window is None or planned.splittable or planned.variant.makes_passes or layer.accumulates:
                raise PlanFault(f"{layer.name} may not write over its input")
            _check_overlap(arena.plan, planned, view, window, step.rows)
    arena.write(written)
    arena.expect(written + scratch, f"{layer.name}'s outputs and scratch collide")


def _written_bytes(arena: _ShadowArena, planned: PlannedLayer, step: Step) -> list[_TaggedBytes]:
    layer = planned.layer
    if layer.accumulates and step.rows.stop < layer.rows:
        return []
    written: list[_TaggedBytes] = []
    for view in layer.outputs:
        number = arena.number(view.tensor)
        # State, and a tensor that several layers fill, must still hold what came before.
        begun_by_another = number in arena.begun and step.rows.start == 0
        if view.tensor.is_state or begun_by_another:
            arena.expect(arena.whole(view.tensor), f"{view.tensor.name} is lost before {layer.name}")
        arena.begun.add(number)
        by_rows = layer.window is not None and not layer.accumulates
        written += arena.rows(view, step.rows) if by_rows else arena.whole(view.tensor)
    return written


def _rows_read(window: Window | None, rows: range, height: int) -> range:
    if window is None:
        return range(height)
    first_top = rows[0] * window.stride_y - window.pad_top
    last_top = rows[-1] * window.stride_y - window.pad_top
    return range(max(first_top, 0), min(last_top + window.row_span, height))


def _check_overlap(plan: Plan, planned: PlannedLayer, source: View, window: Window, rows: range) -> None:
    """Each shared byte must be read for the last time before it is written.

    Time within the step is counted in tiles or, for an elementwise kernel, in elements. Where the two moments are the
    same, it is safe only if the kernel reads before it writes.
    """
    variant = planned.variant
    output = planned.layer.outputs[0]
    source_at = plan.placements[source.tensor]
    output_at = plan.placements[output.tensor]
    if source_at.ring_rows or output_at.ring_rows:
        raise PlanFault(f"{planned.layer.name} writes into a ring that it reads")
    start = max(source_at.offset, output_at.offset + rows.start * output.row_bytes)
    end = min(source_at.offset + source.tensor.nbytes, output_at.offset + rows.stop * output.row_bytes)
    first_pixel = rows.start * output.width
    row_taps = _taps(window.height, window.dilation_y, window.pad_top)
    column_taps = _taps(window.width, window.dilation_x, window.pad_left)
    last_row = _last_readers(rows, source.height, row_taps, window.stride_y)
    last_column = _last_readers(range(output.width), source.width, column_taps, window.stride_x)
    reads_first = variant.gathers or variant.elementwise
    for block_start in range(start, end, BYTES_AT_A_TIME):
        shared = np.arange(block_start, min(block_start + BYTES_AT_A_TIME, end))
        in_source = shared - source_at.offset
        in_output = shared - output_at.offset
        if variant.elementwise:
            read_at = _last_reading_element(in_source // source.tensor.itemsize, source, output)
            written_at = in_output // output.tensor.itemsize
        else:
            y, x = np.divmod(in_source // source.pixel_bytes, source.width)
            read_at = (last_row[y] * output.width + last_column[x] - first_pixel) // variant.tile
            written_at = (in_output // output.pixel_bytes - first_pixel) // variant.tile
        too_early = written_at < read_at if reads_first else written_at <= read_at
        if too_early.any():
            raise PlanFault(f"{planned.layer.name} writes over input that it has yet to read")


def _last_reading_element(elements: Array, source: View, output: View) -> Array:
    """Of an elementwise kernel's output. It is the same element, unless the input is broadcast."""
    if source.tensor.size >= output.tensor.size:
        return elements
    places = np.unravel_index(elements, source.shape)
    # Along an axis on which the input has one place, it serves all of the output's.
    last_places = [place + whole - own for place, own, whole in zip(places, source.shape, output.shape, strict=True)]
    return np.asarray(np.ravel_multi_index(last_places, output.shape))


def _taps(count: int, dilation: int, pad: int) -> range:
    """The input positions that output 0 reads, on one axis."""
    return range(-pad, count * dilation - pad, dilation)


def _last_readers(outputs: range, size: int, taps: range, stride: int) -> Array:
    """For each position on one axis of the input, the last of these outputs that reads it."""
    last = np.full(size, NEVER_READ)
    readers = np.arange(outputs.start, outputs.stop)
    for tap in reversed(taps):  # a lower tap means a later reader, which must win
        positions = readers * stride + tap
        inside = (positions >= 0) & (positions < size)
        last[positions[inside]] = readers[inside]
    return last
