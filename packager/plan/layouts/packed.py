"""Layers whose blocks are stored in fewer bits.

A packed layer stands for an *inner layer* of any other layout, with the same operands, window and rows. It unpacks
the inner blocks into the front of its scratch, a *batch* at a time, and runs the inner kernel on each batch. The rest
of the scratch is the inner layer's. Where one batch holds all blocks, only the step from row 0 unpacks them.

Its own blocks are *parcels*: each holds some inner blocks, is padded to the size of the largest, and can be unpacked
alone. A layer has one, unless it must be split into pages. It has no constant operands: those of the inner layer lie
in the inner block, and so are given as places in the scratch.

A *bit stream* is a row of little-endian halfwords, each read from its top bit down.
"""

from enum import IntEnum

from packager.plan.layouts.definition import Layout, Params, Unsigned


class PackedParams(Params):
    """What the params of every packed layout start with."""

    layout: Unsigned  # these three are the inner layer's
    block_bytes: Unsigned
    block_count: Unsigned
    first_param: Unsigned  # the inner layer's params are the packed layer's, from this word on
    parcel_blocks: Unsigned
    batch_blocks: Unsigned


class PackedBitsLayout(Layout, id=72, name="packed_bits"):
    """One stretch of each block holds bytes that take 1 to 8 bits each. The words before and after it are as they were.

    Before every eighth block of a parcel stands a word with their widths, less 1: four bits each, the lowest first.

    The stretch is unpacked four *codes* at a time, one in each byte of a word c. With h = 2^(width - 1) in each byte,
    the unpacked word is (c + centre - h) ^ flip. That gives signed bytes, unsigned ones or paired weights alike.

    A stored word has eight *cells* of 4 bits or, for a width above 4, four of 8 bits. The low bits of each cell are a
    code; the low nibbles' codes come first. The bits above a code are spare. Each cell's spare bits are gathered from
    one word after another, the earliest lowest, and whenever they make a whole code, those codes come next.
    """

    packed: PackedParams
    head_words: Unsigned  # before the stretch
    coded_words: Unsigned  # an even number
    centre: Unsigned
    flip: Unsigned
    inner_params: tuple[Unsigned, ...]


class WordBits(IntEnum):
    MOST = 32
    PREFIX_CODED = 33


class WordRun(Params):
    """Some words of each block. Each is `base` plus a number of this many bits, or plus four prefix-coded bytes."""

    length: Unsigned  # in words
    bits: Unsigned  # up to MPK_WORD_BITS_MOST, or MPK_WORD_BITS_PREFIX_CODED
    base: Unsigned


class PackedCodesLayout(Layout, id=73, name="packed_codes"):
    """A parcel is a bit stream, in which common bytes have short codes. A word of prefix-coded bytes starts with its
    lowest, and ends with an exclusive or of `flip`.

    The program is the WordRuns that make up a block, then the code table, then the inner params. The table is indexed
    by the stream's next index_bits bits, and an entry is two bytes: the code's length, from 1 to 16, and what to add
    to the code, modulo 256, to get the byte.
    """

    packed: PackedParams
    run_count: Unsigned
    index_bits: Unsigned  # from 1 to 8
    flip: Unsigned
    program: tuple[Unsigned, ...]


class FloatForm(IntEnum):
    WHOLE = 0  # any word, in 32 bits
    HALF = 1  # a finite float16
    SCALED = 2  # a signed integer, times a scale
    LISTED = 3  # an index into a list of words


class FloatZeros(IntEnum):
    UNMARKED = 0
    MARKED = 1  # a bit before each value says whether it is there; if not, it is 0
    MARKED_AND_SIGNED = 2  # and for such a zero, a second bit is its sign


class FloatRun(Params):
    """Some words of each block.

    Scaled values take turns in `lanes`, whose scales stand before them in the stream, 32 bits each. With no lanes, they
    share one scale.
    """

    length: Unsigned  # in words
    form: FloatForm
    bits: Unsigned  # of a value, up to 16; not for whole words
    zeros: FloatZeros
    lanes: Unsigned  # up to 16
    shared: Unsigned  # the bits of the one scale, or the param at which the list of 2^bits words starts


class PackedFloatsLayout(Layout, id=108, name="packed_floats"):
    """A parcel is a bit stream of float32 values in narrower forms.

    The program is the FloatRuns that make up a block, then their lists, then the inner params.
    """

    packed: PackedParams
    run_count: Unsigned
    program: tuple[Unsigned, ...]


PACKED_LAYOUTS = frozenset({PackedBitsLayout.name, PackedCodesLayout.name, PackedFloatsLayout.name})
