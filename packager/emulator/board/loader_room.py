"""An emulated board starts before its models are known, so its loader has every kernel, whether or not they fit."""

from collections.abc import Iterable
from dataclasses import replace

from packager.target.model import Region, Target
from packager.toolchain.firmware import loader_code_bytes

_BLOCK_BYTES = 1 << 16  # a whole number of the emulators' pages, and aligned enough for a vector table


def with_room_for_loader(target: Target, layouts: Iterable[str] | None) -> Target:
    """The target to link the loader for. A loader that is too large goes behind the flash, and the slots stay put."""
    memory = target.memory
    code_bytes = loader_code_bytes(target, layouts)
    if code_bytes <= memory.loader.size:
        return target
    room = Region(_rounded_up(memory.flash.end), _rounded_up(code_bytes) + _BLOCK_BYTES)  # code varies with its address
    if room.overlaps(memory.ram):
        room = Region(_rounded_up(memory.ram.end), room.size)
    return replace(target, bare_metal=replace(memory, loader=room))


def _rounded_up(count: int) -> int:
    return count + -count % _BLOCK_BYTES
