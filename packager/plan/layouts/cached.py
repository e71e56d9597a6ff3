"""Layers that are arranged for a flash cache.

Most kernels read all their blocks again for every few pixels, which is slow where the blocks overflow the cache. Each
of these stands for an *inner layer* with the same operands, window and rows, and gives the same results. The inner
layout is none of these, and is not packed.
"""

from packager.plan.layouts.definition import Layout, Unsigned
from packager.plan.layouts.packed import PACKED_LAYOUTS, PackedParams


class InPassesLayout(Layout, id=98, name="in_passes"):
    """A step makes several passes over its rows, each with the next few blocks, which then stay in the cache.

    The blocks and the scratch are the inner layer's.
    """

    layout: Unsigned  # the inner layer's
    pass_blocks: Unsigned
    inner_params: tuple[Unsigned, ...]


class InRamLayout(Layout, id=99, name="in_ram"):
    """The blocks are copied to the scratch. It works as a packed layer does, but a parcel holds them as they are."""

    packed: PackedParams
    inner_params: tuple[Unsigned, ...]


# Their first param is the layout of the inner layer that they run.
WRAPPING_LAYOUTS = PACKED_LAYOUTS | {InPassesLayout.name, InRamLayout.name}
