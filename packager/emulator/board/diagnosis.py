"""Looks into a stopped board: which model runs, how long it may take, and where it is."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from packager.device.timing import inference_cycles
from packager.errors import DeviceError, InputError
from packager.image import schema
from packager.image.reader import Image, header_offset, read_image
from packager.target.model import Region, Target
from packager.toolchain.elf import Program
from packager.toolchain.firmware import DATA_BYTES, STACK_BYTES

PATIENCE_SECONDS = 2.0  # for any request, before the model's size is looked at
_CYCLES_PER_SECOND = 20e6  # of inference_cycles; emulators are several times faster
_LAYERS_FIELD = schema.ImageField.LAYERS
_LAYER_BYTES = schema.LAYER.itemsize
_HEAD_BYTES = 256  # an image's header lies within these


@dataclass(frozen=True)
class Inspector:
    target: Target  # with the addresses that the firmware was linked for
    program: Program
    read: Callable[[Region], bytes]

    @property
    def stack(self) -> Region:
        return Region(self.target.memory.ram.start, STACK_BYTES)

    @property
    def arena(self) -> int:
        return self.stack.end + DATA_BYTES

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(Region(address, 4)), "little")

    def layer_table(self) -> Region:
        """The arena starts with the image's address and the offsets of its fields."""
        start = self.word(self.arena) + self.word(self.arena + 4 + 4 * _LAYERS_FIELD)
        return Region(start, self.word(start - 4) * _LAYER_BYTES)

    def layer_index(self, record: int, table: Region) -> int:
        return (record - table.start) // _LAYER_BYTES

    def image(self) -> Image | None:
        """The one that is open in the arena."""
        start, slots = self.word(self.arena), self.target.memory.both_slots
        if not slots.contains(Region(start, _HEAD_BYTES)):
            return None
        try:
            head = self.read(Region(start, _HEAD_BYTES))
            size = np.frombuffer(head, schema.HEADER, 1, header_offset(head))[0]["image_bytes"]
            return read_image(self.read(Region(start, min(int(size), slots.end - start))))
        except (InputError, ValueError, TypeError):
            return None

    def allowed_seconds(self) -> float:
        """Of processor time, after which a request counts as hung."""
        image = self.image()
        cycles = (inference_cycles(image) if image else 0) + 8 * self.target.memory.both_slots.size
        return PATIENCE_SECONDS + cycles / _CYCLES_PER_SECOND

    def function_at(self, address: int) -> str:
        start = max((start for start in self.program.functions if start <= address), default=None)
        if start is None or address >= self.program.start + len(self.program.binary):
            return "no function"
        return self.program.functions[start].name

    def failure(self, problem: str, pc: int, sp: int) -> DeviceError:
        return DeviceError(
            f"The emulated {self.target.name} failed: the firmware {problem}, in {self.function_at(pc)}"
            f" (near {pc:#010x}){self._layer(sp)}. This is a fault in the device code, not in the model: please report"
            " it with the model."
        )

    def _layer(self, sp: int) -> str:
        """A running step lies on the stack, and starts with the arena's address and its layer's."""
        if not (image := self.image()):
            return ""
        low, table = min(max(sp & ~3, self.stack.start), self.stack.end - 4), self.layer_table()
        words = np.frombuffer(self.read(Region(low, self.stack.end - low)), "<u4").tolist()
        for arena, record in reversed(list(pairwise(words))):
            if arena == self.arena and record in range(table.start, table.end, _LAYER_BYTES):
                index = self.layer_index(record, table)
                return f", while running layer {index} ({image.layer_layouts[index]})"
        return ""
