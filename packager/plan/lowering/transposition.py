"""A TRANSPOSE that swaps two groups of axes, as at the edge of a channels-first model: the layout `transpose`.

It has three forms. Straight from its input to its output is the quickest, but needs both in memory. In place it needs
only one, and leaves the layers after it just what a channels-last model would have. And where its input must stay
anyway, it can give its output a row at a time, as the first layer of a chain.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from packager.graph.model import Operator
from packager.graph.operators.movement import permutation
from packager.plan.dataflow import Dataflow
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.layouts.movement import TransposeLayout, TransposeMethod
from packager.plan.lowering.movement import transpose_by_strides
from packager.plan.pareto import unbeaten
from packager.simplify.transposes.orders import ElementOrder
from packager.target.instruction_sets import InstructionSet

_FEWEST_ELEMENTS = 64  # fewer do not repay the kernel's code
_MOST_SLOTS = 2048  # each takes four bytes of flash
_MOST_BYTES_BY_CYCLES = 2**16
_MOST_CYCLES = 512
_SLOT_MOVES = np.dtype([("cleared_to", "<u2"), ("source", "<u2")])
_PIXELS_AT_ONCE = 8  # in the kernel's loop for colours


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind != "TRANSPOSE" or op.output.size < _FEWEST_ELEMENTS or op.output.itemsize > 4:
        return None
    sizes = ElementOrder.of(op.input(0).shape, permutation(op)).sizes
    if len(sizes) != 2 or op.input(0).is_constant:
        return None
    rows, columns = sizes
    # The input's rows are planes to interleave, or just as well its columns are planes to take apart.
    both_ways = [
        TransposeLayout(method=TransposeMethod.DIRECT, planes=rows, run=columns, tiles=1, to_planes=False),
        TransposeLayout(method=TransposeMethod.DIRECT, planes=columns, run=rows, tiles=1, to_planes=True),
    ]
    size = op.output.itemsize
    direct = _direct(min(both_ways, key=lambda params: _tile_cost(params, size)), size)
    in_place = [_by_slots(params, size) for whole in both_ways for params in _tilings(whole)]
    if size == 1 and op.output.size <= _MOST_BYTES_BY_CYCLES:
        # Without a divider it is so slow that the few bytes of scratch that it saves are not worth it.
        slowest = max((variant.cost(1) for variant in _unbeaten(in_place)), default=math.inf)
        in_place += [variant for variant in _by_cycles(both_ways[0], isa) if variant.cost(1) < slowest]
    (general,) = transpose_by_strides(op)  # whose layout every loader has
    return [replace(general, variants=(direct, *_unbeaten(in_place), *general.variants), window=Window())]


def by_rows_where_inputs_last(flow: Dataflow, keep_input: bool) -> Dataflow:
    """With the third form for each such layer whose input is needed after it."""
    kept = {flow.buffer(tensor) for tensor in flow.graph.inputs} if keep_input else set()
    layers = list(flow.layers)
    for index, layer in enumerate(flow.layers):
        whole = layer.variants[0].params
        if isinstance(whole, TransposeLayout):
            source = flow.buffer(layer.inputs[0].tensor)
            if source in kept or flow.dies[source] > index:
                layers[index] = _by_rows(layer, whole)
    return flow if layers == flow.layers else flow.with_layers(layers)


def _by_rows(layer: Layer, whole: TransposeLayout) -> Layer:
    output = View.rows(layer.outputs[0].tensor)
    if whole.to_planes or whole.run % output.height:
        return layer
    variant = _direct(replace(whole, run=whole.run // output.height, tiles=output.height), output.tensor.itemsize)
    return replace(layer, outputs=(output,), variants=(variant,), whole_inputs=frozenset({0}))


def _direct(params: TransposeLayout, element_bytes: int) -> Variant:
    per_row = 30 + _tile_cost(params, element_bytes)
    return Variant(params, cost=lambda rows: 60 + rows * per_row)


def _tilings(whole: TransposeLayout) -> Iterator[TransposeLayout]:
    for tiles in range(2, min(_MOST_SLOTS // whole.planes, whole.run) + 1):
        if whole.run % tiles == 0:
            yield replace(whole, method=TransposeMethod.BY_SLOTS, run=whole.run // tiles, tiles=tiles)


def _unbeaten(variants: list[Variant]) -> list[Variant]:
    """From the smallest scratch up, those that are quicker than all before."""
    by_scratch = sorted(variants, key=lambda variant: (variant.scratch_bytes, variant.cost(1)))
    return unbeaten(by_scratch, lambda variant: variant.cost(1))


def _by_slots(params: TransposeLayout, element_bytes: int) -> Variant:
    run_bytes = params.run * element_bytes
    per_tile = 50 + params.planes * (25 + _copy_cost(run_bytes)) + _tile_cost(params, element_bytes)
    return Variant(
        params,
        cost=lambda rows: 100 + params.tiles * per_tile,
        scratch_bytes=params.planes * run_bytes,
        block_bytes=params.tiles * params.planes * _SLOT_MOVES.itemsize,
        block_count=1,
        pack=lambda: np.array(_slot_moves(params.planes, params.tiles), _SLOT_MOVES).tobytes(),
        elementwise=True,  # it first copies its input upwards, and from then on sees only its output
    )


def _slot_moves(planes: int, tiles: int) -> list[tuple[int, int]]:
    """Acts out the method at the top of transpose.c. A run is named by the slot in which it starts."""
    count = planes * tiles
    slot_of = list(range(count))
    run_in = dict(enumerate(slot_of))
    free = list(range(count, count + planes))
    moves: list[tuple[int, int]] = []
    for tile in range(tiles):
        own_slots = range(tile * planes, (tile + 1) * planes)
        free = [slot for slot in free if slot not in own_slots]
        cleared_to = []
        for slot in own_slots:
            if slot in run_in:
                run = run_in.pop(slot)
                slot_of[run] = free.pop()
                run_in[slot_of[run]] = run
                cleared_to.append(slot_of[run])
            else:
                cleared_to.append(slot)
        assert not free, "there are just enough slots"
        free = [slot_of[plane * tiles + tile] for plane in range(planes)]
        moves += zip(cleared_to, free, strict=True)
        for slot in free:
            del run_in[slot]
    return moves


def _by_cycles(whole: TransposeLayout, isa: InstructionSet) -> list[Variant]:
    """No variant where the cycles are many and short, as in a square."""
    cycles = _cycles(whole.planes, whole.run)
    if len(cycles) > _MOST_CYCLES:
        return []
    cost = 100 + 35 * len(cycles) + whole.planes * whole.run * (4.6 + isa.plain_prices.division)
    params = replace(whole, method=TransposeMethod.BY_CYCLES)
    return [Variant(params, cost=lambda rows: cost, elementwise=True).with_block(np.array(cycles, "<u2").tobytes())]


@lru_cache(maxsize=32)
def _cycles(planes: int, run: int) -> list[tuple[int, int]]:
    """For each that moves anything, its first place and the number of its others."""
    last = planes * run - 1
    seen = bytearray(last)
    cycles = []
    for start in range(last):
        place = start
        length = 0
        while not seen[place]:
            seen[place] = True
            place = place * run % last
            length += 1
        if length > 1:
            cycles.append((start, length - 1))
    return cycles


def _copy_cost(byte_count: int) -> float:
    if byte_count % 4:
        return 5 * byte_count
    return 1.5 * byte_count if byte_count % 16 else byte_count


def _tile_cost(params: TransposeLayout, element_bytes: int) -> float:
    if element_bytes > 1:
        return 40 + params.planes * (25 + 8 * params.run)
    if params.planes == 3 and not params.to_planes and params.run % _PIXELS_AT_ONCE == 0:
        return 60 + 6.5 * params.run
    return 30 + params.planes * (22 + 3.8 * params.run)
