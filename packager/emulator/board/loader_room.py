"""An emulated board starts before its models are known, so its loader has every kernel, whether or not they fit."""

from collections.abc import Iterable
from dataclasses import replace

from packager.sizes import round_up
from packager.target.model import Region, Target
from packager.toolchain.firmware import loader_code_bytes

_BLOCK_BYTES = 1 << 16  # a whole number of the emulators' pages, and aligned enough for a vector table


def with_room_for_loader(target: Target, layouts: Iterable[str] | None) -> Target:
    """The target to link the loader for. A loader that is too large goes behind the flash, and the slots stay put."""
    memory = target.memory
    code_bytes = loader_code_bytes(target, layouts)
    if code_bytes <= memory.loader.size:
        return target
    room_bytes = round_up(code_bytes, _BLOCK_BYTES) + _BLOCK_BYTES  # code varies with its address
    room = Region(round_up(memory.flash.end, _BLOCK_BYTES), room_bytes)
    if room.overlaps(memory.ram):
        room = Region(round_up(memory.ram.end, _BLOCK_BYTES), room.size)
    return replace(target, bare_metal=replace(memory, loader=room))
