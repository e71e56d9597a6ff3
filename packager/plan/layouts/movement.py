"""Layouts that move values. Ids 40 to 51."""

from packager.plan.layouts.definition import Layout, Params, Unsigned
from packager.plan.layouts.shared import StridedAxis


class StridedCopy(Params):
    """Copies a run of bytes for each place along some axes. Offsets and strides count bytes, the output's first."""

    operand: Unsigned  # the input to read, counted from 1
    run_bytes: Unsigned
    offsets: tuple[Unsigned, Unsigned]  # of the first run, within the rows
    rank: Unsigned  # the number of axes, from 1 to 10
    axes: tuple[StridedAxis, ...]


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
