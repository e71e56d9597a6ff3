"""Layouts that move values."""

from enum import IntEnum

from packager.plan.layouts.definition import Layout, Params, Unsigned
from packager.plan.layouts.shared import StridedAxis


class StridedCopy(Params):
    """Copies a run of bytes for each place along some axes. Offsets and strides count bytes, the output's first."""

    operand: Unsigned  # the input to read, counted from 1
    run_bytes: Unsigned
    offsets: tuple[Unsigned, Unsigned]  # of the first run, within the rows
    rank: Unsigned  # the number of axes, from 1 to 10
    axes: tuple[StridedAxis, ...]


class TransposeMethod(IntEnum):
    DIRECT = 0
    BY_SLOTS = 1
    BY_CYCLES = 2


class TransposeLayout(Layout, id=36, name="transpose"):
    """Interleaves the planes of its input, whose elements have up to 4 bytes, or else takes it apart into planes.

    Each plane has `tiles` runs, and a tile is one run of every plane, interleaved. With the method DIRECT, each row of
    the output is one tile, or with `to_planes` there is only one. The other two first copy the input to the output,
    which may be the same memory, and work there.

    BY_SLOTS sees the output as slots of one run each, and the scratch holds `planes` more. The block has two uint16 for
    each slot of the output: the slot to which its run is cleared before its tile is written, and the slot from which
    the tile then takes that plane.

    BY_CYCLES only interleaves, bytes, and as one tile. The block has two uint16 for each cycle of the permutation: one
    of its places, and the number of its others.
    """

    method: TransposeMethod
    planes: Unsigned
    run: Unsigned  # in elements
    tiles: Unsigned
    to_planes: bool


class RearrangeLayout(Layout, id=40, name="rearrange"):
    """Builds each output row from strided copies of its inputs' rows, in order; any types.

    Output row y reads input row y - pad_top, and skips an input that has no such row. But a constant of one row serves
    every y.
    """

    copies: tuple[StridedCopy, ...]


class GatherLayout(Layout, id=41, name="gather"):
    """Picks entries by their indices, which are clamped.

    The inputs are values[batches][tables][entries] of any type, and int32 or int64 indices[batches][picks]. The output
    is [batches][tables][picks].
    """

    batches: Unsigned
    tables: Unsigned
    entries: Unsigned
    picks: Unsigned
    entry_bytes: Unsigned


class ResizeNearestLayout(Layout, id=42, name="resize_nearest"):
    """Any type. The block holds a uint16 for each output row, then for each column: the input's that it copies."""


class IntegerBilinearLayout(Layout, id=43, name="integer_bilinear"):
    """Bilinear resizing of int8 or int16.

    The block holds two words for each output row, then for each column: an index in the input, and the way from there
    to the next, in 1024ths.
    """


class FloatBilinearLayout(Layout, id=44, name="float_bilinear"):
    """As integer_bilinear, for float32, and with the way as a float."""
