"""The made-up device that drivers.c talks to. It moves whole buffers, which is cheap to emulate."""

from packager.emulator.board.flash import Misuse
from packager.emulator.board.peripherals import Peripherals, timer_ticks
from packager.target.model import Region

BASE = 0xEFFF0000
BUFFER = BASE + 0x00
COUNT = BASE + 0x04
RECEIVE = BASE + 0x08
SEND = BASE + 0x0C
ERASE = BASE + 0x10
PROGRAM = BASE + 0x14
TICKS = BASE + 0x18


class GenericPeripherals(Peripherals):
    def connect(self) -> None:
        self.values |= {BUFFER: 0, COUNT: 0}
        self.readers |= {RECEIVE: self._receive, TICKS: lambda: timer_ticks(1e6)}
        self.writers |= {SEND: self._send, ERASE: self.flash.erase, PROGRAM: self._program}

    def _receive(self) -> int:
        if not self.wire.poll():
            return 0
        data = self.wire.take(self.values[COUNT])
        self._buffer(len(data))[:] = data
        return len(data)

    def _send(self, count: int) -> None:
        self.wire.outgoing += self._buffer(count)

    def _program(self, address: int) -> None:
        self.flash.program(address, bytes(self._buffer(self.values[COUNT])))

    def _buffer(self, count: int) -> memoryview:
        buffer = Region(self.values[BUFFER], count)
        if not self.memory.ram.contains(buffer):
            raise Misuse(f"gave a driver the buffer {buffer}, which is not in RAM")
        return self.ram[self.memory.ram.slice_of(buffer)]


MODEL = GenericPeripherals
