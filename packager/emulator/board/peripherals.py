"""What all models of a chip's devices share: registers by address, and a timer."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from packager.emulator.board.flash import Misuse, StrictFlash
from packager.emulator.board.wire import Wire
from packager.target.model import BareMetal

# A Cortex-M's own registers for a reset and for the FPU, which Unicorn lacks.
_AIRCR = 0xE000ED0C
_CPACR = 0xE000ED88


class Peripherals(ABC):
    """A chip's devices, as they are after a reset.

    A register in `values` holds what was last written, and one in `readers` or `writers` does what its function does.
    Using any other is a Misuse.
    """

    def __init__(self, memory: BareMetal, flash: StrictFlash, wire: Wire, ram: memoryview) -> None:
        self.memory = memory
        self.flash = flash
        self.wire = wire
        self.ram = ram
        self.values = {_CPACR: 0}
        self.readers: dict[int, Callable[[], int]] = {}
        self.writers: dict[int, Callable[[int], object]] = {_AIRCR: self._restart}
        self.connect()

    @abstractmethod
    def connect(self) -> None:
        """Adds the chip's registers to `values`, `readers` and `writers`."""

    def addresses(self) -> set[int]:
        return {*self.values, *self.readers, *self.writers}

    def read(self, address: int) -> int:
        if address in self.readers:
            return self.readers[address]()
        if address not in self.values:
            raise Misuse(f"read {address:#010x}, where the emulator knows no register")
        return self.values[address]

    def write(self, address: int, value: int) -> None:
        if address in self.writers:
            self.writers[address](value)
        elif address in self.values:
            self.values[address] = value
        else:
            raise Misuse(f"wrote {address:#010x}, where the emulator knows no register")

    def store(self, address: int, data: bytes) -> None:
        """The CPU writes to flash."""
        raise Misuse(f"stored to flash at {address:#010x}")

    def _restart(self, value: int) -> None:
        raise Misuse("restarted the chip")


def timer_ticks(hertz: float) -> int:
    """A 32-bit timer. It follows this computer's clock, since counting instructions all the time would be slow."""
    return int(time.perf_counter() * hertz) % (1 << 32)
