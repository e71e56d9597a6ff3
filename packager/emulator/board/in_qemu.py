"""The loader on a Cortex-M machine in QEMU. It runs by itself, and a debugger watches for faults and counts."""

import select
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from packager.device.port import READ_SLICE_SECONDS
from packager.emulator.board.diagnosis import PATIENCE_SECONDS, Inspector
from packager.emulator.board.flash import ERASED
from packager.emulator.board.gdb import StoppedCore
from packager.emulator.board.loader_room import with_room_for_loader
from packager.emulator.board.qemu import QemuMachine, QemuProcess
from packager.emulator.counting import COUNTED_FUNCTIONS, Count
from packager.emulator.runtime_view import STEP_FUNCTION
from packager.errors import DeviceError, UnsupportedError
from packager.sizes import round_up
from packager.target.chips import chip_or_stand_in
from packager.target.describe import describe_target
from packager.target.model import Region, Target
from packager.toolchain.firmware import linked_loader

# The machine's time advances only with instructions, by 2^7 ns each, so that its timer counts them.
_COUNTING_OPTIONS = ("-icount", "shift=7,sleep=off")
_INSTRUCTION_SECONDS = 128e-9
_WALL_TIME_MARGIN = 3  # QEMU's own processor time is not known here

# The Configurable Fault Status Register, and what its bits mean.
_CFSR = 0xE000ED28
_STACK_OVERFLOW = 1 << 20
_FAULTS = {
    1 << 24: "made an unaligned access",
    1 << 16: "met an undefined instruction",
    0xFFFF: "touched memory that it may not",
}
_STACKED_PC = 24  # in the frame that an exception pushes
_RESET_VECTOR_BYTES = 8  # the first stack pointer and the first address, which the core reads from address 0
_THUMB_BIT = 1
_PAINT = b"\xc5"


class QemuBoard:
    def __init__(self, target: Target, machine: QemuMachine, layouts: Iterable[str] | None) -> None:
        program = machine.find_program(f"Emulating the {target.core.name} of {target.name}")
        self._command = [program, "-M", machine.name, *_COUNTING_OPTIONS]
        self._core = target.core
        self._counter_address = machine.counter_address
        self._ticks_per_instruction = chip_or_stand_in(target).timer_hz * _INSTRUCTION_SECONDS
        moved = _moved_into(machine, target)
        self._memory = moved.memory
        # The host is told of the target as it really is, and so plans as for the real board.
        self._program = linked_loader(with_room_for_loader(moved, layouts), layouts, describe_target(target))
        self._inspector = Inspector(moved, self._program, lambda region: self._qemu.debugger.read(region))
        self._count: Count | None = None
        self._failure: DeviceError | None = None
        self._unanswered_since: float | None = None  # when the oldest request that still waits was sent
        self._start(ERASED * self._memory.both_slots.size)

    @property
    def in_waiting(self) -> int:
        self._listen(0)
        return len(self._received)

    def read(self, size: int, /) -> bytes:
        if not self._received:
            self._listen(READ_SLICE_SECONDS)
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def write(self, data: bytes, /) -> None:
        self._listen(0)
        if self._unanswered_since is None:
            self._unanswered_since = time.monotonic()
        self._qemu.serial.sendall(data)

    def waitables(self) -> list[int]:
        return [self._qemu.serial.fileno(), self._qemu.debugger.connection.fileno()]

    def restart(self) -> None:
        self.load_flash(b"")

    def save_flash(self) -> bytes:
        debugger = self._qemu.debugger
        if self._failure:  # then it is stopped already
            return debugger.read(self._memory.both_slots)
        debugger.interrupt()
        contents = debugger.read(self._memory.both_slots)
        debugger.resume()
        return contents

    def load_flash(self, contents: bytes) -> None:
        sectors = self._memory.flash.sectors_in(Region(self._memory.both_slots.start, len(contents)))
        rewritten = contents.ljust(sum(sector.size for sector in sectors), ERASED)
        untouched = self.save_flash()[len(rewritten) :]
        self.close()
        self._start(rewritten + untouched)

    def count(self, run: Callable[[], object]) -> Count | None:
        self._listen(0)
        self._count = None
        debugger = self._qemu.debugger
        entries = [self._program.symbols[name] for name in COUNTED_FUNCTIONS if name in self._program.symbols]
        debugger.interrupt()
        for address in entries:
            debugger.add_breakpoint(address)
        debugger.resume()
        run()  # it reads the line, and so `_listen` finds the core at a breakpoint
        debugger.interrupt()
        for address in entries:
            debugger.remove_breakpoint(address)
        debugger.resume()
        return self._count

    def close(self) -> None:
        self._qemu.close()
        self._failure = DeviceError("The emulated board is closed. Start another.")

    def _start(self, slots: bytes) -> None:
        self._qemu = self._boot({self._program.start: self._program.binary, self._memory.both_slots.start: slots})
        self._failure = None
        self._received = bytearray()
        self._unanswered_since = None
        self._allowed_seconds = PATIENCE_SECONDS
        self._qemu.debugger.add_breakpoint(self._fault_address)
        self._qemu.debugger.resume()

    def _listen(self, seconds: float) -> None:
        """Takes what the board has sent, and attends to a breakpoint or a request that is overdue."""
        if self._failure:
            raise self._failure
        serial = self._qemu.serial
        debugger = self._qemu.debugger
        readable, _, _ = select.select([serial, debugger.connection], [], [], seconds)
        if serial in readable:
            data = serial.recv(1 << 16)
            if not data:
                raise ConnectionError("QEMU has ended")
            self._received += data
            self._unanswered_since = None
            self._allowed_seconds = PATIENCE_SECONDS
        if debugger.has_stopped(0):
            self._count = self._count_call(self._stopped_core()).plus(self._count)
            self._unanswered_since = None
            debugger.resume()
        elif self._is_overdue():
            debugger.interrupt()
            self._check_for_hang()
            debugger.resume()

    def _is_overdue(self) -> bool:
        return self._unanswered_since is not None and time.monotonic() > self._unanswered_since + self._allowed_seconds

    def _check_for_hang(self) -> None:
        core = self._stopped_core()
        if self._inspector.function_at(core.pc) == "mcupack_port_read":
            self._unanswered_since = None  # what it was sent needed no answer
            return
        self._allowed_seconds = _WALL_TIME_MARGIN * self._inspector.allowed_seconds()
        if self._is_overdue():
            raise self._fail("hung", core.pc, core.sp)

    # These four know the core. XtensaBoard has its own.

    def _boot(self, contents: dict[int, bytes]) -> QemuProcess:
        return QemuProcess(self._command, {0: self._program.binary[:_RESET_VECTOR_BYTES]} | contents)

    @property
    def _fault_address(self) -> int:
        return self._program.symbols["mpk_fault"]

    def _ticks(self) -> float:
        assert self._counter_address is not None
        return self._inspector.word(self._counter_address)

    def _stopped_core(self) -> StoppedCore:
        """Raises where it stopped in the fault handler."""
        r0, *_, sp, lr, pc = self._qemu.debugger.register_words()[:16]
        core = StoppedCore(r0=r0, sp=sp, return_address=lr & ~_THUMB_BIT, pc=pc)
        if core.pc != self._fault_address:
            return core
        status = self._inspector.word(_CFSR)
        if status & _STACK_OVERFLOW:  # no frame could be stacked, so only the layer is known
            raise self._fail("overflowed its stack", core.pc, core.sp)
        problem = next((text for bits, text in _FAULTS.items() if status & bits), f"faulted (CFSR {status:#x})")
        raise self._fail(problem, self._inspector.word(core.sp + _STACKED_PC), core.sp)

    def _fail(self, problem: str, pc: int, sp: int) -> DeviceError:
        self._failure = self._inspector.failure(problem, pc, sp)
        return self._failure

    def _count_call(self, entry: StoppedCore) -> Count:
        """Runs a call from its first instruction to its return. Paint on the free stack shows how much it took."""
        debugger = self._qemu.debugger
        stack = self._inspector.stack
        free_stack = Region(stack.start, entry.sp - stack.start)
        debugger.write(free_stack.start, _PAINT * free_stack.size)
        debugger.remove_breakpoint(entry.pc)
        layer_instructions = self._count_layers(entry.return_address)
        debugger.add_breakpoint(entry.pc)
        touched_bytes = len(debugger.read(free_stack).lstrip(_PAINT))
        return Count(sum(layer_instructions), round_up(touched_bytes, 4), tuple(layer_instructions))

    def _count_layers(self, return_address: int) -> list[int]:
        """Reads the timer at the start of each step. It stands still while the core is stopped."""
        debugger = self._qemu.debugger
        inspector = self._inspector
        stops = (self._program.symbols[STEP_FUNCTION], return_address)
        for address in stops:
            debugger.add_breakpoint(address)
        seconds = _WALL_TIME_MARGIN * inspector.allowed_seconds()
        layers = inspector.runtime.layer_addresses(inspector.arena)
        instructions = [0] * len(layers)
        running = 0  # the few instructions before the first step go to the first layer
        before = self._ticks()
        while True:
            core = self._run_to_breakpoint(seconds)
            after = self._ticks()
            instructions[running] += round((after - before) % (1 << 32) / self._ticks_per_instruction)
            if core.pc == return_address:
                break
            running = layers.index(inspector.runtime.layer_of_step(core.r0))
            before = after
        for address in stops:
            debugger.remove_breakpoint(address)
        return instructions

    def _run_to_breakpoint(self, seconds: float) -> StoppedCore:
        debugger = self._qemu.debugger
        debugger.step()  # past the one that it stands at
        debugger.resume()
        if debugger.has_stopped(seconds):
            return self._stopped_core()
        debugger.interrupt()
        core = self._stopped_core()
        raise self._fail("hung", core.pc, core.sp)


def _moved_into(machine: QemuMachine, target: Target) -> Target:
    """The same sizes and geometry, at addresses where the machine has memory."""
    memory = target.memory
    if memory.ram.size > machine.ram.size or memory.flash.size > machine.flash.size:
        raise UnsupportedError(
            f"QEMU emulates at most {machine.ram.size >> 20}M of RAM and {machine.flash.size >> 20}M of flash."
        )

    def moved(region: Region) -> Region:
        return Region(region.start - memory.flash.start + machine.flash.start, region.size)

    there = replace(
        memory,
        ram=Region(machine.ram.start, memory.ram.size),
        flash=replace(memory.flash, start=machine.flash.start, reserved=()),
        loader=moved(memory.loader),
        slots=(moved(memory.slots[0]), moved(memory.slots[1])),
    )
    return replace(target, bare_metal=there)
