"""The layouts: for each kind of layer that the runtime has a kernel for, its params and the format of its blocks.

This is their one home. There is a module for each folder of firmware_stubs/runtime/kernels/, and from it
`python -m tools.generate_layouts` writes that folder's params.h. A released layout never changes its meaning:
different params or blocks take a new id. Any id from 1 to 127 that kernels/layouts.h does not list is free.
"""

from packager.plan.layouts import (
    armv7em,
    armv81m,
    audio,
    cached,
    detection,
    elementwise,
    feed,
    int8,
    mac16,
    movement,
    packed,
    recurrent,
    scalar,
    stream,
    tabular,
    wide,
)
from packager.plan.layouts.definition import Layout

FOLDERS = (
    int8,
    elementwise,
    movement,
    wide,
    detection,
    audio,
    recurrent,
    stream,
    feed,
    tabular,
    packed,
    cached,
    armv7em,
    armv81m,
    scalar,
    mac16,
)

LAYOUTS = sorted(Layout.__subclasses__(), key=lambda layout: layout.id)
LAYOUT_IDS = {layout.name: layout.id for layout in LAYOUTS}

# These are made of several inner layers, which run no others in turn.
COMPOSITE_LAYOUTS = frozenset({recurrent.ScanLayout.name, wide.PhasesLayout.name})

_MASK_WORDS = 4


def layouts_in(folder: str) -> frozenset[str]:
    """The names of those whose kernels lie in one folder."""
    return frozenset(layout.name for layout in LAYOUTS if layout.__module__ == f"{__name__}.{folder}")


def layout_mask(layouts: frozenset[str]) -> list[int]:
    """The four words of Header.layouts, which are also the values of MPK_LAYOUTS_0 to MPK_LAYOUTS_3."""
    words = [0] * _MASK_WORDS
    for layout in layouts:
        word, bit = divmod(LAYOUT_IDS[layout], 32)
        words[word] |= 1 << bit
    return words
