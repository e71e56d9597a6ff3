"""Reads the runtime's own structures out of an emulated core's memory. runtime.h and kernel.h define them.

mcupack_model, at the start of the arena:   the image's address, then the offset of each of its fields
mpk_step, the argument of mpk_run_layout:   the arena's address, then its layer's, then more
"""

from collections.abc import Callable
from dataclasses import dataclass

from packager.image import schema

STEP_FUNCTION = "mpk_run_layout"  # every step of every layer passes through it
_WORD_BYTES = 4


@dataclass(frozen=True)
class RuntimeView:
    read_word: Callable[[int], int]

    def image_address(self, arena: int) -> int:
        return self.read_word(arena)

    def layer_addresses(self, arena: int) -> range:
        """Of each record in the image's vector of layers, whose length stands in the word before it."""
        offset = self.read_word(arena + _WORD_BYTES * (1 + schema.ImageField.LAYERS))
        start = self.image_address(arena) + offset
        count = self.read_word(start - _WORD_BYTES)
        return range(start, start + count * schema.LAYER.itemsize, schema.LAYER.itemsize)

    def arena_of_step(self, step: int) -> int:
        return self.read_word(step)

    def layer_of_step(self, step: int) -> int:
        """The address of its record."""
        return self.read_word(step + _WORD_BYTES)
